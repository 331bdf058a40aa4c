package heartbeat

import "fmt"

// Lapses says, in a sentence each, where n8n is known to start runs without asking Weir.
func (o Overview) Lapses() (lapses []string) {
	for _, p := range o.Processes {
		if p.State == Live && !p.Enforcing {
			lapses = append(lapses, fmt.Sprintf("n8n %s/%s on %s has RATE_LIMIT_ENFORCEMENT_ENABLED=false.", p.Instance, p.Role, p.Host))
		}
	}
	for _, address := range o.refused() {
		lapses = append(lapses, "The hook at "+address+" has its token refused; compare WEIR_HOOK_TOKEN on both sides.")
	}
	if len(o.Processes) > 0 && o.Live() == 0 {
		lapses = append(lapses, "Every n8n process has gone silent. One that cannot reach Weir lets its runs through.")
	}
	return lapses
}

// Live counts the n8n processes that are sending heartbeats.
func (o Overview) Live() (n int) {
	for _, p := range o.Processes {
		if p.State == Live {
			n++
		}
	}
	return n
}
