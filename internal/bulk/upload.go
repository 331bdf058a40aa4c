// Package bulk takes batches: streams of JSON Lines that become events of the class bulk, one for each partition.
//
// Partitions are stored as they are read, in short statements, so an upload needs little memory and holds no
// connection while its sender is slow. They become events together, in the transaction that seals the batch.
package bulk

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weir-limiter/weir/internal/catalog"
	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/source"
)

// The bounds of an upload.
const (
	DefaultPartitionSize = 500
	MaxPartitionSize     = 100_000
	MaxBytes             = 1 << 30
	Timeout              = 15 * time.Minute
)

const (
	class = "bulk"
	// uploadsAtOnce bounds a replica's memory for batches, at a few partitions each.
	uploadsAtOnce = 8
	// Partitions are sent to Postgres once there are this many, or this many bytes of them.
	stepPartitions, stepBytes = 500, 1 << 20
)

// Batches takes, reads and prunes batches.
type Batches struct {
	pool    *pgxpool.Pool
	catalog *catalog.Catalog
	stored  func()
	uploads chan struct{}
}

// New touches no store. stored is called after each commit that makes events.
func New(pool *pgxpool.Pool, sources *catalog.Catalog, stored func()) *Batches {
	return &Batches{pool, sources, stored, make(chan struct{}, uploadsAtOnce)}
}

// Upload says what to make of a stream.
type Upload struct {
	Tenant, Source string
	// Key, if set, makes a repeat return the first batch.
	Key           string
	PartitionSize int
}

// Receipt is the answer to an upload.
type Receipt struct {
	Batch
	Duplicate bool `json:"duplicate"`
}

// Take stores all of a stream's records or none.
func (b *Batches) Take(ctx context.Context, u Upload, lines io.Reader) (Receipt, error) {
	src, err := b.admit(ctx, u)
	if err != nil {
		return Receipt{}, err
	}
	select {
	case b.uploads <- struct{}{}:
		defer func() { <-b.uploads }()
	default:
		return Receipt{}, problem.New(problem.KindUnavailable, "Too many batches are being uploaded; send this one again")
	}
	hash := sha256.New()
	fmt.Fprintln(hash, u.Source, u.PartitionSize)
	c := &cutter{batch: event.NewID(), size: u.PartitionSize, maxBytes: *src.MaxBytes, emit: func(partition) error { return nil }}
	c.record = func(line []byte) {
		hash.Write(line)
		hash.Write([]byte{'\n'})
	}
	first, fingerprint, err := b.first(ctx, u)
	switch {
	case err != nil:
	case fingerprint != nil:
		err = c.cut(lines) // only to compare it
	default:
		if err = b.stage(ctx, u, c, lines); err == nil {
			err = b.seal(ctx, u, c.batch, hash.Sum(nil))
		}
		if err == nil {
			batch, err := b.Get(ctx, c.batch.String(), u.Tenant)
			return Receipt{Batch: batch}, err
		}
		cleaning, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		defer cancel()
		_ = b.abandon(cleaning, `id = $1`, c.batch) // what it leaves, Prune takes
		if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.ConstraintName == "weir_batches_tenant_id_key_key" {
			first, fingerprint, err = b.first(ctx, u)
		}
	}
	if err != nil {
		return Receipt{}, err
	}
	if !bytes.Equal(fingerprint, hash.Sum(nil)) {
		return Receipt{}, problem.New(problem.KindUnprocessable, "This Idempotency-Key was first sent with other records, another source or another partitionSize")
	}
	batch, err := b.Get(ctx, first.String(), u.Tenant)
	return Receipt{batch, true}, err
}

// admit returns an upload's source, if that takes it now.
func (b *Batches) admit(ctx context.Context, u Upload) (*source.Source, error) {
	if err := source.CheckName("source", u.Source); err != nil {
		return nil, err
	}
	if err := problem.CheckText("Idempotency-Key", u.Key, 400); err != nil {
		return nil, err
	}
	snapshot, err := b.catalog.Current(ctx)
	if err != nil {
		return nil, err
	}
	src := snapshot.Sources[u.Source]
	switch {
	case src == nil || src.TenantID != u.Tenant:
		return nil, problem.NotFound("Source")
	case snapshot.Has(catalog.DrainOnly, src, class):
		return nil, problem.New(problem.KindUnavailable, "The source is draining, and takes no new events")
	}
	return src, nil
}

