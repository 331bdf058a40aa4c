package main

import (
	"fmt"
	"net/http"

	"github.com/weir-limiter/weir/internal/client"
	"github.com/weir-limiter/weir/internal/page"
	"github.com/weir-limiter/weir/internal/quota"
	"github.com/weir-limiter/weir/limiter"
	"github.com/weir-limiter/weir/persist"
)

type topUpsCommand struct {
	Add    topUpsAddCommand    `cmd:"" help:"Give a project extra runs for one period."`
	List   topUpsListCommand   `cmd:"" help:"List a project's top-ups."`
	Remove topUpsRemoveCommand `cmd:"" help:"Take a top-up back."`
}

func (topUpsCommand) Help() string { return topUpsAddCommand{}.Help() }

type topUpsAddCommand struct {
	output
	Project string  `arg:"" help:"The project's id."`
	Period  string  `required:"" help:"A day, week, month or year: 2027-01-11, 2027-W02, 2027-01 or 2027."`
	Runs    int64   `required:"" help:"How many more runs."`
	Comment *string `help:"A note for other admins."`
}

func (topUpsAddCommand) Help() string {
	return "From the period's first run, a top-up raises its limit and that of each longer period. `weir periods --at` names the week of a date.\n\n" +
		example(`weir top-ups add pKQ8pX7cQFdB --period 2027-W02 --runs 2000 --comment "Migration"`)
}

func (c topUpsAddCommand) Run(a *app) error {
	body := map[string]any{"period": c.Period, "runs": c.Runs, "comment": c.Comment}
	return ask(a, c.output, http.MethodPost, client.Path("projects", c.Project, "top-ups"), body, func(answer struct {
		persist.TopUp
		Applied bool
	}) {
		fmt.Fprintf(a.out, "Top-up %d: %s gets %d more in %s.\n", answer.ID, printable(c.Project), answer.Runs, answer.Period)
		a.noteUnapplied(answer.Applied)
		a.noteUnraised(c.Project, answer.Period)
	})
}

// noteUnraised says where a top-up does less than it seems to: it raises no shorter period, and no limit that is not set.
// The top-up is stored by now, so a failure to look is no failure of the command.
func (a *app) noteUnraised(project, key string) {
	length, _, err := limiter.ParseKey(key)
	if err != nil {
		return
	}
	_ = ask(a, output{}, http.MethodGet, client.Path("projects", project), nil, func(item quota.Item) {
		raises := false
		for _, p := range limiter.Periods {
			if limit := item.Of(p); limit != nil && p < length {
				fmt.Fprintf(a.err, "Its %s limit of %d still applies.\n", p, *limit)
			} else if limit != nil {
				raises = true
			}
		}
		if !raises {
			fmt.Fprintf(a.err, "That changes nothing for now: it has no %s or longer limit to raise.\n", length)
		}
	})
}

type topUpsListCommand struct {
	output
	paging
	Project string `arg:"" help:"The project's id."`
}

func (topUpsListCommand) Help() string { return example("weir top-ups list pKQ8pX7cQFdB") }

func (c topUpsListCommand) Run(a *app) error {
	return ask(a, c.output, http.MethodGet, client.Path("projects", c.Project, "top-ups")+"?"+c.query(), nil, func(list page.List[persist.TopUp]) {
		rows := [][]string{{"ID", "PERIOD", "RUNS", "BY", "COMMENT"}}
		for _, t := range list.Data {
			rows = append(rows, []string{cell(&t.ID), t.Period, cell(&t.Runs), t.CreatedBy, cell(t.Comment)})
		}
		table(a.out, rows)
		a.noteMore(list.Pagination)
	})
}

type topUpsRemoveCommand struct {
	output
	Project string `arg:"" help:"The project's id."`
	ID      string `arg:"" help:"The top-up's id."`
}

func (topUpsRemoveCommand) Help() string { return example("weir top-ups remove pKQ8pX7cQFdB 12") }

func (c topUpsRemoveCommand) Run(a *app) error {
	return ask(a, c.output, http.MethodDelete, client.Path("projects", c.Project, "top-ups", c.ID), nil, func(answer struct{ Applied bool }) {
		fmt.Fprintln(a.out, "Top-up removed.")
		a.noteUnapplied(answer.Applied)
	})
}
