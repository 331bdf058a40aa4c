package main

import (
	"fmt"
	"net/http"
	"time"

	"github.com/weir-limiter/weir/internal/client"
	"github.com/weir-limiter/weir/internal/page"
	"github.com/weir-limiter/weir/internal/token"
)

type tokensCommand struct {
	List   tokensListCommand   `cmd:"" default:"withargs" help:"List the tokens."`
	Create tokensCreateCommand `cmd:"" help:"Print a new token. It is not shown again."`
	Revoke tokensRevokeCommand `cmd:"" help:"End a token at once."`
}

func (tokensCommand) Help() string { return tokensCreateCommand{}.Help() }

type tokensListCommand struct {
	output
	paging
}

func (tokensListCommand) Help() string { return example("weir tokens") }

func (c tokensListCommand) Run(a *app) error {
	return ask(a, c.output, http.MethodGet, "/tokens?"+c.query(), nil, func(list page.List[token.Token]) {
		rows := [][]string{{"ID", "NAME", "TENANT", "CREATED"}}
		for _, t := range list.Data {
			rows = append(rows, []string{t.ID, t.Name, t.TenantID, t.CreatedAt.Format(time.DateOnly)})
		}
		table(a.out, rows)
		a.noteMore(list.Pagination)
	})
}

type tokensCreateCommand struct {
	output
	Name   string `arg:"" help:"What it is for."`
	Tenant string `required:"" help:"The tenant whose data it reaches."`
}

func (tokensCreateCommand) Help() string { return example("weir tokens create orders --tenant acme") }

func (c tokensCreateCommand) Run(a *app) error {
	return ask(a, c.output, http.MethodPost, "/tokens", map[string]string{"name": c.Name, "tenantId": c.Tenant}, func(issued token.Issued) {
		fmt.Fprintln(a.out, issued.Secret)
	})
}

type tokensRevokeCommand struct {
	output
	ID string `arg:"" help:"The token's id."`
}

func (tokensRevokeCommand) Help() string {
	return example("weir tokens revoke 5f0c7a52-3b1e-4c8d-9a67-2d4e6f8a0b1c")
}

func (c tokensRevokeCommand) Run(a *app) error {
	return ask(a, c.output, http.MethodDelete, client.Path("tokens", c.ID), nil, func(struct{}) { fmt.Fprintln(a.out, "Revoked.") })
}
