// Package catalog keeps what admins set up for the inbox (sources, limits,
// controls and budgets) in Postgres, and a copy of it in each replica.
//
// A copy is never trusted on its age. Ingress and the dispatcher compare
// versions in the statements that they run anyway, so a change holds on every
// replica from the moment that it commits. Paths too hot for Postgres use Recent.
package catalog

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weir-limiter/weir/internal/audit"
	"github.com/weir-limiter/weir/internal/batch"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/secret"
	"github.com/weir-limiter/weir/internal/source"
)

// LockSQL takes the dispatch lock until its transaction ends. Changes to the
// catalog and to any event's status are made under it. A holder that goes
// silent is cut off, so a frozen replica cannot stop the others.
const LockSQL = `SELECT set_config('idle_in_transaction_session_timeout', '10s', true), ` + DurableSQL + `,
	pg_advisory_xact_lock('weir_catalog'::regclass::oid::bigint)`

// DurableSQL is an expression that makes its transaction wait for the disk, even where the server's default does not.
const DurableSQL = `CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END`

const checkTimeout = 4 * time.Second

// Locked runs fn in a transaction that holds the dispatch lock.
func Locked(ctx context.Context, pool *pgxpool.Pool, fn func(pgx.Tx) error) error {
	// Each statement must see what the lock's last holder wrote.
	return pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, LockSQL); err != nil {
			return fmt.Errorf("take the dispatch lock: %w", err)
		}
		return fn(tx)
	})
}

// Conn is a pool, a connection or a transaction.
type Conn interface {
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
	SendBatch(context.Context, *pgx.Batch) pgx.BatchResults
}

// Catalog reads and changes the set-up.
type Catalog struct {
	checks, pool *pgxpool.Pool
	keys         secret.Keyring
	changed      func()
	copy         atomic.Pointer[Snapshot]
	queue        *batch.Queue[chan<- checked]
	lease        lease
}

type checked struct {
	snapshot *Snapshot
	err      error
}

// New touches no store. Current takes one connection of checks; changes go through pool, and call changed.
func New(checks, pool *pgxpool.Pool, keys secret.Keyring, changed func()) *Catalog {
	c := &Catalog{checks: checks, pool: pool, keys: keys, changed: changed}
	c.copy.Store(blank)
	c.queue = batch.New(batch.Options{Workers: 1, MaxSize: 10_000, Capacity: 10_000}, c.check)
	return c
}

// Close waits for the calls to Current that are under way.
func (c *Catalog) Close() { c.queue.Close() }

// Cached returns the replica's copy, which may be stale, or empty before the first load.
func (c *Catalog) Cached() *Snapshot { return c.copy.Load() }

// Current returns a snapshot that has every change committed before the call.
// Concurrent callers share one query, so a flood of them takes one connection.
func (c *Catalog) Current(ctx context.Context) (*Snapshot, error) {
	reply := make(chan checked, 1)
	if err := c.queue.Add(reply); err != nil {
		return nil, problem.New(problem.KindUnavailable, "The inbox is busy: %v", err)
	}
	select {
	case r := <-reply:
		return r.snapshot, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *Catalog) check(replies []chan<- checked) {
	ctx, cancel := context.WithTimeout(context.Background(), checkTimeout)
	defer cancel()
	var r checked
	began := sinceStart()
	r.snapshot, r.err = c.through(ctx, c.checks)
	c.lease.renew(began, r.err)
	for _, reply := range replies {
		reply <- r
	}
}

// through returns the snapshot that conn sees.
func (c *Catalog) through(ctx context.Context, conn Conn) (*Snapshot, error) {
	var version int64
	if err := conn.QueryRow(ctx, `SELECT version FROM weir_catalog`).Scan(&version); err != nil {
		return nil, err
	}
	return c.At(ctx, conn, version)
}

// At returns the snapshot of a version that the caller has just read through conn.
func (c *Catalog) At(ctx context.Context, conn Conn, version int64) (*Snapshot, error) {
	cached := c.Cached()
	if cached.Version == version {
		return cached, nil
	}
	snapshot, err := c.load(ctx, conn, cached)
	if err == nil {
		c.copy.Store(snapshot)
	}
	return snapshot, err
}

const bumpSQL = `UPDATE weir_catalog SET version = weir_next_version(version) RETURNING version`

// change runs fn under the lock with the catalog as it stands and its next version, and audits what fn returns.
func (c *Catalog) change(ctx context.Context, fn func(tx pgx.Tx, before *Snapshot, version int64) (audit.Change, error)) error {
	err := Locked(ctx, c.pool, func(tx pgx.Tx) error {
		before, err := c.through(ctx, tx)
		if err != nil {
			return err
		}
		var version int64
		if err := tx.QueryRow(ctx, bumpSQL).Scan(&version); err != nil {
			return fmt.Errorf("move the catalog's version: %w", err)
		}
		change, err := fn(tx, before, version)
		if err != nil {
			return err
		}
		return audit.Record(ctx, tx, change)
	})
	if err == nil {
		c.changed()
	}
	return err
}

// Learn queues the statements that store what a source's deliveries have shown. They need the dispatch lock.
func Learn(b *pgx.Batch, name string, learned source.Learned) {
	b.Queue(bumpSQL)
	b.Queue(`UPDATE weir_sources SET learned_project = $2, learned_workflow = $3, unconfirmed = $4,
		learned_version = (SELECT version FROM weir_catalog) WHERE name = $1`, name, learned.Project, learned.Workflow, learned.Unconfirmed)
}
