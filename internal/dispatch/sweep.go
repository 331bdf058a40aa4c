package dispatch

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weir-limiter/weir/internal/catalog"
	"github.com/weir-limiter/weir/internal/delivery"
	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/source"
)

//go:embed sql/expire.sql
var expireSQL string

const attemptColumns = `id, source, class, round, attempt, failures, status, coalesce(reason, ''), awaited, tenant_id`

// stored is an event's latest attempt, as Postgres has it.
type stored struct {
	attempt
	status, reason, tenant string
	awaited                bool
}

// scanAttempts reads attemptColumns. A source that is gone is taken to have had the default settings.
func scanAttempts(rows pgx.Rows, snapshot *catalog.Snapshot) ([]stored, error) {
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (s stored, err error) {
		var name string
		err = row.Scan(&s.ID, &name, &s.Class, &s.Round, &s.Number, &s.Failures, &s.status, &s.reason, &s.awaited, &s.tenant)
		if s.Source = snapshot.Sources[name]; s.Source == nil {
			s.Source = &source.Source{Name: name, Spec: source.Spec{}.WithDefaults()}
		}
		return s, err
	})
}

// sweep ends the leases that have run out, and expires the events that have waited too long.
// It reports whether it moved any.
func (d *Dispatcher) sweep(ctx context.Context, snapshot *catalog.Snapshot) (moved bool, err error) {
	var changes []*change
	var expired int64
	err = catalog.Locked(ctx, d.opts.Rounds, func(tx pgx.Tx) error {
		var b pgx.Batch
		b.Queue(planSQL)
		var version int64
		b.Queue(`SELECT version FROM weir_catalog`).QueryRow(func(row pgx.Row) error { return row.Scan(&version) })
		for _, parked := range []string{"parked", "NOT parked"} {
			// The row lock keeps a heartbeat from landing between this read and the write.
			b.Queue(`SELECT `+attemptColumns+` FROM weir_event_states
				WHERE status = 'processing' AND `+parked+` AND due_at < statement_timestamp() LIMIT $1 FOR UPDATE`, maxStep).Query(func(rows pgx.Rows) error {
				overdue, err := scanAttempts(rows, snapshot)
				for _, s := range overdue {
					changes = append(changes, s.overdue())
				}
				return err
			})
		}
		waiting := map[string]*[]lane{event.ForTurn: {}, event.ForRetry: {}, event.ForOrder: {}}
		for line, lanes := range waiting {
			listLanes(&b, line, lanes)
		}
		if err := tx.SendBatch(ctx, &b).Close(); err != nil {
			return err
		}
		current, err := d.opts.Catalog.At(ctx, tx, version)
		if err != nil {
			return err
		}
		b = pgx.Batch{}
		settle(&b, changes)
		expire(&b, current, waiting, &expired)
		return tx.SendBatch(ctx, &b).Close()
	})
	if err != nil {
		return false, fmt.Errorf("sweep: %w", err)
	}
	for _, c := range changes {
		d.note(c)
	}
	if expired > 0 {
		d.metrics.outcomes.WithLabelValues(event.Expired, event.TooOld).Add(float64(expired))
		d.quiet.Warn("expired", "events waited longer than their source's maxAge", "count", expired)
	}
	return len(changes) > 0 || expired > 0, nil
}

// overdue is the change for an attempt whose lease has run out. One that has no reason yet was never answered.
func (s stored) overdue() *change {
	if s.reason == "" {
		return s.ended(delivery.Result{Status: event.Unknown, Reason: event.LeaseExpired})
	}
	return s.ended(delivery.Result{Status: event.Unknown, Reason: event.NoCallback})
}

func expire(b *pgx.Batch, snapshot *catalog.Snapshot, waiting map[string]*[]lane, expired *int64) {
	var lines, sources, classes, reasons []string
	var ages []int64
	for line, lanes := range waiting {
		for _, l := range *lanes {
			age, reason := int64(0), event.SourceDeleted
			if src := snapshot.Sources[l.Source]; src != nil {
				age, reason = src.MaxAge.Value().Milliseconds(), event.TooOld
			}
			lines, sources, classes = append(lines, line), append(sources, l.Source), append(classes, l.Class)
			ages, reasons = append(ages, age), append(reasons, reason)
		}
	}
	if len(lines) > 0 {
		b.Queue(expireSQL, lines, sources, classes, ages, reasons, maxStep).Exec(func(tag pgconn.CommandTag) error {
			*expired = tag.RowsAffected()
			return nil
		})
	}
}
