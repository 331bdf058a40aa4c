package dispatch

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/weir-limiter/weir/internal/delivery"
	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/jsonin"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/source"
)

// The bounds of what a workflow may store. A cursor has to fit a header.
const (
	maxResult = 64 << 10
	maxCursor = 1 << 10
)

var errStopping = problem.New(problem.KindUnavailable, "This replica is shutting down; send the report again")

// Completion is a workflow's word on how its attempt ended.
type Completion struct {
	Attempt int             `json:"attempt"`
	Outcome string          `json:"outcome"`
	Result  json.RawMessage `json:"result"`
}

// Heartbeat is a workflow's word that its attempt is still at work.
type Heartbeat struct {
	Attempt int `json:"attempt"`
	// Cursor is sent with every later attempt.
	Cursor json.RawMessage `json:"cursor"`
}

// Standing is where a report left its event.
type Standing struct {
	ID      event.ID `json:"id"`
	Status  string   `json:"status"`
	Attempt int      `json:"attempt"`
}

var outcomes = map[string]delivery.Result{
	"completed": {Status: event.Completed, Reason: event.Reported},
	"failed":    {Status: event.Failed, Reason: event.ReportedFailed},
	"retry":     {Status: event.Pending, Reason: event.RetryAsked},
}

// Complete settles one of a tenant's events, also after its lease has ended. Repeating it is harmless.
func (d *Dispatcher) Complete(ctx context.Context, tenant string, id event.ID, given Completion) (Standing, error) {
	outcome, known := outcomes[given.Outcome]
	if !known {
		return Standing{}, source.OneOf("outcome", given.Outcome, "completed", "failed", "retry")
	}
	result, err := jsonin.Compact("result", given.Result, maxResult)
	if err != nil {
		return Standing{}, err
	}
	s, err := d.attemptOf(ctx, tenant, id, given.Attempt)
	if err == nil && s.awaited {
		c := s.ended(outcome)
		c.result = result
		if err = d.submit(ctx, c); err == nil {
			s, err = d.latest(ctx, tenant, id)
		}
	}
	switch {
	case err != nil:
		return Standing{}, err
	case s.Number == given.Attempt && s.reason != outcome.Reason && s.status != outcome.Status:
		return Standing{}, problem.New(problem.KindConflict, "Attempt %d has already ended, and the event is %s", s.Number, s.status)
	}
	return Standing{id, s.status, s.Number}, nil
}

// Heartbeat gives a running attempt another callbackTimeout, and stores its cursor.
func (d *Dispatcher) Heartbeat(ctx context.Context, tenant string, id event.ID, given Heartbeat) (Standing, error) {
	cursor, err := jsonin.Compact("cursor", given.Cursor, maxCursor)
	if err != nil {
		return Standing{}, err
	}
	s, err := d.attemptOf(ctx, tenant, id, given.Attempt)
	if err != nil {
		return Standing{}, err
	}
	tag, err := d.opts.Pool.Exec(ctx, `UPDATE weir_event_states SET due_at = greatest(due_at, now() + $3::interval), cursor = coalesce($4, cursor)
		WHERE id = $1 AND round = $2 AND status = 'processing'`, id, s.Round, s.Source.Target.CallbackTimeout.Value(), cursor)
	switch {
	case err != nil:
		return Standing{}, fmt.Errorf("store heartbeat: %w", err)
	case tag.RowsAffected() == 0:
		return Standing{}, problem.New(problem.KindConflict, "Attempt %d no longer holds the event's lease", s.Number)
	}
	return Standing{id, event.Processing, s.Number}, nil
}

// attemptOf reads a tenant's event, and refuses an attempt that is not its latest.
func (d *Dispatcher) attemptOf(ctx context.Context, tenant string, id event.ID, number int) (stored, error) {
	if number < 1 {
		return stored{}, problem.Invalid("attempt", "must be the number in the delivery's X-Weir-Attempt header")
	}
	s, err := d.latest(ctx, tenant, id)
	if err == nil && s.Number != number {
		err = problem.New(problem.KindConflict, "The event's latest attempt is %d, not %d", s.Number, number)
	}
	return s, err
}

func (d *Dispatcher) latest(ctx context.Context, tenant string, id event.ID) (stored, error) {
	found, err := d.read(ctx, id)
	switch {
	case err != nil:
		return stored{}, err
	case len(found) == 0 || found[0].tenant != tenant:
		return stored{}, event.ErrNotFound
	}
	return found[0], nil
}

func (d *Dispatcher) read(ctx context.Context, ids ...event.ID) ([]stored, error) {
	snapshot, err := d.opts.Catalog.Current(ctx)
	if err != nil {
		return nil, err
	}
	// Each id is looked up by itself, so that no plan made for an empty table scans a full one.
	rows, _ := d.opts.Pool.Query(ctx, `SELECT s.* FROM unnest($1::uuid[]) given (id),
		LATERAL (SELECT `+attemptColumns+` FROM weir_event_states WHERE id = given.id LIMIT 1) s`, pgtype.FlatArray[event.ID](ids))
	found, err := scanAttempts(rows, snapshot)
	if err != nil {
		return nil, fmt.Errorf("read attempts: %w", err)
	}
	return found, nil
}

// submit has the next round store the changes, and waits for its commit.
func (d *Dispatcher) submit(ctx context.Context, changes ...*change) error {
	done := make(chan error, len(changes))
	for _, c := range changes {
		c.done = done
	}
	d.mu.Lock()
	stopped := d.stopped
	if !stopped {
		d.reports = append(d.reports, changes...)
	}
	d.mu.Unlock()
	if stopped {
		return errStopping
	}
	d.Wake()
	for _, c := range changes {
		select {
		case err := <-done:
			if err != nil {
				return err
			}
			d.note(c)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
