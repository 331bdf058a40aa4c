package event

import (
	"context"
	"fmt"
	"time"

	"github.com/weir-limiter/weir/internal/postgres"
)

// Retention says how long a closed event is kept, from its end. Open events are kept for good.
type Retention struct {
	// Payloads covers the body, headers and query. After it, the event cannot be replayed.
	Payloads time.Duration
	// IDs covers the rest. After it, the provider's id is no longer known as a duplicate.
	IDs time.Duration
}

// DefaultRetention keeps ids well past the 30 days for which providers resend.
var DefaultRetention = Retention{Payloads: 7 * 24 * time.Hour, IDs: 45 * 24 * time.Hour}

const pruneBatch = 1000

// The row locks keep replicas from doing the same work, and a replay from racing with it.
const (
	closedSQL = `ARRAY(SELECT id FROM weir_event_states
		WHERE status IN ('completed', 'superseded', 'discarded') AND pruned = $3 AND ended_at < now() - $1::interval
		ORDER BY ended_at LIMIT $2 FOR UPDATE SKIP LOCKED)`
	prunePayloadsSQL = `WITH old AS (UPDATE weir_event_states SET pruned = true WHERE id = ANY (` + closedSQL + `) RETURNING id)
		UPDATE weir_events SET body = NULL, headers = NULL, query = NULL WHERE id = ANY (ARRAY(SELECT id FROM old))`
	pruneIDsSQL = `WITH old AS (DELETE FROM weir_event_states WHERE id = ANY (` + closedSQL + `) RETURNING id)
		DELETE FROM weir_events WHERE id = ANY (ARRAY(SELECT id FROM old))`
)

// Prune drops what is past its retention, in short transactions, and counts the payloads and events that went.
func (s Store) Prune(ctx context.Context, keep Retention) (payloads, events int64, err error) {
	if payloads, err = postgres.InSteps(ctx, s.Pool, pruneBatch, prunePayloadsSQL, keep.Payloads, pruneBatch, false); err == nil {
		events, err = postgres.InSteps(ctx, s.Pool, pruneBatch, pruneIDsSQL, keep.IDs, pruneBatch, true)
	}
	if err != nil {
		err = fmt.Errorf("prune events: %w", err)
	}
	return payloads, events, err
}
