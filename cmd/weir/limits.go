package main

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/weir-limiter/weir/internal/client"
	"github.com/weir-limiter/weir/internal/quota"
	"github.com/weir-limiter/weir/limiter"
)

type limitsCommand struct {
	Set    limitsSetCommand    `cmd:"" help:"Give a project limits of its own."`
	Clear  limitsClearCommand  `cmd:"" help:"Remove a project's own limits, so that the default of its type applies."`
	Export limitsExportCommand `cmd:"" help:"Print every project's limits as CSV."`
	Import limitsImportCommand `cmd:"" help:"Set limits from a CSV file."`
}

func (limitsCommand) Help() string { return limitsSetCommand{}.Help() }

// limitFlags is limits as commands take them.
type limitFlags struct {
	Daily   string `placeholder:"RUNS" help:"Runs a day, or none."`
	Weekly  string `placeholder:"RUNS" help:"Runs a week, or none."`
	Monthly string `placeholder:"RUNS" help:"Runs a month, or none."`
	Yearly  string `placeholder:"RUNS" help:"Runs a year, or none."`
	Stop    string `placeholder:"hard|soft" help:"Whether a run past a limit is rejected or only logged."`
}

// fields returns the flags that were given, as the API takes them.
func (f limitFlags) fields() (map[string]any, error) {
	fields := map[string]any{}
	for i, text := range [...]string{limiter.Daily: f.Daily, limiter.Weekly: f.Weekly, limiter.Monthly: f.Monthly, limiter.Yearly: f.Yearly} {
		p := limiter.Period(i)
		switch runs, err := strconv.ParseInt(text, 10, 64); {
		case err == nil:
			fields[quota.LimitField(p)] = runs
		case strings.EqualFold(text, "none"):
			fields[quota.LimitField(p)] = nil
		case text != "":
			return nil, fmt.Errorf("--%s must be a whole number or none, not %q", p, text)
		}
	}
	switch stop := strings.TrimSuffix(f.Stop, "_stop"); stop {
	case "":
	case "hard", "soft":
		fields["stopBehavior"] = stop + "_stop"
	default:
		return nil, fmt.Errorf("--stop must be hard or soft, not %q", f.Stop)
	}
	return fields, nil
}

func describeLimits(limits quota.LimitFields) string {
	var parts []string
	for _, p := range limiter.Periods {
		if limit := limits.Of(p); limit != nil {
			parts = append(parts, fmt.Sprintf("%s %d", p, *limit))
		}
	}
	if parts == nil {
		return "no limits"
	}
	return strings.Join(parts, ", ")
}

func (a *app) noteUnapplied(applied bool) {
	if !applied {
		fmt.Fprintln(a.err, "Stored. Redis is away; the change takes effect once it is back.")
	}
}

type limitsSetCommand struct {
	output
	limitFlags
	Project string  `arg:"" help:"The project's id."`
	Comment *string `help:"A note for other admins. An empty one removes it."`
}

func (limitsSetCommand) Help() string {
	return "What you leave out stays as it is.\n\n" + example(`weir limits set pKQ8pX7cQFdB --weekly 5000 --yearly none --comment "Pilot"`)
}

func (c limitsSetCommand) Run(a *app) error {
	fields, err := c.fields()
	if err != nil {
		return err
	}
	if c.Comment != nil {
		if fields["lastAdminComment"] = c.Comment; *c.Comment == "" {
			fields["lastAdminComment"] = nil
		}
	}
	if len(fields) == 0 {
		return errors.New("name something to set, such as --weekly 5000")
	}
	return ask(a, c.output, http.MethodPatch, client.Path("projects", c.Project, "rate-limit"), fields, func(answer struct {
		RateLimit quota.RateLimit
		Applied   bool
	}) {
		fmt.Fprintf(a.out, "%s: %s (%s)\n", printable(c.Project), describeLimits(answer.RateLimit.LimitFields), answer.RateLimit.StopBehavior)
		a.noteUnapplied(answer.Applied)
	})
}

type limitsClearCommand struct {
	output
	Project string `arg:"" help:"The project's id."`
}

func (limitsClearCommand) Help() string { return example("weir limits clear pKQ8pX7cQFdB") }

func (c limitsClearCommand) Run(a *app) error {
	return ask(a, c.output, http.MethodDelete, client.Path("projects", c.Project, "rate-limit"), nil, func(answer struct{ Applied bool }) {
		fmt.Fprintf(a.out, "%s has no limits of its own.\n", printable(c.Project))
		a.noteUnapplied(answer.Applied)
	})
}
