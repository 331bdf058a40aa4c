package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/weir-limiter/weir/internal/client"
	"github.com/weir-limiter/weir/internal/sheet"
)

type limitsExportCommand struct{}

func (limitsExportCommand) Help() string {
	return "A project that follows its default has empty cells.\n\n" + example("weir limits export > limits.csv")
}

func (limitsExportCommand) Run(a *app) error { return a.download("/limits/export") }

type limitsImportCommand struct {
	output
	File   kong.FileContentFlag `arg:"" help:"The CSV file, or - for standard input."`
	DryRun bool                 `help:"Show the changes, and make none."`
}

func (limitsImportCommand) Help() string {
	return "All rows are taken, or none. Projects and columns that the file lacks stay as they are.\n\n" + example("weir limits import limits.csv --dry-run")
}

func (c limitsImportCommand) Run(a *app) error {
	err := ask(a, c.output, http.MethodPost, "/limits/import?dryRun="+strconv.FormatBool(c.DryRun), []byte(c.File), func(r sheet.Result) { showImport(a, r) })
	var answer struct {
		Error struct{ Lines []sheet.LineError }
	}
	if refusal, ok := errors.AsType[*client.Refusal](err); !ok || json.Unmarshal(refusal.Body, &answer) != nil || answer.Error.Lines == nil {
		return err
	} else if c.JSON {
		fmt.Fprintf(a.out, "%s\n", refusal.Body)
	}
	for _, e := range answer.Error.Lines {
		fmt.Fprintf(a.err, "line %d: %s\n", e.Line, printable(e.Message))
	}
	return errors.New("nothing was imported")
}

func showImport(a *app, r sheet.Result) {
	if len(r.IgnoredColumns) > 0 {
		fmt.Fprintln(a.err, "Ignored columns:", printable(strings.Join(r.IgnoredColumns, ", ")))
	}
	rows := [][]string{{"ID", "NAME", "BEFORE", "AFTER"}}
	for _, c := range r.Changes {
		comment := cell(c.Before.Comment) != cell(c.After.Comment)
		rows = append(rows, []string{c.Project, c.Name, describeInForce(c.Before, comment), describeInForce(c.After, comment)})
	}
	if len(r.Changes) > 0 {
		table(a.out, rows)
	}
	if r.DryRun {
		fmt.Fprintf(a.out, "Dry run: %s would change, and %d would not.\n", plural(len(r.Changes), "project"), r.Unchanged)
		return
	}
	fmt.Fprintf(a.out, "%s changed, and %d did not.\n", plural(len(r.Changes), "project"), r.Unchanged)
	a.noteUnapplied(r.Applied)
}

func describeInForce(limits sheet.Limits, withComment bool) string {
	text := fmt.Sprintf("%s (%s)", describeLimits(limits.LimitFields), limits.Stop)
	if limits.Inherited {
		text = "default: " + describeLimits(limits.LimitFields)
	}
	if withComment && limits.Comment != nil {
		text += fmt.Sprintf(" %.60q", *limits.Comment)
	}
	return text
}
