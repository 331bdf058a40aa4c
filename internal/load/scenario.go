// Package load is the load tester behind weir-load.
//
// A run sets up its own tenants, sources and budget in a running Weir, sends a scenario's
// events, and plays the provider that the workflow calls. It judges business results, by what
// the provider really saw, and then removes what it set up.
package load

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/goccy/go-yaml"

	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/source"
)

const (
	maxFile    = 64 << 10
	maxTenants = 200
	maxEvents  = 2_000_000
	maxPayload = 512 << 10
	longest    = 7 * 24 * time.Hour
)

// Who takes from the provider's budget.
const (
	ByWorkflow   = "workflow"
	ByDispatcher = "dispatcher"
	ByNobody     = "nobody"
)

// Scenario is a scenario file.
type Scenario struct {
	Name        string   `yaml:"name"`
	Description string   `yaml:"description,omitempty"`
	Groups      []Group  `yaml:"tenants"`
	Provider    Provider `yaml:"provider"`
	PacedBy     string   `yaml:"pacedBy"`
	// Claims, if false, has the workflow act without claiming, to show what claims prevent.
	Claims *bool `yaml:"claims"`
	// Settle is how long every event gets to end, once the last is sent.
	Settle time.Duration `yaml:"settle"`
	Assert []string      `yaml:"assert"`

	assertions []assertion
}

// Group is one or more tenants that send alike.
type Group struct {
	Name  string `yaml:"name"`
	Count int    `yaml:"count"`
	Class string `yaml:"class"`
	// From Start on, each tenant sends Burst events at once, and Rate a second for Duration.
	Start    time.Duration `yaml:"start,omitempty"`
	Burst    int           `yaml:"burst,omitempty"`
	Rate     float64       `yaml:"rate,omitempty"`
	Duration time.Duration `yaml:"duration,omitempty"`
	// Repeats is the share of events that are delivered twice.
	Repeats      float64 `yaml:"repeats,omitempty"`
	PayloadBytes int     `yaml:"payloadBytes,omitempty"`
	MaxActive    int     `yaml:"maxActive,omitempty"`
}

// events is the number that each of the group's tenants sends.
func (g Group) events() int { return g.Burst + int(g.Rate*g.Duration.Seconds()) }

// due is when a tenant sends its n-th event.
func (g Group) due(n int) time.Duration {
	if n < g.Burst {
		return g.Start
	}
	return g.Start + time.Duration(float64(n-g.Burst)/g.Rate*float64(time.Second))
}

// Provider is how the double behaves. Weir gets a budget of the same limit.
type Provider struct {
	Latency  time.Duration `yaml:"latency"`
	Requests int           `yaml:"requests"`
	Per      time.Duration `yaml:"per"`
	Errors   float64       `yaml:"errors,omitempty"`
	Drops    float64       `yaml:"drops,omitempty"`
	Outages  []Outage      `yaml:"outages,omitempty"`
}

// Outage is a time in which every request gets 503.
type Outage struct {
	Start    time.Duration `yaml:"start"`
	Duration time.Duration `yaml:"duration"`
}

//go:embed scenarios/*.yaml
var shipped embed.FS

// Shipped lists the scenarios that are built in.
func Shipped() (names []string) {
	entries, _ := shipped.ReadDir("scenarios")
	for _, entry := range entries {
		names = append(names, strings.TrimSuffix(entry.Name(), ".yaml"))
	}
	return names
}

// Read returns the text of a shipped scenario, or else of a file.
func Read(name string) ([]byte, error) {
	if text, err := shipped.ReadFile("scenarios/" + name + ".yaml"); err == nil {
		return text, nil
	}
	file, err := os.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%q is neither a file nor one of %s", name, strings.Join(Shipped(), ", "))
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxFile+1))
}

// Parse reads a scenario. A duration other than zero replaces that of each group that sends at a rate.
func Parse(text []byte, duration time.Duration) (s *Scenario, err error) {
	if len(text) > maxFile || bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > 1000 {
		return nil, errors.New("a scenario must be at most 64 KiB, with at most 1000 brackets")
	}
	s = &Scenario{}
	if err := yaml.UnmarshalWithOptions(bytes.TrimPrefix(text, []byte("\ufeff")), s, yaml.Strict()); err != nil {
		return nil, errors.New(yaml.FormatError(err, false, false))
	}
	s.PacedBy, s.Claims, s.Settle = cmp.Or(s.PacedBy, ByWorkflow), cmp.Or(s.Claims, new(true)), cmp.Or(s.Settle, 2*time.Minute)
	for i := range s.Groups {
		g := &s.Groups[i]
		g.Count, g.Class = cmp.Or(g.Count, 1), cmp.Or(g.Class, "event")
		if g.Rate > 0 {
			g.Duration = cmp.Or(duration, g.Duration)
		}
	}
	if err := s.check(); err != nil {
		return nil, err
	}
	for i, line := range s.Assert {
		a, err := parseAssertion(line, s.Groups)
		if err != nil {
			return nil, fmt.Errorf("assert[%d], %q, %w", i, line, err)
		}
		s.assertions = append(s.assertions, a)
	}
	return s, nil
}

func within[T int | float64 | time.Duration](field string, value, least, most T) error {
	if value >= least && value <= most {
		return nil
	}
	return problem.Invalid(field, "must be between %v and %v", least, most)
}

func (s *Scenario) check() error {
	p := s.Provider
	errs := []error{
		source.CheckLabel("name", s.Name, 100), source.OneOf("pacedBy", s.PacedBy, ByWorkflow, ByDispatcher, ByNobody),
		within("settle", s.Settle, time.Second, longest),
		within("provider.requests", p.Requests, 1, 1e9), within("provider.per", p.Per, 100*time.Millisecond, longest),
		within("provider.latency", p.Latency, 0, 20*time.Second), within("provider.errors", p.Errors, 0, 1), within("provider.drops", p.Drops, 0, 1),
	}
	for i, o := range p.Outages {
		errs = append(errs, problem.InItem("provider.outages", i, cmp.Or(within("start", o.Start, 0, longest), within("duration", o.Duration, time.Millisecond, longest))))
	}
	tenants, events, names := 0, 0, map[string]bool{}
	for i, g := range s.Groups {
		errs = append(errs, problem.InItem("tenants", i, g.check(names)))
		tenants, events, names[g.Name] = tenants+g.Count, events+g.Count*g.events(), true
	}
	return cmp.Or(append(errs,
		within("the number of tenants", tenants, 1, maxTenants), within("the number of events", events, 1, maxEvents),
		within("the number of assertions", len(s.Assert), 1, 100))...)
}

var groupName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]{0,39}$`)

func (g Group) check(taken map[string]bool) error {
	if !groupName.MatchString(g.Name) || taken[g.Name] {
		return problem.Invalid("name", "must be its own, of up to 40 letters, digits and underscores, starting with a letter")
	}
	err := cmp.Or(
		within("count", g.Count, 1, maxTenants), source.CheckClass("class", g.Class), within("start", g.Start, 0, longest),
		within("burst", g.Burst, 0, maxEvents), within("rate", g.Rate, 0, 100_000), within("duration", g.Duration, 0, longest),
		within("repeats", g.Repeats, 0, 1), within("payloadBytes", g.PayloadBytes, 0, maxPayload), within("maxActive", g.MaxActive, 0, 10_000))
	if err == nil && (g.events() == 0 || (g.Rate > 0) != (g.Duration > 0)) {
		return problem.Invalid("burst", "is needed, or both a rate and a duration that make at least one event")
	}
	return err
}
