package main

import (
	"fmt"
	"net/http"
	"time"

	"github.com/weir-limiter/weir/internal/client"
	"github.com/weir-limiter/weir/internal/heartbeat"
	"github.com/weir-limiter/weir/internal/page"
)

type processesCommand struct {
	List   processesListCommand   `cmd:"" default:"withargs" help:"List the n8n processes that send heartbeats, or should."`
	Forget processesForgetCommand `cmd:"" help:"Stop expecting a process that is gone for good."`
}

func (processesCommand) Help() string { return processesListCommand{}.Help() }

type processesListCommand struct {
	output
	paging
}

func (processesListCommand) Help() string { return example("weir processes") }

func (c processesListCommand) Run(a *app) error {
	return ask(a, c.output, http.MethodGet, "/processes?"+c.query(), nil, func(list page.List[heartbeat.Process]) {
		rows := [][]string{{"ID", "INSTANCE", "ROLE", "HOST", "N8N", "STATE", "LAST SEEN", "UNCHECKED"}}
		for _, p := range list.Data {
			rows = append(rows, []string{p.ID, p.Instance, p.Role, p.Host, p.N8nVersion, string(p.State), p.LastSeen.UTC().Format(time.RFC3339), cell(&p.Unchecked)})
		}
		table(a.out, rows)
		a.noteMore(list.Pagination)
	})
}

type processesForgetCommand struct {
	ID string `arg:"" help:"The process's id."`
}

func (processesForgetCommand) Help() string {
	return example("weir processes forget 0b9c6f0e-5d0c-4a53-9f0a-3c1f6f1f2a77")
}

func (c processesForgetCommand) Run(a *app) error {
	return ask(a, output{}, http.MethodDelete, client.Path("processes", c.ID), nil, func(struct{}) { fmt.Fprintln(a.out, "Forgotten.") })
}
