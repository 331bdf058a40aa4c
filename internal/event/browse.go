package event

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir-limiter/weir/internal/recent"
)

// Stretch is some events, newest first.
type Stretch struct {
	Events []Event
	// Next is where to go on, or the zero ID if there is nothing older.
	Next ID
}

// LookBack is the most events that Before goes through for a filter that no index serves.
const LookBack = 50_000

// Before returns up to n events that arrived before the given one, or with the zero ID the latest.
// Unlike List it counts and skips nothing, so a page costs the same however many events there are.
// A search, or a filter for open events, covers all events. Any other stops after LookBack of them.
func (s Store) Before(ctx context.Context, f Filter, before ID, n int) (Stretch, error) {
	where, args, err := f.Where()
	if err != nil {
		return Stretch{}, err
	}
	older := `SELECT * FROM weir_event_states`
	if before != (ID{}) {
		older += ` WHERE id < '` + before.String() + `'`
	}
	statuses, _ := f.Statuses()
	closed := func(status string) bool { return status != Pending && status != Processing && !InReview(status) }
	from, bounded := older, f.Q == "" && (len(statuses) == 0 || slices.ContainsFunc(statuses, closed))
	if bounded {
		from += fmt.Sprintf(` ORDER BY id DESC LIMIT %d`, LookBack)
	} else if slices.Contains(statuses, Processing) {
		where += ` AND (s.status <> 'processing' OR s.parked OR NOT s.parked)` // each half has an index
	}
	events, err := s.query(ctx, fmt.Sprintf(`%s FROM (SELECT * FROM (%s) s WHERE %s ORDER BY id DESC LIMIT %d) s
		JOIN weir_events e USING (id) ORDER BY id DESC`, selectSQL, from, where, n+1), append([]any{pgx.QueryExecModeExec}, args...)...)
	if len(events) > n {
		return Stretch{events[:n], events[n-1].ID}, err
	}
	stretch := Stretch{Events: events}
	if err == nil && bounded {
		err = s.Pool.QueryRow(ctx, fmt.Sprintf(`SELECT (SELECT id FROM (%s) s ORDER BY id DESC OFFSET %d LIMIT 1)`, older, LookBack-1),
			pgx.QueryExecModeExec).Scan(&stretch.Next)
	}
	return stretch, err
}

// countedLive is the most open events that a Gauge counts for each caller.
const countedLive = 5000

// Gauge gives the backlog at a cost that does not grow with it.
type Gauge struct {
	store  Store
	groups *recent.Value[[]group]
}

// NewGauge returns a Gauge of the store's events.
func NewGauge(s Store) *Gauge {
	return &Gauge{s, recent.New(func(ctx context.Context) ([]group, bool, error) {
		groups, err := s.groups(ctx)
		open := 0
		for _, g := range groups {
			open += g.Count
		}
		return groups, open > countedLive, err
	})}
}

// Backlog is Store.Backlog for all tenants. A large one has the counts and ages that
// it had at asOf, which is otherwise zero. What its events wait for is always current.
func (g *Gauge) Backlog(ctx context.Context) (b Backlog, asOf time.Time, err error) {
	groups, asOf, err := g.groups.Get(ctx)
	if err == nil {
		b, err = g.store.sumUp(ctx, groups, "")
	}
	return b, asOf, err
}

// Recount renews the counts, if that is due.
func (g *Gauge) Recount(ctx context.Context) error { return g.groups.Renew(ctx) }
