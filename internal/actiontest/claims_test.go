package actiontest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/weir-limiter/weir/internal/apitest"
	"github.com/weir-limiter/weir/internal/inboxtest"
	"github.com/weir-limiter/weir/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// workflow calls Weir with one tenant's token.
type workflow struct {
	*inboxtest.Inbox
	token string
}

func start(t *testing.T, settings map[string]string) workflow {
	t.Parallel()
	in := inboxtest.Start(t, settings)
	return workflow{in, in.Token("acme")}
}

// over lays JSON fields, given without their braces, over a request.
func over(request map[string]any, fields string) map[string]any {
	var more map[string]json.RawMessage
	if err := json.Unmarshal([]byte("{"+fields+"}"), &more); err != nil {
		panic(err)
	}
	for name, value := range more {
		request[name] = value
	}
	return request
}

func (w workflow) claim(key, fields string) apitest.Answer {
	return w.Call(w.token, http.MethodPost, "/v1/actions/claim", over(map[string]any{"idempotencyKey": key, "action": "order"}, fields))
}

// held is an attempt that a workflow was told to execute.
type held struct {
	workflow
	key, id, claimToken string
}

func (w workflow) hold(key, fields string) held {
	answer := w.claim(key, fields).Has("decision", "execute")
	return held{w, key, answer.Get("id").Str, answer.Get("claimToken").Str}
}

func (h held) report(outcome, fields string) apitest.Answer {
	return h.Call(h.token, http.MethodPost, "/v1/actions/complete",
		over(map[string]any{"idempotencyKey": h.key, "claimToken": h.claimToken, "outcome": outcome}, fields))
}

func (h held) await(status string, pairs ...string) apitest.Answer {
	return h.Await("/actions/"+h.id, append(pairs, "status", status)...)
}

func (h held) resolve(fields string) apitest.Answer {
	return h.Admin(http.MethodPost, "/actions/"+h.id+"/resolve", "{"+fields+"}")
}

// makeDue ends the action's lease or its wait.
func (h held) makeDue() {
	h.Exec(`UPDATE weir_actions SET due_at = now() WHERE id = $1 AND due_at IS NOT NULL`, h.id)
}

func TestOneOfAHundredClaimsThroughTwoReplicasExecutes(t *testing.T) {
	w := start(t, nil)
	replicas := []workflow{w, {w.Replica(), w.token}}
	for round := range 10 {
		var mu sync.Mutex
		var group sync.WaitGroup
		decisions := map[string]int{}
		for i := range 100 {
			group.Go(func() {
				decision := replicas[i%2].claim(fmt.Sprint("key-", round), "").Get("decision").Str
				mu.Lock()
				defer mu.Unlock()
				decisions[decision]++
			})
		}
		if group.Wait(); decisions["execute"] != 1 || decisions["wait"] != 99 {
			t.Fatalf("want 1 execute and 99 wait, got %v", decisions)
		}
	}
}

func TestASuccessIsRememberedForItsTenantAndPayload(t *testing.T) {
	w := start(t, nil)
	h := w.hold("k", `"payload": {"id": 9007199254740993, "lines": [1, 2.50], "note": "\u0000é"}`)
	for range 2 {
		h.report("succeeded", `"result": {"order": "\u0000"}`).Has("status", "succeeded")
	}
	h.report("failed", "").Want(http.StatusConflict)
	w.claim("k", `"payload": {"note": "\u0000\u00e9", "lines": [1.0, 2.5], "id": 9007199254740993}`).Has("decision", "done", "result", `{"order":"\u0000"}`)
	w.claim("k", `"payload": {"id": 9007199254740992, "lines": [1, 2.50], "note": "\u0000é"}`).Want(http.StatusUnprocessableEntity)
	w.claim("k", `"action": "refund"`).Want(http.StatusUnprocessableEntity)

	h.token = w.Token("other")
	h.report("succeeded", "").Want(http.StatusNotFound)
	h.hold("k", "").report("succeeded", "")
	h.claim("k", `"payload": null`).Has("decision", "done", "result", "null")
	h.token = testenv.HookToken
	h.claim("k", "").Want(http.StatusForbidden)
}

