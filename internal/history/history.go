package history

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/quota"
	"github.com/weir-limiter/weir/limiter"
)

const (
	defaultPeriods = 30
	maxPeriods     = 1000
)

// History reads what was counted and tallied.
type History struct {
	Pool     *pgxpool.Pool
	Quotas   *quota.Admin
	Recorder *Recorder
}

// Range is a stretch of time. Each end is the key of any period, such as 2027-01-04
// or 2027-W01, and is included. Without To it ends today, and without From it holds 30 periods.
type Range struct {
	From, To string
}

// days returns the first and last day of the range, widened to whole periods.
func (r Range) days(p limiter.Period, today limiter.Day) (first, last limiter.Day, err error) {
	if last = today; r.To != "" {
		length, day, err := limiter.ParseKey(r.To)
		if err != nil {
			return 0, 0, problem.Invalid("to", "%v", err)
		}
		last = length.Next(day) - 1
	}
	if first = p.First(last); r.From == "" {
		for range defaultPeriods - 1 {
			first = p.First(first - 1)
		}
	} else if _, first, err = limiter.ParseKey(r.From); err != nil {
		return 0, 0, problem.Invalid("from", "%v", err)
	} else if first > last {
		return 0, 0, problem.Invalid("from", "must not be after %s", limiter.Daily.Key(last))
	}
	return p.First(first), p.Next(last) - 1, nil
}

// Usage is what became of a project's runs in one period.
type Usage struct {
	Period     string `json:"period"`
	Used       int64  `json:"used"`
	Rejected   int64  `json:"rejected"`
	FailedOpen int64  `json:"failedOpen"`
}

// Weeks and years have totals of their own, which may go back to before Weir. Days and months are sums of segments.
const usageSQL = `
	SELECT q.key,
		(CASE WHEN $2 IN ('weekly', 'yearly')
			THEN coalesce((SELECT count FROM project_execution_usage WHERE project_id = $1 AND period_type = $2 AND period_key = q.key), 0)
			ELSE coalesce((SELECT sum(n) FROM weir_segments WHERE project_id = $1 AND day >= q.first AND day < q.next), 0) + coalesce(old.used, 0)
		END)::bigint,
		(coalesce(t.rejected, 0) + coalesce(old.rejected, 0))::bigint, (coalesce(t.failed_open, 0) + coalesce(old.failed_open, 0))::bigint
	FROM unnest($3::text[], $4::date[], $5::date[]) AS q (key, first, next)
	LEFT JOIN weir_pruned_totals old ON old.project_id = $1 AND old.period_key = q.key
	CROSS JOIN LATERAL (
		SELECT sum(rejected) AS rejected, sum(failed_open) AS failed_open FROM weir_tallies WHERE project_id = $1 AND day >= q.first AND day < q.next
	) t
	ORDER BY q.first`

// Usage returns an entry for every period in the range, oldest first. The current period's Used is live.
func (h *History) Usage(ctx context.Context, project string, p limiter.Period, r Range) ([]Usage, error) {
	first, last, err := r.days(p, h.Recorder.today())
	if err != nil {
		return nil, err
	}
	var keys []string
	var firsts, nexts []time.Time
	for day := first; day <= last; day = p.Next(day) {
		if len(keys) == maxPeriods {
			return nil, problem.Invalid("from", "must be within %d periods of to", maxPeriods)
		}
		keys, firsts, nexts = append(keys, p.Key(day)), append(firsts, day.Date()), append(nexts, p.Next(day).Date())
	}
	item, err := h.current(ctx, project)
	if err != nil {
		return nil, err
	}
	rows, _ := h.Pool.Query(ctx, usageSQL, project, p.String(), keys, firsts, nexts)
	usage, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Usage])
	if err != nil {
		return nil, fmt.Errorf("read usage: %w", err)
	}
	for i := range usage {
		if live := item.Usage[p]; usage[i].Period == live.Period {
			usage[i].Used = max(usage[i].Used, live.Used)
		}
	}
	return usage, nil
}

// current finds a project, and saves this replica's tallies of it, so that a read shows the runs just made.
func (h *History) current(ctx context.Context, project string) (quota.Item, error) {
	item, err := h.Quotas.Get(ctx, project)
	if err != nil {
		return item, err
	}
	return item, h.Recorder.save(ctx, h.Recorder.shardOf(project))
}
