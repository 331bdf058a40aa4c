package main

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/weir-limiter/weir/internal/budget"
	"github.com/weir-limiter/weir/internal/client"
	"github.com/weir-limiter/weir/internal/page"
	"github.com/weir-limiter/weir/internal/source"
)

type providersCommand struct {
	List      providersListCommand      `cmd:"" default:"withargs" help:"List the providers that have a budget."`
	Set       providersSetCommand       `cmd:"" help:"Set a provider's budget, or one tenant's."`
	Overrides providersOverridesCommand `cmd:"" help:"List the tenants that have a budget of their own."`
	Usage     providersUsageCommand     `cmd:"" help:"Show how much of its budget a tenant has used."`
	Release   providersReleaseCommand   `cmd:"" help:"Close a provider's breaker, or end a tenant's hold."`
	Delete    providersDeleteCommand    `cmd:"" help:"Remove a provider's budget, or one tenant's."`
}

func (providersCommand) Help() string { return providersSetCommand{}.Help() }

// budgetArgs names a provider's budget, or a tenant's there.
type budgetArgs struct {
	Provider string  `arg:"" help:"The provider's name."`
	Tenant   *string `help:"Only this tenant."`
}

func (b budgetArgs) path() string {
	if b.Tenant == nil {
		return client.Path("providers", b.Provider)
	}
	return client.Path("providers", b.Provider, "tenants", *b.Tenant)
}

func describeRates(rates ...budget.Rate) string {
	var words []string
	for _, rate := range rates {
		words = append(words, fmt.Sprintf("%d/%s", rate.Requests, rate.Per))
	}
	return strings.Join(words, " ")
}

func milliseconds(ms int64) string {
	if ms == 0 {
		return "-"
	}
	return (time.Duration(ms+999) * time.Millisecond).Truncate(time.Second).String()
}

type providersListCommand struct {
	output
	paging
}

func (providersListCommand) Help() string { return example("weir providers") }

func (c providersListCommand) Run(a *app) error {
	return ask(a, c.output, http.MethodGet, "/providers?"+c.query(), nil, func(list page.List[budget.Provider]) {
		if list.Pagination.TotalItems == 0 {
			fmt.Fprintln(a.out, "No provider has a budget. Set one with `weir providers set`.")
			return
		}
		rows := [][]string{{"PROVIDER", "EACH TENANT", "OVERRIDES", "BREAKER", "PACED FOR"}}
		for _, p := range list.Data {
			rows = append(rows, []string{p.Provider, describeRates(p.Limits...), strconv.Itoa(p.Overrides), p.Breaker, milliseconds(p.PacedForMs)})
		}
		table(a.out, rows)
		a.noteMore(list.Pagination)
	})
}

type providersSetCommand struct {
	output
	budgetArgs
	Limits []string `arg:"" help:"Each as REQUESTS/WINDOW, such as 100/10s."`
	Margin string   `placeholder:"DURATION" help:"How much longer than its window a request counts. By default a twentieth of it, up to 2s."`
}

func (providersSetCommand) Help() string {
	return "Each tenant has the budget to itself.\n\n" +
		example("weir providers set highlevel 100/10s 200000/24h", "weir providers set highlevel 20/10s --tenant acme")
}

func (c providersSetCommand) Run(a *app) error {
	var wanted budget.Budget
	for _, limit := range c.Limits {
		count, per, found := strings.Cut(limit, "/")
		requests, err := strconv.Atoi(count)
		if !found || err != nil {
			return fmt.Errorf("%q is not a limit such as 100/10s", limit)
		}
		wanted.Limits = append(wanted.Limits, budget.Rate{Requests: requests, Per: source.Duration(per), Margin: source.Duration(c.Margin)})
	}
	return ask(a, c.output, http.MethodPut, c.path(), wanted, func(b budget.Budget) {
		who := "Each tenant"
		if b.TenantID != "" {
			who = printable(b.TenantID)
		}
		fmt.Fprintf(a.out, "%s may take %s from %s.\n", who, describeRates(b.Limits...), b.Provider)
	})
}

type providersOverridesCommand struct {
	output
	paging
	Provider string `arg:"" help:"The provider's name."`
}

func (providersOverridesCommand) Help() string { return example("weir providers overrides highlevel") }

func (c providersOverridesCommand) Run(a *app) error {
	return ask(a, c.output, http.MethodGet, client.Path("providers", c.Provider, "tenants")+"?"+c.query(), nil, func(list page.List[budget.Budget]) {
		rows := [][]string{{"TENANT", "LIMITS"}}
		for _, b := range list.Data {
			rows = append(rows, []string{b.TenantID, describeRates(b.Limits...)})
		}
		table(a.out, rows)
		a.noteMore(list.Pagination)
	})
}

type providersUsageCommand struct {
	output
	Provider string `arg:"" help:"The provider's name."`
	Tenant   string `required:"" help:"Whose usage."`
}

func (providersUsageCommand) Help() string {
	return example("weir providers usage highlevel --tenant acme")
}

func (c providersUsageCommand) Run(a *app) error {
	return ask(a, c.output, http.MethodGet, client.Path("providers", c.Provider, "tenants", c.Tenant, "usage"), nil, func(usage budget.Usage) {
		rows := [][]string{{"LIMIT", "USED", "HELD FOR", "BREAKER"}}
		for _, limit := range usage.Limits {
			rows = append(rows, []string{describeRates(limit.Rate), fmt.Sprint(limit.Used), milliseconds(usage.HeldForMs), usage.Breaker})
		}
		table(a.out, rows)
	})
}

type providersReleaseCommand struct {
	output
	budgetArgs
}

func (providersReleaseCommand) Help() string {
	return "Both end by themselves; this is for when you know better. What has been taken still counts.\n\n" +
		example("weir providers release highlevel", "weir providers release highlevel --tenant acme")
}

func (c providersReleaseCommand) Run(a *app) error {
	return ask(a, c.output, http.MethodPost, c.path()+"/release", nil, func(struct{}) { fmt.Fprintln(a.out, "Released.") })
}

type providersDeleteCommand struct {
	output
	budgetArgs
}

func (providersDeleteCommand) Help() string {
	return "Without --tenant, the overrides go too, and its sources are no longer held back.\n\n" + example("weir providers delete highlevel --tenant acme")
}

func (c providersDeleteCommand) Run(a *app) error {
	return ask(a, c.output, http.MethodDelete, c.path(), nil, func(struct{}) { fmt.Fprintln(a.out, "Deleted.") })
}
