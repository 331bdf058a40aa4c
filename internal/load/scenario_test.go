package load

import (
	"strings"
	"testing"
	"time"
)

const good = "name: n\ntenants: [{name: a, burst: 1}]\nprovider: {requests: 1, per: 1s}\nassert: [sideEffects == 1]\n"

func TestABadScenarioNamesItsFault(t *testing.T) {
	for _, c := range [][3]string{
		{good, "", "name is required"},
		{"burst: 1", "rate: 5", "tenants[0].burst is needed"},
		{"burst: 1", "burst: 1, repeats: 20", "tenants[0].repeats must be between 0 and 1"},
		{"burst: 1", "rate: .nan, duration: 1s", "tenants[0].rate must"},
		{"burst: 1", "burst: 2000000, count: 2", "the number of events must"},
		{"burst: 1}", "burst: 1}, {name: a, burst: 1}", "tenants[1].name must be its own"},
		{"burst: 1", "burst: 1, class: fast", "tenants[0].class must be one of"},
		{"per: 1s", "per: 10", "duration"},
		{"sideEffects == 1", "", "the number of assertions"},
		{"== 1", "= 1", "must read like"},
		{"sideEffects", "effects", "names no figure"},
		{"sideEffects", "b.ackP99", "names no figure"},
		{"sideEffects", "a.ackP99", "with a duration"},
		{"== 1", "== ackP99", "whole number"},
		{"name: n", "name: " + strings.Repeat("[", 5000), "at most"},
	} {
		if _, err := Parse([]byte(strings.Replace(good, c[0], c[1], 1)), 0); err == nil || !strings.Contains(strings.ToLower(err.Error()), c[2]) {
			t.Errorf("with %.40q: want an error with %q, got %v", c[1], c[2], err)
		}
	}
}

func TestALatencyWithNoSampleFailsItsAssertion(t *testing.T) {
	a, _ := parseAssertion("endToEndP50 <= 2s", nil)
	f := Figures{}
	if f.addLatency("endToEnd", nil); a.judge(f).Passed {
		t.Error("it passed with nothing measured")
	}
	if f.addLatency("endToEnd", []time.Duration{time.Hour, time.Second, 2 * time.Second}); !a.judge(f).Passed || f["endToEndP95"] != 3_600_000 {
		t.Errorf("want a median of 2s and a P95 of 1h, got %v", f)
	}
}

func TestSafeConcurrencyFollowsLittlesLaw(t *testing.T) {
	limit := Provider{Requests: 100, Per: 10 * time.Second}
	if got := *capacityOf([]time.Duration{time.Second, 3 * time.Second}, limit); got != (Capacity{2000, 10, 16, false}) {
		t.Errorf("want 80%% of 10 a second for 2s, got %+v", got)
	}
	if got := *capacityOf([]time.Duration{50 * time.Millisecond}, limit); got != (Capacity{50, 10, 1, true}) {
		t.Errorf("want one at a time, and too fast even so, got %+v", got)
	}
}

func FuzzAScenarioThatParsesIsInBounds(f *testing.F) {
	for _, name := range Shipped() {
		text, _ := Read(name)
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		s, err := Parse(text, 0)
		if err != nil {
			return
		}
		for _, g := range s.Groups {
			if last := g.due(g.events() - 1); g.events() < 1 || g.events() > maxEvents || last < 0 || last > 2*longest {
				t.Errorf("%+v has %d events, the last after %v", g, g.events(), last)
			}
		}
	})
}
