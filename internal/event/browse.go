package event

import (
	"context"
	"fmt"
	"slices"
	"strings"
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
	older := "true"
	if before != (ID{}) {
		older = "id < '" + before.String() + "'"
	}
	queries, args, bounded, err := f.among(older)
	if err != nil {
		return Stretch{}, err
	}
	var stretch Stretch
	for _, matches := range queries {
		stretch.Events, err = s.query(ctx, fmt.Sprintf(`%s FROM (%s LIMIT %d) s JOIN weir_events e USING (id) ORDER BY id DESC`, selectSQL, matches, n+1),
			append([]any{pgx.QueryExecModeExec}, args...)...)
		if err != nil {
			return Stretch{}, err
		} else if len(stretch.Events) > n {
			return Stretch{stretch.Events[:n], stretch.Events[n-1].ID}, nil
		}
	}
	if bounded {
		err = s.Pool.QueryRow(ctx, fmt.Sprintf(`SELECT (SELECT id FROM weir_event_states WHERE %s ORDER BY id DESC OFFSET %d LIMIT 1)`, older, LookBack-1),
			pgx.QueryExecModeExec).Scan(&stretch.Next)
	}
	return stretch, err
}

// searchSQL scans events, which Postgres can do in parallel, and reads the states of only the newest matches.
const searchSQL = `WITH found AS MATERIALIZED (SELECT id FROM (SELECT * FROM weir_events WHERE %s) e WHERE %s)
	SELECT s.* FROM (SELECT id FROM found ORDER BY id DESC OFFSET 0) e,
	LATERAL (SELECT * FROM weir_event_states s WHERE s.id = e.id AND %s OFFSET 0) s ORDER BY e.id DESC`

// among returns queries for the states that match the filter and a condition on id, newest first, and
// whether they stop at LookBack. Each query looks further than the one before, for when that falls short.
func (f Filter) among(ids string) (queries []string, args []any, bounded bool, err error) {
	where, args, err := f.Where()
	statuses, _ := f.Statuses()
	closed := func(status string) bool { return status != Pending && status != Processing && !InReview(status) }
	open := len(statuses) > 0 && !slices.ContainsFunc(statuses, closed)
	from := `SELECT * FROM weir_event_states WHERE ` + ids
	switch _, notID := ParseID(f.Q); {
	case f.Q != "" && notID != nil && !open:
		found := strings.ReplaceAll(contains(f.Q), "?", fmt.Sprint("$", len(args))) // Q is the last argument
		f.Q = ""
		where, _, _ = f.Where()
		for _, events := range []string{ids + ` ORDER BY id DESC LIMIT 5000`, ids} {
			queries = append(queries, fmt.Sprintf(searchSQL, events, found, where))
		}
		return queries, args, false, err
	case f.Q == "" && !open:
		from, bounded = from+fmt.Sprint(` ORDER BY id DESC LIMIT `, LookBack), true
	case slices.Equal(statuses, []string{Processing}):
		where += ` AND (s.parked OR NOT s.parked)` // each half has an index
	}
	return []string{fmt.Sprintf(`SELECT * FROM (%s) s WHERE %s ORDER BY id DESC`, from, where)}, args, bounded, err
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
