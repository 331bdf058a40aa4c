package dispatch_test

import (
	"context"
	"strings"
	"testing"

	"github.com/weir-limiter/weir/internal/apitest"
	"github.com/weir-limiter/weir/internal/inboxtest"
	"github.com/weir-limiter/weir/internal/testenv"
)

const callback = `{"target": {"completion": "callback"}}`

var followed = status(200, started, "X-Weir-Run", "followed")

func report(in *inboxtest.Inbox, token, id, verb, body string) apitest.Answer {
	return in.Call(token, "POST", "/v1/events/"+id+"/"+verb, body)
}

func executed(in *inboxtest.Inbox, ticket, status string) {
	in.Hook("POST", "/executions", map[string]any{"executions": []any{map[string]any{"ticket": ticket, "status": status, "executionId": "7", "waitTill": nil}}}).Want(204)
}

func ticket(d inboxtest.Delivery) string { return d.Header.Get("X-Weir-Ticket") }

func TestACallbackHoldsItsSlotUntilTheWorkflowReports(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Source("s", callback)
	in.Limit("source/s", 1)
	token, ack := in.Token("acme"), in.Post("s", `{"card": "4242"}`)
	first, second := ack.Get("id").Str, in.Send("s", "{}")
	in.Event(first, "processing", "reason", "awaiting_callback")
	in.Settle()
	in.Event(second, "pending").Has("waitingFor", "turn")

	const done = `{"attempt": 1, "outcome": "completed", "result": {"order": 9007199254740993}}`
	report(in, token, first, "complete", done).Want(200).Has("status", "completed")
	report(in, token, first, "complete", done).Want(200)
	report(in, token, first, "complete", `{"attempt": 1, "outcome": "failed"}`).Want(409)
	progress := in.Call("", "GET", strings.TrimPrefix(ack.Get("statusUrl").Str, in.URL), nil).Has("status", "completed", "result.order", "9007199254740993")
	if progress.Get("card").Exists() || progress.Get("payload").Exists() {
		t.Errorf("want no payload at the status URL, got %s", progress.Body)
	}
	in.Event(second, "processing")
	report(in, token, second, "complete", `{"attempt": 1, "outcome": "failed"}`).Want(200)
	in.Event(second, "failed").Has("reason", "reported_failed")
}

func TestARetryGetsTheCursorAndTheOldAttemptLosesItsSay(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Source("s", callback)
	token, id := in.Token("acme"), in.Send("s", "{}")
	before := in.Event(id, "processing", "reason", "awaiting_callback").Get("dueAt").Time()
	report(in, token, id, "heartbeat", `{"attempt": 1, "cursor": {"at": "é"}}`).Want(200)
	if after := in.Event(id, "processing").Get("dueAt").Time(); !after.After(before) {
		t.Errorf("want the lease to end after %s, got %s", before, after)
	}
	report(in, token, id, "complete", `{"attempt": 1, "outcome": "retry"}`).Want(200)
	if got := in.Target.Await(2)[1].Header.Get("X-Weir-Cursor"); got != `{"at":"\u00e9"}` {
		t.Errorf("want the cursor, got %q", got)
	}
	report(in, token, id, "complete", `{"attempt": 1, "outcome": "completed"}`).Want(409)
	report(in, token, id, "heartbeat", `{"attempt": 1}`).Want(409)
	for _, bad := range []string{`{"outcome": "completed"}`, `{"attempt": 2, "outcome": "done"}`, `{"attempt": 2, "outcome": "completed", "result": "` + strings.Repeat("x", 70_000) + `"}`} {
		report(in, token, id, "complete", bad).Want(400)
	}
	in.Event(id, "processing").Has("attempt", "2")
}

func TestAReportThatOvertakesTheAnswerStands(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Target.Answer(inboxtest.Hold)
	in.Source("s", callback)
	id := in.Send("s", "{}")
	d := in.Target.Await(1)[0]
	report(in, in.Token("acme"), id, "complete", `{"attempt": 1, "outcome": "completed"}`).Want(200)
	d.Release()
	in.Settle()
	in.Event(id, "completed")
}

func TestACallbackThatNeverComesIsUnknownAndShownAsTheOldest(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Source("s", `{"target": {"completion": "callback", "callbackTimeout": "100ms"}}`)
	id := in.Send("s", "{}")
	in.Event(id, "unknown").Has("reason", "no_callback")
	in.Event(in.Send("s", "{}"), "unknown")
	in.Await("/dispatch/backlog", "oldest.id", id, "tenants.acme.unknown", "2")

	in.Source("again", `{"target": {"completion": "callback", "callbackTimeout": "100ms", "idempotent": true, "maxRetries": 1}}`)
	in.Event(in.Send("again", "{}"), "unknown").Has("attempt", "2")
}

