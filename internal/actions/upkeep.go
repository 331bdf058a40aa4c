package actions

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/weir-limiter/weir/internal/postgres"
)

const (
	expireBatch = 100
	pruneBatch  = 1000
)

// ExpireLeases makes the actions unknown whose holders have not reported in time.
func (s *Service) ExpireLeases(ctx context.Context) error {
	for {
		names, err := s.names(ctx, `SELECT tenant_id, key FROM weir_actions WHERE status = 'processing' AND due_at <= now() ORDER BY due_at LIMIT $1`, expireBatch)
		if len(names) == 0 {
			return err
		}
		var steps []step
		for _, n := range names {
			steps = append(steps, step{name: n, apply: func(l *ledger) error {
				l.find(n)
				return nil
			}})
		}
		if _, err := s.transact(ctx, steps...); err != nil || len(names) < expireBatch {
			return err
		}
	}
}

func (s *Service) names(ctx context.Context, sql string, args ...any) ([]name, error) {
	rows, _ := s.opts.Pool.Query(ctx, sql, args...)
	names, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (n name, err error) {
		err = row.Scan(&n.tenant, &n.key)
		return n, err
	})
	if err != nil {
		return nil, fmt.Errorf("find due actions: %w", err)
	}
	return names, nil
}

// eventIsOpenSQL holds for an action a whose event may yet be delivered again, and would claim it again. An eventId is any text.
const eventIsOpenSQL = `EXISTS (SELECT FROM weir_event_states s
	WHERE s.id = CASE WHEN a.event_id ~* '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$' THEN a.event_id::uuid END
	  AND s.tenant_id = a.tenant_id AND s.status NOT IN ('completed', 'superseded', 'discarded') OFFSET 0)`

var pruneSQL = []string{
	`DELETE FROM weir_actions WHERE id = ANY (ARRAY(SELECT id FROM weir_actions a
		WHERE status NOT IN ('processing', 'unknown') AND reason <> 'attempts_spent' AND changed_at < now() - $1::interval
		  AND NOT ` + eventIsOpenSQL + `
		ORDER BY changed_at LIMIT $2 FOR UPDATE SKIP LOCKED))`,
	`DELETE FROM weir_occurrences WHERE ctid = ANY (ARRAY(SELECT ctid FROM weir_occurrences
		WHERE at < now() - $1::interval ORDER BY at LIMIT $2 FOR UPDATE SKIP LOCKED))`,
	`DELETE FROM weir_retry_budgets WHERE ctid = ANY (ARRAY(SELECT ctid FROM weir_retry_budgets
		WHERE full_at < now() - $1::interval LIMIT $2 FOR UPDATE SKIP LOCKED))`,
}

// Prune drops what is older than Policy.Keep, in short transactions. An action stays while it is held or in review, or its event is open.
func (s *Service) Prune(ctx context.Context) error {
	for _, sql := range pruneSQL {
		if _, err := postgres.InSteps(ctx, s.opts.Pool, pruneBatch, sql, s.opts.Keep, pruneBatch); err != nil {
			return fmt.Errorf("prune actions: %w", err)
		}
	}
	return nil
}
