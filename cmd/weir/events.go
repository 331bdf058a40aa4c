package main

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/alecthomas/kong"

	"github.com/weir-limiter/weir/internal/client"
	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/page"
	"github.com/weir-limiter/weir/internal/review"
)

type eventsCommand struct {
	List    eventsListCommand    `cmd:"" default:"withargs" help:"List events, newest first."`
	Show    eventsShowCommand    `cmd:"" help:"Show an event with its attempts and its next step."`
	Payload eventsPayloadCommand `cmd:"" help:"Print an event's body."`
	Replay  eventsDecideCommand  `cmd:"" help:"Deliver events again."`
	Resolve eventsDecideCommand  `cmd:"" help:"Close events whose work has been done."`
	Discard eventsDecideCommand  `cmd:"" help:"Close events whose work is not wanted."`
	Assign  eventsDecideCommand  `cmd:"" help:"Give events in review an owner."`
}

func (eventsCommand) Help() string { return eventsListCommand{}.Help() }

type eventFlags struct {
	Status string `help:"Only those with this status, or any of several with commas. review means failed, unknown and expired."`
	Source string `help:"Only this source's."`
	Tenant string `help:"Only this tenant's."`
	Search string `help:"Only those whose provider's id, type or order key holds this text."`
}

func (f eventFlags) filter() string {
	return url.Values{"status": {f.Status}, "source": {f.Source}, "tenantId": {f.Tenant}, "q": {f.Search}}.Encode()
}

type eventsListCommand struct {
	output
	paging
	eventFlags
}

func (eventsListCommand) Help() string { return example("weir events --status review --source stripe") }

func (c eventsListCommand) Run(a *app) error {
	return ask(a, c.output, http.MethodGet, "/events?"+c.query()+"&"+c.filter(), nil, func(list page.List[event.Event]) {
		if list.Pagination.TotalItems == 0 {
			fmt.Fprintln(a.out, "No events.")
			return
		}
		rows := [][]string{{"ID", "SOURCE", "SOURCE EVENT", "AGE", "STATUS", "WHY", "ATTEMPTS"}}
		for _, e := range list.Data {
			age := time.Since(e.ReceivedAt).Round(time.Second)
			rows = append(rows, []string{e.ID.String(), e.Source, cell(e.SourceEventID), age.String(), e.Status, why(e), strconv.Itoa(e.Attempt)})
		}
		table(a.out, rows)
		a.noteMore(list.Pagination)
	})
}

func why(e event.Event) string { return cmp.Or(e.WaitingFor, e.Reason, "-") }

type eventsShowCommand struct {
	output
	ID string `arg:"" help:"The event's id."`
}

func (eventsShowCommand) Help() string {
	return example("weir events show 019b8185-6a3c-7d12-9f4e-5c1b2a7d8e90")
}

func (c eventsShowCommand) Run(a *app) error {
	return ask(a, c.output, http.MethodGet, client.Path("events", c.ID), nil, func(e event.Event) {
		rows := [][]string{
			{"Status", e.Status + " (" + why(e) + ")"},
			{"Source", fmt.Sprintf("%s, tenant %s, class %s", e.Source, e.TenantID, e.Class)},
			{"Source event", cell(e.SourceEventID) + ", type " + cell(e.Type) + ", order key " + cell(e.OrderKey)},
			{"Received", e.ReceivedAt.Format(time.RFC3339) + ", " + plural(e.Size, "byte")},
		}
		for _, attempt := range e.Attempts {
			text := attempt.StartedAt.Format(time.RFC3339) + " " + attempt.Reason
			if attempt.HTTPStatus != 0 {
				text += ", HTTP " + strconv.Itoa(attempt.HTTPStatus)
			}
			if attempt.ExecutionID != "" {
				text += ", execution " + attempt.ExecutionID
			}
			if attempt.Detail != "" {
				text += ": " + attempt.Detail
			}
			rows = append(rows, []string{"Attempt " + strconv.Itoa(attempt.Attempt), text})
		}
		if e.Note != "" {
			rows = append(rows, []string{"Note", e.Note})
		}
		if e.Review != nil {
			rows = append(rows, []string{"Owner", e.Owner}, []string{"Next step", e.NextStep})
		}
		table(a.out, rows)
	})
}

type eventsPayloadCommand struct {
	ID string `arg:"" help:"The event's id."`
}

func (eventsPayloadCommand) Help() string {
	return example("weir events payload 019b8185-6a3c-7d12-9f4e-5c1b2a7d8e90 > body.json")
}

func (c eventsPayloadCommand) Run(a *app) error {
	body, err := a.call(http.MethodGet, client.Path("events", c.ID, "payload"), nil)
	if err == nil {
		_, err = a.out.Write(body)
	}
	return err
}

type eventsDecideCommand struct {
	output
	eventFlags
	ID    string `arg:"" optional:"" help:"One event's id. Without it, the flags choose; with no --status, from the review queue."`
	Force bool   `help:"Go ahead although an event may have run, or may still be running."`
	Note  string `help:"Why, for the event and the audit log."`
	Owner string `help:"For assign: who answers for the events."`
}

func (eventsDecideCommand) Help() string {
	return example("weir events replay --status failed --source stripe", `weir events resolve 019b8185-6a3c-7d12-9f4e-5c1b2a7d8e90 --note "Refunded by hand"`)
}

func (c eventsDecideCommand) Run(a *app, parsed *kong.Context) error {
	verb, decision := parsed.Selected().Name, review.Decision{Force: c.Force, Note: c.Note, Owner: c.Owner}
	if c.ID != "" {
		return ask(a, c.output, http.MethodPost, client.Path("events", c.ID, verb), decision, func(e event.Event) {
			fmt.Fprintf(a.out, "%s is %s.\n", e.ID, e.Status)
		})
	}
	return ask(a, c.output, http.MethodPost, "/events/"+verb+"?"+c.filter(), decision, func(answer struct{ Count int }) {
		fmt.Fprintf(a.out, "Changed %s.\n", plural(answer.Count, "event"))
	})
}
