// Package retention keeps quota data from growing without end: it drops old
// daily detail from Postgres, and idle projects from Redis.
package retention

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weir-limiter/weir/internal/alert"
	"github.com/weir-limiter/weir/internal/config"
	"github.com/weir-limiter/weir/internal/heartbeat"
	"github.com/weir-limiter/weir/internal/history"
	"github.com/weir-limiter/weir/limiter"
	"github.com/weir-limiter/weir/persist"
)

// A month's usage is the sum of its days, so at least a month of them must stay.
const defaultDays, leastDays, mostDays = 400, 40, 36500

// Days reads how many days of detail are kept.
func Days(env *config.Env) int {
	return env.Int("WEIR_RETENTION_DAYS", defaultDays, leastDays, mostDays)
}

// Result is what one Prune removed.
type Result struct {
	Rows    int // of daily detail
	Evicted int // projects
}

// Prune removes what is older than days. It is safe to repeat, and safe beside traffic and other replicas.
func Prune(ctx context.Context, pool *pgxpool.Pool, l *limiter.Limiter, days int) (r Result, err error) {
	// Idle records are flushed as they leave, which must come before the horizon passes them.
	r.Evicted, err = l.Evict(ctx, l.Today()-persist.IdleDays)
	if err != nil {
		return r, fmt.Errorf("evict idle projects: %w", err)
	}
	// Flushes ignore days before the horizon, so one wrong clock must not be able to move it past today.
	var today, horizon time.Time
	err = pool.QueryRow(ctx, `
		UPDATE weir_rules SET horizon = greatest(horizon, least($1::date, current_date) - $2::integer)
		RETURNING least($1::date, current_date), horizon`, l.Today().Date(), days).Scan(&today, &horizon)
	if err != nil {
		return r, fmt.Errorf("move the horizon: %w", err)
	}
	r.Rows, err = history.Prune(ctx, pool, limiter.DayOf(horizon, time.UTC))
	return r, errors.Join(err, alert.Prune(ctx, pool, limiter.DayOf(today, time.UTC)-1), heartbeat.Prune(ctx, pool))
}
