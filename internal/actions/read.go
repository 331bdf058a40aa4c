package actions

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/page"
	"github.com/weir-limiter/weir/internal/source"
)

// What an action with no known outcome waits for.
const (
	ForHolder     = "holder"
	ForReconciler = "reconciler"
	ForPerson     = "person"
)

// reviewSQL is the review queue: outcomes that nobody knows, and failures that nobody chose.
const reviewSQL = `(status = 'unknown' OR reason = 'attempts_spent')`

// Action is a stored action.
type Action struct {
	ID        event.ID `json:"id"`
	TenantID  string   `json:"tenantId"`
	Key       string   `json:"idempotencyKey"`
	Action    string   `json:"action"`
	Provider  string   `json:"provider,omitempty"`
	EventID   string   `json:"eventId,omitempty"`
	TargetKey string   `json:"targetKey,omitempty"`
	Version   string   `json:"version,omitempty"`
	Status    string   `json:"status"`
	Reason    string   `json:"reason"`
	// WaitingFor is set while the outcome is not known, or the action is in review.
	WaitingFor string    `json:"waitingFor,omitempty"`
	Attempt    int       `json:"attempt"`
	CreatedAt  time.Time `json:"createdAt"`
	ChangedAt  time.Time `json:"changedAt"`
	// DueAt is the end of its lease, or the time of its retry, or of the next question to its reconciler.
	DueAt   *time.Time      `json:"dueAt"`
	History []Entry         `json:"history"`
	Result  json.RawMessage `json:"result"`
	// Payload is left out of lists.
	Payload json.RawMessage `json:"payload,omitempty"`
	*event.Review
}

// Filter narrows a list. An empty field matches everything.
type Filter struct {
	// Status is one status or several with commas. "review" stands for the review queue.
	Status   string
	TenantID string
	Action   string
	EventID  string
	// Q is a literal part, in any case, of an action's key or of its target's.
	Q string
}

func (f Filter) where() (string, []any, error) {
	var either []string
	for status := range strings.SplitSeq(f.Status, ",") {
		switch status = strings.TrimSpace(status); status {
		case "":
		case "review":
			either = append(either, reviewSQL)
		default:
			if err := source.OneOf("status", status, append([]string{"review"}, Statuses...)...); err != nil {
				return "", nil, err
			}
			either = append(either, "status = '"+status+"'")
		}
	}
	// An unprepared statement is planned for its values, so a filter finds its index.
	return "(" + cmp.Or(strings.Join(either, " OR "), "true") + `) AND ($1 = '' OR tenant_id = $1) AND ($2 = '' OR action = $2) AND ($3 = '' OR event_id = $3)
			AND ($4 = '' OR strpos(lower((key || E'\n' || target_key) COLLATE "default"), lower($4)) > 0)`,
		[]any{pgx.QueryExecModeExec, f.TenantID, f.Action, f.EventID, f.Q}, nil
}

const selectSQL = `SELECT id, tenant_id, key, action, provider, event_id, target_key, coalesce(trim_scale(version)::text, ''), status, reason, attempt,
	created_at, changed_at, due_at, history, result, owner, escalated, EXISTS (SELECT FROM weir_reconcilers r WHERE r.action = a.action)`

// Get returns one action, with its payload.
func (s *Service) Get(ctx context.Context, id string) (Action, error) {
	parsed, err := event.ParseID(id)
	if err != nil {
		return Action{}, ErrNotFound
	}
	found, err := s.query(ctx, selectSQL+`, payload FROM weir_actions a WHERE id = $1`, parsed)
	if len(found) == 0 {
		return Action{}, cmp.Or(err, ErrNotFound)
	}
	return found[0], nil
}

// List returns one page of actions, newest first.
func (s *Service) List(ctx context.Context, f Filter, p page.Request) (page.List[Action], error) {
	where, args, err := f.where()
	if err != nil {
		return page.List[Action]{}, err
	}
	var total int
	if err := s.opts.Pool.QueryRow(ctx, `SELECT count(*) FROM weir_actions WHERE `+where, args...).Scan(&total); err != nil {
		return page.List[Action]{}, fmt.Errorf("count actions: %w", err)
	}
	if total <= p.Offset() {
		return page.Of[Action](p, nil, total), nil
	}
	found, err := s.query(ctx, fmt.Sprintf(`%s, NULL::bytea FROM weir_actions a WHERE %s ORDER BY id DESC LIMIT %d OFFSET %d`,
		selectSQL, where, min(p.Size, total-p.Offset()), p.Offset()), args...)
	return page.Of(p, found, total), err
}

// Oldest returns the oldest action with no known outcome, or nil.
func (s *Service) Oldest(ctx context.Context) (*Action, error) {
	found, err := s.query(ctx, `WITH open AS MATERIALIZED (SELECT id, created_at FROM weir_actions WHERE status = 'processing' OR status = 'unknown') `+
		selectSQL+`, NULL::bytea FROM weir_actions a WHERE id = (SELECT id FROM open ORDER BY created_at LIMIT 1)`, pgx.QueryExecModeExec)
	if len(found) == 0 {
		return nil, err
	}
	return &found[0], nil
}

func (s *Service) query(ctx context.Context, sql string, args ...any) ([]Action, error) {
	rows, _ := s.opts.Pool.Query(ctx, sql, args...)
	found, err := pgx.CollectRows(rows, scanAction)
	if err != nil {
		return nil, fmt.Errorf("read actions: %w", err)
	}
	return found, nil
}

const lookItUp = " Look for it at the provider, and resolve it as succeeded if it is there, or as retry if it is not."

func scanAction(row pgx.CollectableRow) (Action, error) {
	var a Action
	var review event.Review
	var hasReconciler bool
	err := row.Scan(&a.ID, &a.TenantID, &a.Key, &a.Action, &a.Provider, &a.EventID, &a.TargetKey, &a.Version, &a.Status, &a.Reason, &a.Attempt,
		&a.CreatedAt, &a.ChangedAt, &a.DueAt, &a.History, (*[]byte)(&a.Result), &review.Owner, &review.Escalated, &hasReconciler, (*[]byte)(&a.Payload))
	switch {
	case a.Status == Processing:
		a.WaitingFor = ForHolder
	case a.Reason == AttemptsSpent:
		a.WaitingFor, review.NextStep = ForPerson, "None of its attempts did anything. Fix the cause, resolve it as retry and replay its event, or resolve it as failed."
	case a.Status != Unknown:
	case !hasReconciler:
		a.WaitingFor, a.DueAt, review.NextStep = ForPerson, nil, "It may have been done, and it has no reconciler."+lookItUp
	case a.DueAt == nil:
		a.WaitingFor, review.NextStep = ForPerson, "It may have been done, and its reconciler could not tell."+lookItUp
	default:
		a.WaitingFor, review.NextStep = ForReconciler, "It may have been done. Its reconciler will be asked."
	}
	if review.NextStep != "" {
		review.Owner, review.AgeSeconds = cmp.Or(review.Owner, a.TenantID), max(0, int64(time.Since(a.ChangedAt).Seconds()))
		a.Review = &review
	}
	return a, err
}
