package main

import (
	"net/http"

	"github.com/weir-limiter/weir/internal/history"
	"github.com/weir-limiter/weir/internal/page"
)

type workflowsCommand struct {
	output
	paging
	historyFlags
}

func (workflowsCommand) Help() string {
	return "Without --from it covers 30 days. The busiest workflow comes first.\n\n" + example("weir workflows pKQ8pX7cQFdB --from 2027-W01")
}

func (c workflowsCommand) Run(a *app) error {
	return ask(a, c.output, http.MethodGet, c.path("workflows")+"&"+c.query(), nil, func(list page.List[history.WorkflowUsage]) {
		rows := [][]string{{"ID", "NAME", "RUNS", "REJECTED", "FAILED OPEN"}}
		for _, w := range list.Data {
			rows = append(rows, []string{cell(w.ID), cell(w.Name), cell(&w.Runs), cell(&w.Rejected), cell(&w.FailedOpen)})
		}
		table(a.out, rows)
		a.noteMore(list.Pagination)
	})
}
