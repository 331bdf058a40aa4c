package history

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weir-limiter/weir/limiter"
)

const pruneBatch = 2000

// pruneSQL moves a batch of a table's old days into the totals of their weeks, months and years.
func pruneSQL(table, used, rejected, failedOpen string) string {
	return fmt.Sprintf(`
		WITH gone AS (
			DELETE FROM %[1]s WHERE ctid = ANY(ARRAY(SELECT ctid FROM %[1]s WHERE day < $1 ORDER BY day LIMIT $2 FOR UPDATE SKIP LOCKED))
			RETURNING project_id, day, %[2]s AS used, %[3]s AS rejected, %[4]s AS failed_open
		), kept AS (
			INSERT INTO weir_pruned_totals AS t
			SELECT project_id, to_char(day, format) COLLATE "C", sum(used), sum(rejected), sum(failed_open)
			FROM gone, unnest(ARRAY['IYYY-"W"IW', 'YYYY-MM', 'YYYY']) AS format
			WHERE used + rejected + failed_open > 0
			GROUP BY 1, 2 ORDER BY 1, 2
			ON CONFLICT (project_id, period_key) DO UPDATE
			SET used = t.used + excluded.used, rejected = t.rejected + excluded.rejected, failed_open = t.failed_open + excluded.failed_open
		)
		SELECT count(*) FROM gone`, table, used, rejected, failedOpen)
}

// Prune drops the days before horizon, in short transactions, and returns the number of rows that went.
// Weeks, months and years keep their totals. Flushes must already ignore those days.
func Prune(ctx context.Context, pool *pgxpool.Pool, horizon limiter.Day) (rows int, err error) {
	for _, sql := range []string{pruneSQL("weir_segments", "n", "0", "0"), pruneSQL("weir_tallies", "0", "rejected", "failed_open")} {
		for n := pruneBatch; n == pruneBatch; rows += n {
			if err := pool.QueryRow(ctx, sql, horizon.Date(), pruneBatch).Scan(&n); err != nil {
				return rows, fmt.Errorf("prune history: %w", err)
			}
		}
	}
	if _, err := pool.Exec(ctx, `DELETE FROM weir_tally_writers WHERE written_at < now() - interval '30 days'`); err != nil {
		return rows, fmt.Errorf("prune tally writers: %w", err)
	}
	if _, err := pool.Exec(ctx, `DELETE FROM weir_day_totals WHERE day < $1`, horizon.Date()); err != nil {
		return rows, fmt.Errorf("prune day totals: %w", err)
	}
	return rows, nil
}
