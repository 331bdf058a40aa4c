package main

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/weir-limiter/weir/internal/actions"
	"github.com/weir-limiter/weir/internal/client"
	"github.com/weir-limiter/weir/internal/page"
	"github.com/weir-limiter/weir/internal/source"
)

type reconcilersCommand struct {
	List   reconcilersListCommand   `cmd:"" default:"withargs" help:"List reconcilers."`
	Set    reconcilersSetCommand    `cmd:"" help:"Create or replace an action's reconciler, which is then asked about each of its unknown actions."`
	Delete reconcilersDeleteCommand `cmd:"" help:"Leave an action's unknown outcomes to people."`
}

func (reconcilersCommand) Help() string { return reconcilersSetCommand{}.Help() }

type reconcilersListCommand struct {
	output
	paging
}

func (reconcilersListCommand) Help() string { return example("weir reconcilers") }

func (c reconcilersListCommand) Run(a *app) error {
	return ask(a, c.output, http.MethodGet, "/reconcilers?"+c.query(), nil, func(list page.List[actions.Reconciler]) {
		if list.Pagination.TotalItems == 0 {
			fmt.Fprintln(a.out, "No reconcilers. Create one with `weir reconcilers set`.")
			return
		}
		rows := [][]string{{"ACTION", "URL", "DELAY", "TIMEOUT", "HEADERS"}}
		for _, r := range list.Data {
			rows = append(rows, []string{r.Action, r.URL, string(r.Delay), string(r.Timeout), strings.Join(r.HeaderNames, ", ")})
		}
		table(a.out, rows)
		a.noteMore(list.Pagination)
	})
}

type reconcilersSetCommand struct {
	output
	Action      string `arg:"" help:"The action, as claims name it."`
	URL         string `arg:"" help:"The look-up, such as a workflow's production webhook URL."`
	HeadersFile string `placeholder:"FILE" help:"Lines of 'Name: value' to send; - is standard input. Left out, the headers stay while the host does."`
	Delay       string `help:"The wait before the first question; 1m unless set. Make it longer than the provider's search can lag."`
	Timeout     string `help:"How long an answer may take; 30s unless set."`
}

func (reconcilersSetCommand) Help() string {
	return example("weir reconcilers set create_order http://localhost:5678/webhook/weir-reconcile --delay 5m")
}

func (c reconcilersSetCommand) Run(a *app) error {
	spec := actions.ReconcilerSpec{URL: c.URL, Delay: source.Duration(c.Delay), Timeout: source.Duration(c.Timeout)}
	if c.HeadersFile != "" {
		text, err := readText(c.HeadersFile)
		if err != nil {
			return err
		}
		spec.Headers = map[string]string{}
		for line := range strings.Lines(text) {
			if name, value, ok := strings.Cut(line, ":"); ok {
				spec.Headers[strings.TrimSpace(name)] = strings.TrimSpace(value)
			} else if strings.TrimSpace(line) != "" {
				return errors.New("each line of --headers-file must be 'Name: value'")
			}
		}
	}
	return ask(a, c.output, http.MethodPut, client.Path("reconcilers", c.Action), spec, func(r actions.Reconciler) {
		fmt.Fprintf(a.out, "%s is reconciled by %s.\n", printable(r.Action), printable(r.URL))
	})
}

type reconcilersDeleteCommand struct {
	output
	Action string `arg:"" help:"The action, as claims name it."`
}

func (reconcilersDeleteCommand) Help() string { return example("weir reconcilers delete create_order") }

func (c reconcilersDeleteCommand) Run(a *app) error {
	return ask(a, c.output, http.MethodDelete, client.Path("reconcilers", c.Action), nil, func(struct{}) { fmt.Fprintln(a.out, "Deleted.") })
}
