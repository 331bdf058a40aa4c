package dispatch

import (
	_ "embed"
	"encoding/json"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/weir-limiter/weir/internal/delivery"
	"github.com/weir-limiter/weir/internal/event"
)

// The longest waits between attempts. Those that did not run cost nothing, and the breaker spares their target.
const (
	longestResend = time.Minute
	longestRerun  = 10 * time.Minute
)

//go:embed sql/settle.sql
var settleSQL string

// change is what became of an attempt, and what that makes of its event.
type change struct {
	attempt
	delivery.Result
	executionID string

	status string
	// wait is the time until the retry of a pending event, or the lease of a processing one.
	wait            time.Duration
	awaited, parked bool
	result          []byte

	// done, if set, is told whether the round that took the change committed.
	done chan error
}

// ended applies the source's settings to what happened.
func (a attempt) ended(result delivery.Result) *change {
	c := &change{attempt: a, Result: result, status: result.Status}
	c.awaited = c.status == event.Processing || c.status == event.Unknown
	switch target := &a.Source.Target; {
	case c.status == event.Processing:
		c.wait = target.CallbackTimeout.Value()
	case c.status == event.Pending && c.Reason != event.RetryAsked:
		c.wait = max(delivery.Backoff(a.Number, longestResend), result.RetryAfter)
	case c.status != event.Completed:
		c.Failures++
		again := c.Reason == event.RetryAsked || target.Idempotent && !isFinal(c.Reason)
		if again && c.Failures <= *target.MaxRetries {
			c.status, c.wait = event.Pending, delivery.Backoff(c.Failures, longestRerun)
		} else if c.Reason == event.RetryAsked {
			c.status = event.Failed
		}
	}
	return c
}

// isFinal tells the failures that somebody chose from those that another try might cure.
func isFinal(reason string) bool {
	return reason == event.Refused || reason == event.ReportedFailed || reason == event.Canceled
}

// settle queues the statement that stores changes, of which no two may be about one attempt.
func settle(b *pgx.Batch, changes []*change) {
	n := len(changes)
	if n == 0 {
		return
	}
	ids, rounds := make(pgtype.FlatArray[event.ID], n), make(pgtype.FlatArray[event.ID], n)
	statuses, reasons, evidence := make([]string, n), make([]string, n), make([]string, n)
	awaited, parked := make(pgtype.FlatArray[bool], n), make(pgtype.FlatArray[bool], n)
	failures, waits, results := make([]int64, n), make([]int64, n), make(pgtype.FlatArray[[]byte], n)
	now := time.Now().UTC().Truncate(time.Millisecond)
	for i, c := range changes {
		part, _ := json.Marshal(event.Attempt{
			Attempt: c.Number, StartedAt: c.StartedAt.UTC(), UpdatedAt: now,
			Reason: c.Reason, HTTPStatus: c.HTTPStatus, Detail: c.Detail, ExecutionID: c.executionID,
		})
		ids[i], rounds[i], statuses[i], reasons[i], evidence[i] = c.ID, c.Round, c.status, c.Reason, string(part)
		awaited[i], parked[i], failures[i], waits[i], results[i] = c.awaited, c.parked, int64(c.Failures), c.wait.Milliseconds(), c.result
	}
	b.Queue(settleSQL, ids, rounds, statuses, reasons, evidence, awaited, parked, failures, waits, results)
}

// firsts splits changes into groups that name no event twice, and keeps each event's changes in order.
func firsts(changes []*change) (groups [][]*change) {
	seen := map[event.ID]int{}
	for _, c := range changes {
		n := seen[c.ID]
		if seen[c.ID]++; n == len(groups) {
			groups = append(groups, nil)
		}
		groups[n] = append(groups[n], c)
	}
	return groups
}

func answer(reports []*change, err error) {
	for _, c := range reports {
		c.done <- err
	}
}
