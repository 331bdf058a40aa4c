package dispatch

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir-limiter/weir/internal/budget"
	"github.com/weir-limiter/weir/internal/catalog"
	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/fair"
	"github.com/weir-limiter/weir/internal/source"
)

// account names one tenant's budget at one provider.
type account struct{ provider, tenant string }

func accountOf(ask budget.Ask) account { return account{ask.Budget.Provider, ask.Tenant} }

// askOf returns what one of a source's deliveries costs, if a budget applies to it.
func askOf(snapshot *catalog.Snapshot, src *source.Source) (ask budget.Ask, bound bool) {
	if src.Provider != nil {
		ask = budget.Ask{Budget: snapshot.BudgetFor(*src.Provider, src.TenantID), Tenant: src.TenantID, Cost: *src.ProviderCost}
	}
	return ask, ask.Budget != nil
}

// tab is what a round has taken from a budget for one lane. Nothing can be given back,
// so a lane is never planned for more events than it has.
type tab struct {
	ask budget.Ask
	// room is one of the lane's caps, and paid counts the starts that are granted and not yet made.
	room, paid int
}

// tabs holds those of the lanes that a budget applies to, by index.
type tabs map[int]*tab

// openTabs caps each lane that is bound to a budget.
func (r *round) openTabs(ctx context.Context, lanes []fair.Lane, free int) (tabs, error) {
	all := tabs{}
	if len(r.snapshot.Providers) == 0 {
		return all, nil
	}
	for refused, until := range r.refused {
		if !r.now.Before(until) {
			delete(r.refused, refused)
		}
	}
	var asked []*tab
	var names, classes []string
	var since []time.Time
	for i, l := range lanes {
		src := r.snapshot.Sources[l.Source]
		ask, bound := askOf(r.snapshot, src)
		if !bound {
			continue
		}
		all[i] = &tab{ask: ask}
		lanes[i].Caps = append(lanes[i].Caps, &all[i].room)
		if until, refused := r.refused[accountOf(ask)]; refused {
			r.wakeAt(until)
			continue
		}
		asked, names, classes = append(asked, all[i]), append(names, l.Source), append(classes, l.Class)
		since = append(since, r.now.Add(-src.MaxAge.Value()))
	}
	if len(asked) == 0 {
		return all, nil
	}
	var n, waiting int
	// It counts from the back, away from the dead index entries at a lane's front.
	rows, _ := r.conn.Query(ctx, `SELECT lane.n, (SELECT count(*) FROM (
			SELECT FROM weir_event_states
			WHERE status = 'pending' AND line = 'turn' AND source = lane.source AND class = lane.class AND queued_at >= lane.since
			ORDER BY queued_at DESC LIMIT $4) some_events)
		FROM unnest($1::text[], $2::text[], $3::timestamptz[]) WITH ORDINALITY lane (source, class, since, n)`, names, classes, since, min(free, maxStep))
	_, err := pgx.ForEachRow(rows, []any{&n, &waiting}, func() error {
		asked[n-1].room = waiting
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("count events that need a budget: %w", err)
	}
	return all, nil
}

// pay takes what the picks cost, in their order, so that lanes share a budget as they share slots.
// If a budget refuses, it caps that budget's lanes at what was granted, and reports false: plan again.
func (r *round) pay(ctx context.Context, all tabs, picks []int) bool {
	var asks []budget.Ask
	var owing []*tab
	planned := map[*tab]int{}
	for _, i := range picks {
		if t := all[i]; t != nil {
			if planned[t]++; planned[t] > t.paid {
				asks, owing = append(asks, t.ask), append(owing, t)
			}
		}
	}
	if len(asks) == 0 {
		return true
	}
	short := map[account]bool{}
	for i, grant := range r.opts.Budgets.TakeInTurn(ctx, asks) {
		if grant.Reason == budget.Granted {
			owing[i].paid++
			continue
		}
		// A budget can be raised or released at any time, so a refusal is believed for no longer than poll.
		until := r.now.Add(poll)
		if grant.Reason != budget.RedisAway {
			until = r.now.Add(min(grant.RetryAfter, poll))
		}
		short[accountOf(asks[i])], r.refused[accountOf(asks[i])] = true, until
		r.wakeAt(until)
	}
	for _, t := range all {
		if short[accountOf(t.ask)] {
			t.room = t.paid
		}
	}
	return len(short) == 0
}

func (all tabs) start(lane int) {
	if t := all[lane]; t != nil {
		t.paid--
	}
}

// budgetHolds returns the hold on each of the sources whose budget would refuse a delivery now.
func (d *Dispatcher) budgetHolds(ctx context.Context, snapshot *catalog.Snapshot, sources []*source.Source) map[*source.Source]Hold {
	var asks []budget.Ask
	var asked []*source.Source
	for _, src := range sources {
		if ask, bound := askOf(snapshot, src); bound {
			asks, asked = append(asks, ask), append(asked, src)
		}
	}
	holds := map[*source.Source]Hold{}
	for i, grant := range d.opts.Budgets.Peek(ctx, asks) {
		next := time.Now().Add(grant.RetryAfter)
		switch grant.Reason {
		case budget.Spent:
			holds[asked[i]] = Hold{For: event.ForRate, ProbeAt: next}
		case budget.Held:
			holds[asked[i]] = Hold{For: event.ForRate, Reason: ProviderThrottled, ProbeAt: next}
		case budget.BreakerOpen:
			holds[asked[i]] = Hold{For: event.ForBreaker, Reason: ProviderFailing, ProbeAt: next}
		case budget.RedisAway:
			holds[asked[i]] = Hold{For: event.ForRate, Reason: RedisAway}
		}
	}
	return holds
}

// The reasons of a Hold that comes from a budget.
const (
	ProviderThrottled = "provider_throttled"
	ProviderFailing   = "provider_failing"
	RedisAway         = "redis_away"
)
