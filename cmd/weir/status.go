package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/weir-limiter/weir/internal/client"
	"github.com/weir-limiter/weir/internal/status"
)

type statusCommand struct {
	output
	Ready bool `help:"Ask only whether it is ready for traffic. This needs no token."`
}

func (statusCommand) Help() string {
	return "Shows the stores, the flush lag, the zone, the next resets, and the oldest event and action with no known outcome. It fails when something is down or needs attention.\n\n" +
		example("WEIR_URL=http://127.0.0.1:8080 WEIR_ADMIN_TOKEN=… weir status")
}

func (c statusCommand) Run(a *app) error {
	if c.Ready {
		return c.readiness(a)
	}
	raw, err := a.call(http.MethodGet, "/status", nil)
	var report status.Report
	if err != nil {
		return err
	} else if err := json.Unmarshal(raw, &report); err != nil {
		return fmt.Errorf("WEIR_URL does not answer as Weir does: %w", err)
	}
	if c.JSON {
		fmt.Fprintf(a.out, "%s\n", raw)
	} else {
		showReport(a, report)
	}
	if !report.Healthy {
		return errors.New(plural(len(report.Problems), "problem") + ": " + strings.Join(report.Problems, "; "))
	}
	return nil
}

func (statusCommand) readiness(a *app) error {
	address := a.serviceURL()
	if err := a.env.Err(); err != nil {
		return err
	}
	raw, err := client.Client{URL: address}.Call(a.ctx, http.MethodGet, "/readyz", nil)
	if refusal, ok := errors.AsType[*client.Refusal](err); ok {
		return fmt.Errorf("not ready: %.200s", refusal.Body)
	} else if err == nil {
		fmt.Fprintf(a.out, "%s\n", raw)
	}
	return err
}

func showReport(a *app, report status.Report) {
	stores := status.Section{Name: "stores"}
	for _, name := range slices.Sorted(maps.Keys(report.Stores)) {
		stores.Lines = append(stores.Lines, name+": "+report.Stores[name])
	}
	fmt.Fprintln(a.out, "Weir", printable(report.Version))
	for _, section := range append(append([]status.Section{stores}, report.Sections...), status.Section{Name: "problems", Lines: report.Problems}) {
		if len(section.Lines) > 0 {
			fmt.Fprintf(a.out, "\n%s\n", printable(strings.ToUpper(section.Name)))
		}
		for _, line := range section.Lines {
			fmt.Fprintln(a.out, " ", printable(line))
		}
	}
}