func TestFailuresAreFinalOrRetriedByTheirClass(t *testing.T) {
	w := start(t, map[string]string{"WEIR_ACTION_ATTEMPTS": "3"})
	w.hold("invalid", "").report("failed", `"failure": "validation"`).Has("status", "failed")
	w.claim("invalid", "").Has("decision", "refused", "reason", "validation")
	w.hold("clash", "").report("conflict", "").Has("status", "conflict")
	w.claim("clash", "").Has("decision", "refused", "reason", "conflict")

	first := w.hold("k", "")
	h := first
	for _, class := range []string{"auth", "rate_limit"} {
		h.report("failed", `"retryAfterMs": 600000, "failure": "`+class+`"`).Has("status", "pending", "reason", class, "retryAfterMs", "600000")
		if wait := w.claim("k", "").Has("decision", "wait").Get("retryAfterMs").Int(); wait < 500_000 {
			t.Errorf("want the provider's wait, got %d ms", wait)
		}
		h.makeDue()
		h = w.hold("k", "")
	}
	first.report("succeeded", "").Want(http.StatusConflict)
	h.report("failed", "").Has("status", "failed", "reason", "attempts_spent")
	w.claim("k", "").Has("decision", "refused", "reason", "attempts_spent")
	w.Await("/actions?status=review", "data.#.idempotencyKey", `["k"]`, "data.0.waitingFor", "person")
	h.resolve(`"outcome": "retry"`).Has("status", "pending")
	w.hold("k", "")
}

func TestTheRetryBudgetIsPerTenantAndProvider(t *testing.T) {
	w := start(t, map[string]string{"WEIR_ACTION_RETRIES_PER_MINUTE": "1"})
	retry := func(w workflow, key, provider string) apitest.Answer {
		h := w.hold(key, `"provider": "`+provider+`"`)
		h.report("failed", "")
		h.makeDue()
		return w.claim(key, "")
	}
	retry(w, "a", "shop").Has("decision", "execute")
	retry(w, "b", "shop").Has("decision", "refused", "reason", "retry_budget")
	retry(w, "c", "crm").Has("decision", "execute")
	retry(workflow{w.Inbox, w.Token("other")}, "d", "shop").Has("decision", "execute")
	w.Exec(`UPDATE weir_retry_budgets SET full_at = now()`)
	w.hold("b", "")
}

func TestAnOlderVersionIsRefusedUnlessTheNewerCameToNothing(t *testing.T) {
	w := start(t, nil)
	version := func(v string) string { return `"targetKey": "contact/1", "version": ` + v }
	nine := w.hold("9", version("9"))
	nine.report("failed", "")
	nine.makeDue()
	ten := w.hold("10", version(`"10"`))
	w.claim("9", "").Has("decision", "refused", "reason", "newer_version")
	w.claim("2", version("2")).Has("decision", "refused", "reason", "newer_version")
	w.hold("elsewhere", `"targetKey": "contact/2", "version": 1`)
	workflow{w.Inbox, w.Token("other")}.hold("2", version("2"))
	ten.report("failed", `"failure": "validation"`)
	w.hold("9", "").report("succeeded", "")
	w.claim("2", "").Has("decision", "refused")
	w.hold("same", version("9.0"))

	w.hold("noon", `"targetKey": "t", "version": "2027-01-04T12:00:00Z"`)
	w.claim("earlier", `"targetKey": "t", "version": "2027-01-04T13:00:00+02:00"`).Has("reason", "newer_version")
}

func TestAnExpiredLeaseIsUnknownUntilItsHolderOrAPersonSpeaks(t *testing.T) {
	receiver := inboxtest.NewTarget(t)
	w := start(t, map[string]string{"WEIR_ACTION_ESCALATE_AFTER": "1s", "WEIR_ALERT_URL": receiver.URL, "WEIR_ALERT_SECRET": "whsec_MDEyMzQ1Njc4OWFiY2RlZg=="})
	late, lost, busy := w.hold("late", `"lease": "1ms"`), w.hold("lost", `"lease": "1ms"`), w.hold("busy", "")
	late.await("unknown", "reason", "lease_expired", "waitingFor", "person", "owner", "acme")
	w.claim("late", "").Has("decision", "reconcile")
	late.report("succeeded", `"result": 7, "failure": "validation"`).Has("status", "succeeded")
	w.claim("late", "").Has("decision", "done", "result", "7")

	w.Admin(http.MethodPost, "/actions/"+lost.id+"/assign", `{"owner": "dana"}`).Has("owner", "dana")
	lost.await("unknown", "escalated", "true")
	w.Await("/status", "healthy", "false")
	if alert := receiver.Await(1)[0].Body; !strings.Contains(alert, `"action.escalated"`) {
		t.Errorf("want an escalation, got %s", alert)
	}
	lost.resolve(`"outcome": "succeeded", "result": 8, "note": "seen in the shop"`).Has("status", "succeeded")
	w.claim("lost", "").Has("decision", "done", "result", "8")
	w.Await("/audit?action=action.resolve", "data.0.target", lost.id, "data.0.after.latest.detail", "seen in the shop")
	w.Await("/status", "healthy", "true")

	lost.resolve(`"outcome": "retry"`).Want(http.StatusConflict)
	busy.resolve(`"outcome": "failed"`).Want(http.StatusConflict)
	busy.resolve(`"outcome": "failed", "force": true`).Has("status", "failed")
	w.claim("busy", "").Has("decision", "refused", "reason", "resolved")
}

