package alert

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir-limiter/weir/limiter"
)

const (
	// SweepTimeout is how long a replica has for a sweep before another may take it over.
	SweepTimeout = 2 * time.Minute
	sweepPage    = 500
)

const claimSweepSQL = `
	INSERT INTO weir_alert_sweep AS s (rules_version, claimed_until)
	SELECT -1, now() + $1::interval FROM weir_rules WHERE version IS DISTINCT FROM (SELECT rules_version FROM weir_alert_sweep)
	ON CONFLICT (one) DO UPDATE SET claimed_until = excluded.claimed_until WHERE s.claimed_until <= now()
	RETURNING (SELECT version FROM weir_rules)`

// Sweep judges every project that has run lately, if the defaults have changed since
// the last sweep or there has been none. A project that a lowered default blocks is never flushed again.
func (w *Watcher) Sweep(ctx context.Context) error {
	var version int64
	if err := w.Pool.QueryRow(ctx, claimSweepSQL, SweepTimeout).Scan(&version); errors.Is(err, pgx.ErrNoRows) {
		return nil
	} else if err != nil {
		return fmt.Errorf("claim the alert sweep: %w", err)
	}
	err := w.sweep(ctx)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	_, releaseErr := w.Pool.Exec(ctx, `UPDATE weir_alert_sweep SET claimed_until = now(), rules_version = CASE WHEN $2 THEN $1 ELSE rules_version END`,
		version, err == nil)
	return errors.Join(err, releaseErr)
}

func (w *Watcher) sweep(ctx context.Context) error {
	today := w.Limiter.Today()
	// The first week of a year may have begun in the year before.
	years := []string{limiter.Yearly.Key(today), limiter.Yearly.Key(limiter.Weekly.First(today))}
	rows, _ := w.Pool.Query(ctx, `SELECT DISTINCT project_id FROM project_execution_usage WHERE period_type = 'yearly' AND period_key = ANY($1)`, years)
	projects, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return fmt.Errorf("list projects to judge: %w", err)
	}
	for page := range slices.Chunk(projects, sweepPage) {
		standings, err := w.Limiter.Standings(ctx, page)
		if errors.Is(err, limiter.ErrStore) {
			return err
		}
		if err := w.Review(ctx, standings); err != nil {
			return err
		}
	}
	return nil
}

// ReviewIfOn is Review for a process that lacks the service's settings. It does nothing unless a replica has had alerts on.
func (w *Watcher) ReviewIfOn(ctx context.Context, standings []limiter.Standing) error {
	var on bool
	if err := w.Pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM weir_alert_sweep)`).Scan(&on); err != nil || !on {
		return err
	}
	return w.Review(ctx, standings)
}
