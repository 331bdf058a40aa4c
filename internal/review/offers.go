package review

import (
	"slices"

	"github.com/weir-limiter/weir/internal/event"
)

// Offer is a verb that applies to an event.
type Offer struct {
	// Risk, unless it is empty, is why the verb needs force. It reads on from "the event": "may have run already".
	Risk string
}

// Offers returns what can be decided about an event, by verb.
func Offers(e event.Event) map[string]*Offer {
	offers := map[string]*Offer{}
	for name, v := range verbs {
		switch {
		case e.Pruned:
		case slices.Contains(v.from, e.Status):
			offers[name] = &Offer{}
		case slices.Contains(v.forced, e.Status):
			offers[name] = &Offer{v.risk}
		}
	}
	return offers
}
