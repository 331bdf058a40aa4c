package persist

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir-limiter/weir/internal/audit"
	"github.com/weir-limiter/weir/internal/page"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/limiter"
)

// maxTopUps bounds a project's top-ups that are in force or yet to be, since its Redis record holds them all.
const maxTopUps = 500

// TopUp is a stored limiter.TopUp.
type TopUp struct {
	ID        int64     `json:"id,string"`
	Project   string    `json:"projectId"`
	Period    string    `json:"period"`
	Runs      int64     `json:"runs"`
	Comment   *string   `json:"comment"`
	CreatedBy string    `json:"createdBy"`
	CreatedAt time.Time `json:"createdAt"`
}

const topUpColumns = ` id, project_id, period_key, runs, comment, created_by, created_at `

// AddTopUp stores a top-up for a project.
func (s *Store) AddTopUp(ctx context.Context, project string, t limiter.TopUp, comment *string) (stored TopUp, err error) {
	err = s.changePolicies(ctx, []string{project}, func(tx pgx.Tx) error {
		rows, _ := tx.Query(ctx, `
			INSERT INTO weir_top_ups (project_id, period_key, last_day, runs, comment, created_by)
			SELECT $1::text, $2, $3, $4, $5, $6
			WHERE (SELECT count(*) FROM weir_top_ups WHERE project_id = $1 AND last_day >= current_date) < $7
			RETURNING`+topUpColumns,
			project, t.Period.Key(t.First), (t.Until(limiter.Yearly) - 1).Date(), t.Runs, comment, audit.Actor(ctx), maxTopUps)
		stored, err = pgx.CollectOneRow(rows, pgx.RowToStructByPos[TopUp])
		if errors.Is(err, pgx.ErrNoRows) {
			return problem.New(problem.KindConflict, "The project has %d top-ups for this year and later; raise its limit instead", maxTopUps)
		} else if err != nil {
			return err
		}
		return audit.Record(ctx, tx, audit.Change{Action: "top-up.create", Target: project, After: stored})
	})
	return stored, err
}

// DeleteTopUp removes one of a project's top-ups.
func (s *Store) DeleteTopUp(ctx context.Context, project string, id int64) error {
	return s.changePolicies(ctx, []string{project}, func(tx pgx.Tx) error {
		rows, _ := tx.Query(ctx, `DELETE FROM weir_top_ups WHERE project_id = $1 AND id = $2 RETURNING`+topUpColumns, project, id)
		removed, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[TopUp])
		if errors.Is(err, pgx.ErrNoRows) {
			return problem.NotFound("Top-up")
		} else if err != nil {
			return err
		}
		return audit.Record(ctx, tx, audit.Change{Action: "top-up.delete", Target: project, Before: removed})
	})
}

// TopUps returns one page of a project's top-ups, newest first.
func (s *Store) TopUps(ctx context.Context, project string, p page.Request) (page.List[TopUp], error) {
	rows, _ := s.pool.Query(ctx, `SELECT`+topUpColumns+`FROM weir_top_ups WHERE project_id = $1 ORDER BY id DESC`, project)
	all, err := pgx.CollectRows(rows, pgx.RowToStructByPos[TopUp])
	if err != nil {
		return page.List[TopUp]{}, fmt.Errorf("list top-ups: %w", err)
	}
	return page.Cut(p, all), nil
}
