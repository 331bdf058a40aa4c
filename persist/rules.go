package persist

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/weir-limiter/weir/internal/audit"
	"github.com/weir-limiter/weir/limiter"
)

// Rules hold for all projects.
type Rules struct {
	Mode      limiter.Mode
	Protected []string
	Defaults  map[string]Default // by project type
	Version   int64              // of Defaults
}

// Default is the limits of a type's projects that have none of their own.
type Default struct {
	Limits limiter.Limits `json:"limits"`
	Stop   Stop           `json:"stopBehavior"`
}

const rulesSQL = `SELECT mode, protected, defaults, version FROM weir_rules`

func (r *Rules) scan(row pgx.Row) error {
	return row.Scan(&r.Mode, &r.Protected, &r.Defaults, &r.Version)
}

// ForLimiter returns the rules as a Limiter takes them.
func (r *Rules) ForLimiter() limiter.Rules {
	defaults := map[string]limiter.Policy{}
	for projectType, d := range r.Defaults {
		defaults[projectType] = limiter.Policy{Limits: d.Limits, Soft: d.Stop == SoftStop}
	}
	return limiter.Rules{Mode: r.Mode, Protected: r.Protected, Defaults: defaults, Version: r.Version}
}

// Rules returns the current rules.
func (s *Store) Rules(ctx context.Context) (rules Rules, err error) {
	if err := rules.scan(s.pool.QueryRow(ctx, rulesSQL)); err != nil {
		return rules, fmt.Errorf("read rules: %w", err)
	}
	return rules, nil
}

// EditRules stores the rules as edit leaves them, along with the change that it reports.
func (s *Store) EditRules(ctx context.Context, edit func(*Rules) (audit.Change, error)) (rules Rules, err error) {
	err = pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		if err := rules.scan(tx.QueryRow(ctx, rulesSQL+` FOR UPDATE`)); err != nil {
			return err
		}
		change, err := edit(&rules)
		if err != nil {
			return err
		}
		err = tx.QueryRow(ctx, `
			UPDATE weir_rules SET mode = $1, protected = $2, defaults = $3,
				version = CASE WHEN defaults = $3 THEN version ELSE weir_next_version(version) END
			RETURNING version`, rules.Mode, rules.Protected, rules.Defaults).Scan(&rules.Version)
		if err != nil {
			return err
		}
		return audit.Record(ctx, tx, change)
	})
	return rules, err
}
