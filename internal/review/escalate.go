package review

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir-limiter/weir/internal/alert"
	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/source"
)

// quietFor is the least time between one replica's escalations for a source, so that a stream of failures is not a stream of alerts.
const quietFor = 15 * time.Minute

// escalation is some events of one source and owner that have been in review for too long.
type escalation struct {
	Source   string `json:"source"`
	TenantID string `json:"tenantId"`
	Owner    string `json:"owner"`
	Events   int    `json:"events"`
}

// Escalator raises the events that nobody has decided. It is for one goroutine.
type Escalator struct {
	Queue Queue
	// Alerts says that there is a receiver of alerts. Otherwise the log, the status and the metrics tell.
	Alerts bool
	Log    *slog.Logger

	raisedAt map[string]time.Time
}

const escalateSQL = `
	WITH marked AS (
		UPDATE weir_event_states SET escalated = true WHERE id = ANY (ARRAY(
			SELECT id FROM weir_event_states
			WHERE status IN ('failed', 'unknown', 'expired') AND escalated = false
			  AND ended_at < now() - CASE WHEN $1::jsonb ? source THEN ($1::jsonb ->> source)::float ELSE $2 END * interval '1 s' FOR UPDATE SKIP LOCKED))
		RETURNING source, tenant_id, owner)
	SELECT source, tenant_id, coalesce(owner, ''), count(*) FROM marked GROUP BY 1, 2, 3 ORDER BY 1, 2, 3`

// Run marks the events that have been in review past their source's escalateAfter, and tells of each once.
func (e *Escalator) Run(ctx context.Context) error {
	snapshot, err := e.Queue.Catalog.Current(ctx)
	if err != nil {
		return err
	}
	// A source that is gone has the default patience, and one that was raised lately has none to run out.
	patience, gone := map[string]*float64{}, source.Spec{}.WithDefaults().EscalateAfter.Value().Seconds()
	for name, src := range snapshot.Sources {
		patience[name] = new(src.EscalateAfter.Value().Seconds())
	}
	for name, at := range e.raisedAt {
		if time.Since(at) <= quietFor {
			patience[name] = nil
		}
	}
	var found []escalation
	err = pgx.BeginFunc(ctx, e.Queue.Pool, func(tx pgx.Tx) (err error) {
		rows, _ := tx.Query(ctx, escalateSQL, patience, gone)
		found, err = pgx.CollectRows(rows, pgx.RowToStructByPos[escalation])
		for i, f := range found {
			found[i].Owner = event.Owner(f.Owner, snapshot.Sources[f.Source], f.TenantID)
			if e.Alerts && err == nil {
				err = alert.Queue(ctx, tx, "event.escalated", f.Source, found[i])
			}
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("escalate events: %w", err)
	}
	if e.raisedAt == nil {
		e.raisedAt = map[string]time.Time{}
	}
	for _, f := range found {
		e.raisedAt[f.Source] = time.Now()
		e.Log.Error("events have been in the review queue for too long", "source", f.Source, "tenant", f.TenantID, "owner", f.Owner, "count", f.Events)
	}
	return nil
}