// first returns the batch that has an upload's key. Its fingerprint is nil if there is none.
func (b *Batches) first(ctx context.Context, u Upload) (id event.ID, fingerprint []byte, err error) {
	err = b.pool.QueryRow(ctx, `SELECT id, fingerprint FROM weir_batches WHERE tenant_id = $1 AND key = $2`, u.Tenant, u.Key).Scan(&id, &fingerprint)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return id, nil, fmt.Errorf("look for the batch: %w", err)
	}
	return id, fingerprint, nil
}

const stageSQL = `WITH listed AS (INSERT INTO weir_batch_partitions (batch_id, event_id, number, records) VALUES ($1, $2, $3, $4))
	INSERT INTO weir_events (id, receipt, size, source, source_event_id, type, headers, query, body)
	VALUES ($2, $5, length($8::bytea), $6, $1::uuid || '/' || $3::integer, 'batch.partition', $7, '', $8)`

func (b *Batches) stage(ctx context.Context, u Upload, c *cutter, lines io.Reader) error {
	var step pgx.Batch
	size := 0
	send := func() error {
		err := b.pool.SendBatch(ctx, &step).Close()
		if step, size = (pgx.Batch{}), 0; err != nil {
			return fmt.Errorf("store partitions: %w", err)
		}
		return nil
	}
	step.Queue(`INSERT INTO weir_batches (id, tenant_id, source) VALUES ($1, $2, $3)`, c.batch, u.Tenant, u.Source)
	headers := event.AppendHeader(nil, "Content-Type", "application/json")
	c.emit = func(p partition) error {
		step.Queue(stageSQL, c.batch, event.NewID(), p.number, p.records, event.NewSecret(), u.Source, headers, p.body)
		if size += len(p.body); size < stepBytes && step.Len() < stepPartitions {
			return nil
		}
		return send()
	}
	if err := c.cut(lines); err != nil {
		return err
	}
	return send()
}

func (b *Batches) seal(ctx context.Context, u Upload, id event.ID, fingerprint []byte) error {
	// The source may have changed during a long upload.
	if _, err := b.admit(ctx, u); err != nil {
		return err
	}
	var statements pgx.Batch
	statements.Queue(`SELECT ` + catalog.DurableSQL)
	statements.Queue(`UPDATE weir_batches SET sealed = true, key = nullif($2, ''), fingerprint = $3 WHERE id = $1`, id, u.Key, fingerprint)
	statements.Queue(`INSERT INTO weir_event_states (id, received_at, queued_at, source, tenant_id, class, line)
		SELECT event_id, now(), now() + number * interval '1 microsecond', $2, $3, $4, 'turn' FROM weir_batch_partitions WHERE batch_id = $1`,
		id, u.Source, u.Tenant, class)
	if err := b.pool.SendBatch(ctx, &statements).Close(); err != nil {
		return fmt.Errorf("seal the batch: %w", err)
	}
	b.stored()
	return nil
}

// abandon drops the batches that match and were never sealed, with their partitions.
func (b *Batches) abandon(ctx context.Context, where string, arg any) error {
	_, err := b.pool.Exec(ctx, `WITH dropped AS (DELETE FROM weir_batches WHERE NOT sealed AND `+where+` RETURNING id)
		DELETE FROM weir_events WHERE id = ANY (ARRAY(SELECT event_id FROM weir_batch_partitions WHERE batch_id IN (SELECT id FROM dropped)))`,
		pgx.QueryExecModeExec, arg)
	if err != nil {
		return fmt.Errorf("drop unfinished batches: %w", err)
	}
	return nil
}

// Prune drops the uploads that a dead replica left, and the batches older than keep whose events have all been pruned.
func (b *Batches) Prune(ctx context.Context, keep time.Duration) error {
	if err := b.abandon(ctx, `created_at < now() - $1::interval`, 2*Timeout); err != nil {
		return err
	}
	_, err := b.pool.Exec(ctx, `DELETE FROM weir_batches b WHERE sealed AND created_at < now() - $1::interval AND NOT EXISTS (
		SELECT FROM weir_batch_partitions p JOIN weir_event_states s ON s.id = p.event_id WHERE p.batch_id = b.id)`, pgx.QueryExecModeExec, keep)
	if err != nil {
		return fmt.Errorf("prune batches: %w", err)
	}
	return nil
}
