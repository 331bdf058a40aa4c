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

const (
	// grace is how much longer than its target's timeout a delivery is leased for.
	grace = 10 * time.Second
	// claimedBody is the largest body that is read under the lock.
	claimedBody = 32 << 10
)

//go:embed sql/claim.sql
var claimSQL string

// claim is an attempt that is leased and has yet to be sent.
type claim struct {
	attempt
	sourceEventID                string
	size                         int
	headers, query, body, cursor []byte
	// waited is how long the event was pending, and sendBy when the answer must be in, well within the lease.
	waited time.Duration
	sendBy time.Time
}

// fill leases events to the free slots, and queues the statement that stores whose turn is next.
func (r *round) fill(ctx context.Context, b *pgx.Batch) error {
	slots := newSlots(r.snapshot, r.active)
	if slots.free() <= 0 || len(r.waiting) == 0 {
		return nil
	}
	lanes, err := r.lanes(ctx, slots)
	if err != nil {
		return err
	}
	tabs, err := r.openTabs(ctx, lanes, slots.free())
	if err != nil {
		return err
	}
	turns := fair.NewRound(r.shares, lanes)
	for {
		picks := turns.Plan(maxStep - len(r.claimed))
		if len(picks) == 0 {
			break
		}
		if !r.pay(ctx, tabs, picks) {
			continue
		}
		if err := r.claim(ctx, turns, lanes, tabs, picks); err != nil {
			return err
		}
	}
	if len(r.claimed) == 0 {
		return nil
	}
	if len(r.claimed) == maxStep {
		r.pause = 0
	}
	r.shares, r.sharesRound = turns.Shares(), r.id
	shares, err := json.Marshal(r.shares)
	b.Queue(`INSERT INTO weir_shares (round, shares) VALUES ($1, $2) ON CONFLICT (one) DO UPDATE SET round = $1, shares = $2`, r.id, shares)
	return err
}

// lanes returns the waiting lanes that are not paused, each with every counter that can hold it back.
func (r *round) lanes(ctx context.Context, slots *slots) ([]fair.Lane, error) {
	// Of two lanes whose turn it is, the one with less in flight goes first.
	slices.SortStableFunc(r.waiting, func(a, b lane) int { return r.active[a] - r.active[b] })
	lanes, sources := make([]fair.Lane, 0, len(r.waiting)), make([]*source.Source, 0, len(r.waiting))
	for _, l := range r.waiting {
		src := r.snapshot.Sources[l.Source]
		if src != nil && src.Locked == nil && !r.snapshot.Has(catalog.Paused, src, l.Class) {
			lanes, sources = append(lanes, slots.lane(src, l.Class)), append(sources, src)
		}
	}
	runsLeft, err := r.runsLeft(ctx, sources)
	for i, src := range sources {
		if left := runsLeft[src]; left != nil {
			lanes[i].Caps = append(lanes[i].Caps, left)
		}
		for _, g := range r.gates.closed(src) {
			lanes[i].Caps = append(lanes[i].Caps, g.allowance(r.now))
		}
	}
	return lanes, err
}

// claim leases the events that a plan picked, and tells turns which of them were there.
func (r *round) claim(ctx context.Context, turns *fair.Round, lanes []fair.Lane, tabs tabs, picks []int) error {
	wanted, got := make([]int64, len(lanes)), make([]int64, len(lanes))
	var asked []int
	for _, i := range picks {
		if wanted[i]++; wanted[i] == 1 {
			asked = append(asked, i)
		}
	}
	var names, classes []string
	var counts, leases, inline []int64
	var since []time.Time
	for _, i := range asked {
		l := lane{lanes[i].Source, lanes[i].Class}
		src := r.snapshot.Sources[l.Source]
		names, classes, counts = append(names, l.Source), append(classes, l.Class), append(counts, wanted[i])
		since = append(since, later(r.fronts[l], r.now.Add(-src.MaxAge.Value())))
		leases = append(leases, (src.Target.Timeout.Value() + grace).Milliseconds())
		inline = append(inline, int64(min(inlineLimit(src), claimedBody)))
	}

	began, newest := time.Now(), make([]time.Time, len(lanes))
	var n int
	var queuedAt time.Time
	var c claim
	rows, _ := r.conn.Query(ctx, claimSQL, r.id, names, classes, counts, since, leases, inline)
	_, err := pgx.ForEachRow(rows, []any{
		&n, (*[16]byte)(&c.ID), &c.Number, &c.Failures, &queuedAt, &c.cursor, &c.sourceEventID, &c.size, &c.headers, &c.query, &c.body,
	}, func() error {
		i := asked[n-1]
		got[i]++
		newest[i] = later(newest[i], queuedAt)
		c.Source, c.Class, c.Round, c.StartedAt = r.snapshot.Sources[lanes[i].Source], lanes[i].Class, r.id, r.now
		c.waited, c.sendBy = r.now.Sub(queuedAt), began.Add(c.Source.Target.Timeout.Value()+grace/2)
		r.claimed = append(r.claimed, new(c))
		return nil
	})
	if err != nil {
		return fmt.Errorf("claim events: %w", err)
	}

	// A lane's front lets the next claim skip the dead index entries before it. It is only a
	// hint, since an event can join a lane further up: a short claim and each sweep drop it.
	for _, i := range asked {
		l := lane{lanes[i].Source, lanes[i].Class}
		switch _, hinted := r.fronts[l]; {
		case got[i] == wanted[i]:
			r.fronts[l] = newest[i]
		case hinted:
			delete(r.fronts, l)
		default:
			turns.Exhaust(i)
		}
	}
	for _, i := range picks {
		if got[i]--; got[i] >= 0 {
			turns.Start(i)
			tabs.start(i)
		}
	}
	return nil
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// attempt is one delivery of one event.
type attempt struct {
	ID     event.ID
	Source *source.Source
	Class  string
	// Round leased it. Only the latest round's attempt can change an event.
	Round event.ID
	// Failures counts the earlier attempts that ran, or may have, without success.
	Number, Failures int
	StartedAt        time.Time
}