func TestActionsAreListedAndOnlyFinishedOnesPruned(t *testing.T) {
	w := start(t, map[string]string{"WEIR_KEEP_ACTIONS": "1s"})
	w.Source("shop", "")
	id := w.Send("shop", "{}")
	mine := w.hold("Mine%", `"eventId": "`+id+`"`)
	workflow{w.Inbox, w.Token("other")}.hold("theirs", `"eventId": "`+id+`"`)
	w.hold("lost", "").report("unknown", "")
	for _, path := range []string{"/events/" + id + "/actions", "/actions?q=e%25", "/actions?status=processing,failed&tenantId=acme&action=order"} {
		w.Admin(http.MethodGet, path, nil).Has("data.#.idempotencyKey", `["Mine%"]`)
	}
	w.Admin(http.MethodGet, "/actions?status=x", nil).Want(http.StatusBadRequest)
	mine.report("succeeded", "")
	w.Await("/actions", "data.#.idempotencyKey", `["lost","theirs"]`)
}

func TestBadRequestsNameTheirField(t *testing.T) {
	w := start(t, nil)
	h := w.hold("k", "")
	want := func(fields string, answer apitest.Answer) {
		field, _, _ := strings.Cut(fields[1:], `"`)
		if message := answer.Want(http.StatusBadRequest).Get("error.message").Str; !strings.HasPrefix(message, field+" ") {
			t.Errorf("%.50s: want the field named, got %q", fields, message)
		}
	}
	for _, fields := range []string{
		`"idempotencyKey": ""`, `"idempotencyKey": "` + strings.Repeat("k", 401) + `"`, `"action": "a\u0000"`, `"targetKey": "\u0000"`,
		`"lease": "0s"`, `"lease": 300`, `"provider": "a b"`, `"version": 1`, `"version": "soon", "targetKey": "t"`, `"version": 1e999, "targetKey": "t"`,
		`"payload": ` + strings.Repeat("[", 101) + strings.Repeat("]", 101), `"payload": "` + strings.Repeat("x", 256<<10) + `"`,
	} {
		want(fields, w.claim("new", fields))
	}
	for _, fields := range []string{`"outcome": "fine"`, `"failure": "bad"`, `"retryAfterMs": -1`, `"claimToken": ""`} {
		want(fields, h.report("failed", fields))
	}
	h.await("processing")
	// The longest names still fit their indexes.
	var long []rune
	for i := range 400 {
		long = append(long, rune(0x20000+i*7919%40000))
	}
	workflow{w.Inbox, w.Token(string(long[:200]))}.hold(string(long), `"version": `+strings.Repeat("7", 60)+`e99, "targetKey": "`+string(long)+`"`)
}

func wantEqual[T comparable](what string, want, got T) error {
	if got != want {
		return fmt.Errorf("%s: want %v, got %v", what, want, got)
	}
	return nil
}

func TestAnActionIsKeptWhileItsEventIsOpen(t *testing.T) {
	w := start(t, map[string]string{"WEIR_KEEP_ACTIONS": "1s"})
	w.Source("shop", "")
	w.Target.Answer(inboxtest.Status(http.StatusInternalServerError, ""))
	id := w.Send("shop", "{}")
	w.Event(id, "failed")
	ofEvent := `"eventId": "` + id + `"`
	w.hold("charge", ofEvent).report("succeeded", "")
	w.hold("later", `"eventId": "not one of Weir's"`).report("succeeded", "")
	w.Await("/actions?q=later", "pagination.totalItems", "0")
	w.claim("charge", ofEvent).Has("decision", "done")

	w.Admin(http.MethodPost, "/events/"+id+"/discard", nil).Want(http.StatusOK)
	w.Await("/actions", "pagination.totalItems", "0")
}
