package dispatch_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/weir-limiter/weir/internal/inboxtest"
	"github.com/weir-limiter/weir/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var status = inboxtest.Status

const started = `{"message":"Workflow was started"}`

func drop(http.ResponseWriter, *http.Request, inboxtest.Delivery) { panic(http.ErrAbortHandler) }

func TestEachAnswerGivesItsStatusAndOnlyTheSafeOnesAreSentAgain(t *testing.T) {
	t.Parallel()
	const never, ifIdempotent, always = 0, 1, 2
	cases := []struct {
		name           string
		reply          inboxtest.Reply
		status, reason string
		again          int
	}{
		{"200", status(200, "ok"), "completed", "delivered", never},
		{"204", status(204, ""), "completed", "delivered", never},
		{"started", status(200, started), "completed", "unconfirmed", never},
		{"starting", status(200, "n8n is starting up. Please wait"), "pending", "target_starting", always},
		{"starting-expected", status(200, "n8n is starting up. Please wait", "X-Weir-Run", "expected"), "pending", "target_starting", always},
		{"quoting", status(200, "Ticket saved: n8n is starting up slowly"), "completed", "delivered", never},
		{"404-expected", status(404, "", "X-Weir-Run", "expected"), "pending", "target_not_found", always},
		{"404-followed", status(404, "", "X-Weir-Run", "followed"), "processing", "running", never},
		{"expected", status(200, started, "X-Weir-Run", "expected"), "processing", "running", never},
		{"404", status(404, "{}"), "pending", "target_not_found", always},
		{"408", status(408, ""), "pending", "target_busy", always},
		{"429", status(429, ""), "pending", "target_busy", always},
		{"503", status(503, ""), "pending", "target_busy", always},
		{"401", status(401, ""), "pending", "target_unauthorized", always},
		{"403", status(403, ""), "pending", "target_unauthorized", always},
		{"302", status(302, "", "Location", "/login"), "pending", "target_redirected", always},
		{"400", status(400, ""), "failed", "target_refused", never},
		{"422", status(422, ""), "failed", "target_refused", never},
		{"500", status(500, ""), "failed", "workflow_failed", ifIdempotent},
		{"502", status(502, ""), "unknown", "gateway_error", ifIdempotent},
		{"504", status(504, ""), "unknown", "gateway_error", ifIdempotent},
		{"drop", drop, "unknown", "connection_dropped", ifIdempotent},
	}
	in := inboxtest.Start(t, nil)
	replies := map[string]inboxtest.Reply{}
	for _, c := range cases {
		replies["/"+c.name+"-false"], replies["/"+c.name+"-true"] = c.reply, c.reply
	}
	in.Target.Answer(func(w http.ResponseWriter, r *http.Request, d inboxtest.Delivery) {
		if d.Header.Get("X-Weir-Attempt") == "1" {
			replies[d.URL.Path](w, r, d)
		}
	})
	var checks []func()
	deliveries := 0
	for _, c := range cases {
		for _, idempotent := range []bool{false, true} {
			name := fmt.Sprintf("%s-%t", c.name, idempotent)
			in.Source(name, fmt.Sprintf(`{"target": {"idempotent": %t}}`, idempotent))
			id, final, attempts := in.Send(name, "{}", "Idempotency-Key", "one"), c.status, 1
			if c.again == always || c.again == ifIdempotent && idempotent {
				final, attempts = "completed", 2
			}
			deliveries += attempts
			checks = append(checks, func() { in.Event(id, final, "attempts.0.reason", c.reason).Has("attempt", fmt.Sprint(attempts)) })
		}
	}
	for _, check := range checks {
		check()
	}
	in.Target.WantCount(deliveries)
}

func TestAnEventWaitsForATargetThatIsNotListening(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	proxy := testenv.NewProxy(t, strings.TrimPrefix(in.Target.URL, "http://"))
	proxy.Refuse()
	in.Source("s", `{"target": {"url": "http://`+proxy.Addr+`"}}`)
	id := in.Send("s", "{}")
	in.Event(id, "pending", "waitingFor", "retry", "reason", "no_connection")
	proxy.Pass()
	in.Event(id, "completed").Has("confirmed", "true")
	in.Target.WantCount(1)
}

func TestRetryAfterIsHonoured(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Target.Answer(status(429, "", "Retry-After", "3600"))
	in.Source("s", "")
	due := in.Event(in.Send("s", "{}"), "pending", "waitingFor", "retry").Get("dueAt").Time()
	if wait := time.Until(due); wait < 55*time.Minute || wait > time.Hour {
		t.Errorf("want a retry in an hour, got one in %s", wait)
	}
}

