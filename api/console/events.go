package console

import (
	"cmp"
	"context"
	"errors"
	"unicode/utf8"

	"github.com/weir-limiter/weir/internal/actions"
	"github.com/weir-limiter/weir/internal/event"
	paging "github.com/weir-limiter/weir/internal/page"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/review"
)

var decided = map[string]string{"replay": "The event is back in its queue.", "resolve": "Event resolved.", "discard": "Event discarded.", "assign": "Owner saved."}

func (c *console) routeEvents() {
	decisions := forms{"decide": decide, "assign": decide}
	c.route("/events", page{template: "events", section: "events", show: func(r *request) (data, error) { return r.events("") }})
	c.route("/review", page{template: "review", section: "review", show: showReview, forms: decisions})
	c.route("/events/{id}", page{template: "event", section: "events", show: showEvent, forms: decisions})
	c.route("/events/{id}/payload", page{files: true, show: downloadPayload})
	c.route("/events/{id}/{verb}", page{template: "confirm", section: "review", show: showConfirmation, forms: decisions})
}

// events gathers a list of events, of the given status unless the address names one.
func (r *request) events(status string) (data, error) {
	filter := event.Filter{Status: cmp.Or(r.asked("status"), status), Source: r.asked("source"), TenantID: r.asked("tenantId"), Q: r.asked("q")}
	before, _ := event.ParseID(r.asked("before")) // what is no id means the latest
	stretch, err := r.Inbox.Events.Before(r.ctx, filter, before, paging.DefaultSize)
	return data{
		"Events": stretch.Events, "Next": stretch.Next, "More": stretch.Next != event.ID{}, "Filter": filter, "Filtered": filter != event.Filter{Status: status},
		"Statuses": event.Statuses, "LookBack": event.LookBack,
	}, err
}

func showReview(r *request) (data, error) {
	if status := r.asked("status"); status != "" && !event.InReview(status) {
		return nil, problem.Invalid("status", "must be failed, unknown or expired")
	}
	shown, err := r.events("review")
	shown["Backlog"] = known(r, r.backlog)
	shown["Actions"] = r.actions(actions.Filter{Status: "review"})
	return shown, err
}

func (r *request) event() (event.Event, error) {
	id, err := event.ParseID(r.PathValue("id"))
	if err != nil {
		return event.Event{}, err
	}
	return r.Inbox.Events.Get(r.ctx, id)
}

// Offers returns what can be decided about an event.
func (*request) Offers(e event.Event) map[string]*review.Offer { return review.Offers(e) }

func (r *request) eventActions(e event.Event) *paging.List[actions.Action] {
	return r.actions(actions.Filter{TenantID: e.TenantID, EventID: e.ID.String()})
}

func showEvent(r *request) (data, error) {
	e, err := r.event()
	if err != nil {
		return nil, err
	}
	shown := data{"Event": e, "Audit": r.trail(e.ID.String()), "Actions": r.eventActions(e)}
	if !e.Pruned {
		shown["Payload"] = known(r, func(ctx context.Context) (excerpt, error) { return r.excerptOf(ctx, e.ID) })
	}
	return shown, nil
}

// showConfirmation asks before a verb that needs force. For any other it shows the event.
func showConfirmation(r *request) (data, error) {
	e, err := r.event()
	if err != nil {
		return nil, err
	}
	offer := review.Offers(e)[r.PathValue("verb")]
	if offer == nil || offer.Risk == "" {
		if r.refusal != nil {
			return nil, event.ErrNotFound // the refusal is shown in its place
		}
		r.redirect(root + "/events/" + e.ID.String())
		return nil, nil
	}
	return data{
		"Event": e, "Verb": r.PathValue("verb"), "Risk": offer.Risk, "Actions": r.eventActions(e),
		"Back": within(cmp.Or(r.asked("next"), root+"/events/"+e.ID.String())),
	}, nil
}

func decide(r *request) error {
	id, err := event.ParseID(r.text("id"))
	if err == nil {
		_, err = r.Inbox.Review.Decide(r.ctx, r.text("verb"), id, review.Decision{Force: r.text("force") == "true", Note: r.text("note"), Owner: r.text("owner")})
	}
	return r.doneAt(within(cmp.Or(r.text("next"), r.URL.RequestURI())), err, decided[r.text("verb")])
}

// maxExcerpt is how much of a payload a page shows.
const maxExcerpt = 64 << 10

// excerpt is the start of a payload.
type excerpt struct {
	ContentType string
	Start       []byte
	Cut, Binary bool
}

var errEnough = errors.New("the excerpt is full")

func (e *excerpt) Write(p []byte) (int, error) {
	room := maxExcerpt - len(e.Start)
	e.Start = append(e.Start, p[:min(room, len(p))]...)
	if e.Cut = len(p) > room; e.Cut {
		return room, errEnough
	}
	return len(p), nil
}

func (r *request) excerptOf(ctx context.Context, id event.ID) (e excerpt, err error) {
	payload, err := r.Inbox.Events.Payload(ctx, id, "")
	if err != nil {
		return e, err
	}
	if err := payload.WriteTo(&e); err != nil && !errors.Is(err, errEnough) {
		return e, err
	}
	// The cut may have split a character.
	for e.Cut && len(e.Start) > maxExcerpt-utf8.UTFMax && !utf8.Valid(e.Start) {
		e.Start = e.Start[:len(e.Start)-1]
	}
	e.ContentType, e.Binary = payload.Header.Get("Content-Type"), !utf8.Valid(e.Start)
	return e, nil
}

func downloadPayload(r *request) (data, error) {
	id, err := event.ParseID(r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	payload, err := r.Inbox.Events.Payload(r.ctx, id, "")
	if err != nil {
		return nil, err
	}
	r.download(id.String(), "application/octet-stream", payload.Size)
	if err := payload.WriteTo(r.w); err != nil {
		r.Explain(r.Request, err) // the answer falls short of its length, which tells the browser
	}
	return nil, nil
}
