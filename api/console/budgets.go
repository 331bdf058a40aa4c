package console

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/weir-limiter/weir/internal/budget"
	"github.com/weir-limiter/weir/internal/catalog"
	paging "github.com/weir-limiter/weir/internal/page"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/source"
)

func (c *console) routeBudgets() {
	c.route("/budgets", page{template: "budgets", section: "budgets", show: showBudgets, forms: forms{"budget": createBudget}})
	// With the parameter tenantId, the page and its forms are about that tenant's override.
	c.route("/budgets/{provider}", page{template: "budget", section: "budgets", show: showBudget, forms: forms{
		"budget": func(r *request) error {
			return r.done(r.putBudget(r.PathValue("provider"), r.asked("tenantId")), "Budget saved.")
		},
		"release": func(r *request) error {
			return r.done(r.Budgets.Release(r.ctx, r.PathValue("provider"), r.text("tenantId")), "Released.")
		},
		"remove-override": func(r *request) error {
			if err := source.CheckTenant("tenantId", r.asked("tenantId")); err != nil {
				return err
			}
			return r.done(r.Budgets.Delete(r.ctx, r.PathValue("provider"), r.asked("tenantId")), "The tenant has the provider's budget again.")
		},
		"delete": func(r *request) error {
			return r.doneAt(root+"/budgets", r.Budgets.Delete(r.ctx, r.PathValue("provider"), ""), "Budget deleted.")
		},
	}})
}

func showBudgets(r *request) (data, error) {
	list, err := r.Budgets.List(r.ctx, r.pageOf("page", paging.DefaultSize))
	return data{"List": list, "Rates": make([]budget.Rate, 2)}, err
}

type tenantBudget struct {
	ID  string
	Own bool
	// Usage is nil if it is unknown.
	Usage *budget.Usage
}

func showBudget(r *request) (data, error) {
	provider, err := r.Budgets.Get(r.ctx, r.PathValue("provider"))
	if err != nil {
		return nil, err
	}
	snapshot, err := r.Inbox.Catalog.Current(r.ctx)
	if err != nil {
		return nil, err
	}
	name, tenant := provider.Provider, r.asked("tenantId")
	ids := []string{tenant}
	if tenant == "" {
		ids = tenantsOf(snapshot, name)
	}
	shown := paging.Cut(r.pageOf("page", paging.DefaultSize), ids)
	tenants := make([]tenantBudget, len(shown.Data))
	for i, id := range shown.Data {
		tenants[i] = tenantBudget{ID: id, Own: snapshot.Stored(name, id) != nil}
		if provider.Breaker == budget.Unknown {
			continue
		} else if usage, err := r.Budgets.Usage(r.ctx, name, id); err == nil {
			tenants[i].Usage = &usage
		}
	}
	rates := append(slices.Clone(cmp.Or(snapshot.BudgetFor(name, tenant), &provider.Budget).Limits), budget.Rate{})
	return data{
		"Provider": provider, "Tenant": tenant, "Own": snapshot.Stored(name, tenant) != nil,
		"Tenants": tenants, "Pagination": shown.Pagination, "Rates": rates[:min(len(rates), catalog.MaxRates)],
	}, nil
}

// tenantsOf lists the tenants that have an override of a provider's budget, or a source that it paces.
func tenantsOf(snapshot *catalog.Snapshot, provider string) (ids []string) {
	if p := snapshot.Providers[provider]; p != nil {
		ids = slices.Collect(maps.Keys(p.Overrides))
	}
	for _, src := range snapshot.Sources {
		if src.Provider != nil && *src.Provider == provider {
			ids = append(ids, src.TenantID)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func createBudget(r *request) error {
	name := r.text("provider")
	if _, err := r.Budgets.Get(r.ctx, name); err == nil {
		return problem.Invalid("provider", "has a budget already; open it to change that")
	}
	return r.doneAt(root+"/budgets/"+url.PathEscape(name), r.putBudget(name, ""), "Budget created.")
}

// putBudget stores the rows of the template "rate fields" that are filled in.
func (r *request) putBudget(provider, tenant string) error {
	b := budget.Budget{Provider: provider, TenantID: tenant}
	var rows []string
	for i := range catalog.MaxRates {
		row := fmt.Sprintf("limits[%d].", i)
		requests, err := number[int](r, row+"requests")
		if err != nil {
			return err
		}
		if per := r.text(row + "per"); requests != nil || per != "" {
			b.Limits = append(b.Limits, budget.Rate{Requests: *cmp.Or(requests, new(int)), Per: source.Duration(per), Margin: source.Duration(r.text(row + "margin"))})
			rows = append(rows, row)
		}
	}
	_, err := r.Budgets.Put(r.ctx, b)
	if p, ok := errors.AsType[*problem.Error](err); ok {
		for i, row := range rows { // the refusal counts only the rows that were filled in
			if field, ok := strings.CutPrefix(p.Field, fmt.Sprintf("limits[%d].", i)); ok {
				return problem.Invalid(row+field, "%s", strings.TrimPrefix(p.Message, p.Field+" "))
			}
		}
		if p.Field == "limits" {
			return problem.Invalid("limits[0].requests", "is required")
		}
	}
	return err
}
