package load

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/goccy/go-yaml"

	"github.com/weir-limiter/weir/internal/buildinfo"
	"github.com/weir-limiter/weir/internal/catalog"
	"github.com/weir-limiter/weir/internal/client"
	"github.com/weir-limiter/weir/internal/page"
)

// headroom is the share of a budget that a safe concurrency plans for. The rest is for retries and other workflows.
const headroom = 0.8

// Report is what a run found.
type Report struct {
	Name      string    `json:"name"`
	Passed    bool      `json:"passed"`
	Ended     string    `json:"ended"`
	StartedAt time.Time `json:"startedAt"`
	Seconds   float64   `json:"seconds"`
	Figures   Figures   `json:"figures"`
	Verdicts  []Verdict `json:"assertions"`
	// Capacity is nil if no event was completed.
	Capacity *Capacity `json:"capacity"`
	// Trouble lists what went wrong along the way.
	Trouble []string `json:"trouble"`
	// SetUp has the versions and settings, and Scenario the file with its defaults filled in.
	SetUp    map[string]string `json:"setUp"`
	Scenario string            `json:"scenario"`

	groups []Group
}

// Capacity applies Little's law: work in progress is its rate times its duration.
type Capacity struct {
	MeanServiceMs   float64 `json:"meanServiceMs"`
	BudgetPerSecond float64 `json:"budgetPerSecond"`
	// Concurrency is the most of one tenant's events that can be processing at once within the budget, with headroom.
	Concurrency int `json:"safeConcurrency"`
	// NeedsBudget says that even one at a time is too fast for the provider.
	NeedsBudget bool `json:"needsBudget"`
}

func capacityOf(service []time.Duration, p Provider) *Capacity {
	if len(service) == 0 {
		return nil
	}
	var sum time.Duration
	for _, d := range service {
		sum += d
	}
	mean, rate := sum/time.Duration(len(service)), float64(p.Requests)/p.Per.Seconds()
	busy := rate * mean.Seconds()
	return &Capacity{milliseconds(mean), rate, max(1, int(math.Floor(headroom*busy))), busy < 1}
}

// describe starts the report with the versions and settings. It is also the first sign that Weir is there.
func (r *run) describe(ctx context.Context) (*Report, error) {
	var status struct{ Version string }
	var limits page.List[catalog.Limit]
	var processes page.List[struct{ Role, N8NVersion string }]
	if err := r.admin(ctx, http.MethodGet, "/status", nil, &status); err != nil {
		return nil, err
	}
	err := cmp.Or(r.admin(ctx, http.MethodGet, "/dispatch/limits?pageSize=100", nil, &limits), r.admin(ctx, http.MethodGet, "/processes?pageSize=100", nil, &processes))
	scenario, _ := yaml.Marshal(r.scenario)
	workflow, _, _ := strings.Cut(cmp.Or(r.Target, "the built-in stand-in"), "?")
	setUp := map[string]string{
		"weir": status.Version, "weir-load": fmt.Sprintf("%s, %s/%s, %d cores", buildinfo.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU()),
		"workflow": workflow, "senders": fmt.Sprint(r.Senders), "run": r.name,
	}
	for _, limit := range limits.Data {
		if limit.MaxActive != nil && (limit.Type == catalog.ScopeGlobal || limit.Type == catalog.ScopeClass) {
			setUp["slots "+limit.String()] = fmt.Sprint(*limit.MaxActive)
		}
	}
	seen := map[string]int{}
	for _, p := range processes.Data {
		kind := "n8n " + p.N8NVersion + " " + p.Role
		seen[kind]++
		setUp[kind] = fmt.Sprint(seen[kind], " with the hook")
	}
	maps.Copy(setUp, r.Notes)
	return &Report{Name: r.scenario.Name, StartedAt: time.Now().UTC().Truncate(time.Second), SetUp: setUp, Scenario: string(scenario), groups: r.scenario.Groups}, err
}

