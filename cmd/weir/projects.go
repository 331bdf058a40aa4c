package main

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/weir-limiter/weir/internal/quota"
	"github.com/weir-limiter/weir/limiter"
)

type projectsCommand struct {
	output
	paging
	Search string `help:"Only those whose name or id holds this text."`
	Type   string `enum:"all,personal,team" default:"all" help:"Only those of this type: ${enum}."`
}

func (projectsCommand) Help() string { return example("weir projects --type team --search billing") }

func (c projectsCommand) Run(a *app) error {
	path := "/projects?" + c.query() + "&" + url.Values{"search": {c.Search}, "type": {c.Type}}.Encode()
	return ask(a, c.output, http.MethodGet, path, nil, func(list quota.List) {
		if list.Degraded {
			fmt.Fprintln(a.err, "A store is down, so values may be old or missing.")
		}
		if list.Pagination.TotalItems == 0 {
			fmt.Fprintln(a.out, "No projects. One appears with its first run, or when n8n's hook sends its directory.")
			return
		}
		table(a.out, projectRows(list.Data))
		a.noteMore(list.Pagination)
	})
}

// projectRows has columns for the week and the year, and for another period if any project limits it.
func projectRows(items []quota.Item) [][]string {
	rows := [][]string{{"ID", "NAME", "TYPE", "WORKFLOWS", "STOP"}}
	for _, item := range items {
		rows = append(rows, []string{item.ProjectID, item.ProjectName, cell(item.ProjectType), strconv.Itoa(int(item.WorkflowCount)), cell(item.StopBehavior)})
	}
	for _, p := range limiter.Periods {
		if p != limiter.Weekly && p != limiter.Yearly && !slices.ContainsFunc(items, func(item quota.Item) bool { return item.Of(p) != nil }) {
			continue
		}
		rows[0] = append(rows[0], strings.ToUpper(p.String()))
		for i, item := range items {
			rows[i+1] = append(rows[i+1], fmt.Sprintf("%d / %s", item.Usage[p].Used, cell(item.Usage[p].Limit)))
		}
	}
	return rows
}
