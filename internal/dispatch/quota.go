package dispatch

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/source"
	"github.com/weir-limiter/weir/limiter"
)

// uncounted is how long a run that n8n only said it had started is taken not to be in its project's count yet.
const uncounted = 10 * time.Second

// remaining asks how many runs each source's project has left. It leaves out the sources that
// no hard limit stops, and all of them while Redis is away, as the hook does.
func (d *Dispatcher) remaining(ctx context.Context, sources []*source.Source) map[*source.Source]int {
	var asked []*source.Source
	var runs []limiter.Run
	for _, src := range sources {
		if project := src.Project(); project != "" && d.opts.Quota != nil {
			asked = append(asked, src)
			runs = append(runs, limiter.Run{Project: project, Workflow: src.Learned.Workflow, Mode: "webhook", CheckOnly: true})
		}
	}
	if len(runs) == 0 {
		return nil
	}
	left := map[*source.Source]int{}
	for i, decision := range d.opts.Quota(ctx, runs) {
		if n, capped := decision.Remaining(); capped {
			left[asked[i]] = int(min(n, 1<<30))
		}
	}
	return left
}

// runsLeft returns, for each source under a hard limit, its project's counter of the starts that are left.
// It asks under the lock, so a delivery that no longer holds a lease is already in the count.
func (r *round) runsLeft(ctx context.Context, sources []*source.Source) (map[*source.Source]*int, error) {
	counters, byProject, unconfirmed := map[*source.Source]*int{}, map[string]*int{}, false
	for src, left := range r.remaining(ctx, sources) {
		if byProject[src.Project()] == nil {
			byProject[src.Project()] = &left
		}
		counters[src], unconfirmed = byProject[src.Project()], unconfirmed || src.Learned.Unconfirmed
	}
	charge := func(counts map[lane]int) {
		for l, n := range counts {
			if src := r.snapshot.Sources[l.Source]; src != nil && byProject[src.Project()] != nil {
				*byProject[src.Project()] -= n
			}
		}
	}
	charge(r.active)
	if unconfirmed {
		var b pgx.Batch
		recent := countByLane(&b, `SELECT source, class, count(*) FROM weir_event_states
			WHERE status = 'completed' AND pruned = false AND ended_at > $1 AND reason = $2 GROUP BY 1, 2`, r.now.Add(-uncounted), event.Unconfirmed)
		if err := r.conn.SendBatch(ctx, &b).Close(); err != nil {
			return nil, fmt.Errorf("count unconfirmed runs: %w", err)
		}
		charge(recent)
	}
	return counters, nil
}
