package load

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// counts lists the figures that are numbers, in the order of the report.
var counts = []string{
	"uniqueEventsSent", "repeatsSent", "sendFailures", "uniqueEventsAccepted", "eventsUnfinished",
	"actionsCompleted", "sideEffects", "duplicateSideEffects", "unknownOutcomes",
	"providerRequests", "providerViolations", "providerErrors", "answersDropped", "reconcilerLookUps",
}

// A latency is a figure once it has a quantile, and perhaps a group: ackP99, quiet.endToEndMax.
var (
	latencies = []string{"ack", "endToEnd"}
	quantiles = []struct {
		name  string
		share float64
	}{{"P50", 0.5}, {"P95", 0.95}, {"P99", 0.99}, {"Max", 1}}
)

// Figures holds what a run measured, by name, with latencies in milliseconds. One that has no sample is missing.
type Figures map[string]float64

func (f Figures) addLatency(name string, samples []time.Duration) {
	slices.Sort(samples)
	for _, q := range quantiles {
		if rank := int(math.Ceil(q.share * float64(len(samples)))); rank > 0 {
			f[name+q.name] = milliseconds(samples[rank-1])
		}
	}
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// assertion compares a figure with another, or with a value.
type assertion struct {
	text, figure, operator, other string
	value                         float64
}

var assertionForm = regexp.MustCompile(`^\s*([\w.]+)\s*(==|<=|>=|<|>)\s*([\w.µ]+)\s*$`)

func parseAssertion(text string, groups []Group) (assertion, error) {
	parts := assertionForm.FindStringSubmatch(text)
	if parts == nil {
		return assertion{}, errors.New("must read like duplicateSideEffects == 0, with one of == <= >= < >")
	}
	a, right := assertion{text: strings.TrimSpace(text), figure: parts[1], operator: parts[2]}, parts[3]
	switch {
	case slices.Contains(counts, a.figure):
		n, err := strconv.ParseUint(right, 10, 32)
		if a.value = float64(n); slices.Contains(counts, right) {
			a.other = right
		} else if err != nil {
			return a, errors.New("must compare a count with a whole number or another count")
		}
	case isLatency(a.figure, groups):
		d, err := time.ParseDuration(right)
		if a.value = milliseconds(d); isLatency(right, groups) {
			a.other = right
		} else if err != nil {
			return a, errors.New("must compare a latency with a duration such as 500ms, or another latency")
		}
	default:
		return a, fmt.Errorf("names no figure: there are %s, and latencies such as ackP99 or GROUP.endToEndP50", strings.Join(counts, ", "))
	}
	return a, nil
}

func isLatency(name string, groups []Group) bool {
	if group, rest, scoped := strings.Cut(name, "."); scoped {
		return slices.ContainsFunc(groups, func(g Group) bool { return g.Name == group }) && isLatency(rest, nil)
	}
	for _, q := range quantiles {
		if kind, ok := strings.CutSuffix(name, q.name); ok {
			return slices.Contains(latencies, kind)
		}
	}
	return false
}

// Verdict is how an assertion came out.
type Verdict struct {
	Assertion string `json:"assertion"`
	Passed    bool   `json:"passed"`
	Found     string `json:"found"`
}

func (a assertion) judge(f Figures) Verdict {
	got, measured := f[a.figure]
	want, found := a.value, f.show(a.figure)
	if a.other != "" {
		var both bool
		want, both = f[a.other]
		measured, found = measured && both, found+" and "+f.show(a.other)
	}
	holds := map[string]bool{"==": got == want, "<=": got <= want, ">=": got >= want, "<": got < want, ">": got > want}
	return Verdict{a.text, measured && holds[a.operator], found}
}

func (f Figures) show(name string) string {
	value, measured := f[name]
	switch {
	case !measured:
		return "-"
	case slices.Contains(counts, name):
		return strconv.Itoa(int(value))
	case value < 1000:
		return fmt.Sprintf("%.1fms", value)
	}
	return fmt.Sprintf("%.2fs", value/1000)
}