func TestARedirectIsNotFollowedAndHoldsTheSourceUntilItIsRepaired(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Target.Answer(status(302, "", "Location", "/login?session=abc"))
	in.Source("s", "")
	first := in.Send("s", "{}")
	in.Event(first, "pending", "waitingFor", "repair").Has("attempts.0.detail", "to /login")
	in.Await("/sources/s", "status.state", "repair", "status.reason", "target_redirected")
	in.Await("/status", "healthy", "false")
	in.Exec(`UPDATE weir_gates SET probe_at = now() + interval '1 hour', trips = 10`)
	second := in.Send("s", "{}")
	in.Event(second, "pending", "waitingFor", "repair")
	for _, d := range in.Target.Got() {
		if d.URL.Path != "/s" {
			t.Errorf("want no redirect followed, got a request for %s", d.URL)
		}
	}
	in.Target.Answer(status(200, ""))
	in.Source("s", "")
	in.Count("status=completed", 2)
}

func TestATimeoutIsUnknownAndALateReportSettlesIt(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Target.Answer(inboxtest.Hold)
	in.Source("s", `{"target": {"timeout": "1s"}}`)
	id := in.Send("s", "{}")
	attempt := in.Event(id, "unknown", "reason", "timeout").Has("owner", "acme").Get("attempt").Int()
	in.Call(in.Token("acme"), "POST", "/v1/events/"+id+"/complete", map[string]any{"attempt": attempt, "outcome": "completed"}).Want(200)
	in.Settle()
	in.Event(id, "completed").Has("attempt", fmt.Sprint(attempt))
}

func TestAnUnconfirmedAnswerIsShownOnTheEventAndTheSource(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Target.Answer(status(200, started))
	in.Source("s", "")
	in.Event(in.Send("s", "{}"), "completed").Has("confirmed", "false")
	if advice := in.Await("/sources/s", "status.unconfirmed", "true").Get("status.advice").Str; !strings.Contains(advice, "last node finishes") {
		t.Errorf("want advice to respond at the end, got %q", advice)
	}
	in.Target.Answer(status(200, "{}"))
	in.Send("s", "{}")
	in.Await("/sources/s", "status.unconfirmed", "false")
}

func TestAnIdempotentEventThatKeepsFailingEndsInReview(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Target.Answer(status(500, `{"message": "no such key: hunter2hunter2", "data": "private"}`))
	in.Source("s", `{"target": {"idempotent": true, "maxRetries": 1, "headers": {"Authorization": "Bearer hunter2hunter2"}}}`)
	in.Event(in.Send("s", "{}"), "failed").Has("attempt", "2", "attempts.1.detail", "no such key: ***", "attempts.1.httpStatus", "500")
	if got := in.Target.Got()[0].Header.Get("Authorization"); got != "Bearer hunter2hunter2" {
		t.Errorf("want the target's own header, got %q", got)
	}
	if strings.Contains(in.Logs(), "hunter2") {
		t.Errorf("want no credential in the log, got %s", in.Logs())
	}
}

func TestEvidenceStaysBounded(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Target.Answer(status(400, strings.Repeat("é", 100_000)))
	in.Source("s", "")
	id := in.Send("s", "{}")
	for range 24 {
		in.Event(id, "failed")
		in.Admin("POST", "/events/"+id+"/replay", nil).Want(200)
	}
	got := in.Event(id, "failed").Has("attempt", "25", "attempts.#", "20", "attempts.19.attempt", "25")
	if len(got.Body) > 20_000 {
		t.Errorf("want under 20 kB, got %d bytes", len(got.Body))
	}
}

func TestAnEventPastItsMaxAgeExpiresAndIsNotDelivered(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Source("s", `{"maxAge": "1h"}`)
	in.Control("source/s", "paused")
	old := in.Send("s", "{}")
	in.Exec(`UPDATE weir_event_states SET queued_at = queued_at - interval '61 minutes'`)
	fresh := in.Send("s", "{}")
	in.Control("source/s", "active")
	in.Event(fresh, "completed")
	in.Event(old, "expired").Has("reason", "max_age")
	in.Target.WantCount(1)
	in.Admin("POST", "/events/"+old+"/replay", nil).Want(200)
	in.Event(old, "completed")
}

func TestABreakerSparesAnUnwellTargetAndResumesGently(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Target.Answer(status(503, "", "Retry-After", "3600"))
	in.Source("s", "")
	for range 5 {
		in.Event(in.Send("s", "{}"), "pending", "reason", "target_busy")
	}
	in.Await("/sources/s", "status.state", "breaker")
	in.Exec(`UPDATE weir_gates SET probe_at = now() + interval '1 hour'`)
	in.Target.Answer(inboxtest.Hold)
	for range 30 {
		in.Event(in.Send("s", "{}"), "pending", "waitingFor", "breaker")
	}
	in.Settle()
	in.Target.WantCount(5)

	in.Exec(`UPDATE weir_gates SET probe_at = now(), trips = 10`)
	probe := in.Target.Await(6)[5]
	in.Exec(`UPDATE weir_gates SET probe_at = now() + interval '1 hour'`)
	probe.Release()
	next := in.Target.Await(8)[6:]
	in.Settle()
	in.Count("status=processing", 2)
	in.Target.Answer(status(200, ""))
	next[0].Release()
	next[1].Release()
	in.Count("status=completed&source=s", 30)
	in.Await("/sources/s", "status.state", "ok")
}
