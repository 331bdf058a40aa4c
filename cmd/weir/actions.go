package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/weir-limiter/weir/internal/actions"
	"github.com/weir-limiter/weir/internal/client"
	"github.com/weir-limiter/weir/internal/page"
)

const exampleAction = "019b8185-7b10-7c44-8a21-3d9e0f6a1c52"

type actionsCommand struct {
	List    actionsListCommand    `cmd:"" default:"withargs" help:"List actions, newest first."`
	Show    actionsShowCommand    `cmd:"" help:"Show an action with its history and its next step."`
	Resolve actionsResolveCommand `cmd:"" help:"Say what became of an action."`
	Assign  actionsAssignCommand  `cmd:"" help:"Give an action in review an owner."`
}

func (actionsCommand) Help() string { return actionsListCommand{}.Help() }

type actionsListCommand struct {
	output
	paging
	Status string `help:"Only those with this status, or any of several with commas. review means unknown, or out of attempts."`
	Tenant string `help:"Only this tenant's."`
	Action string `help:"Only those of this name."`
	Event  string `placeholder:"ID" help:"Only those claimed for this event."`
	Search string `help:"Only those whose key or target holds this text."`
}

func (actionsListCommand) Help() string { return example("weir actions --status review") }

func (c actionsListCommand) Run(a *app) error {
	filter := url.Values{"status": {c.Status}, "tenantId": {c.Tenant}, "action": {c.Action}, "eventId": {c.Event}, "q": {c.Search}}
	return ask(a, c.output, http.MethodGet, "/actions?"+c.query()+"&"+filter.Encode(), nil, func(list page.List[actions.Action]) {
		if list.Pagination.TotalItems == 0 {
			fmt.Fprintln(a.out, "No actions.")
			return
		}
		rows := [][]string{{"ID", "TENANT", "ACTION", "KEY", "AGE", "STATUS", "WHY", "WAITS FOR", "ATTEMPTS"}}
		for _, x := range list.Data {
			age := time.Since(x.CreatedAt).Round(time.Second).String()
			rows = append(rows, []string{x.ID.String(), x.TenantID, x.Action, x.Key, age, x.Status, x.Reason, cmp.Or(x.WaitingFor, "-"), strconv.Itoa(x.Attempt)})
		}
		table(a.out, rows)
		a.noteMore(list.Pagination)
	})
}

type actionsShowCommand struct {
	output
	ID string `arg:"" help:"The action's id."`
}

func (actionsShowCommand) Help() string { return example("weir actions show " + exampleAction) }

func (c actionsShowCommand) Run(a *app) error {
	return ask(a, c.output, http.MethodGet, client.Path("actions", c.ID), nil, func(x actions.Action) {
		rows := [][]string{
			{"Status", x.Status + " (" + x.Reason + ")"}, {"Action", x.Action + ", tenant " + x.TenantID}, {"Key", x.Key},
			{"Provider", x.Provider}, {"Event", x.EventID}, {"Target", x.TargetKey}, {"Version", x.Version},
			{"Payload", string(x.Payload)}, {"Result", string(x.Result)},
		}
		rows = slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" || row[1] == "null" })
		for _, entry := range x.History {
			text := fmt.Sprintf("%s %s (%s) %s", entry.At.Format(time.RFC3339), entry.Status, entry.Reason, entry.Detail)
			rows = append(rows, []string{"Attempt " + strconv.Itoa(entry.Attempt), text})
		}
		if x.Review != nil {
			rows = append(rows, []string{"Owner", x.Owner}, []string{"Next step", x.NextStep})
		}
		table(a.out, rows)
	})
}

type actionsResolveCommand struct {
	output
	ID      string `arg:"" help:"The action's id."`
	Outcome string `arg:"" enum:"succeeded,retry,failed" help:"succeeded: it was done. retry: it was not, and may be claimed again. failed: it must not be."`
	Result  string `placeholder:"JSON" help:"What later claims are told with done."`
	Note    string `help:"Why, for its history and the audit log."`
	Force   bool   `help:"Go ahead although it is processing, or has succeeded."`
}

func (actionsResolveCommand) Help() string {
	return example("weir actions resolve " + exampleAction + ` succeeded --result '{"orderId": 1042}' --note "Seen in the shop"`)
}

func (c actionsResolveCommand) Run(a *app) error {
	if c.Result != "" && !json.Valid([]byte(c.Result)) {
		return errors.New("--result must be JSON")
	}
	resolution := actions.Resolution{Outcome: c.Outcome, Result: json.RawMessage(c.Result), Note: c.Note, Force: c.Force}
	return ask(a, c.output, http.MethodPost, client.Path("actions", c.ID, "resolve"), resolution, func(x actions.Action) {
		fmt.Fprintf(a.out, "%s is %s.\n", x.ID, x.Status)
	})
}

type actionsAssignCommand struct {
	output
	ID    string `arg:"" help:"The action's id."`
	Owner string `help:"Who answers for it. Without it, its tenant does."`
}

func (actionsAssignCommand) Help() string {
	return example("weir actions assign " + exampleAction + " --owner dana")
}

func (c actionsAssignCommand) Run(a *app) error {
	return ask(a, c.output, http.MethodPost, client.Path("actions", c.ID, "assign"), map[string]string{"owner": c.Owner}, func(x actions.Action) {
		if x.Review != nil {
			fmt.Fprintf(a.out, "%s answers for %s.\n", printable(x.Owner), x.ID)
		}
	})
}
