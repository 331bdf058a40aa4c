package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir-limiter/weir/internal/audit"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/source"
)

const (
	// MaxRates bounds the limits of one budget.
	MaxRates    = 8
	maxRequests = 1_000_000_000
	minPer      = 100 * time.Millisecond
	maxPer      = 31 * 24 * time.Hour
)

// Rate is one limit of a provider: so many requests in any span of Per.
type Rate struct {
	Requests int             `json:"requests"`
	Per      source.Duration `json:"per"`
	// Margin is how much longer than Per a request counts, since some reach the provider sooner after their grant than others.
	Margin source.Duration `json:"margin,omitempty"`
}

// Span is how long a request counts. The default margin is a twentieth of Per, up to two seconds.
func (r Rate) Span() time.Duration {
	if r.Margin == "" {
		return r.Per.Value() + min(r.Per.Value()/20, 2*time.Second)
	}
	return r.Per.Value() + r.Margin.Value()
}

// Budget is what one tenant may ask of a provider.
type Budget struct {
	Provider string `json:"provider"`
	// TenantID is set in an override. Without it, this is the budget of each tenant that has none.
	TenantID string `json:"tenantId,omitempty"`
	// Limits has the shortest window first.
	Limits    []Rate    `json:"limits"`
	Version   int64     `json:"-"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// Provider holds a provider's budget, and its overrides by tenant.
type Provider struct {
	*Budget
	Overrides map[string]*Budget
}

// BudgetFor returns the budget that applies to a tenant, or nil if the provider has none.
func (s *Snapshot) BudgetFor(provider, tenant string) *Budget {
	p := s.Providers[provider]
	if p == nil {
		return nil
	}
	return cmp.Or(p.Overrides[tenant], p.Budget)
}

// Stored returns the provider's own budget if tenant is empty, and otherwise that tenant's override. It may be nil.
func (s *Snapshot) Stored(provider, tenant string) *Budget {
	if b := s.BudgetFor(provider, tenant); b != nil && b.TenantID == tenant {
		return b
	}
	return nil
}

// CheckCost refuses a cost that the budget could never grant.
func (b *Budget) CheckCost(field string, cost int) error {
	for _, rate := range b.Limits {
		if cost > rate.Requests {
			return problem.Invalid(field, "is %d, but the budget of %s allows only %d per %s", cost, b.Provider, rate.Requests, rate.Per)
		}
	}
	return nil
}

func (b *Budget) target() string {
	if b.TenantID == "" {
		return b.Provider
	}
	return b.Provider + "/" + b.TenantID
}

func (b *Budget) check() error {
	err := source.CheckName("provider", b.Provider)
	if b.TenantID != "" {
		err = cmp.Or(err, source.CheckTenant("tenantId", b.TenantID))
	}
	if len(b.Limits) == 0 || len(b.Limits) > MaxRates {
		return cmp.Or(err, problem.Invalid("limits", "must list 1 to %d limits", MaxRates))
	}
	for i, rate := range b.Limits {
		err = cmp.Or(err, problem.InItem("limits", i, rate.check(b.Limits[:i])))
	}
	return err
}

func (r Rate) check(earlier []Rate) error {
	per := r.Per.Value()
	margin, marginErr := time.ParseDuration(string(cmp.Or(r.Margin, "0s")))
	switch {
	case r.Requests < 1 || r.Requests > maxRequests:
		return problem.Invalid("requests", "must be between 1 and %d; to stop deliveries, pause the provider", maxRequests)
	case per < minPer || per > maxPer:
		return problem.Invalid("per", "must be a duration from %v to %.0fh, such as 10s or 24h", minPer, maxPer.Hours())
	case marginErr != nil || margin < 0 || margin > per:
		return problem.Invalid("margin", "must be a duration from 0s to the length of per")
	case slices.ContainsFunc(earlier, func(other Rate) bool { return other.Per.Value() == per }):
		return problem.Invalid("per", "repeats an earlier limit's")
	}
	return nil
}

// checkSources refuses a budget under which a source's events would wait for ever. It stands in for the tenants that applies names.
func (b *Budget) checkSources(s *Snapshot, applies func(tenant string) bool) error {
	for _, name := range s.Names() {
		if src := s.Sources[name]; src.Provider != nil && *src.Provider == b.Provider && applies(src.TenantID) {
			if err := b.CheckCost("The providerCost of the source "+name, *src.ProviderCost); err != nil {
				return problem.New(problem.KindConflict, "%v", err)
			}
		}
	}
	return nil
}

func loadBudgets(b *pgx.Batch) map[string]*Provider {
	providers := map[string]*Provider{}
	b.Queue(`SELECT provider, tenant_id, limits, version, updated_at FROM weir_budgets ORDER BY provider, tenant_id`).Query(func(rows pgx.Rows) error {
		budgets, err := pgx.CollectRows(rows, pgx.RowToAddrOfStructByPos[Budget])
		for _, budget := range budgets {
			if budget.TenantID == "" {
				providers[budget.Provider] = &Provider{budget, map[string]*Budget{}}
			} else if p := providers[budget.Provider]; p != nil {
				p.Overrides[budget.TenantID] = budget
			}
		}
		return err
	})
	return providers
}

// PutBudget stores a provider's budget, or an override of it. For a new provider it calls isNew before any replica can see it.
func (c *Catalog) PutBudget(ctx context.Context, b Budget, isNew func()) (Budget, error) {
	if err := b.check(); err != nil {
		return Budget{}, err
	}
	b.Limits = slices.SortedFunc(slices.Values(b.Limits), func(a, b Rate) int { return cmp.Compare(a.Per.Value(), b.Per.Value()) })
	err := c.change(ctx, func(tx pgx.Tx, before *Snapshot, version int64) (audit.Change, error) {
		change := audit.Change{Action: "budget.update", Target: b.target(), Before: before.Stored(b.Provider, b.TenantID), After: &b}
		known := before.Providers[b.Provider] != nil
		if !known && b.TenantID != "" {
			return change, problem.NotFound("Provider")
		}
		err := b.checkSources(before, func(tenant string) bool {
			return tenant == b.TenantID || b.TenantID == "" && before.Stored(b.Provider, tenant) == nil
		})
		if err != nil {
			return change, err
		}
		err = tx.QueryRow(ctx, `INSERT INTO weir_budgets VALUES ($1, $2, $3, $4) ON CONFLICT (provider, tenant_id)
			DO UPDATE SET limits = $3, version = $4, updated_at = now() RETURNING updated_at`, b.Provider, b.TenantID, b.Limits, version).Scan(&b.UpdatedAt)
		if err != nil {
			return change, fmt.Errorf("store budget: %w", err)
		}
		if !known {
			isNew()
		}
		return change, nil
	})
	return b, err
}

// DeleteBudget removes a tenant's override, or with no tenant, the provider's budget and all its overrides.
func (c *Catalog) DeleteBudget(ctx context.Context, provider, tenant string) error {
	return c.change(ctx, func(tx pgx.Tx, before *Snapshot, _ int64) (audit.Change, error) {
		b := before.Stored(provider, tenant)
		if b == nil {
			return audit.Change{}, problem.NotFound("Budget")
		}
		change := audit.Change{Action: "budget.delete", Target: b.target(), Before: b}
		if err := before.Providers[provider].checkSources(before, func(other string) bool { return other == tenant }); err != nil {
			return change, err
		}
		_, err := tx.Exec(ctx, `DELETE FROM weir_budgets WHERE provider = $1 AND $2 IN ('', tenant_id)`, provider, tenant)
		return change, err
	})
}
