// Package history answers what became of a project's runs, by period and by
// workflow. Usage comes from the counts that limits are enforced on. Rejections,
// unchecked runs and the split by workflow are tallied in memory, away from Redis,
// and added to Postgres in batches.
package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir-limiter/weir/limiter"
)

// Key is what runs are tallied by. Workflow is empty where it is not known.
type Key struct {
	Project  string
	Day      limiter.Day
	Workflow string
}

// Counts is what became of some runs.
type Counts struct {
	Runs       int64 `json:"runs"`
	Rejected   int64 `json:"rejected"`
	FailedOpen int64 `json:"failedOpen"`
}

// Tallies holds counts that are yet to be stored.
type Tallies map[Key]*Counts

// At returns the counts under a key, which start at zero.
func (t Tallies) At(key Key) *Counts {
	counts := t[key]
	if counts == nil {
		counts = new(Counts)
		t[key] = counts
	}
	return counts
}

// Querier is a pool or a transaction.
type Querier interface {
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// Rows are written in the order given, which is the key's, or two writers would deadlock.
const addSQL = `
	WITH fresh AS (
		INSERT INTO weir_tally_writers AS w (writer, sequence) VALUES ($1, $2)
		ON CONFLICT (writer) DO UPDATE SET sequence = excluded.sequence, written_at = now() WHERE w.sequence < excluded.sequence
		RETURNING 1
	), added AS (
		INSERT INTO weir_tallies AS t (project_id, day, workflow_id, runs, rejected, failed_open)
		SELECT * FROM unnest($3::text[], $4::date[], $5::text[], $6::bigint[], $7::bigint[], $8::bigint[])
		WHERE EXISTS (SELECT FROM fresh)
		ON CONFLICT (project_id, day, workflow_id) DO UPDATE
		SET runs = t.runs + excluded.runs, rejected = t.rejected + excluded.rejected, failed_open = t.failed_open + excluded.failed_open
	), totalled AS (
		INSERT INTO weir_day_totals AS t
		SELECT day, $1, sum(runs), sum(rejected), sum(failed_open)
		FROM unnest($4::date[], $6::bigint[], $7::bigint[], $8::bigint[]) AS given (day, runs, rejected, failed_open)
		WHERE EXISTS (SELECT FROM fresh) GROUP BY day
		ON CONFLICT (day, writer) DO UPDATE
		SET runs = t.runs + excluded.runs, rejected = t.rejected + excluded.rejected, failed_open = t.failed_open + excluded.failed_open
	)
	SELECT EXISTS (SELECT FROM fresh)`

// Add stores a batch of tallies, unless the writer has stored this or a later one. It reports whether it did.
func Add(ctx context.Context, db Querier, writer string, sequence int64, tallies Tallies) (added bool, err error) {
	type entry struct {
		Key
		*Counts
	}
	n := len(tallies)
	entries := make([]entry, 0, n)
	for key, counts := range tallies {
		entries = append(entries, entry{key, counts})
	}
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(strings.Compare(a.Project, b.Project), cmp.Compare(a.Day, b.Day), strings.Compare(a.Workflow, b.Workflow))
	})
	projects, days, workflows := make([]string, n), make([]time.Time, n), make([]string, n)
	runs, rejected, failedOpen := make([]int64, n), make([]int64, n), make([]int64, n)
	for i, e := range entries {
		projects[i], days[i], workflows[i] = e.Project, e.Day.Date(), e.Workflow
		runs[i], rejected[i], failedOpen[i] = e.Runs, e.Rejected, e.FailedOpen
	}
	if err := db.QueryRow(ctx, addSQL, writer, sequence, projects, days, workflows, runs, rejected, failedOpen).Scan(&added); err != nil {
		return false, fmt.Errorf("add tallies: %w", err)
	}
	return added, nil
}
