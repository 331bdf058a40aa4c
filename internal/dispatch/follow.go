package dispatch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"time"

	"github.com/weir-limiter/weir/internal/delivery"
	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/source"
)

const (
	// MaxExecutions bounds the reports in one call from the hook.
	MaxExecutions = 1000
	// longestSleep bounds the wait for an execution that sleeps with no end, as for a form.
	longestSleep = 365 * 24 * time.Hour
)

// Execution is the hook's word on the n8n execution that a delivery started.
type Execution struct {
	// Ticket is the delivery's X-Weir-Ticket header.
	Ticket string `json:"ticket"`
	ID     string `json:"executionId"`
	// Status is n8n's: success, error, canceled, crashed or waiting. Or it is rejected, if the
	// hook stopped the run after n8n had answered; then the project and the workflow are named.
	// Or it is unseen, if the hook expected a run and n8n never called it.
	Status     string `json:"status"`
	ProjectID  string `json:"projectId"`
	WorkflowID string `json:"workflowId"`
	// Node is the last node that ran. Its error stays in n8n, since it may quote a credential.
	Node     string    `json:"node"`
	WaitTill time.Time `json:"waitTill"`
}

// ticket names an attempt, and proves that its holder was sent it.
func (a attempt) ticket() string {
	var both [32]byte
	copy(both[:], a.ID[:])
	copy(both[16:], a.Round[:])
	sum := sha256.Sum256(both[:])
	copy(both[16:], sum[:])
	return base64.RawURLEncoding.EncodeToString(both[:])
}

// Follow takes the hook's reports. It passes over those whose attempt is not awaited: n8n repeats old ones.
func (d *Dispatcher) Follow(ctx context.Context, executions []Execution) error {
	ids := make([]event.ID, len(executions))
	for i, e := range executions {
		raw, _ := base64.RawURLEncoding.DecodeString(e.Ticket)
		copy(ids[i][:], raw)
	}
	found, err := d.read(ctx, ids...)
	if err != nil {
		return err
	}
	byID := map[event.ID]stored{}
	for _, s := range found {
		byID[s.ID] = s
	}
	var changes []*change
	for i, e := range executions {
		if s := byID[ids[i]]; s.awaited && subtle.ConstantTimeCompare([]byte(s.ticket()), []byte(e.Ticket)) == 1 {
			if c := s.executed(e); c != nil {
				changes = append(changes, c)
			}
		}
	}
	return d.submit(ctx, changes...)
}

// executed returns what an execution's status makes of its event, or nil if nothing.
func (s stored) executed(e Execution) *change {
	var result delivery.Result
	switch e.Status {
	case "success", "unseen":
		if s.Source.Target.Completion == source.Callback {
			// The workflow may have handed the work on, and it has the last word.
			return nil
		}
		result = delivery.Result{Status: event.Completed, Reason: event.Executed}
		if e.Status == "unseen" {
			result.Reason = event.Unconfirmed
		}
	case "waiting":
		result = delivery.Result{Status: event.Processing, Reason: event.Sleeping}
	case "error":
		result = delivery.Result{Status: event.Failed, Reason: event.WorkflowFailed}
	case "canceled":
		result = delivery.Result{Status: event.Failed, Reason: event.Canceled}
	case "crashed":
		result = delivery.Result{Status: event.Unknown, Reason: event.Crashed}
	case "rejected":
		result = delivery.Result{Status: event.Pending, Reason: event.QuotaRejected}
		result.Learn(e.ProjectID, e.WorkflowID)
	default:
		return nil
	}
	if e.Node != "" && result.Status != event.Completed {
		result.Detail = delivery.Detail(s.Source, "at the node "+e.Node)
	}
	c := s.ended(result)
	if source.CheckLabel("", e.ID, 100) == nil {
		c.executionID = e.ID
	}
	if c.parked = e.Status == "waiting"; c.parked {
		c.wait += min(max(time.Until(cmp.Or(e.WaitTill, time.Now().Add(longestSleep))), 0), longestSleep)
	}
	return c
}
