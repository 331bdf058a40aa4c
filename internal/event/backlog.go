package event

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
)

// Tally sums up some open events.
type Tally struct {
	Pending    int `json:"pending"`
	Processing int `json:"processing"`
	Failed     int `json:"failed"`
	Unknown    int `json:"unknown"`
	Expired    int `json:"expired"`
	// Escalated counts those in review that have been there too long.
	Escalated int `json:"escalated"`
	// WaitingFor counts the pending ones by what they wait for.
	WaitingFor map[string]int `json:"waitingFor"`
	// The ages run from arrival, or from the last replay. Each is null if there is no such event.
	OldestWaitingSeconds *float64 `json:"oldestWaitingSeconds"`
	OldestOpenSeconds    *float64 `json:"oldestOpenSeconds"`
}

// InReview counts those in the review queue.
func (t Tally) InReview() int { return t.Failed + t.Unknown + t.Expired }

// Lane is the open events of one source in one class.
type Lane struct {
	TenantID string `json:"tenantId"`
	Class    string `json:"class"`
	Source   string `json:"source"`
	Tally
}

// Backlog is every open event, summed up.
type Backlog struct {
	Total   Tally            `json:"total"`
	Classes map[string]Tally `json:"classes"`
	Tenants map[string]Tally `json:"tenants"`
	Lanes   []Lane           `json:"lanes"`
	// Oldest is the oldest event with no known outcome: pending, processing or unknown.
	Oldest *Event `json:"oldest"`
}

// backlogSQL reads only indexes of open events. The pending part, which may be large, needs no table rows.
const backlogSQL = `
	SELECT source, class, 'pending', line, count(*), 0, min(queued_at), now()
	FROM weir_event_states WHERE status = 'pending' GROUP BY line, source, class
	UNION ALL
	SELECT source, class, status, '', count(*), count(*) FILTER (WHERE escalated), min(queued_at), now()
	FROM weir_event_states
	WHERE status = 'processing' AND NOT parked OR status = 'processing' AND parked OR status IN ('failed', 'unknown', 'expired')
	GROUP BY status, source, class`

type group struct {
	Source, Class, Status, Line string
	Count, Escalated            int
	Oldest, Now                 time.Time
}

// Backlog sums up the open events of one tenant, or of all if tenant is empty.
func (s Store) Backlog(ctx context.Context, tenant string) (Backlog, error) {
	groups, err := s.groups(ctx)
	if err != nil {
		return Backlog{}, err
	}
	return s.sumUp(ctx, groups, tenant)
}

func (s Store) groups(ctx context.Context) ([]group, error) {
	rows, _ := s.Pool.Query(ctx, backlogSQL, pgx.QueryExecModeExec)
	groups, err := pgx.CollectRows(rows, pgx.RowToStructByPos[group])
	if err != nil {
		return nil, fmt.Errorf("sum up the backlog: %w", err)
	}
	return groups, nil
}

func (s Store) sumUp(ctx context.Context, groups []group, tenant string) (Backlog, error) {
	snapshot, err := s.Catalog.Current(ctx)
	if err != nil {
		return Backlog{}, err
	}
	var sources []string
	for _, g := range groups {
		sources = append(sources, g.Source)
	}
	holder, err := s.Holds(ctx, sources)
	if err != nil {
		return Backlog{}, err
	}
	b := Backlog{Total: Tally{WaitingFor: map[string]int{}}, Classes: map[string]Tally{}, Tenants: map[string]Tally{}, Lanes: []Lane{}}
	lanes := map[[3]string]Tally{}
	var oldest *group
	for _, g := range groups {
		owner := ""
		if src := snapshot.Sources[g.Source]; src != nil {
			owner = src.TenantID
		}
		if tenant != "" && owner != tenant {
			continue
		}
		lane := [3]string{owner, g.Class, g.Source}
		b.Total, lanes[lane] = b.Total.plus(g, holder), lanes[lane].plus(g, holder)
		b.Classes[g.Class], b.Tenants[owner] = b.Classes[g.Class].plus(g, holder), b.Tenants[owner].plus(g, holder)
		if g.Status != Failed && g.Status != Expired && (oldest == nil || g.Oldest.Before(oldest.Oldest)) {
			oldest = &g
		}
	}
	for lane, tally := range lanes {
		b.Lanes = append(b.Lanes, Lane{lane[0], lane[1], lane[2], tally})
	}
	slices.SortFunc(b.Lanes, func(x, y Lane) int {
		return cmp.Or(cmp.Compare(x.TenantID, y.TenantID), cmp.Compare(x.Source, y.Source), cmp.Compare(x.Class, y.Class))
	})
	if oldest != nil {
		b.Oldest, err = s.oldestOf(ctx, *oldest)
	}
	return b, err
}

// oldestOf returns nil if the group's oldest event has moved on meanwhile.
func (s Store) oldestOf(ctx context.Context, g group) (*Event, error) {
	where := map[string]string{
		Pending:    `status = 'pending' AND line = '` + g.Line + `'`,
		Processing: `(status = 'processing' AND NOT parked OR status = 'processing' AND parked)`,
		Unknown:    `status = 'unknown'`,
	}[g.Status]
	events, err := s.query(ctx, selectSQL+` FROM weir_event_states s JOIN weir_events e USING (id)
		WHERE `+where+` AND s.source = $1 AND class = $2 AND queued_at = $3 LIMIT 1`, pgx.QueryExecModeExec, g.Source, g.Class, g.Oldest)
	if len(events) == 0 {
		return nil, err
	}
	return &events[0], err
}

func (t Tally) plus(g group, holder Holder) Tally {
	if t.WaitingFor == nil {
		t.WaitingFor = map[string]int{}
	}
	age := max(0, g.Now.Sub(g.Oldest).Seconds())
	older := func(known *float64) *float64 { return new(max(age, *cmp.Or(known, &age))) }
	*map[string]*int{Pending: &t.Pending, Processing: &t.Processing, Failed: &t.Failed, Unknown: &t.Unknown, Expired: &t.Expired}[g.Status] += g.Count
	t.Escalated += g.Escalated
	t.OldestOpenSeconds = older(t.OldestOpenSeconds)
	if g.Status == Pending {
		t.WaitingFor[holder.explain(g.Source, g.Class, g.Line)] += g.Count
		t.OldestWaitingSeconds = older(t.OldestWaitingSeconds)
	}
	return t
}
