package main

import (
	"fmt"
	"net/http"

	"github.com/weir-limiter/weir/internal/client"
	"github.com/weir-limiter/weir/internal/page"
)

type protectedCommand struct {
	List   protectedListCommand   `cmd:"" default:"withargs" help:"List the protected workflows."`
	Add    protectedAddCommand    `cmd:"" help:"Let a workflow run whatever its project's limits. Its runs still count."`
	Remove protectedRemoveCommand `cmd:"" help:"End a workflow's protection."`
}

func (protectedCommand) Help() string { return protectedAddCommand{}.Help() }

type protectedListCommand struct {
	output
	paging
}

func (protectedListCommand) Help() string { return example("weir protected") }

func (c protectedListCommand) Run(a *app) error {
	return ask(a, c.output, http.MethodGet, "/protected-workflows?"+c.query(), nil, func(list page.List[struct{ WorkflowID string }]) {
		rows := [][]string{{"WORKFLOW"}}
		for _, w := range list.Data {
			rows = append(rows, []string{w.WorkflowID})
		}
		table(a.out, rows)
		a.noteMore(list.Pagination)
	})
}

type protection struct {
	output
	Workflow string `arg:"" help:"The workflow's id, which ends its address in n8n."`
}

func (p protection) send(a *app, method, outcome string) error {
	return ask(a, p.output, method, client.Path("protected-workflows", p.Workflow), nil, func(struct{}) {
		fmt.Fprintln(a.out, printable(p.Workflow), outcome)
	})
}

type protectedAddCommand struct{ protection }

func (protectedAddCommand) Help() string {
	return "For alert receivers, error workflows and canaries.\n\n" + example("weir protected add 4fJ2kQ9xLm0aB7cD")
}

func (c protectedAddCommand) Run(a *app) error {
	return c.send(a, http.MethodPut, "is protected: counted, and never blocked.")
}

type protectedRemoveCommand struct{ protection }

func (protectedRemoveCommand) Help() string { return example("weir protected remove 4fJ2kQ9xLm0aB7cD") }

func (c protectedRemoveCommand) Run(a *app) error {
	return c.send(a, http.MethodDelete, "is no longer protected.")
}
