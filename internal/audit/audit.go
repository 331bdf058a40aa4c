// Package audit records who changed what, in the transaction that makes the change.
package audit

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weir-limiter/weir/internal/page"
)

type actorKey struct{}

// WithActor names who is behind the changes made under the returned context.
func WithActor(ctx context.Context, actor string) context.Context {
	return context.WithValue(ctx, actorKey{}, actor)
}

// Actor returns the name given to WithActor, or "weir" for Weir's own work.
func Actor(ctx context.Context) string {
	if actor, ok := ctx.Value(actorKey{}).(string); ok {
		return actor
	}
	return "weir"
}

// Change is one thing that changed. Before and After are stored as JSON, so
// they must hold no secret; nil means that the thing did not exist.
type Change struct {
	Action string // "thing.verb", such as "rate-limit.update"
	Target string // the thing's id or name
	Before any
	After  any
}

// Tx is a transaction, or a connection that is in one.
type Tx interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
}

// Record stores the changes in tx, under the context's actor.
func Record(ctx context.Context, tx Tx, changes ...Change) error {
	var actions, targets []string
	var values [][2]any
	for _, c := range changes {
		actions, targets = append(actions, c.Action), append(targets, c.Target)
		values = append(values, [2]any{c.Before, c.After})
	}
	_, err := tx.Exec(ctx, `
		INSERT INTO weir_audit (actor, action, target, before, after)
		SELECT $1, action, target, pair->0, pair->1
		FROM ROWS FROM (unnest($2::text[]), unnest($3::text[]), jsonb_array_elements($4)) AS c (action, target, pair)`,
		Actor(ctx), actions, targets, values)
	if err != nil {
		return fmt.Errorf("record audit: %w", err)
	}
	return nil
}

// Entry is a stored Change.
type Entry struct {
	ID     int64           `json:"id"`
	At     time.Time       `json:"at"`
	Actor  string          `json:"actor"`
	Action string          `json:"action"`
	Target string          `json:"target"`
	Before json.RawMessage `json:"before"`
	After  json.RawMessage `json:"after"`
}

// Filter narrows a List. An empty field matches everything.
type Filter struct {
	Actor  string
	Action string
	Target string
}

// Log reads the audit trail.
type Log struct {
	Pool *pgxpool.Pool
}

// List returns one page of entries, newest first.
func (l Log) List(ctx context.Context, f Filter, p page.Request) (page.List[Entry], error) {
	const matching = ` FROM weir_audit WHERE ($1 = '' OR actor = $1) AND ($2 = '' OR action = $2) AND ($3 = '' OR target = $3)`
	// An unprepared statement is planned for its values, so a filter finds its index.
	args := []any{pgx.QueryExecModeExec, f.Actor, f.Action, f.Target}
	var total int
	if err := l.Pool.QueryRow(ctx, `SELECT count(*)`+matching, args...).Scan(&total); err != nil {
		return page.List[Entry]{}, fmt.Errorf("count audit: %w", err)
	}
	rows, _ := l.Pool.Query(ctx, `SELECT id, at, actor, action, target, before, after`+matching+` ORDER BY id DESC LIMIT $4 OFFSET $5`,
		append(args, p.Size, p.Offset())...)
	entries, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Entry])
	if err != nil {
		return page.List[Entry]{}, fmt.Errorf("list audit: %w", err)
	}
	return page.Of(p, entries, total), nil
}
