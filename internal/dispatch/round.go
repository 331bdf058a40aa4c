package dispatch

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir-limiter/weir/internal/catalog"
	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/fair"
	"github.com/weir-limiter/weir/internal/source"
)

// maxStep bounds the events that one statement moves, and so the time for which the lock is held.
const maxStep = 1024

// A round that claims busyRound events keeps its list of lanes for listingLasts. Listing and sweeping
// take a probe for each lane, so both are done less often for every manyLanes that wait.
const (
	busyRound    = 64
	manyLanes    = 1000
	listingLasts = 25 * time.Millisecond
)

// planSQL holds every statement of a transaction to index look-ups, planned once. A queue's
// statistics are always out of date. A plain index scan also marks the dead entries that it meets.
const planSQL = `SELECT set_config('plan_cache_mode', 'force_generic_plan', true), set_config('jit', 'off', true),
	set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true), set_config('enable_sort', 'off', true),
	set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true)`

//go:embed sql/lanes.sql
var lanesSQL string

// lane names the events of one source in one class.
type lane struct {
	Source, Class string
}

// round is one transaction of the dispatcher.
type round struct {
	*Dispatcher
	// id is a secret: the tickets of the round's deliveries are made from it.
	id                event.ID
	draining          bool
	outcomes, reports []*change

	conn *pgx.Conn
	// now is by Postgres's clock, which all replicas share.
	now      time.Time
	snapshot *catalog.Snapshot
	waiting  []lane
	relisted bool
	active   map[lane]int
	gates    gates

	claimed []*claim
	// pause is how long the next round may wait.
	pause time.Duration
}

func (r *round) run(ctx context.Context) error {
	conn, err := r.opts.Rounds.Acquire(ctx)
	if err != nil {
		return fmt.Errorf("connect: %w", err)
	}
	// The pool closes a connection that comes back inside a transaction.
	defer conn.Release()
	r.conn = conn.Conn()
	if err := r.open(ctx); err != nil {
		return err
	}
	for _, c := range r.outcomes {
		r.gates.observe(c, r.now)
	}
	var b pgx.Batch
	if !r.draining {
		if err := r.fill(ctx, &b); err != nil {
			return err
		}
	}
	r.keepListing()
	r.gates.save(&b)
	b.Queue(`COMMIT`)
	if err := r.conn.SendBatch(ctx, &b).Close(); err != nil {
		return fmt.Errorf("commit round: %w", err)
	}
	return nil
}

// open takes the lock, stores the changes, and reads how things stand after them, in one round trip.
func (r *round) open(ctx context.Context) (err error) {
	var b pgx.Batch
	b.Queue(`BEGIN ISOLATION LEVEL READ COMMITTED`)
	b.Queue(planSQL)
	b.Queue(catalog.LockSQL)
	settle(&b, r.outcomes)
	for _, report := range firsts(r.reports) {
		settle(&b, report)
	}
	r.learn(&b)
	b.Queue(`UPDATE weir_event_states SET line = 'turn', due_at = NULL WHERE ctid = ANY (ARRAY(
		SELECT ctid FROM weir_event_states WHERE status = 'pending' AND line = 'retry' AND due_at <= statement_timestamp()
		ORDER BY due_at LIMIT $1))`, maxStep)

	var version int64
	var moreKeys bool
	var nextRetry *time.Time
	var shares []byte
	b.Queue(`SELECT statement_timestamp(), version, weir_advance_keys($1),
		(SELECT min(due_at) FROM weir_event_states WHERE status = 'pending' AND line = 'retry'),
		(SELECT shares FROM weir_shares WHERE round <> $2) FROM weir_catalog`, maxStep, r.sharesRound).
		QueryRow(func(row pgx.Row) error { return row.Scan(&r.now, &version, &moreKeys, &nextRetry, &shares) })
	r.active, r.gates = countActive(&b), loadGates(&b)
	if r.relisted = time.Now().After(r.listedUntil); r.relisted {
		listLanes(&b, event.ForTurn, &r.waiting)
	} else {
		r.waiting, r.pause = r.listed, time.Until(r.listedUntil)
	}
	if err := r.conn.SendBatch(ctx, &b).Close(); err != nil {
		return fmt.Errorf("open round: %w", err)
	}
	if moreKeys {
		r.pause = 0
	}
	if nextRetry != nil {
		r.wakeAt(*nextRetry)
	}
	if shares != nil {
		r.shares = fair.Shares{}
		if err := json.Unmarshal(shares, &r.shares); err != nil {
			return fmt.Errorf("read shares: %w", err)
		}
	}
	r.snapshot, err = r.opts.Catalog.At(ctx, r.conn, version)
	return err
}

// keepListing lets the next rounds reuse the list of waiting lanes, but only while slots turn
// over so fast, or the list is so long, that a new lane loses little by it.
func (r *round) keepListing() {
	switch {
	case len(r.claimed) == 0, len(r.claimed) < busyRound && len(r.waiting) < manyLanes:
		r.listed, r.listedUntil = nil, time.Time{}
	case r.relisted:
		r.listed, r.listedUntil = r.waiting, time.Now().Add(r.stretch(listingLasts))
	}
}

// stretch lengthens an interval by the number of lanes.
func (r *round) stretch(interval time.Duration) time.Duration {
	return interval * time.Duration(1+len(r.waiting)/manyLanes)
}

func (r *round) wakeAt(at time.Time) { r.pause = min(r.pause, max(at.Sub(r.now), 0)) }

// learn stores what the outcomes show about their sources, where that is news.
func (r *round) learn(b *pgx.Batch) {
	sources, news := r.opts.Catalog.Cached().Sources, map[string]source.Learned{}
	for _, c := range slices.Concat(r.outcomes, r.reports) {
		src := sources[c.Source.Name]
		if src == nil || src.Version != c.Source.Version {
			continue
		}
		learned, changed := news[src.Name]
		if !changed {
			learned = src.Learned
		}
		if c.Project != "" {
			learned.Project, learned.Workflow = c.Project, c.Workflow
		}
		switch c.Reason {
		case event.Unconfirmed, event.Delivered, event.Followed:
			learned.Unconfirmed = c.Reason == event.Unconfirmed
		}
		if changed || learned != src.Learned {
			news[src.Name] = learned
		}
	}
	for name, learned := range news {
		catalog.Learn(b, name, learned)
	}
}

func listLanes(b *pgx.Batch, line string, into *[]lane) {
	b.Queue(lanesSQL, line).Query(func(rows pgx.Rows) error {
		var l lane
		_, err := pgx.ForEachRow(rows, []any{&l.Source, &l.Class}, func() error {
			*into = append(*into, l)
			return nil
		})
		return err
	})
}

// countActive counts the slots that are taken, on all replicas. The map fills when the batch runs.
func countActive(b *pgx.Batch) map[lane]int {
	return countByLane(b, `SELECT source, class, count(*) FROM weir_event_states WHERE status = 'processing' AND NOT parked GROUP BY 1, 2`)
}

func countByLane(b *pgx.Batch, sql string, args ...any) map[lane]int {
	counts := map[lane]int{}
	b.Queue(sql, args...).Query(func(rows pgx.Rows) error {
		var l lane
		var n int
		_, err := pgx.ForEachRow(rows, []any{&l.Source, &l.Class, &n}, func() error {
			counts[l] = n
			return nil
		})
		return err
	})
	return counts
}
