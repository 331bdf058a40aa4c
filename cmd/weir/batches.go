package main

import (
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/weir-limiter/weir/internal/bulk"
	"github.com/weir-limiter/weir/internal/page"
)

type batchesCommand struct {
	output
	paging
	Tenant string `help:"Only this tenant's."`
}

func (batchesCommand) Help() string {
	return "A batch's partitions are events, which a search for its id finds.\n\n" +
		example("weir batches --tenant acme", "weir events --status review --search 019b8185-6a3c-7d12-9f4e-5c1b2a7d8e90/")
}

func (c batchesCommand) Run(a *app) error {
	return ask(a, c.output, http.MethodGet, "/batches?"+c.query()+"&tenantId="+url.QueryEscape(c.Tenant), nil, func(list page.List[bulk.Batch]) {
		if list.Pagination.TotalItems == 0 {
			fmt.Fprintln(a.out, "No batches.")
			return
		}
		rows := [][]string{{"ID", "SOURCE", "AGE", "STATUS", "RECORDS DONE", "PARTITIONS"}}
		for _, b := range list.Data {
			age := time.Since(b.CreatedAt).Round(time.Second)
			rows = append(rows, []string{b.ID.String(), b.Source, age.String(), b.Status, fmt.Sprint(b.CompletedRecords, " of ", b.Records), byStatus(b.ByStatus)})
		}
		table(a.out, rows)
		a.noteMore(list.Pagination)
	})
}
