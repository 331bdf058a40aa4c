package main

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir-limiter/weir/internal/incident"
)

type reportCommand struct {
	output
	From         string `required:"" help:"The start: a time with its offset, or how long ago."`
	To           string `help:"The end, likewise. The default is now."`
	Tenant       string `help:"Only this tenant's."`
	DelayedAfter string `default:"1m" help:"The wait past which an event counts as delayed."`
}

func (reportCommand) Help() string {
	return example("weir report --from 2027-01-04T09:00Z --to 2027-01-04T11:30Z", "weir report --from 2h --tenant acme")
}

func (c reportCommand) Run(a *app) error {
	query := url.Values{"from": {c.From}, "to": {c.To}, "tenantId": {c.Tenant}, "delayedAfter": {c.DelayedAfter}}
	return ask(a, c.output, http.MethodGet, "/report?"+query.Encode(), nil, func(r incident.Report) {
		fmt.Fprintf(a.out, "From %s to %s\n\n", r.From.Format(time.RFC3339), r.To.Format(time.RFC3339))
		longest := time.Duration(r.Events.LongestWaitSeconds * float64(time.Second)).Round(time.Millisecond)
		table(a.out, [][]string{
			{"Events received", strconv.Itoa(r.Events.Received), "now: " + byStatus(r.Events.ByStatus)},
			{"Repeats deduplicated", strconv.Itoa(r.Events.Deduplicated), ""},
			{"Events delayed", strconv.Itoa(r.Events.Delayed), fmt.Sprintf("by over %s; the longest wait: %s", r.DelayedAfter, longest)},
			{"Unknown outcomes of events", strconv.Itoa(r.Events.UnknownOutcomes), ""},
			{"Actions claimed", strconv.Itoa(r.Actions.Claimed), "now: " + byStatus(r.Actions.ByStatus)},
			{"Duplicate side effects blocked", strconv.Itoa(r.Actions.DuplicatesBlocked), ""},
			{"Stale versions refused", strconv.Itoa(r.Actions.StaleRefused), ""},
			{"Unknown outcomes of actions", strconv.Itoa(r.Actions.UnknownOutcomes), ""},
		})
	})
}

// byStatus writes "3 completed, 1 failed".
func byStatus(counts map[string]int) string {
	if len(counts) == 0 {
		return "none"
	}
	var parts []string
	for _, status := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[status], " ", status))
	}
	return strings.Join(parts, ", ")
}
