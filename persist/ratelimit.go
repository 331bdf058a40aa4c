package persist

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir-limiter/weir/internal/audit"
	"github.com/weir-limiter/weir/internal/postgres"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/limiter"
)

// Stop is what happens when a limit is reached.
type Stop string

// The stop behaviours.
const (
	HardStop Stop = "hard_stop"
	SoftStop Stop = "soft_stop"
)

// RateLimit is the limits that an admin gave one project.
type RateLimit struct {
	Limits    limiter.Limits `json:"limits"`
	Stop      Stop           `json:"stopBehavior"`
	Comment   *string        `json:"lastAdminComment"`
	CreatedAt time.Time      `json:"-"`
	UpdatedAt time.Time      `json:"-"`
}

// ErrUnknownProject refuses a change to a project that Weir has not met.
var ErrUnknownProject = problem.NotFound("Project")

type querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

func joinLimits(weekly, yearly *int64, more limiter.Limits) limiter.Limits {
	limits := make(limiter.Limits, len(limiter.Periods))
	maps.Copy(limits, more)
	for i, limit := range []*int64{weekly, yearly} {
		if limit != nil {
			limits[totalled[i]] = *limit
		}
	}
	return limits
}

func splitLimits(limits limiter.Limits) (weekly, yearly *int64, more limiter.Limits) {
	more = limiter.Limits{}
	maps.Copy(more, limits)
	var columns [2]*int64
	for i, p := range totalled {
		if limit, ok := more[p]; ok {
			columns[i] = &limit
			delete(more, p)
		}
	}
	return columns[0], columns[1], more
}

// RateLimits returns the limits of those projects that have their own.
func (s *Store) RateLimits(ctx context.Context, projects []string) (map[string]*RateLimit, error) {
	return rateLimits(ctx, s.pool, projects)
}

// AllRateLimits is RateLimits for every project.
func (s *Store) AllRateLimits(ctx context.Context) (map[string]*RateLimit, error) {
	return queryRateLimits(ctx, s.pool, `project_rate_limit l`)
}

// LIMIT keeps the join a look-up by key.
func rateLimits(ctx context.Context, db querier, projects []string) (map[string]*RateLimit, error) {
	return queryRateLimits(ctx, db, `unnest($1::text[]) id, LATERAL (SELECT * FROM project_rate_limit WHERE project_id = id LIMIT 1) l`, projects)
}

func queryRateLimits(ctx context.Context, db querier, from string, args ...any) (map[string]*RateLimit, error) {
	rows, _ := db.Query(ctx, `
		SELECT project_id, weekly_rate_limit, yearly_rate_limit, stop_behavior, last_admin_comment, created_at, updated_at,
		       (SELECT more_limits FROM weir_projects p WHERE p.project_id = l.project_id)
		FROM `+from, args...)
	defer rows.Close()
	found := map[string]*RateLimit{}
	for rows.Next() {
		var project string
		var weekly, yearly *int64
		var more limiter.Limits
		var r RateLimit
		if err := rows.Scan(&project, &weekly, &yearly, &r.Stop, &r.Comment, &r.CreatedAt, &r.UpdatedAt, &more); err != nil {
			return nil, fmt.Errorf("read limits: %w", err)
		}
		r.Limits = joinLimits(weekly, yearly, more)
		found[project] = &r
	}
	if err := rows.Err(); err != nil {
		return nil, fmt.Errorf("read limits: %w", err)
	}
	return found, nil
}

// EditRateLimits gives each project the limits that edit returns, all or none,
// and returns them as stored. Nil, in or out, stands for no limits of its own.
func (s *Store) EditRateLimits(ctx context.Context, projects []string, edit func(project string, before *RateLimit) *RateLimit,
) (stored map[string]*RateLimit, err error) {
	err = s.changePolicies(ctx, projects, func(tx pgx.Tx) error {
		before, err := rateLimits(ctx, tx, projects)
		if err != nil {
			return err
		}
		type row struct {
			Project string         `json:"id"`
			Weekly  *int64         `json:"weekly"`
			Yearly  *int64         `json:"yearly"`
			More    limiter.Limits `json:"more"`
			Stop    Stop           `json:"stop,omitempty"`
			Comment *string        `json:"comment"`
		}
		rows, changes := make([]row, len(projects)), make([]audit.Change, len(projects))
		for i, project := range projects {
			after := edit(project, before[project])
			changes[i] = audit.Change{Action: "rate-limit.update", Target: project, Before: before[project], After: after}
			if after == nil {
				changes[i].Action, after = "rate-limit.delete", &RateLimit{}
			}
			rows[i] = row{Project: project, Stop: after.Stop, Comment: after.Comment}
			rows[i].Weekly, rows[i].Yearly, rows[i].More = splitLimits(after.Limits)
		}
		if _, err := tx.Exec(ctx, writeLimitsSQL, rows, projects); err != nil {
			return err
		}
		if stored, err = rateLimits(ctx, tx, projects); err != nil {
			return err
		}
		return audit.Record(ctx, tx, changes...)
	})
	return stored, err
}

const writeLimitsSQL = `
	WITH given AS (
		SELECT * FROM jsonb_to_recordset($1) AS g (id text, weekly integer, yearly integer, more jsonb, stop text, comment text)
	), more AS (
		UPDATE weir_projects SET more_limits = more FROM given WHERE project_id = id AND project_id = ANY($2) AND more_limits <> more
	), removed AS (
		DELETE FROM project_rate_limit WHERE project_id = ANY(ARRAY(SELECT id FROM given WHERE stop IS NULL))
	)
	INSERT INTO project_rate_limit (project_id, weekly_rate_limit, yearly_rate_limit, stop_behavior, last_admin_comment)
	SELECT id, weekly, yearly, stop, comment FROM given WHERE stop IS NOT NULL
	ON CONFLICT (project_id) DO UPDATE SET weekly_rate_limit = excluded.weekly_rate_limit, yearly_rate_limit = excluded.yearly_rate_limit,
		stop_behavior = excluded.stop_behavior, last_admin_comment = excluded.last_admin_comment, updated_at = now()`

// changePolicies runs change in a transaction that locks the projects (which
// must be distinct), gives them new versions and queues them for Redis.
func (s *Store) changePolicies(ctx context.Context, projects []string, change func(pgx.Tx) error) error {
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, postgres.UseIndexes); err != nil {
			return err
		}
		queued, err := tx.Exec(ctx, `
			WITH versioned AS (
				UPDATE weir_projects SET version = weir_next_version(version)
				WHERE project_id = ANY(ARRAY(SELECT project_id FROM weir_projects WHERE project_id = ANY($1) ORDER BY 1 FOR UPDATE))
				RETURNING project_id
			)
			INSERT INTO weir_outbox (project_id) SELECT project_id FROM versioned`, projects)
		if err != nil {
			return err
		}
		if queued.RowsAffected() != int64(len(projects)) {
			return ErrUnknownProject
		}
		return change(tx)
	})
}
