package review

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/weir-limiter/weir/internal/event"
)

// Escalation is some events of one source and owner that have been in review for too long.
type Escalation struct {
	Source, TenantID, Owner string
	Events                  int
}

// Escalate marks the events that have been in review past their source's escalateAfter.
// Each is returned once, to one replica.
func (q Queue) Escalate(ctx context.Context) ([]Escalation, error) {
	snapshot, err := q.Catalog.Current(ctx)
	if err != nil || len(snapshot.Sources) == 0 {
		return nil, err
	}
	patience := map[string]float64{}
	for name, src := range snapshot.Sources {
		patience[name] = src.EscalateAfter.Value().Seconds()
	}
	rows, _ := q.Pool.Query(ctx, `WITH marked AS (
			UPDATE weir_event_states SET escalated = true WHERE id = ANY (ARRAY(
				SELECT id FROM weir_event_states
				WHERE status IN ('failed', 'unknown', 'expired') AND escalated = false
				  AND ended_at < now() - coalesce(($1::jsonb -> source)::float, 0) * interval '1 s'
				LIMIT 10000 FOR UPDATE SKIP LOCKED))
			RETURNING source, tenant_id, owner)
		SELECT source, tenant_id, coalesce(owner, ''), count(*) FROM marked GROUP BY 1, 2, 3 ORDER BY 1, 2, 3`, patience)
	found, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Escalation])
	if err != nil {
		return nil, fmt.Errorf("escalate events: %w", err)
	}
	for i, e := range found {
		found[i].Owner = event.Owner(e.Owner, snapshot.Sources[e.Source], e.TenantID)
	}
	return found, nil
}
