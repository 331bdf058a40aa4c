package ingress

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/weir-limiter/weir/internal/batch"
	"github.com/weir-limiter/weir/internal/catalog"
	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/occurrence"
	"github.com/weir-limiter/weir/internal/source"
)

const (
	// smallWorkers lets one batch be built and run while another waits for the disk.
	smallWorkers = 2
	// commitBytes bounds the bodies in one commit, unless it has only one.
	commitBytes = 4 << 20
	// patience is how long an event may wait for a worker, and then for its statement.
	patience = 4 * time.Second
)

//go:embed insert.sql
var insertSQL string

// arrival is one event on its way to Postgres. An empty string is a value that it lacks.
type arrival struct {
	source                                 *source.Source
	sourceEventID, eventType, key, version string
	headers, query, body                   []byte
	// urgent is false if the dispatcher could do nothing with it now.
	urgent   bool
	queuedAt time.Time
	done     chan error

	// For a duplicate, these become the first event's.
	id, secret event.ID
	duplicate  bool
}

// enqueue waits for the commit even if the sender has gone, since until then its body is in memory.
func (in *Ingress) enqueue(a *arrival) error {
	a.id, a.secret, a.queuedAt, a.done = event.NewID(), event.NewSecret(), time.Now(), make(chan error, 1)
	queue := in.small
	if len(a.body) > smallBody {
		queue = in.large
	}
	switch err := queue.Add(a); {
	case errors.Is(err, batch.ErrFull):
		return errBusy
	case err != nil:
		return errNotStored
	}
	return <-a.done
}

func (in *Ingress) store(arrivals []*arrival) {
	for len(arrivals) > 0 {
		if time.Since(arrivals[0].queuedAt) > patience {
			arrivals[0].done <- errBusy
			arrivals = arrivals[1:]
			continue
		}
		n, size := 1, len(arrivals[0].body)
		for ; n < len(arrivals) && size+len(arrivals[n].body) <= commitBytes; n++ {
			size += len(arrivals[n].body)
		}
		err := in.commit(arrivals[:n], patience+time.Duration(size>>20)*time.Second/2)
		urgent := false
		for _, a := range arrivals[:n] {
			urgent = urgent || a.urgent && !a.duplicate
			a.done <- err
		}
		// A commit whose reply was lost is found by the dispatcher's poll.
		if urgent && err == nil {
			in.opts.Stored()
		}
		arrivals = arrivals[n:]
	}
}

// commit stores the arrivals in one transaction and one round trip, and a second if some are duplicates.
func (in *Ingress) commit(arrivals []*arrival, timeout time.Duration) error {
	// Postgres gives up first, so that an event which was answered 503 is not stored later.
	ctx, cancel := context.WithTimeout(context.Background(), timeout+time.Second)
	defer cancel()
	// Every replica claims ids in the same order, so that two batches cannot deadlock.
	slices.SortStableFunc(arrivals, func(a, b *arrival) int {
		return cmp.Or(strings.Compare(a.sourceEventID, b.sourceEventID), strings.Compare(a.source.Name, b.source.Name))
	})
	var current bool
	var stored pgtype.FlatArray[event.ID]
	var b pgx.Batch
	b.Queue(`SELECT set_config('statement_timeout', $1, true), set_config('plan_cache_mode', 'force_generic_plan', true), `+catalog.DurableSQL,
		fmt.Sprint(timeout.Milliseconds()))
	b.Queue(insertSQL, columns(arrivals)...).QueryRow(func(row pgx.Row) error { return row.Scan(&current, &stored) })
	if err := in.opts.Pool.SendBatch(ctx, &b).Close(); err != nil {
		return fmt.Errorf("store events: %w", err)
	}
	switch {
	case !current:
		return errStale
	case len(stored) == len(arrivals):
		return nil
	}
	isStored := make(map[event.ID]bool, len(stored))
	for _, id := range stored {
		isStored[id] = true
	}
	var repeats []*arrival
	for _, a := range arrivals {
		if a.duplicate = !isStored[a.id]; a.duplicate {
			repeats = append(repeats, a)
		}
	}
	return in.findFirsts(ctx, repeats)
}

// columns returns the arguments of insert.sql.
func columns(arrivals []*arrival) []any {
	n := len(arrivals)
	ids, secrets := make(pgtype.FlatArray[event.ID], n), make(pgtype.FlatArray[event.ID], n)
	var texts [7][]string
	var blobs [3]pgtype.FlatArray[[]byte]
	for i := range texts {
		texts[i] = make([]string, n)
	}
	for i := range blobs {
		blobs[i] = make([][]byte, n)
	}
	var names []string
	var versions []int64
	seen := map[*source.Source]bool{}
	for row, a := range arrivals {
		ids[row], secrets[row] = a.id, a.secret
		for i, text := range [...]string{a.source.Name, a.sourceEventID, a.eventType, a.key, a.version, a.source.TenantID, a.source.Class} {
			texts[i][row] = text
		}
		blobs[0][row], blobs[1][row], blobs[2][row] = a.headers, a.query, a.body
		if !seen[a.source] {
			seen[a.source], names, versions = true, append(names, a.source.Name), append(versions, a.source.Version)
		}
	}
	return []any{ids, secrets, texts[0], texts[1], texts[2], texts[3], texts[4], texts[5], texts[6], blobs[0], blobs[1], blobs[2], names, versions}
}

// findFirsts needs a statement of its own: the first event may have committed while the insert waited for it.
func (in *Ingress) findFirsts(ctx context.Context, repeats []*arrival) error {
	var sources, ids []string
	occurred := occurrence.Counts{}
	for _, a := range repeats {
		occurred[occurrence.Of{Tenant: a.source.TenantID, Kind: occurrence.RepeatedEvent}]++
		sources, ids = append(sources, a.source.Name), append(ids, a.sourceEventID)
	}
	var b pgx.Batch
	// Only the count is written, and a sender need not wait for the disk to have that.
	b.Queue(`SELECT set_config('enable_seqscan', 'off', true), set_config('plan_cache_mode', 'force_generic_plan', true), set_config('synchronous_commit', 'off', true)`)
	occurred.Queue(&b)
	b.Queue(`SELECT r.n, first.id, first.receipt FROM unnest($1::text[], $2::text[]) WITH ORDINALITY r (source, source_event_id, n),
		LATERAL (SELECT id, receipt FROM weir_events e WHERE e.source_event_id = r.source_event_id AND e.source = r.source LIMIT 1) first`,
		sources, ids).Query(func(rows pgx.Rows) error {
		var n int
		var id, secret event.ID
		tag, err := pgx.ForEachRow(rows, []any{&n, &id, &secret}, func() error {
			repeats[n-1].id, repeats[n-1].secret = id, secret
			return nil
		})
		if err == nil && tag.RowsAffected() != int64(len(repeats)) {
			return errors.New("a first event was pruned just now")
		}
		return err
	})
	if err := in.opts.Pool.SendBatch(ctx, &b).Close(); err != nil {
		return fmt.Errorf("find first events: %w", err)
	}
	return nil
}
