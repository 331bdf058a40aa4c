package actions

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir-limiter/weir/internal/audit"
	"github.com/weir-limiter/weir/internal/catalog"
	"github.com/weir-limiter/weir/internal/postgres"
	"github.com/weir-limiter/weir/internal/problem"
)

const ledgerTimeout = 5 * time.Second

// step is one request's work on a ledger.
type step struct {
	name name
	// wish is the action that a claim would create.
	wish *record
	// apply may refuse its request, which does not undo the other steps.
	apply func(*ledger) error
}

type request struct {
	step
	ctx  context.Context
	done chan error
}

// submit has a step share the next transaction, and waits for its commit.
func (s *Service) submit(ctx context.Context, one step) error {
	r := &request{one, ctx, make(chan error, 1)}
	if err := s.queue.Add(r); err != nil {
		return problem.New(problem.KindUnavailable, "Actions cannot be served just now: %v", err)
	}
	select {
	case err := <-r.done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Service) serve(requests []*request) {
	// A claim whose caller has gone would be held by nobody until its lease ended.
	requests = slices.DeleteFunc(requests, func(r *request) bool { return r.wish != nil && r.ctx.Err() != nil })
	steps := make([]step, len(requests))
	for i, r := range requests {
		steps[i] = r.step
	}
	refusals, err := s.transact(context.Background(), steps...)
	for i, r := range requests {
		if err != nil {
			r.done <- err
		} else {
			r.done <- refusals[i]
		}
	}
}

// transact applies steps in one transaction of two round trips, and returns what each of them returned.
func (s *Service) transact(ctx context.Context, steps ...step) (refusals []error, err error) {
	ctx, cancel := context.WithTimeout(ctx, ledgerTimeout)
	defer cancel()
	conn, err := s.opts.Ledgers.Acquire(ctx)
	if err != nil {
		return nil, fmt.Errorf("read actions: %w", err)
	}
	defer conn.Release() // closes a connection that is still in its transaction
	l := newLedger(s.opts.Policy)
	if err := conn.SendBatch(ctx, l.load(steps)).Close(); err != nil {
		return nil, fmt.Errorf("read actions: %w", err)
	}
	refusals = make([]error, len(steps))
	for i, one := range steps {
		refusals[i] = one.apply(l)
	}
	if len(l.audits) > 0 {
		if err := audit.Record(ctx, conn, l.audits...); err != nil {
			return nil, err
		}
	}
	if err := conn.SendBatch(ctx, l.save()).Close(); err != nil {
		return nil, fmt.Errorf("store actions: %w", err)
	}
	return refusals, nil
}

// A replica that goes silent with the locks is cut off. Every replica takes them in the same order.
const (
	prepareSQL = postgres.UseIndexes + `, set_config('plan_cache_mode', 'force_generic_plan', true),
		set_config('idle_in_transaction_session_timeout', '10s', true), ` + catalog.DurableSQL
	lockSQL = `SELECT count(pg_advisory_xact_lock('weir_actions'::regclass::oid::integer, lock)) FROM unnest($1::integer[]) lock`
	// lockCount bounds the locks that all transactions hold. Tenants that share one only take turns.
	lockCount = 256

	highestSQL = `(SELECT v.version::text FROM weir_actions v WHERE v.target_key = t.target AND v.tenant_id = t.tenant
		AND v.version IS NOT NULL AND v.status IN ('processing', 'unknown', 'succeeded') ORDER BY v.version DESC LIMIT 1)`
	// Each row is looked up by itself, so that no plan made for an empty table scans a full one.
	recordsSQL = `SELECT a.* FROM unnest($1::text[], $2::text[]) given (tenant, key), LATERAL (
		SELECT tenant_id, key, id, token, action, provider, event_id, target_key, coalesce(version::text, ''), status, reason, reported, owner,
			attempt, failures, asks, changed_at, due_at, history, fingerprint, result,
			CASE WHEN failures > 0 THEN (SELECT full_at FROM weir_retry_budgets b WHERE b.tenant_id = a.tenant_id AND b.provider = a.provider) END,
			CASE WHEN version IS NOT NULL THEN ` + highestSQL + ` END
		FROM weir_actions a, LATERAL (SELECT a.tenant_id, a.target_key) t (tenant, target) WHERE tenant_id = given.tenant AND key = given.key LIMIT 1) a`
	versionsSQL = `SELECT tenant, target, ` + highestSQL + ` FROM unnest($1::text[], $2::text[]) t (tenant, target)`
)

// load returns the statements that begin the transaction, and fill the ledger with what steps need.
func (l *ledger) load(steps []step) *pgx.Batch {
	var locks []int32
	var keys, targets [2][]string
	for _, one := range steps {
		locks = append(locks, int32(crc32.ChecksumIEEE([]byte(one.name.tenant))%lockCount))
		keys = [2][]string{append(keys[0], one.name.tenant), append(keys[1], one.name.key)}
		if one.wish != nil && one.wish.version != "" {
			targets = [2][]string{append(targets[0], one.name.tenant), append(targets[1], one.wish.target)}
		}
	}
	slices.Sort(locks)
	var b pgx.Batch
	b.Queue(`BEGIN ISOLATION LEVEL READ COMMITTED`)
	b.Queue(prepareSQL)
	b.Queue(lockSQL, slices.Compact(locks))
	b.Queue(`SELECT clock_timestamp()`).QueryRow(func(row pgx.Row) error { return row.Scan(&l.now) })
	b.Queue(recordsSQL, keys[0], keys[1]).Query(l.scanRecords)
	if targets[0] != nil {
		b.Queue(versionsSQL, targets[0], targets[1]).Query(func(rows pgx.Rows) error {
			var target name
			var highest *string
			_, err := pgx.ForEachRow(rows, []any{&target.tenant, &target.key, &highest}, func() error {
				if highest != nil {
					l.versions[target] = number(*highest)
				}
				return nil
			})
			return err
		})
	}
	return &b
}

func (l *ledger) scanRecords(rows pgx.Rows) error {
	for rows.Next() {
		r := &record{stored: true}
		var fullAt *time.Time
		var highest *string
		err := rows.Scan(&r.tenant, &r.key, &r.id, &r.token, &r.action, &r.provider, &r.eventID, &r.target, &r.version, &r.status, &r.reason,
			&r.reported, &r.owner, &r.attempt, &r.failures, &r.asks, &r.changedAt, &r.dueAt, &r.history, &r.fingerprint, &r.result, &fullAt, &highest)
		if err != nil {
			return err
		}
		l.records[r.name] = r
		if fullAt != nil {
			l.budgets[name{r.tenant, r.provider}] = *fullAt
		}
		if highest != nil {
			l.versions[name{r.tenant, r.target}] = number(*highest)
		}
	}
	return rows.Err()
}

const (
	insertSQL = `INSERT INTO weir_actions (id, token, status, reason, reported, owner, attempt, failures, asks, changed_at, due_at, history, result,
			tenant_id, key, action, provider, event_id, target_key, version, fingerprint, payload, created_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, nullif($20::text, '')::numeric, $21, $22, $10)`
	// Only pruning takes a row without the lock, and then the division refuses to go on as if it were there.
	updateSQL = `WITH changed AS (
		UPDATE weir_actions SET token = $2, status = $3, reason = $4, reported = $5, owner = $6, attempt = $7, failures = $8, asks = $9,
			changed_at = $10, due_at = $11, history = $12, result = $13, escalated = escalated AND changed_at = $10
		WHERE id = $1 RETURNING 1) SELECT 1 / count(*) FROM changed`
	spendSQL = `INSERT INTO weir_retry_budgets VALUES ($1, $2, $3) ON CONFLICT (tenant_id, provider) DO UPDATE SET full_at = $3`
)

// save returns the statements that store what has changed, and commit.
func (l *ledger) save() *pgx.Batch {
	var b pgx.Batch
	for _, r := range l.records {
		state := []any{r.id, r.token, r.status, r.reason, r.reported, r.owner, r.attempt, r.failures, r.asks, r.changedAt, r.dueAt, r.history, r.result}
		if !r.stored {
			b.Queue(insertSQL, append(state, r.tenant, r.key, r.action, r.provider, r.eventID, r.target, r.version, r.fingerprint, r.payload)...)
		} else if r.changed {
			b.Queue(updateSQL, state...)
		}
	}
	for budget, fullAt := range l.spent {
		b.Queue(spendSQL, budget.tenant, budget.key, fullAt)
	}
	l.occurred.Queue(&b)
	b.Queue(`COMMIT`)
	return &b
}
