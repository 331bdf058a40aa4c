package review_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/weir-limiter/weir/internal/inboxtest"
	"github.com/weir-limiter/weir/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// ending sends an event whose target answers code, and awaits its status.
func ending(in *inboxtest.Inbox, source string, code int, status string, headers ...string) string {
	in.Target.Answer(inboxtest.Status(code, ""))
	id := in.Send(source, "{}", headers...)
	in.Event(id, status)
	in.Target.Answer(inboxtest.Status(200, ""))
	return id
}

func TestReplayingWhatMayHaveRunNeedsForce(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Source("s", "")
	for _, id := range []string{ending(in, "s", 502, "unknown"), ending(in, "s", 200, "completed")} {
		in.Admin("POST", "/events/"+id+"/replay", nil).Want(409)
		in.Admin("POST", "/events/"+id+"/replay", `{"force": false}`).Want(409)
		in.Admin("POST", "/events/"+id+"/replay", `{"force": true, "note": "checked"}`).Want(200)
		in.Event(id, "completed", "attempt", "2").Has("note", "checked")
		in.Admin("GET", "/audit?target="+id, nil).Has("data.#.action", `["event.replay"]`, "data.0.after.force", "true")
	}
	in.Admin("POST", "/events/nothing/replay", nil).Want(404)
}

func TestADecisionOutranksALateReport(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Source("s", "")
	for verb, status := range map[string]string{"resolve": "completed", "discard": "discarded"} {
		id := ending(in, "s", 504, "unknown")
		in.Admin("POST", "/events/"+id+"/"+verb, nil).Has("status", status)
		in.Admin("POST", "/events/"+id+"/"+verb, nil).Want(409)
		in.Call(in.Token("acme"), "POST", "/v1/events/"+id+"/complete", `{"attempt": 1, "outcome": "retry"}`).Want(409)
	}
}

func TestDecisionsByFilterTouchOnlyWhatMatches(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Source("a", "")
	in.Source("b", `{"tenantId": "other"}`)
	failed, unknown := ending(in, "a", 500, "failed", "Idempotency-Key", "Order_1%"), ending(in, "a", 502, "unknown")
	other := ending(in, "b", 500, "failed", "Idempotency-Key", "order-12")
	for query, want := range map[string]string{"status=review": "3", "status=failed&tenantId=other": "1", "q=order_1%25": "1", "q=ORDER": "2", "q=" + unknown: "1", "source=c": "0"} {
		in.Admin("GET", "/events?"+query, nil).Has("pagination.totalItems", want)
	}
	in.Admin("GET", "/events?status=lost", nil).Want(400)
	in.Admin("POST", "/events/discard", "{}").Want(400)
	in.Admin("POST", "/events/discard", `{"status": "failed", "tenant": "other"}`).Want(400).Has("error.message", `"tenant" is not one of the filters status, source, tenantId, q`)
	in.Admin("POST", "/events/discard?status=failed&tenant=other", nil).Want(400)
	in.Admin("POST", "/events/replay", `{"status": "pending"}`).Want(400)
	in.Admin("POST", "/events/replay", `{"source": "a"}`).Want(409)
	in.Admin("POST", "/events/replay?source=a&status=failed", nil).Has("count", "1")
	in.Event(failed, "completed")
	in.Admin("POST", "/events/resolve", `{"tenantId": "acme"}`).Has("count", "1")
	in.Event(unknown, "completed").Has("attempt", "1")
	in.Event(other, "failed")

	in.Control("source/b", "paused")
	inboxtest.Fill(t, in.DB(), inboxtest.Backlog{Sources: "b", Events: 2500})
	in.Admin("DELETE", "/sources/b", nil).Want(409)
	in.Admin("POST", "/events/discard", `{"source": "b", "status": "pending,failed"}`).Has("count", "2501")
	in.Admin("DELETE", "/sources/b", nil).Want(200)
}

func TestAnEventInReviewHasAnOwnerAndEscalates(t *testing.T) {
	t.Parallel()
	receiver := inboxtest.NewTarget(t)
	in := inboxtest.Start(t, map[string]string{"WEIR_ALERT_URL": receiver.URL, "WEIR_ALERT_SECRET": "whsec_" + strings.Repeat("A", 32)})
	in.Source("s", `{"owner": "billing"}`)
	old := ending(in, "s", 500, "failed")
	in.Admin("POST", "/events/"+old+"/assign", `{"owner": "dana"}`).Has("owner", "dana")
	in.Admin("GET", "/status", nil).Has("sections.#(name==inbox).data.escalated", "0")
	in.Exec(`UPDATE weir_event_states SET ended_at = ended_at - interval '2 hours'`)
	fresh := ending(in, "s", 500, "failed")
	if e := in.Event(old, "failed", "escalated", "true"); e.Get("ageSeconds").Int() < 7200 || e.Get("nextStep").Str == "" {
		t.Errorf("want an age and a next step, got %s", e.Body)
	}
	if got := receiver.Await(1)[0].Body; !strings.Contains(got, `"type":"event.escalated"`) || !strings.Contains(got, `"owner":"dana"`) {
		t.Errorf("want an alert that names the owner, got %s", got)
	}
	in.Event(fresh, "failed").Has("escalated", "false", "owner", "billing")
	if got := in.Admin("GET", "/status", nil).Get("problems").Raw; !strings.Contains(got, "review queue") {
		t.Errorf("want the review queue among the problems, got %s", got)
	}
}

func TestAnEventIsNotReplayedToAnotherTenant(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Source("s", "")
	id := ending(in, "s", 200, "completed")
	in.Source("s", `{"tenantId": "other"}`)
	if refusal := in.Admin("POST", "/events/"+id+"/replay", `{"force": true}`).Want(409); !strings.Contains(string(refusal.Body), "another tenant") {
		t.Errorf("want the cause named, got %s", refusal.Body)
	}
	in.Admin("POST", "/events/replay", `{"status": "completed", "force": true}`).Has("count", "0")
	in.Target.WantCount(1)

	in.Source("s", "")
	in.Admin("POST", "/events/"+id+"/replay", `{"force": true}`).Want(200)
	in.Event(id, "completed", "attempt", "2")
}

func TestClosedEventsOfOneKeyAreReplayedInOrderOfArrival(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Source("s", `{"orderBy": {"path": "order"}}`)
	in.Control("source/s", "paused")
	var sent, got []string
	for range 8 {
		sent = append(sent, in.Send("s", `{"order": 1}`))
	}
	// This leaves their rows in the table the wrong way round.
	for _, id := range slices.Backward(sent) {
		in.Admin("POST", "/events/"+id+"/discard", nil).Want(200)
	}
	in.Admin("POST", "/events/replay", `{"status": "discarded", "force": true}`).Has("count", "8")
	in.Control("source/s", "active")
	for _, d := range in.Target.Await(len(sent)) {
		got = append(got, d.ID)
	}
	if !slices.Equal(got, sent) {
		t.Errorf("want the order %v, got %v", sent, got)
	}
}

func TestAnEventWhoseSourceIsGoneEscalates(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Source("s", "")
	id := ending(in, "s", 200, "completed")
	in.Source("kept", "")
	in.Admin("DELETE", "/sources/s", nil).Want(200)
	in.Admin("POST", "/events/"+id+"/replay", `{"force": true}`).Want(200)
	in.Event(id, "expired", "reason", "source_deleted")
	in.Exec(`UPDATE weir_event_states SET ended_at = now() - interval '2 hours'`)
	in.Event(id, "expired", "escalated", "true")
}
