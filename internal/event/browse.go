package event

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir-limiter/weir/internal/recent"
)

// Before returns up to n events that arrived before the given one, or with the zero ID the latest, newest first.
// Unlike List it counts and skips nothing, so a page costs the same however many events there are.
func (s Store) Before(ctx context.Context, f Filter, before ID, n int) ([]Event, error) {
	where, args, err := f.Where()
	if err != nil {
		return nil, err
	}
	if before != (ID{}) {
		where += " AND s.id < '" + before.String() + "'"
	}
	return s.query(ctx, fmt.Sprintf(`%s FROM (SELECT * FROM weir_event_states s WHERE %s ORDER BY id DESC LIMIT %d) s
		JOIN weir_events e USING (id) ORDER BY id DESC`, selectSQL, where, n), append([]any{pgx.QueryExecModeExec}, args...)...)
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
