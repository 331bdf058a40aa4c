package main

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/weir-limiter/weir/internal/event"
)

type backlogCommand struct {
	output
	Tenant string `help:"Only this tenant's."`
}

func (backlogCommand) Help() string { return example("weir backlog --tenant acme") }

func (c backlogCommand) Run(a *app) error {
	return ask(a, c.output, http.MethodGet, "/dispatch/backlog?tenantId="+url.QueryEscape(c.Tenant), nil, func(backlog event.Backlog) {
		if len(backlog.Lanes) == 0 {
			fmt.Fprintln(a.out, "No open events.")
			return
		}
		rows := [][]string{{"TENANT", "SOURCE", "CLASS", "PROCESSING", "IN REVIEW", "PENDING", "OLDEST", "WAITING FOR"}}
		for _, lane := range backlog.Lanes {
			oldest := "-"
			if lane.OldestWaitingSeconds != nil {
				oldest = (time.Duration(*lane.OldestWaitingSeconds) * time.Second).String()
			}
			var waits []string
			for _, what := range event.Waits {
				if n := lane.WaitingFor[what]; n > 0 {
					waits = append(waits, fmt.Sprintf("%s %d", what, n))
				}
			}
			rows = append(rows, []string{
				lane.TenantID, lane.Source, lane.Class,
				strconv.Itoa(lane.Processing), strconv.Itoa(lane.InReview()), strconv.Itoa(lane.Pending), oldest, strings.Join(waits, ", "),
			})
		}
		table(a.out, rows)
	})
}
