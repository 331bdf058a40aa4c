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
	return lapses
}
