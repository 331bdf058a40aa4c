package history

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/limiter"
)

const totalsSQL = `
	SELECT to_char($1::date + n, 'YYYY-MM-DD'), coalesce(sum(runs), 0)::bigint, coalesce(sum(rejected), 0)::bigint, coalesce(sum(failed_open), 0)::bigint
	FROM generate_series(0, $2::integer) n LEFT JOIN weir_day_totals ON day = $1::date + n AND day >= $1
	GROUP BY n ORDER BY n`

// Totals returns what became of all projects' runs on each day of the range, oldest first, as of the last flush.
func (h *History) Totals(ctx context.Context, r Range) ([]Usage, error) {
	first, last, err := r.days(limiter.Daily, h.Recorder.today())
	if err != nil {
		return nil, err
	} else if last-first >= maxPeriods {
		return nil, problem.Invalid("from", "must be within %d days of to", maxPeriods)
	}
	rows, _ := h.Pool.Query(ctx, totalsSQL, first.Date(), int(last-first))
	totals, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Usage])
	if err != nil {
		return nil, fmt.Errorf("read totals: %w", err)
	}
	return totals, nil
}
