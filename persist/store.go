// Package persist keeps quota data in Postgres: counts, policies, top-ups, the
// rules for all projects and the directory of projects. Its Store is the
// limiter's store of record, and its Flusher moves counts and policies between
// Postgres and Redis.
package persist

import (
	"context"
	_ "embed" // for go:embed
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weir-limiter/weir/internal/postgres"
	"github.com/weir-limiter/weir/limiter"
)

var (
	//go:embed sql/save.sql
	saveSQL string
	//go:embed sql/load.sql
	loadSQL string
)

// NOT EXISTS keeps this from waiting for a transaction that is changing a known project.
const meetSQL = `
	INSERT INTO weir_projects (project_id, type)
	SELECT id, nullif(type, '') FROM unnest($1::text[], $2::text[]) AS given (id, type)
	WHERE NOT EXISTS (SELECT FROM weir_projects WHERE project_id = id OFFSET 0)
	ORDER BY id COLLATE "C"
	ON CONFLICT DO NOTHING`

// totalled are the periods with rows in project_execution_usage and columns in
// project_rate_limit. The usage of the others is the sum of their segments.
var totalled = []limiter.Period{limiter.Weekly, limiter.Yearly}

// Store is quota data in a database that package migrations has set up.
type Store struct {
	pool *pgxpool.Pool
}

// NewStore returns the Store on pool.
func NewStore(pool *pgxpool.Pool) *Store { return &Store{pool} }

// Save implements limiter.Store.
func (s *Store) Save(ctx context.Context, segments []limiter.Segment) error {
	n := len(segments)
	projects, days, epochs, counts := make([]string, n), make([]time.Time, n), make([]int64, n), make([]int64, n)
	var totalDays []time.Time
	var totalTypes, totalKeys []string
	seen := map[limiter.Day]bool{}
	for i, segment := range segments {
		projects[i], days[i], epochs[i], counts[i] = segment.Project, segment.Day.Date(), segment.Epoch, segment.N
		if !seen[segment.Day] {
			seen[segment.Day] = true
			for _, p := range totalled {
				totalDays, totalTypes, totalKeys = append(totalDays, days[i]), append(totalTypes, p.String()), append(totalKeys, p.Key(segment.Day))
			}
		}
	}
	var batch pgx.Batch // one transaction
	batch.Queue(postgres.UseIndexes)
	batch.Queue(meetSQL, projects, []string{})
	batch.Queue(saveSQL, projects, days, epochs, counts, totalDays, totalTypes, totalKeys)
	if err := s.pool.SendBatch(ctx, &batch).Close(); err != nil {
		return fmt.Errorf("save counts: %w", err)
	}
	return nil
}

// Load implements limiter.Store. A project with a run starting becomes known.
func (s *Store) Load(ctx context.Context, queries []limiter.Query) ([]limiter.State, error) {
	var batch pgx.Batch
	batch.Queue(postgres.UseIndexes)
	var starting, types []string
	for _, q := range queries {
		if q.Starting {
			starting, types = append(starting, q.Project), append(types, knownType(q.Type))
		}
	}
	if len(starting) > 0 {
		batch.Queue(meetSQL, starting, types)
	}
	var rules Rules
	batch.Queue(rulesSQL).QueryRow(rules.scan)
	states := make([]limiter.State, 0, len(queries))
	batch.Queue(loadSQL, loadArgs(queries)...).Query(func(rows pgx.Rows) error {
		for rows.Next() {
			state, err := scanState(rows, &rules)
			if err != nil {
				return err
			}
			states = append(states, state)
		}
		return rows.Err()
	})
	if err := s.pool.SendBatch(ctx, &batch).Close(); err != nil {
		return nil, fmt.Errorf("load projects: %w", err)
	}
	return states, nil
}

// Active returns the projects that may stand differently on a day from an idle one of their type:
// those with limits of their own, a top-up, or runs in its week or year.
func (s *Store) Active(ctx context.Context, day limiter.Day) (map[string]bool, error) {
	rows, _ := s.pool.Query(ctx, `
		SELECT project_id FROM project_rate_limit
		UNION ALL SELECT project_id FROM weir_top_ups WHERE last_day >= $1
		UNION ALL SELECT project_id FROM project_execution_usage WHERE period_key IN ($2, $3)`, day.Date(), limiter.Weekly.Key(day), limiter.Yearly.Key(day))
	var project string
	found := map[string]bool{}
	if _, err := pgx.ForEachRow(rows, []any{&project}, func() error { found[project] = true; return nil }); err != nil {
		return nil, fmt.Errorf("find active projects: %w", err)
	}
	return found, nil
}

func loadArgs(queries []limiter.Query) []any {
	n := len(queries)
	projects, epochs, weeks, years := make([]string, n), make([]int64, n), make([]string, n), make([]string, n)
	days, firsts, nexts := make([]time.Time, n), make([]time.Time, n), make([]time.Time, n)
	for i, q := range queries {
		projects[i], epochs[i], days[i] = q.Project, q.Epoch, q.Day.Date()
		if i > 0 && q.Day == queries[i-1].Day {
			firsts[i], nexts[i], weeks[i], years[i] = firsts[i-1], nexts[i-1], weeks[i-1], years[i-1]
			continue
		}
		firsts[i], nexts[i] = limiter.Monthly.First(q.Day).Date(), limiter.Monthly.Next(q.Day).Date()
		weeks[i], years[i] = limiter.Weekly.Key(q.Day), limiter.Yearly.Key(q.Day)
	}
	return []any{projects, days, epochs, firsts, nexts, weeks, years}
}

func scanState(row pgx.Row, rules *Rules) (limiter.State, error) {
	var state limiter.State
	var stop *Stop
	var weekly, yearly *int64
	var more limiter.Limits
	var projectType string
	var keys []string
	var runs []int64
	policy, used := &state.Policy, &state.Used
	err := row.Scan(&stop, &weekly, &yearly, &more, &policy.Version, &projectType,
		&used[limiter.Daily], &used[limiter.Monthly], &state.Live, &used[limiter.Weekly], &used[limiter.Yearly], &keys, &runs, &state.Pruned)
	if err != nil {
		return state, err
	}
	policy.RulesVersion = rules.Version
	if stop != nil {
		policy.Limits, policy.Soft = joinLimits(weekly, yearly, more), *stop == SoftStop
	} else {
		inherited := rules.Defaults[projectType]
		policy.Limits, policy.Soft, policy.Inherits = inherited.Limits, inherited.Stop == SoftStop, projectType
	}
	for i, key := range keys {
		period, first, err := limiter.ParseKey(key)
		if err != nil {
			return state, fmt.Errorf("top-up: %w", err)
		}
		policy.TopUps = append(policy.TopUps, limiter.TopUp{Period: period, First: first, Runs: runs[i]})
	}
	return state, nil
}
