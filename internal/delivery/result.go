package delivery

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/source"
	"github.com/weir-limiter/weir/limiter"
)

// markHeader is set by Weir's hook, to "followed" or "rejected", or to "expected" if n8n has not called it yet.
const markHeader = "X-Weir-Run"

const (
	maxDetail     = 500
	maxRetryAfter = 24 * time.Hour
)

// Health is what a delivery showed about its target.
type Health int

// The values of Health.
const (
	Silent   Health = iota // nothing
	Well                   // it is at work
	Unwell                 // it is away, overloaded or without the workflow
	Refusing               // it does not let this source in
)

// Result is what became of an attempt, before the source's idempotent setting has its say.
type Result struct {
	// Status is Pending if it certainly did not run, and Processing if a report is to come.
	Status, Reason string
	Health         Health
	HTTPStatus     int
	// Detail is short, and holds no credential.
	Detail     string
	RetryAfter time.Duration
	// Project and Workflow are set if the hook marked the answer.
	Project, Workflow string
}

func noAnswer(ctx context.Context, src *source.Source, connected bool, err error) Result {
	r := Result{Status: event.Unknown, Reason: event.Dropped, Health: Unwell, Detail: Detail(src, err.Error())}
	switch {
	case !connected:
		r.Status, r.Reason = event.Pending, event.NoConnection
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		r.Reason, r.Detail = event.TimedOut, "no answer in "+string(src.Target.Timeout)
	case ctx.Err() != nil:
		r.Reason, r.Detail = event.Interrupted, ""
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		r.Health = Silent
	}
	return r
}

func answered(d *Delivery, response *http.Response, body []byte) Result {
	code, mark := response.StatusCode, response.Header.Get(markHeader)
	r := Result{HTTPStatus: code}
	r.Status, r.Reason, r.Health = classify(code, body)
	if mark != "" {
		r.Learn(response.Header.Get("X-Weir-Project-Id"), response.Header.Get("X-Weir-Workflow-Id"))
	}
	switch {
	case mark == "rejected":
		r.Status, r.Reason, r.Health = event.Pending, event.QuotaRejected, Well
	case mark == "followed" && (r.Status == event.Completed || r.Status == event.Pending), mark == "expected" && r.Status == event.Completed:
		// The run has started, so a 404 or a 302 is the workflow's own answer, and no reason to send it again.
		r.Status, r.Reason, r.Health = event.Processing, event.Followed, Well
	case r.Status == event.Completed && d.Source.Target.Completion == source.Callback:
		r.Status, r.Reason = event.Processing, event.AwaitingCallback
	case r.Status == event.Pending:
		r.RetryAfter = RetryAfter(response.Header.Get("Retry-After"), time.Now())
	}
	switch {
	case r.Reason == event.Redirected:
		location, _, _ := strings.Cut(response.Header.Get("Location"), "?")
		r.Detail = Detail(d.Source, "to "+location)
	case code/100 != 2:
		r.Detail = Detail(d.Source, strings.ReplaceAll(message(body), d.Ticket, "***"))
	}
	return r
}

func classify(code int, body []byte) (status, reason string, health Health) {
	switch {
	case code/100 == 2 && bytes.HasPrefix(body, []byte("n8n is starting up")): // a workflow's own answer may quote it
		return event.Pending, event.StartingUp, Unwell
	case code/100 == 2 && bytes.Contains(body, []byte("Workflow was started")) && message(body) == "Workflow was started":
		return event.Completed, event.Unconfirmed, Well
	case code/100 == 2:
		return event.Completed, event.Delivered, Well
	case code == http.StatusNotFound:
		return event.Pending, event.NotFound, Unwell
	case code == http.StatusRequestTimeout, code == http.StatusTooManyRequests, code == http.StatusServiceUnavailable:
		return event.Pending, event.Busy, Unwell
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		return event.Pending, event.Unauthorized, Refusing
	case code/100 == 3:
		return event.Pending, event.Redirected, Refusing
	case code/100 == 4:
		return event.Failed, event.Refused, Well
	case code == http.StatusInternalServerError:
		return event.Failed, event.WorkflowFailed, Well
	}
	return event.Unknown, event.GatewayError, Unwell
}

// Learn notes the project and the workflow that the hook named, if they can be such ids.
func (r *Result) Learn(project, workflow string) {
	if source.CheckLabel("", project, limiter.MaxProjectLength) == nil && source.CheckLabel("", workflow, limiter.MaxFieldLength) == nil {
		r.Project, r.Workflow = project, workflow
	}
}

// message returns what an answer says. Of JSON it takes only the message, since the rest may be a workflow's data.
func message(body []byte) string {
	if !json.Valid(body) {
		return string(body)
	}
	for _, path := range []string{"message", "error.message", "error"} {
		if value := gjson.GetBytes(body, path); value.Type == gjson.String {
			return value.Str
		}
	}
	return ""
}

// Detail makes a target's text fit to be kept as evidence: short, valid, and without the source's credentials.
func Detail(src *source.Source, text string) string {
	hide := func(credential string) {
		if credential != "" {
			text = strings.ReplaceAll(text, credential, "***")
		}
	}
	for _, value := range src.Hidden.Headers {
		hide(value)
		// "Bearer abc" may come back as "abc".
		_, credential, _ := strings.Cut(value, " ")
		hide(credential)
	}
	for _, secret := range src.Hidden.Secrets {
		hide(secret)
	}
	if src.Address != nil {
		hide(src.Address.RawQuery)
	}
	return strings.TrimSpace(strings.ToValidUTF8(strings.ReplaceAll(text[:min(len(text), maxDetail)], "\x00", ""), ""))
}

// RetryAfter reads the header of that name, in seconds or as a date. It returns 0 for anything else.
func RetryAfter(value string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	if at, err := http.ParseTime(value); err == nil {
		return min(max(at.Sub(now), 0), maxRetryAfter)
	}
	return 0
}
