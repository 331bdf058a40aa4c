package persist

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir-limiter/weir/limiter"
)

// Flusher keeps Postgres and Redis in step: counts go down, changed policies go up.
// Any number may run at once, beside traffic.
type Flusher struct {
	Store   *Store
	Limiter *limiter.Limiter
	// Review, if set, is shown each project that was flushed or whose policy changed.
	Review limiter.Review

	flushed atomic.Pointer[time.Time]
}

// Flush saves the counts, then pushes the policies that Redis may have missed.
// It returns the number of projects that had counts to save.
func (f *Flusher) Flush(ctx context.Context) (int, error) {
	began := time.Now()
	projects, err := f.Limiter.Flush(ctx, f.Review)
	if err = cmp.Or(err, f.drainOutbox(ctx)); err != nil {
		return projects, fmt.Errorf("flush: %w", err)
	}
	f.flushed.Store(&began)
	return projects, nil
}

// Flushed returns a time before which every count is in Postgres. It is zero until a flush has succeeded.
func (f *Flusher) Flushed() time.Time {
	return *cmp.Or(f.flushed.Load(), &time.Time{})
}

// outboxPage bounds the policies read from the outbox at once, and outboxTimeout the wait for Postgres.
const (
	outboxPage    = 2000
	outboxTimeout = 30 * time.Second
)

func (f *Flusher) drainOutbox(ctx context.Context) error {
	for {
		if pushed, err := f.pushOutboxPage(ctx); err != nil || pushed < outboxPage {
			return err
		}
	}
}

func (f *Flusher) pushOutboxPage(ctx context.Context) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, outboxTimeout)
	defer cancel()
	var ids []int64
	var projects []string
	err := f.Store.pool.QueryRow(ctx, `SELECT array_agg(id), array_agg(project_id) FROM (SELECT * FROM weir_outbox ORDER BY id LIMIT $1) AS page`,
		outboxPage).Scan(&ids, &projects)
	if err != nil || len(ids) == 0 {
		return 0, err
	}
	if err := f.Limiter.Push(ctx, projects, f.Review); err != nil {
		return 0, err
	}
	_, err = f.Store.pool.Exec(ctx, `DELETE FROM weir_outbox WHERE id IN (SELECT id FROM weir_outbox WHERE id = ANY($1) FOR UPDATE SKIP LOCKED)`,
		pgx.QueryExecModeCacheDescribe, ids)
	return len(ids), err
}
