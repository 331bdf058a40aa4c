package bulk

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/page"
	"github.com/weir-limiter/weir/internal/problem"
)

var errNotFound = problem.NotFound("Batch")

// Batch is how far a batch has come.
type Batch struct {
	ID        event.ID  `json:"id"`
	TenantID  string    `json:"tenantId"`
	Source    string    `json:"source"`
	CreatedAt time.Time `json:"createdAt"`
	// Status is processing while any partition is on its way, then review while any needs a person, then completed.
	Status     string `json:"status"`
	Records    int    `json:"records"`
	Partitions int    `json:"partitions"`
	// CompletedRecords counts the records of the completed partitions.
	CompletedRecords int `json:"completedRecords"`
	// ByStatus counts the partitions by their events' statuses. One whose event is no longer kept is "pruned".
	ByStatus map[string]int `json:"byStatus"`
	// Unfinished is the first hundred partitions that have been tried and are still open. Lists leave it out.
	Unfinished []Partition `json:"unfinished,omitzero"`
}

// Partition is one part of a batch, and its checkpoint.
type Partition struct {
	Number  int             `json:"partition"`
	EventID event.ID        `json:"eventId"`
	Records int             `json:"records"`
	Status  string          `json:"status"`
	Attempt int             `json:"attempt"`
	Cursor  json.RawMessage `json:"cursor"`
}

const progressSQL = `SELECT b.id, b.tenant_id, b.source, b.created_at, t.* FROM (%s) b, LATERAL (
		SELECT sum(records)::bigint, sum(n)::bigint, coalesce(sum(records) FILTER (WHERE status = 'completed'), 0)::bigint, jsonb_object_agg(status, n)
		FROM (SELECT coalesce(s.status, 'pruned') AS status, count(*) AS n, sum(records) AS records
			FROM weir_batch_partitions p LEFT JOIN weir_event_states s ON s.id = p.event_id WHERE p.batch_id = b.id GROUP BY 1) groups) t
	ORDER BY b.id DESC`

// Get returns one batch. A tenant, unless it is empty, reaches only its own.
func (b *Batches) Get(ctx context.Context, id, tenant string) (Batch, error) {
	parsed, err := event.ParseID(id)
	if err != nil {
		return Batch{}, errNotFound
	}
	found, err := b.query(ctx, `AND id = $2`, tenant, parsed)
	if len(found) == 0 {
		return Batch{}, cmp.Or(err, errNotFound)
	}
	rows, _ := b.pool.Query(ctx, `SELECT number, event_id, records, status, attempt, cursor
		FROM weir_batch_partitions p JOIN weir_event_states s ON s.id = p.event_id
		WHERE batch_id = $1 AND (status IN ('processing', 'failed', 'unknown', 'expired') OR status = 'pending' AND attempt > 0)
		ORDER BY number LIMIT 100`, pgx.QueryExecModeExec, parsed)
	found[0].Unfinished, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (p Partition, err error) {
		err = row.Scan(&p.Number, &p.EventID, &p.Records, &p.Status, &p.Attempt, (*[]byte)(&p.Cursor))
		return p, err
	})
	return found[0], err
}

// List returns one page of batches, newest first. An empty tenant means every tenant.
func (b *Batches) List(ctx context.Context, tenant string, p page.Request) (page.List[Batch], error) {
	var total int
	if err := b.pool.QueryRow(ctx, `SELECT count(*) FROM weir_batches WHERE sealed AND $1 IN ('', tenant_id)`, tenant).Scan(&total); err != nil {
		return page.List[Batch]{}, fmt.Errorf("count batches: %w", err)
	}
	found, err := b.query(ctx, `ORDER BY id DESC LIMIT $2 OFFSET $3`, tenant, p.Size, p.Offset())
	return page.Of(p, found, total), err
}

func (b *Batches) query(ctx context.Context, narrow string, args ...any) ([]Batch, error) {
	rows, _ := b.pool.Query(ctx, fmt.Sprintf(progressSQL, `SELECT * FROM weir_batches WHERE sealed AND $1 IN ('', tenant_id) `+narrow),
		append([]any{pgx.QueryExecModeExec}, args...)...)
	found, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (batch Batch, err error) {
		err = row.Scan(&batch.ID, &batch.TenantID, &batch.Source, &batch.CreatedAt, &batch.Records, &batch.Partitions, &batch.CompletedRecords, &batch.ByStatus)
		switch n := batch.ByStatus; {
		case n[event.Pending]+n[event.Processing] > 0:
			batch.Status = event.Processing
		case n[event.Failed]+n[event.Unknown]+n[event.Expired] > 0:
			batch.Status = "review"
		default:
			batch.Status = event.Completed
		}
		return batch, err
	})
	if err != nil {
		return nil, fmt.Errorf("read batches: %w", err)
	}
	return found, nil
}
