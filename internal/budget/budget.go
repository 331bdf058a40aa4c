// Package budget keeps tenants within the rate limits of the providers that their workflows call.
//
// The catalog holds the limits. What each tenant has taken, what the provider has said, and the
// provider's breaker are in Redis, where Lua decides, so that all replicas share them. A take
// by a workflow fails open; the dispatcher, which can afford to wait, does not.
package budget

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"

	"github.com/weir-limiter/weir/internal/audit"
	"github.com/weir-limiter/weir/internal/batch"
	"github.com/weir-limiter/weir/internal/catalog"
	"github.com/weir-limiter/weir/internal/page"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/source"
)

type (
	// Budget is what one tenant may ask of a provider.
	Budget = catalog.Budget
	// Rate is one limit of a Budget.
	Rate = catalog.Rate
)

// Options configures Budgets.
type Options struct {
	Catalog *catalog.Catalog
	Pool    *pgxpool.Pool
	Redis   redis.UniversalClient
	// Timeout bounds one round trip to Redis.
	Timeout time.Duration
	Metrics prometheus.Registerer
	Log     *slog.Logger
}

// Budgets sets, reads and spends providers' budgets.
type Budgets struct {
	catalog *catalog.Catalog
	pool    *pgxpool.Pool
	ledger  *ledger
	takes   *batch.Queue[*waiter]
	metrics metrics
}

// New contacts no store.
func New(opts Options) *Budgets {
	b := &Budgets{catalog: opts.Catalog, pool: opts.Pool, ledger: newLedger(opts.Redis, opts.Timeout, opts.Log), metrics: newMetrics(opts.Metrics)}
	b.takes = batch.New(batch.Options{Workers: 2, MaxSize: 512, Capacity: 1 << 15}, b.decide)
	opts.Metrics.MustRegister(collector{b})
	return b
}

// Close waits for the takes that are under way.
func (b *Budgets) Close() {
	b.takes.Close()
	b.ledger.close()
}

// Provider is a provider's budget, and how it stands.
type Provider struct {
	Budget
	// Overrides counts the tenants that have a budget of their own.
	Overrides int `json:"overrides"`
	State
}

// List returns one page of providers, by name.
func (b *Budgets) List(ctx context.Context, p page.Request) (page.List[Provider], error) {
	snapshot, err := b.catalog.Current(ctx)
	if err != nil {
		return page.List[Provider]{}, err
	}
	names := page.Cut(p, slices.Sorted(maps.Keys(snapshot.Providers)))
	return page.Of(p, b.describe(ctx, snapshot, names.Data...), len(snapshot.Providers)), nil
}

// Get returns one provider.
func (b *Budgets) Get(ctx context.Context, provider string) (Provider, error) {
	snapshot, err := b.knowing(ctx, provider)
	if err != nil {
		return Provider{}, err
	}
	return b.describe(ctx, snapshot, provider)[0], nil
}

func (b *Budgets) describe(ctx context.Context, snapshot *catalog.Snapshot, names ...string) []Provider {
	providers, budgets := make([]Provider, len(names)), make([]*Budget, len(names))
	for i, name := range names {
		budgets[i] = snapshot.Providers[name].Budget
	}
	for i, usage := range b.ledger.usage(ctx, "", budgets...) {
		providers[i] = Provider{*budgets[i], len(snapshot.Providers[names[i]].Overrides), usage.State}
	}
	return providers
}

// Overrides returns one page of a provider's overrides, by tenant.
func (b *Budgets) Overrides(ctx context.Context, provider string, p page.Request) (page.List[*Budget], error) {
	snapshot, err := b.knowing(ctx, provider)
	if err != nil {
		return page.List[*Budget]{}, err
	}
	all := maps.Values(snapshot.Providers[provider].Overrides)
	return page.Cut(p, slices.SortedFunc(all, func(a, b *Budget) int { return cmp.Compare(a.TenantID, b.TenantID) })), nil
}

// Override returns a tenant's own budget.
func (b *Budgets) Override(ctx context.Context, provider, tenant string) (*Budget, error) {
	snapshot, err := b.knowing(ctx, provider)
	if err != nil {
		return nil, err
	}
	if override := snapshot.Providers[provider].Overrides[tenant]; override != nil {
		return override, nil
	}
	return nil, problem.NotFound("Budget")
}

// Usage says how much of its budget a tenant has used.
func (b *Budgets) Usage(ctx context.Context, provider, tenant string) (Usage, error) {
	snapshot, err := b.knowing(ctx, provider)
	if err := cmp.Or(err, source.CheckTenant("tenantId", tenant)); err != nil {
		return Usage{}, err
	}
	usage := b.ledger.usage(ctx, tenant, snapshot.BudgetFor(provider, tenant))[0]
	if usage.Breaker == Unknown {
		return Usage{}, errAway
	}
	return usage, nil
}

// Put stores a provider's budget, or with a TenantID, an override. What has been taken still
// counts. Once it returns, every replica goes by the new limits.
func (b *Budgets) Put(ctx context.Context, budget Budget) (Budget, error) {
	budget, err := b.catalog.PutBudget(ctx, budget, func() { b.ledger.begin(ctx, budget.Provider) })
	if err == nil {
		catalog.AwaitRecent()
	}
	return budget, err
}

// Delete removes a tenant's override, or with no tenant, the provider and all its overrides.
func (b *Budgets) Delete(ctx context.Context, provider, tenant string) error {
	if err := b.catalog.DeleteBudget(ctx, provider, tenant); err != nil {
		return err
	}
	if tenant == "" {
		b.ledger.drop(ctx, provider)
	}
	catalog.AwaitRecent()
	return nil
}

// Release forgets what the provider has said to a tenant, or with no tenant, closes its breaker.
func (b *Budgets) Release(ctx context.Context, provider, tenant string) error {
	if _, err := b.knowing(ctx, provider); err != nil {
		return err
	}
	l := lesson{health: up}
	if tenant != "" {
		if err := source.CheckTenant("tenantId", tenant); err != nil {
			return err
		}
		l = lesson{hold: forget}
	}
	return pgx.BeginFunc(ctx, b.pool, func(tx pgx.Tx) error {
		if err := audit.Record(ctx, tx, audit.Change{Action: "budget.release", Target: provider, After: map[string]string{"tenantId": tenant}}); err != nil {
			return err
		}
		if b.ledger.learn(ctx, provider, tenant, l).Breaker == Unknown {
			return errAway
		}
		return nil
	})
}

var (
	errAway       = problem.New(problem.KindUnavailable, "Redis is unavailable; try again shortly")
	errNoProvider = problem.NotFound("Provider")
)

// knowing returns the current snapshot, if it has the provider.
func (b *Budgets) knowing(ctx context.Context, provider string) (*catalog.Snapshot, error) {
	snapshot, err := b.catalog.Current(ctx)
	if err == nil && snapshot.Providers[provider] == nil {
		err = errNoProvider
	}
	return snapshot, err
}