func TestALeaseThatEndsUnansweredIsUnknownUntilTheAnswerComes(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Target.Answer(inboxtest.Hold)
	in.Source("s", "")
	id := in.Send("s", "{}")
	d := in.Target.Await(1)[0]
	in.Exec(`UPDATE weir_event_states SET due_at = now()`)
	in.Event(id, "unknown").Has("reason", "lease_expired")
	d.Release()
	in.Event(id, "completed")
	in.Target.WantCount(1)
}

func TestAnEventThatCompletesUnderTheSweepStaysCompleted(t *testing.T) {
	t.Parallel()
	in, ctx := inboxtest.Start(t, nil), context.Background()
	in.Source("s", callback)
	id := in.Send("s", "{}")
	in.Event(id, "processing", "reason", "awaiting_callback")
	in.Exec(`UPDATE weir_event_states SET due_at = now() + interval '2 seconds'`)
	tx, err := in.DB().Begin(ctx)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = tx.Rollback(ctx) }()
	if _, err := tx.Exec(ctx, `UPDATE weir_event_states SET status = 'completed', awaited = false, due_at = NULL, ended_at = now()`); err != nil {
		t.Fatal(err)
	}
	// The sweep has read the overdue row once it waits for this transaction.
	testenv.Eventually(t, func() error {
		return in.DB().QueryRow(ctx, `SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'`).Scan()
	})
	if err := tx.Commit(ctx); err != nil {
		t.Fatal(err)
	}
	in.Settle()
	in.Event(id, "completed")
}

func TestAWorkflowTokenReachesOnlyItsTenantsEvents(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Source("s", callback)
	id, other := in.Send("s", "{}"), in.Token("other")
	issued := in.Admin("POST", "/tokens", `{"name": "orders", "tenantId": "acme"}`).Want(201)
	own := issued.Get("token").Str
	in.Event(id, "processing")
	in.Call(other, "GET", "/v1/events/"+id+"/payload", nil).Want(404)
	report(in, other, id, "heartbeat", `{"attempt": 1}`).Want(404)
	report(in, other, id, "complete", `{"attempt": 1, "outcome": "completed"}`).Want(404)
	report(in, testenv.HookToken, id, "complete", `{"attempt": 1, "outcome": "completed"}`).Want(403)
	in.Call(own, "POST", "/v1/admit", "{}").Want(403)
	in.Call(own, "PUT", "/v1/directory", "{}").Want(403)
	in.Call(own, "POST", "/v1/executions", "{}").Want(403)
	in.Call(own, "GET", "/ui-api/admin/events", nil).Want(403)
	in.Call(own, "GET", "/v1/events/"+id+"/payload", nil).Want(200)
	in.Admin("GET", "/tokens?tenantId=acme", nil).Has("data.#.name", `["orders"]`, "data.0.token", "")
	in.Admin("DELETE", "/tokens/"+issued.Get("id").Str, nil).Want(200)
	in.Call(own, "GET", "/v1/events/"+id+"/payload", nil).Want(401)
}

func TestTheHooksReportSettlesAFollowedEvent(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Target.Answer(followed)
	in.Source("s", "")
	for i, c := range [][3]string{
		{"success", "completed", "execution_succeeded"}, {"error", "failed", "workflow_failed"},
		{"canceled", "failed", "execution_canceled"}, {"crashed", "unknown", "execution_crashed"}, {"unseen", "completed", "unconfirmed"},
	} {
		id := in.Send("s", "{}")
		in.Event(id, "processing", "reason", "running")
		good := ticket(in.Target.Got()[i])
		for _, bad := range []string{"", "not a ticket", good[:22] + strings.Repeat("A", 21)} {
			executed(in, bad, "error")
		}
		executed(in, good, c[0])
		executed(in, good, c[0])
		in.Event(id, c[1]).Has("reason", c[2], "attempts.0.executionId", "7", "attempts.0.httpStatus", "200")
	}
}

func TestASleepingExecutionGivesUpItsSlotButNotItsKey(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Target.Answer(followed)
	in.Source("s", `{"orderBy": {"path": "k"}}`)
	in.Limit("source/s", 1)
	sleeper, behind, free := in.Send("s", `{"k": 1}`), in.Send("s", `{"k": 1}`), in.Send("s", `{"k": 2}`)
	d := in.Target.Await(1)[0]
	executed(in, ticket(d), "waiting")
	in.Event(free, "processing")
	in.Event(behind, "pending").Has("waitingFor", "order")
	executed(in, ticket(d), "success")
	in.Event(sleeper, "completed")
	in.Event(behind, "pending", "waitingFor", "turn")
}

func TestWithCallbacksTheHookReportsOnlyFailure(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Target.Answer(followed)
	in.Source("s", callback)
	id := in.Send("s", "{}")
	d := in.Target.Await(1)[0]
	executed(in, ticket(d), "success")
	in.Admin("GET", "/events/"+id, nil).Has("status", "processing")
	executed(in, ticket(d), "error")
	in.Event(id, "failed")
}
