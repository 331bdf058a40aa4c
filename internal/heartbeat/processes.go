package heartbeat

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weir-limiter/weir/internal/audit"
	"github.com/weir-limiter/weir/internal/problem"
)

const (
	// silentAfter is three missed heartbeats, and a little more.
	silentAfter = 100 * time.Second
	// missedFor is how long a silent process is named while others of its role still beat.
	missedFor = 24 * time.Hour
)

// State is how a process is.
type State string

// The states.
const (
	Live    State = "live"
	Silent  State = "silent"  // it should be beating, or something in its place should
	Stopped State = "stopped" // it ended in good order, or another took its place
)

// Process is an n8n process as last heard.
type Process struct {
	Identity
	Unchecked int64     `json:"uncheckedRuns"`
	FirstSeen time.Time `json:"firstSeenAt"`
	LastSeen  time.Time `json:"lastSeenAt"`
	State     State     `json:"state" db:"-"`
}

// Processes returns the processes that have been heard, by instance, role and start.
func (r *Registry) Processes(ctx context.Context) ([]Process, error) {
	var now time.Time
	var all []Process
	var batch pgx.Batch
	batch.Queue(`SELECT now()`).QueryRow(func(row pgx.Row) error { return row.Scan(&now) })
	batch.Queue(`
		SELECT process, instance, role, host, n8n_version, hook_version, durable_cursors, enforcing, stopping, unchecked, first_seen, last_seen
		FROM weir_processes ORDER BY instance, role, first_seen`).Query(func(rows pgx.Rows) (err error) {
		all, err = pgx.CollectRows(rows, pgx.RowToStructByPos[Process])
		return err
	})
	if err := r.pool.SendBatch(ctx, &batch).Close(); err != nil {
		return nil, fmt.Errorf("read heartbeats: %w", err)
	}
	for from, to := 0, 0; from < len(all); from = to {
		for to < len(all) && all[to].Instance == all[from].Instance && all[to].Role == all[from].Role {
			to++
		}
		judge(all[from:to], now)
	}
	return all, nil
}

// judge gives a State to the processes of one instance and role, which are in the order that they started.
func judge(peers []Process, now time.Time) {
	byEnd := make([]*Process, len(peers))
	for i := range peers {
		byEnd[i] = &peers[i]
	}
	slices.SortStableFunc(byEnd, func(a, b *Process) int { return a.LastSeen.Compare(b.LastSeen) })
	successors := peers
	for _, p := range byEnd {
		for len(successors) > 0 && !successors[0].FirstSeen.After(p.LastSeen) {
			successors = successors[1:]
		}
		switch quiet := now.Sub(p.LastSeen); {
		case p.Stopping || quiet >= missedFor:
			p.State = Stopped
		case quiet < silentAfter:
			p.State = Live
		case len(successors) > 0: // each later start makes up for one crash
			p.State, successors = Stopped, successors[1:]
		default:
			p.State = Silent
		}
	}
	// An upgrade that drops the hook looks like this: a clean stop, and nothing after it.
	if last := byEnd[len(byEnd)-1]; now.Sub(last.LastSeen) >= silentAfter {
		last.State = Silent
	}
}

// Forget drops a process that is gone for good, with the earlier ones of its instance and role. One that beats again is back.
func (r *Registry) Forget(ctx context.Context, process string) error {
	return pgx.BeginFunc(ctx, r.pool, func(tx pgx.Tx) error {
		var before map[string]any
		err := tx.QueryRow(ctx, `
			WITH gone AS (
				DELETE FROM weir_processes p USING weir_processes named
				WHERE named.process = $1 AND (p.instance, p.role) = (named.instance, named.role)
				AND (p.process = $1 OR p.last_seen <= least(named.last_seen, now() - $2::interval))
				RETURNING p.*
			)
			SELECT jsonb_build_object('instance', instance, 'role', role, 'host', host) FROM gone WHERE process = $1`, process, silentAfter).Scan(&before)
		if errors.Is(err, pgx.ErrNoRows) {
			return problem.NotFound("Process")
		} else if err != nil {
			return err
		}
		return audit.Record(ctx, tx, audit.Change{Action: "process.forget", Target: process, Before: before})
	})
}

// Prune drops the replicas and processes that ended long ago. The last process of each role stays, so that its silence is still named.
func Prune(ctx context.Context, pool *pgxpool.Pool) error {
	var batch pgx.Batch
	batch.Queue(`
		DELETE FROM weir_processes WHERE last_seen < now() - 2 * $1::interval
		AND process NOT IN (SELECT DISTINCT ON (instance, role) process FROM weir_processes ORDER BY instance, role, last_seen DESC)`, missedFor)
	batch.Queue(`DELETE FROM weir_replicas WHERE expires_at < now()`)
	if err := pool.SendBatch(ctx, &batch).Close(); err != nil {
		return fmt.Errorf("prune heartbeats: %w", err)
	}
	return nil
}
