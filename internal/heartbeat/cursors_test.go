package heartbeat

import (
	"strings"
	"testing"
)

func TestTheAdviceOnDurableCursorsFollowsTheVersionOfN8n(t *testing.T) {
	for _, c := range []struct {
		version string
		durable bool
		want    string
	}{
		{"2.41.1", true, ""}, {"2.41.1", false, "no_durable_cursors"}, {"2.36.8", false, ""}, {"2.36.8", true, "unchecked_polls"},
		{"2.40.0", true, "untested_version"}, {"3.0.0", true, "untested_version"}, {"1.123.4", false, "untested_version"},
		{"unknown", false, "untested_version no_durable_cursors"},
	} {
		p := Process{State: Live, Identity: Identity{N8nVersion: c.version, DurableCursors: c.durable, Enforcing: true}}
		var names []string
		for _, condition := range conditions {
			if condition.holds(&p) {
				names = append(names, condition.name)
			}
		}
		if got := strings.Join(names, " "); got != c.want {
			t.Errorf("n8n %s with durable cursors %t: want %q, got %q", c.version, c.durable, c.want, got)
		}
	}
}
