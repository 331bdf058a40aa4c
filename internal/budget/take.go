package budget

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/weir-limiter/weir/internal/source"
)

// Reason says why a take went as it did.
type Reason string

// The reasons.
const (
	Granted     Reason = "ok"
	Spent       Reason = "rate"    // the budget has no room
	Held        Reason = "held"    // the provider has told this tenant to wait
	BreakerOpen Reason = "breaker" // the provider keeps failing
	RedisAway   Reason = "fail_open"
)

// Ask is a cost that a tenant wants from a budget.
type Ask struct {
	Budget *Budget
	Tenant string
	Cost   int
}

// Grant is the answer to an Ask.
type Grant struct {
	Reason     Reason
	RetryAfter time.Duration
}

// Allowed reports whether a workflow may call the provider.
func (g Grant) Allowed() bool { return g.Reason == Granted || g.Reason == RedisAway }

type waiter struct {
	Ask
	reply chan Grant
}

var waiters = sync.Pool{New: func() any { return &waiter{reply: make(chan Grant, 1)} }}

// Take spends cost from a tenant's budget. Callers at the same time share a round trip to Redis.
// If it returns an error, nothing was spent.
func (b *Budgets) Take(provider, tenant string, cost int) (Grant, error) {
	budget, err := b.recent(provider, tenant)
	if err != nil {
		return Grant{}, err
	} else if err := cmp.Or(source.CheckCost("cost", cost), budget.CheckCost("cost", cost)); err != nil {
		return Grant{}, err
	}
	w := waiters.Get().(*waiter)
	defer waiters.Put(w)
	if w.Ask = (Ask{budget, tenant, cost}); b.takes.Add(w) != nil {
		b.metrics.takes.WithLabelValues(provider, string(RedisAway)).Inc()
		return Grant{Reason: RedisAway}, nil
	}
	return <-w.reply, nil
}

func (b *Budgets) recent(provider, tenant string) (*Budget, error) {
	if budget := b.catalog.Recent().BudgetFor(provider, tenant); budget != nil {
		return budget, nil
	}
	// Only Postgres can say that there is none.
	snapshot, err := b.knowing(context.Background(), provider)
	if err != nil {
		return nil, err
	}
	return snapshot.BudgetFor(provider, tenant), nil
}

func (b *Budgets) decide(waiting []*waiter) {
	asks := make([]Ask, len(waiting))
	for i, w := range waiting {
		asks[i] = w.Ask
	}
	grants := b.ledger.take(context.Background(), each, asks)
	b.metrics.count(asks, grants, true)
	for i, w := range waiting {
		w.reply <- grants[i]
	}
}

// TakeInTurn spends the asks in order. Once a tenant is refused by a provider, so are its later
// asks there, and a cheap one cannot overtake a dear one. RedisAway is a refusal here.
func (b *Budgets) TakeInTurn(ctx context.Context, asks []Ask) []Grant {
	grants := b.ledger.take(ctx, queue, asks)
	b.metrics.count(asks, grants, false)
	return grants
}

// Peek says how each ask would go, and spends nothing.
func (b *Budgets) Peek(ctx context.Context, asks []Ask) []Grant {
	return b.ledger.take(ctx, peek, asks)
}
