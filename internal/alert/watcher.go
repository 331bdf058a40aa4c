package alert

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weir-limiter/weir/internal/postgres"
	"github.com/weir-limiter/weir/limiter"
	"github.com/weir-limiter/weir/persist"
)

// Watcher queues the alerts that are due. Any number may run at once.
type Watcher struct {
	Pool    *pgxpool.Pool
	Limiter *limiter.Limiter
}

// data is what an alert says. The project's name is added as it is queued.
type data struct {
	Project    string         `json:"projectId"`
	Period     string         `json:"period"`
	PeriodType limiter.Period `json:"periodType"`
	Threshold  int            `json:"threshold"`
	Used       int64          `json:"used"`
	Limit      int64          `json:"limit"`
	Stop       persist.Stop   `json:"stopBehavior"`
	ResetsAt   time.Time      `json:"resetsAt"`
}

type markKey struct {
	Project string `json:"project_id"`
	Period  string `json:"period_key"`
}

// row is a stored mark, and on the way in, the alerts that go with it.
type row struct {
	markKey
	mark
	Revision int64  `json:"revision"`
	LastDay  string `json:"last_day"`
	Alerts   []data `json:"alerts,omitempty"`
}

// Review is a limiter.Review.
func (w *Watcher) Review(ctx context.Context, standings []limiter.Standing) error {
	for {
		changes, err := w.changes(ctx, standings)
		if err != nil || len(changes) == 0 {
			return err
		}
		var written int
		if err := w.Pool.QueryRow(ctx, writeSQL, changes).Scan(&written); err != nil {
			return fmt.Errorf("queue alerts: %w", err)
		} else if written == len(changes) {
			return nil
		} // Another replica wrote first, so the rest are judged again by what it wrote.
	}
}

func (w *Watcher) changes(ctx context.Context, standings []limiter.Standing) (changes []row, err error) {
	today := w.Limiter.Today()
	marks, err := w.marks(ctx, standings, today)
	if err != nil {
		return nil, fmt.Errorf("read alert marks: %w", err)
	}
	for _, p := range limiter.Periods {
		key, first, next := p.Key(today), p.First(today), p.Next(today)
		lastDay, resets := limiter.Daily.Key(next-1), next.Start(w.Limiter.Zone())
		for _, s := range standings {
			if s.Day < first || s.Day >= next {
				continue // its count is of a period that is over
			}
			now := mark{Used: s.Used[p], Limit: unlimited, Version: s.Policy.Version, RulesVersion: s.Policy.RulesVersion, Day: today}
			if limit, ok := s.Policy.LimitOn(p, today); ok {
				now.Limit = limit
			}
			held := marks[markKey{s.Project, key}]
			after, due := held.judge(now)
			if after == held.mark || after.Threshold == 0 && held.Threshold == 0 {
				continue
			}
			change := row{markKey{s.Project, key}, after, held.Revision + 1, lastDay, nil}
			for _, threshold := range due {
				change.Alerts = append(change.Alerts, data{s.Project, key, p, threshold, after.Used, after.Limit, w.stop(s.Policy), resets})
			}
			changes = append(changes, change)
		}
	}
	return changes, nil
}

// stop is what happens at the limit just now.
func (w *Watcher) stop(policy limiter.Policy) persist.Stop {
	if policy.Soft || w.Limiter.Mode() != limiter.Enforce {
		return persist.SoftStop
	}
	return persist.HardStop
}

func (w *Watcher) marks(ctx context.Context, standings []limiter.Standing, today limiter.Day) (map[markKey]row, error) {
	projects := make([]string, len(standings))
	for i, s := range standings {
		projects[i] = s.Project
	}
	marks := map[markKey]row{}
	var batch pgx.Batch
	batch.Queue(postgres.UseIndexes)
	batch.Queue(`
		SELECT project_id, period_key, threshold, used, run_limit, version, rules_version, day, revision
		FROM weir_alert_marks WHERE project_id = ANY($1) AND last_day >= $2`, projects, today.Date()).Query(func(rows pgx.Rows) error {
		var r row
		_, err := pgx.ForEachRow(rows, []any{&r.Project, &r.Period, &r.Threshold, &r.Used, &r.Limit, &r.Version, &r.RulesVersion, &r.Day, &r.Revision},
			func() error {
				marks[r.markKey] = r
				return nil
			})
		return err
	})
	return marks, w.Pool.SendBatch(ctx, &batch).Close()
}

// A mark and its alerts are written together, and only over the revision that was judged.
const writeSQL = `
	WITH given AS (
		SELECT * FROM jsonb_to_recordset($1) AS g (project_id text, period_key text, threshold integer, used bigint, run_limit bigint,
			version bigint, rules_version bigint, day integer, revision bigint, last_day date, alerts jsonb)
	), written AS (
		INSERT INTO weir_alert_marks AS m
		SELECT project_id, period_key, threshold, used, run_limit, version, rules_version, day, revision, last_day
		FROM given ORDER BY project_id COLLATE "C", period_key COLLATE "C"
		ON CONFLICT (project_id, period_key) DO UPDATE SET threshold = excluded.threshold, used = excluded.used, run_limit = excluded.run_limit,
			version = excluded.version, rules_version = excluded.rules_version, day = excluded.day, revision = excluded.revision
		WHERE m.revision = excluded.revision - 1
		RETURNING project_id, period_key
	), queued AS (
		INSERT INTO weir_alerts (project_id, period_key, data)
		SELECT project_id, period_key, alert || jsonb_build_object('projectName',
			coalesce((SELECT nullif(name, '') FROM weir_projects p WHERE p.project_id = given.project_id), project_id))
		FROM given, jsonb_array_elements(alerts) WITH ORDINALITY AS a (alert, position)
		WHERE (project_id, period_key) IN (SELECT * FROM written)
		ORDER BY position
	)
	SELECT count(*) FROM written`

// Prune drops the marks of periods that ended before the given day.
func Prune(ctx context.Context, pool *pgxpool.Pool, before limiter.Day) error {
	if _, err := pool.Exec(ctx, `DELETE FROM weir_alert_marks WHERE last_day < $1`, before.Date()); err != nil {
		return fmt.Errorf("prune alert marks: %w", err)
	}
	return nil
}