// measure fills in the report. What was accepted and completed is by Weir's word, and what was done by the double's.
func (r *run) measure(ctx context.Context, report *Report) error {
	open, openErr := r.open(ctx)
	completed, actionsErr := r.count(ctx, "/actions?status=succeeded&action="+r.name)
	service, serviceErr := r.serviceTimes(ctx)
	stuck, stuckErr := r.sample(ctx, "pending,failed,unknown", page.DefaultSize)
	if err := cmp.Or(openErr, actionsErr, serviceErr, stuckErr); err != nil {
		return err
	}
	for _, e := range stuck {
		last := e.Attempts[len(e.Attempts)-1]
		r.note("an unfinished event", fmt.Errorf("%s %s", last.Reason, strings.ReplaceAll(last.Detail, r.secret, "…")))
	}
	accepted := 0
	for _, t := range r.tenants {
		n, err := r.count(ctx, "/events?source="+t.id)
		if accepted += n; err != nil {
			return err
		}
	}
	stats, f := r.double.Stats(), Figures{}
	for name, n := range map[string]int{
		"uniqueEventsSent": int(r.sent.Load()), "repeatsSent": int(r.repeats.Load()), "sendFailures": int(r.sendFailures.Load()),
		"uniqueEventsAccepted": accepted, "eventsUnfinished": open.Pending + open.Processing + open.InReview(),
		"actionsCompleted": completed, "sideEffects": stats.Orders - stats.Duplicates, "duplicateSideEffects": stats.Duplicates,
		"unknownOutcomes": open.unknownActions + open.Unknown, "providerRequests": stats.Requests, "providerViolations": stats.Violations,
		"providerErrors": stats.Errors, "answersDropped": stats.Drops, "reconcilerLookUps": stats.LookUps,
	} {
		f[name] = float64(n)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for kind, byGroup := range map[string][][]time.Duration{"ack": r.acks, "endToEnd": r.endToEnd} {
		f.addLatency(kind, slices.Concat(byGroup...))
		for i, g := range r.scenario.Groups {
			f.addLatency(g.Name+"."+kind, byGroup[i])
		}
	}
	report.Figures, report.Capacity, report.Trouble = f, capacityOf(service, r.scenario.Provider), []string{}
	for _, line := range slices.Sorted(maps.Keys(r.trouble)) {
		report.Trouble = append(report.Trouble, fmt.Sprintf("%d × %s", r.trouble[line], line))
	}
	report.Passed = report.Ended == Settled
	for _, a := range r.scenario.assertions {
		verdict := a.judge(f)
		report.Verdicts, report.Passed = append(report.Verdicts, verdict), report.Passed && verdict.Passed
	}
	return nil
}

// Write prints the report for a person.
func (r *Report) Write(out io.Writer) {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	defer w.Flush()
	// Some of the text comes from other programs, and must not act on a terminal.
	row := func(cells ...string) {
		for i := range cells {
			cells[i] = client.Printable(cells[i])
		}
		fmt.Fprintln(w, "  "+strings.Join(cells, "\t"))
	}
	fmt.Fprintln(w, "Set-up")
	for _, name := range slices.Sorted(maps.Keys(r.SetUp)) {
		row(name, r.SetUp[name])
	}
	fmt.Fprintln(w, "\nResults")
	for _, name := range counts {
		row(name, r.Figures.show(name))
	}
	fmt.Fprintln(w, "\nLatency\tP50\tP95\tP99\tMax")
	names := slices.Clone(latencies)
	for _, g := range r.groups {
		for _, kind := range latencies {
			if len(r.groups) > 1 {
				names = append(names, g.Name+"."+kind)
			}
		}
	}
	for _, name := range names {
		cells := []string{name}
		for _, q := range quantiles {
			cells = append(cells, r.Figures.show(name+q.name))
		}
		row(cells...)
	}
	if c := r.Capacity; c != nil {
		fmt.Fprintf(w, "\nSafe concurrency: %d for each tenant (%.0f%% of %.4g requests a second × %.0f ms of service time)\n",
			c.Concurrency, 100*headroom, c.BudgetPerSecond, c.MeanServiceMs)
		if c.NeedsBudget {
			row("Even one at a time is too fast for this provider, so only a budget keeps to its limit.")
		}
	}
	if len(r.Trouble) > 0 {
		fmt.Fprintln(w, "\nAlong the way")
	}
	for _, line := range r.Trouble {
		row(line)
	}
	fmt.Fprintln(w, "\nAssertions")
	for _, v := range r.Verdicts {
		row(map[bool]string{true: "ok", false: "FAILED"}[v.Passed], v.Assertion, v.Found)
	}
	fmt.Fprintf(w, "\n%s: %s %s after %gs\n", map[bool]string{true: "PASSED", false: "FAILED"}[r.Passed], client.Printable(r.Name), r.Ended, r.Seconds)
}
