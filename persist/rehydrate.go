package persist

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
)

// IdleDays is how long a project may go without a run before Redis need not hold it.
const IdleDays = 30

// progressStep is the number of projects between two reports of progress.
const progressStep = 2000

// Rehydrate loads the projects that have limits of their own or recent runs into
// Redis, where it lacks them. With force it flushes and reloads those and every
// other record. progress, if set, is told how far it has got.
func (f *Flusher) Rehydrate(ctx context.Context, force bool, progress func(done, total int)) (loaded, total int, err error) {
	if err := f.Store.Adopt(ctx); err != nil {
		return 0, 0, err
	}
	rows, _ := f.Store.pool.Query(ctx, `
		SELECT project_id FROM project_rate_limit
		UNION ALL SELECT project_id FROM project_execution_usage
		WHERE period_type = 'yearly' AND updated_at > now() - make_interval(days => $1)`, IdleDays)
	projects, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return 0, 0, fmt.Errorf("rehydrate: %w", err)
	}
	if force {
		held, err := f.Limiter.Held(ctx)
		if err != nil {
			return 0, 0, fmt.Errorf("rehydrate: %w", err)
		}
		projects = append(projects, held...)
	}
	slices.Sort(projects)
	projects = slices.Compact(projects)
	done := 0
	for step := range slices.Chunk(projects, progressStep) {
		n, err := f.Limiter.Load(ctx, step, force)
		if loaded, done = loaded+n, done+len(step); err != nil {
			return loaded, len(projects), fmt.Errorf("rehydrate: %w", err)
		}
		if progress != nil {
			progress(done, len(projects))
		}
	}
	return loaded, len(projects), nil
}
