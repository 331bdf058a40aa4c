package actiontest

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/weir-limiter/weir/internal/inboxtest"
	"github.com/weir-limiter/weir/internal/testenv"
)

func (w workflow) reconciler(fields string) {
	w.Admin(http.MethodPut, "/reconcilers/order", over(map[string]any{"url": w.Target.URL, "delay": "1ms"}, fields)).Want(http.StatusOK)
}

func TestAReconcilerSettlesFreesOrGivesUp(t *testing.T) {
	w := start(t, nil)
	w.Replica()
	w.Target.Answer(func(answer http.ResponseWriter, r *http.Request, d inboxtest.Delivery) {
		inboxtest.Status(http.StatusOK, gjson.Get(d.Body, "payload").Raw)(answer, r, d)
	})
	lose := func(key, answer string) held { return w.hold(key, `"lease": "1ms", "payload": `+answer) }
	found, absent := lose("found", `{"outcome": "found", "result": 5}`), lose("absent", `{"outcome": "not_found"}`)
	w.reconciler(`"headers": {"X-Key": "hush-hush"}`)
	found.await("succeeded", "reason", "found", "result", "5")
	absent.await("pending", "reason", "not_found")
	w.Target.WantCount(2)
	if got := w.Target.Got()[0].Header.Get("X-Key"); got != "hush-hush" {
		t.Errorf("want the reconciler's header, got %q", got)
	}
	// Its holder was only slow, and knows better.
	absent.report("succeeded", "").Has("status", "succeeded")

	garbled := lose("garbled", `{"message": "Workflow was started"}`)
	garbled.await("unknown", "history.2.detail", "outcome must be one of found, not_found, inconclusive", "waitingFor", "reconciler")
	w.Exec(`UPDATE weir_actions SET asks = 5, due_at = now() WHERE id = $1`, garbled.id)
	garbled.await("unknown", "waitingFor", "person")
	w.Target.Answer(inboxtest.Status(http.StatusOK, `{"outcome": "not_found"}`))
	w.reconciler("")
	garbled.await("pending")
	w.hold("garbled", `"payload": {"message": "Workflow was started"}`)
}

func TestAnAnswerAboutAnEarlierAttemptFreesNothing(t *testing.T) {
	w := start(t, nil)
	w.Target.Answer(func(answer http.ResponseWriter, r *http.Request, d inboxtest.Delivery) {
		inboxtest.Hold(answer, r, d)
		inboxtest.Status(http.StatusOK, `{"outcome": "not_found"}`)(answer, r, d)
	})
	w.reconciler("")
	first := w.hold("k", `"lease": "1ms"`)
	question := w.Target.Await(1)[0]
	first.resolve(`"outcome": "retry"`)
	second := w.hold("k", `"lease": "1ms"`)
	second.await("unknown")
	question.Release()
	w.Target.Await(2)
	second.await("unknown", "attempt", "2", "history.#", "5")
}

func TestAReconcilersHeadersAreHiddenAndRekeyed(t *testing.T) {
	const newKey = "another-encryption-key-0123456789abcdef"
	w := start(t, nil)
	w.reconciler(`"headers": {"X-Key": "hush-hush"}`)
	w.reconciler(`"timeout": "5s"`)
	for _, path := range []string{"/reconcilers", "/reconcilers/order", "/audit"} {
		if body := string(w.Admin(http.MethodGet, path, nil).Body); strings.Contains(body, "hush") || !strings.Contains(body, "X-Key") {
			t.Errorf("%s: want the header's name alone, got %s", path, body)
		}
	}
	next := w.Replica("WEIR_ENCRYPTION_KEY", newKey)
	next.Admin(http.MethodGet, "/status", nil).Has("healthy", "false")
	w.Replica("WEIR_ENCRYPTION_KEY", newKey+","+inboxtest.Key).Admin(http.MethodPost, "/rekey", nil).Has("moved", "1")
	next.Admin(http.MethodGet, "/reconcilers/order", nil).Has("locked", "false")
	next.Admin(http.MethodPut, "/reconcilers/order", `{"url": "`+inboxtest.NewTarget(t).URL+`"}`).Has("headerNames", "[]")
	next.Admin(http.MethodPut, "/reconcilers/order", `{"url": "orders"}`).Want(http.StatusBadRequest)
	next.Admin(http.MethodDelete, "/reconcilers/order", nil).Want(http.StatusOK)
	next.Admin(http.MethodGet, "/reconcilers/order", nil).Want(http.StatusNotFound)
}

func TestClaimsFailClosedWithoutPostgres(t *testing.T) {
	database := testenv.NewPostgres(t)
	w := start(t, map[string]string{"CUSTOM_DATABASE_URL": database.URL})
	h := w.hold("k", "")
	database.Kill()
	w.claim("new", "").Want(http.StatusServiceUnavailable)
	h.report("succeeded", "").Want(http.StatusServiceUnavailable)
	database.Start()
	testenv.Eventually(t, func() error { return wantEqual("status", http.StatusOK, h.report("succeeded", "").Status) })
	w.claim("k", "").Has("decision", "done")
}
