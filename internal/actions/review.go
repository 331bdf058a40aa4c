package actions

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir-limiter/weir/internal/alert"
	"github.com/weir-limiter/weir/internal/audit"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/source"
)

// Retry is the Resolution that nothing was done, and that the action may be claimed again.
const Retry = "retry"

// quietFor is the least time between one replica's escalations, so that a stream of failures is not a stream of alerts.
const quietFor = 15 * time.Minute

// Resolution is a person's word on an action.
type Resolution struct {
	// Outcome is Succeeded, Retry or Failed.
	Outcome string          `json:"outcome"`
	Result  json.RawMessage `json:"result,omitempty"`
	Note    string          `json:"note,omitempty"`
	// Force accepts that the action's holder may still be at work, or that it has been done.
	Force bool `json:"force,omitempty"`
}

// Resolve settles an action, and returns it as it then is.
func (s *Service) Resolve(ctx context.Context, id string, given Resolution) (_ Action, err error) {
	given.Result, err = readValue("result", given.Result, maxResult)
	if err = cmp.Or(source.OneOf("outcome", given.Outcome, Succeeded, Retry, Failed), problem.CheckText("note", given.Note, 1000), err); err != nil {
		return Action{}, err
	}
	return s.change(ctx, id, "action.resolve", func(l *ledger, r *record) error { return l.resolve(r, given) })
}

func (l *ledger) resolve(r *record, given Resolution) error {
	if !given.Force && (r.status == Processing || r.status == Succeeded) {
		return problem.New(problem.KindConflict, "The action is %s, and could be done twice or be misreported; to resolve it all the same, set force", r.status)
	}
	r.result = given.Result
	if given.Outcome != Retry {
		l.move(r, given.Outcome, Resolved, given.Note)
		return nil
	}
	r.failures = 0
	l.move(r, Pending, Resolved, given.Note)
	l.due(r, 0)
	return nil
}

// Assign names who answers for an action in review. An empty owner returns it to its tenant.
func (s *Service) Assign(ctx context.Context, id, owner string) (Action, error) {
	if err := problem.CheckText("owner", owner, maxLabel); err != nil {
		return Action{}, err
	}
	return s.change(ctx, id, "action.assign", func(_ *ledger, r *record) error {
		if r.status != Unknown && r.reason != AttemptsSpent {
			return problem.New(problem.KindConflict, "The action is %s, and not in the review queue", r.status)
		}
		r.owner, r.changed = owner, true
		return nil
	})
}

// change applies what a person decided, and audits it.
func (s *Service) change(ctx context.Context, id, verb string, apply func(*ledger, *record) error) (Action, error) {
	a, err := s.Get(ctx, id)
	if err != nil {
		return Action{}, err
	}
	shown := func(r *record) any {
		return map[string]any{"status": r.status, "owner": r.owner, "latest": r.history[len(r.history)-1]}
	}
	n := name{a.TenantID, a.Key}
	refusals, err := s.transact(ctx, step{name: n, apply: func(l *ledger) error {
		r := l.find(n)
		if r == nil {
			return ErrNotFound
		}
		before := shown(r)
		if err := apply(l, r); err != nil {
			return err
		}
		l.audits = append(l.audits, audit.Change{Action: verb, Target: r.id.String(), Before: before, After: shown(r)})
		return nil
	}})
	if err = cmp.Or(append(refusals, err)...); err != nil {
		return Action{}, err
	}
	return s.Get(ctx, id)
}

// escalation is some actions of one name and owner that have been in review for too long.
type escalation struct {
	Action   string `json:"action"`
	TenantID string `json:"tenantId"`
	Owner    string `json:"owner"`
	Actions  int    `json:"actions"`
}

const escalateSQL = `
	WITH marked AS (
		UPDATE weir_actions SET escalated = true WHERE id = ANY (ARRAY(
			SELECT id FROM weir_actions WHERE ` + reviewSQL + ` AND escalated = false AND changed_at < now() - $1::interval
			LIMIT 50000 FOR UPDATE SKIP LOCKED))
		RETURNING action, tenant_id, owner)
	SELECT action, tenant_id, coalesce(nullif(owner, ''), tenant_id), count(*) FROM marked GROUP BY 1, 2, 3 ORDER BY 1, 2, 3`

// Escalate marks the actions that have been in review past Policy.EscalateAfter, and tells of each once. It is for one goroutine.
func (s *Service) Escalate(ctx context.Context) error {
	if time.Since(s.raisedAt) < min(quietFor, s.opts.EscalateAfter) {
		return nil
	}
	var found []escalation
	err := pgx.BeginFunc(ctx, s.opts.Pool, func(tx pgx.Tx) (err error) {
		rows, _ := tx.Query(ctx, escalateSQL, s.opts.EscalateAfter)
		found, err = pgx.CollectRows(rows, pgx.RowToStructByPos[escalation])
		for _, f := range found {
			if s.opts.Alerts && err == nil {
				err = alert.Queue(ctx, tx, "action.escalated", f.Action, f)
			}
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("escalate actions: %w", err)
	}
	for _, f := range found {
		s.raisedAt = time.Now()
		s.opts.Log.Error("actions have been in the review queue for too long", "action", f.Action, "tenant", f.TenantID, "owner", f.Owner, "count", f.Actions)
	}
	return nil
}
