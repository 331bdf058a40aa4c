package incident

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/status"
)

// Unsettled is an event or an action with no known outcome.
type Unsettled struct {
	Kind string   `json:"kind"`
	ID   event.ID `json:"id"`
	// Name is an event's source, or an action's name.
	Name       string    `json:"name"`
	TenantID   string    `json:"tenantId"`
	Status     string    `json:"status"`
	Since      time.Time `json:"since"`
	WaitingFor string    `json:"waitingFor"`
}

// waits puts into words what does not speak for itself.
var waits = map[string]string{
	event.ForTurn: "its turn", event.ForRetry: "its next attempt", event.ForOrder: "an earlier event with its key", event.ForPaused: "a pause to end",
	event.ForQuota: "its project's quota", event.ForBreaker: "a breaker to close", event.ForRepair: "its source to be repaired", "rate": "its provider's budget",
	"workflow": "its workflow to end", "holder": "its holder's report", "reconciler": "its reconciler", "person": "a person to decide",
}

// Oldest is the section of the status report that names the oldest event and the oldest action with no known outcome, the older first.
func (r Reporter) Oldest(ctx context.Context) (status.Section, error) {
	backlog, err := r.Events.Backlog(ctx, "")
	if err != nil {
		return status.Section{}, err
	}
	var found []Unsettled
	if e := backlog.Oldest; e != nil {
		wait := map[string]string{event.Pending: e.WaitingFor, event.Processing: "workflow", event.Unknown: "person"}[e.Status]
		found = append(found, Unsettled{"event", e.ID, e.Source, e.TenantID, e.Status, e.ReceivedAt, wait})
	}
	a, err := r.Actions.Oldest(ctx)
	if a != nil {
		found = append(found, Unsettled{"action", a.ID, a.Action, a.TenantID, a.Status, a.CreatedAt, a.WaitingFor})
	}
	slices.SortFunc(found, func(x, y Unsettled) int { return x.Since.Compare(y.Since) })
	section := status.Section{Data: found}
	for _, u := range found {
		section.Lines = append(section.Lines, fmt.Sprintf("%s %s (%s, tenant %s) is %s after %s, and waits for %s",
			u.Kind, u.ID, u.Name, u.TenantID, u.Status, time.Since(u.Since).Round(time.Second), cmp.Or(waits[u.WaitingFor], u.WaitingFor)))
	}
	return section, err
}
