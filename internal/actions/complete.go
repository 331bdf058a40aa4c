package actions

import (
	"cmp"
	"context"
	"crypto/subtle"
	"encoding/json"
	"time"

	"github.com/weir-limiter/weir/internal/delivery"
	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/source"
)

const (
	longestBackoff    = 10 * time.Minute
	longestRetryAfter = 24 * time.Hour
)

// ErrNotFound is also the answer about another tenant's action.
var ErrNotFound = problem.NotFound("Action")

// Completion is a holder's word on how its attempt ended.
type Completion struct {
	Key        string `json:"idempotencyKey"`
	ClaimToken string `json:"claimToken"`
	Outcome    string `json:"outcome"`
	// Failure is the class of the outcome failed. Left out, it is Transient.
	Failure      string          `json:"failure"`
	RetryAfterMs float64         `json:"retryAfterMs"`
	Result       json.RawMessage `json:"result"`
}

// Standing is where a Completion left its action.
type Standing struct {
	ID      event.ID `json:"id"`
	Status  string   `json:"status"`
	Reason  string   `json:"reason"`
	Attempt int      `json:"attempt"`
	// RetryAfterMs is how long a pending action cannot be claimed.
	RetryAfterMs int64 `json:"retryAfterMs,omitempty"`
}

// Complete settles an attempt, also after its lease has ended. Repeating it is harmless.
func (s *Service) Complete(ctx context.Context, tenant string, c Completion) (Standing, error) {
	if err := c.check(); err != nil {
		return Standing{}, err
	}
	var standing Standing
	n := name{tenant, c.Key}
	err := s.submit(ctx, step{name: n, apply: func(l *ledger) (err error) {
		standing, err = l.complete(n, c)
		return err
	}})
	if err != nil {
		return Standing{}, err
	}
	s.metrics.reports.WithLabelValues(c.Outcome, c.Failure).Inc()
	return standing, nil
}

// check also fills in the default failure, and compacts the result.
func (c *Completion) check() (err error) {
	if c.Outcome == Failed {
		c.Failure = cmp.Or(c.Failure, Transient)
	} else {
		c.Failure = "" // a workflow may send one body for every outcome, and a success must not be lost for that
	}
	if c.RetryAfterMs < 0 {
		return problem.Invalid("retryAfterMs", "must not be negative")
	}
	c.Result, err = readValue("result", c.Result, maxResult)
	return cmp.Or(
		source.CheckLabel("idempotencyKey", c.Key, maxKey), source.CheckLabel("claimToken", c.ClaimToken, maxLabel),
		source.OneOf("outcome", c.Outcome, Succeeded, Failed, Conflict, Unknown),
		source.OneOf("failure", cmp.Or(c.Failure, Transient), Validation, Auth, RateLimit, Transient), err,
	)
}

func (l *ledger) complete(n name, c Completion) (Standing, error) {
	r := l.find(n)
	if r == nil {
		return Standing{}, ErrNotFound
	}
	if r.attempt == 0 || subtle.ConstantTimeCompare([]byte(c.ClaimToken), []byte(r.token.String())) != 1 {
		return Standing{}, problem.New(problem.KindConflict, "The claimToken is not that of the action's latest attempt")
	}
	open := r.status == Processing || r.status == Unknown
	switch silent := r.reported == "" || r.reported == Unknown; {
	case r.reported == c.Outcome:
	// Others can only have guessed that nothing was done. The holder who did it knows.
	case open, silent && c.Outcome == Succeeded && r.status != Succeeded:
		l.settle(r, c)
	case !silent || r.status == Succeeded && c.Outcome == Failed:
		return Standing{}, problem.New(problem.KindConflict, "Attempt %d has already ended, and the action is %s", r.attempt, r.status)
	case r.status == Pending && (c.Outcome == Conflict || c.Failure == Validation):
		l.settle(r, c)
	}
	standing := Standing{ID: r.id, Status: r.status, Reason: r.reason, Attempt: r.attempt}
	if r.status == Pending {
		standing.RetryAfterMs = milliseconds(max(0, r.dueAt.Sub(l.now)))
	}
	return standing, nil
}

func (l *ledger) settle(r *record, c Completion) {
	r.reported, r.result, r.changed = c.Outcome, c.Result, true
	switch {
	case c.Outcome == Succeeded:
		l.move(r, Succeeded, Reported, "")
		l.take(r)
	case c.Outcome == Conflict:
		l.move(r, Conflict, Reported, "")
	case c.Failure == Validation:
		l.move(r, Failed, Validation, "")
	case c.Outcome == Failed:
		asked := time.Duration(min(c.RetryAfterMs, float64(longestRetryAfter.Milliseconds())) * float64(time.Millisecond))
		l.free(r, c.Failure, max(asked, delivery.Backoff(r.failures+1, longestBackoff)))
	case r.status != Unknown:
		l.lose(r, Reported)
	}
}
