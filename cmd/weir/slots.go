package main

import (
	"fmt"
	"net/http"

	"github.com/weir-limiter/weir/internal/catalog"
	"github.com/weir-limiter/weir/internal/page"
)

type slotsCommand struct {
	List  slotsListCommand  `cmd:"" default:"withargs" help:"List the limits."`
	Set   slotsSetCommand   `cmd:"" help:"Limit a scope."`
	Clear slotsClearCommand `cmd:"" help:"Return a scope to its default."`
}

func (slotsCommand) Help() string { return slotsSetCommand{}.Help() }

type slotsListCommand struct {
	output
	paging
}

func (slotsListCommand) Help() string { return example("weir slots") }

func (c slotsListCommand) Run(a *app) error {
	return ask(a, c.output, http.MethodGet, "/dispatch/limits?"+c.query(), nil, func(list page.List[catalog.Limit]) {
		a.showSlots(list.Data...)
		a.noteMore(list.Pagination)
	})
}

func (a *app) showSlots(limits ...catalog.Limit) {
	rows := [][]string{{"SCOPE", "KEY", "MAX ACTIVE", "RESERVED"}}
	for _, limit := range limits {
		rows = append(rows, []string{limit.Type, limit.Key, cell(limit.MaxActive), cell(limit.Reserved)})
	}
	table(a.out, rows)
}

type slotsSetCommand struct {
	output
	scopeArgs
	MaxActive *int `placeholder:"N" help:"The most events that may be processing at once."`
	Reserved  *int `placeholder:"N" help:"For a class: the slots that no other class takes."`
}

func (slotsSetCommand) Help() string {
	return example("weir slots set global --max-active 16", "weir slots set tenant acme --max-active 4", "weir slots set class live --reserved 2")
}

func (c slotsSetCommand) Run(a *app) error {
	path, err := c.path("limits")
	if err != nil {
		return err
	}
	return ask(a, c.output, http.MethodPut, path, catalog.Limit{MaxActive: c.MaxActive, Reserved: c.Reserved}, func(limit catalog.Limit) { a.showSlots(limit) })
}

type slotsClearCommand struct {
	output
	scopeArgs
}

func (slotsClearCommand) Help() string { return example("weir slots clear tenant acme") }

func (c slotsClearCommand) Run(a *app) error {
	path, err := c.path("limits")
	if err != nil {
		return err
	}
	return ask(a, c.output, http.MethodDelete, path, nil, func(struct{}) { fmt.Fprintln(a.out, "The default applies again.") })
}
