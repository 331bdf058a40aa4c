package main

import (
	"net/http"
	"net/url"

	"github.com/weir-limiter/weir/internal/client"
	"github.com/weir-limiter/weir/internal/history"
)

// historyFlags picks a project's runs in a stretch of time.
type historyFlags struct {
	Project string `arg:"" help:"The project's id."`
	From    string `placeholder:"PERIOD" help:"The first day, week, month or year, such as 2027-01-04 or 2027-W01."`
	To      string `placeholder:"PERIOD" help:"The last, if not today."`
}

func (f historyFlags) path(route string) string {
	return client.Path("projects", f.Project, route) + "?" + url.Values{"from": {f.From}, "to": {f.To}}.Encode()
}

type usageCommand struct {
	output
	historyFlags
	Period string `enum:"daily,weekly,monthly,yearly" default:"daily" help:"A row for each: ${enum}."`
	CSV    bool   `name:"csv" help:"Print CSV."`
}

func (usageCommand) Help() string {
	return "Without --from it shows 30 periods. FAILED OPEN is runs that went ahead unchecked.\n\n" + example("weir usage pKQ8pX7cQFdB --period weekly --from 2027-W01")
}

func (c usageCommand) Run(a *app) error {
	path := c.path("usage") + "&period=" + c.Period
	if c.CSV {
		return a.download(path + "&format=csv")
	}
	return ask(a, c.output, http.MethodGet, path, nil, func(answer struct{ Data []history.Usage }) {
		rows := [][]string{{"PERIOD", "USED", "REJECTED", "FAILED OPEN"}}
		for _, u := range answer.Data {
			rows = append(rows, []string{u.Period, cell(&u.Used), cell(&u.Rejected), cell(&u.FailedOpen)})
		}
		table(a.out, rows)
	})
}

// download prints a file of the admin API as it is.
func (a *app) download(path string) error {
	file, err := a.call(http.MethodGet, path, nil)
	if err == nil {
		_, err = a.out.Write(file)
	}
	return err
}
