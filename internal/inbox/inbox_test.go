package inbox_test

import (
	"strings"
	"testing"

	"github.com/weir-limiter/weir/internal/inboxtest"
	"github.com/weir-limiter/weir/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestABadSourceIsRefusedWithItsField(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	for more, field := range map[string]string{
		`{"scheme": "paypal"}`: "scheme", `{"secrets": []}`: "secrets", `{"secrets": [" "]}`: "secrets", `{"tenantId": "a\nb"}`: "tenantId",
		`{"scheme": "standard", "secrets": ["whsec_!"]}`: "secrets", `{"class": "urgent"}`: "class", `{"maxAge": "soon"}`: "maxAge", `{"maxBytes": 0}`: "maxBytes",
		`{"target": {"url": "ftp://127.0.0.1/"}}`: "target.url", `{"target": {"url": "http://a:b@127.0.0.1/"}}`: "target.url",
		`{"target": {"timeout": 60}}`: "target.timeout", `{"target": {"headers": {"A": "b\r\nC: d"}}}`: "target.headers",
		`{"target": {"maxRetries": -1}}`: "target.maxRetries", `{"eventId": {}}`: "eventId", `{"eventId": {"header": "Authorization"}}`: "eventId",
		`{"versionBy": {"path": "v"}}`: "versionBy", `{"eventTypes": ["a"]}`: "eventTypes", `{"hmac": {"hash": "md5"}, "scheme": "hmac"}`: "hmac.hash",
		`{"scheme": "highlevel", "secrets": ["` + strings.Repeat("A", 43) + `="]}`: "locationId",
	} {
		got := in.Admin("PUT", "/sources/s", inboxtest.Spec(t, in.Target.URL, more)).Want(400).Get("error.message").Str
		if !strings.HasPrefix(got, field+" ") {
			t.Errorf("%s: want a message about %s, got %q", more, field, got)
		}
	}
	in.Admin("PUT", "/sources/a%20b", inboxtest.Spec(t, in.Target.URL, "")).Want(400)
	in.Admin("GET", "/sources", nil).Has("data", "[]")
}

func TestSecretsAreWriteOnlyAndSurviveAnEdit(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	shown := in.Source("s", `{"target": {"headers": {"X-Key": "test-target-secret"}}}`).Has("secretCount", "1", "targetHeaderNames", `["X-Key"]`)
	in.Admin("PUT", "/sources/s", string(shown.Body)).Want(200)
	in.Event(in.Send("s", "{}"), "completed")
	if got := in.Target.Got()[0].Header.Get("X-Key"); got != "test-target-secret" {
		t.Errorf("want the header kept, got %q", got)
	}
	var stored string
	if err := in.DB().QueryRow(t.Context(), `SELECT spec::text || encode(sealed, 'escape') FROM weir_sources`).Scan(&stored); err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{stored, in.Logs(), string(in.Admin("GET", "/sources", nil).Body), string(in.Admin("GET", "/audit", nil).Body)} {
		if strings.Contains(text, inboxtest.Secret) || strings.Contains(text, "test-target-secret") {
			t.Errorf("want no secret in %s", text)
		}
	}
	in.Source("s", `{"target": {"url": "http://127.0.0.1:1/"}}`).Has("targetHeaderNames", "[]")
}

func TestAKeyCanBeRotatedAndAMissingOneIsNoReasonToLoseAnEvent(t *testing.T) {
	t.Parallel()
	const name, newKey = "WEIR_ENCRYPTION_KEY", "another-key-0123456789-0123456789"
	in := inboxtest.Start(t, nil)
	in.Source("s", "")
	in.Stop()
	if got := in.Replica(name, "").Admin("PUT", "/sources/t", inboxtest.Spec(t, in.Target.URL, "")).Want(400); !strings.Contains(string(got.Body), name) {
		t.Errorf("want the setting named, got %s", got.Body)
	}
	onlyNew := in.Replica(name, newKey)
	onlyNew.Post("s", "{}").Want(503)
	onlyNew.Admin("GET", "/status", nil).Has("healthy", "false")
	onlyNew.Admin("GET", "/sources/s", nil).Has("status.state", "locked")
	onlyNew.Admin("POST", "/rekey", nil).Has("moved", "0", "locked", `["s"]`)
	in.Replica(name, newKey+","+inboxtest.Key).Admin("POST", "/rekey", nil).Has("moved", "1", "locked", "[]")
	onlyNew.Event(onlyNew.Send("s", "{}"), "completed")
}

func TestLimitsAndControlsAreCheckedListedAndDeleted(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Admin("GET", "/dispatch/limits/global/all", nil).Has("maxActive", "32")
	for path, body := range map[string]string{
		"limits/global/some": `{"maxActive": 1}`, "limits/provider/p": `{"maxActive": 1}`, "limits/tenant/a": `{}`, "limits/tenant/b": `{"maxActive": -1}`,
		"limits/tenant/c": `{"reserved": 1}`, "limits/class/live": `{"reserved": 32}`, "controls/class/slow": `{"mode": "paused"}`, "controls/tenant/a": `{"mode": "off"}`,
	} {
		in.Admin("PUT", "/dispatch/"+path, body).Want(400)
	}
	in.Admin("PUT", "/dispatch/controls/source/typo", `{"mode": "paused"}`).Want(404)
	for kind, body := range map[string]string{"limits": `{"maxActive": 4}`, "controls": `{"mode": "paused", "reason": "why"}`} {
		path := "/dispatch/" + kind + "/tenant/a%2Fb"
		in.Admin("PUT", path, body).Want(200)
		in.Admin("GET", path, nil).Has("scopeKey", "a/b")
		in.Admin("GET", "/dispatch/"+kind, nil).Has("data.#(scopeType==tenant).scopeKey", "a/b")
		in.Admin("DELETE", path, nil).Want(200)
		in.Admin("GET", path, nil).Want(404)
	}
	in.Admin("GET", "/audit?target=tenant/a/b", nil).Has("pagination.totalItems", "4")
}

func TestPruningTakesPayloadsThenIDsAndNeverAnOpenEvent(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, map[string]string{"WEIR_KEEP_PAYLOADS": "1s"})
	in.Source("s", "")
	done := in.Send("s", "{}", "Idempotency-Key", "done")
	in.Event(done, "completed")
	in.Target.Answer(inboxtest.Status(500, ""))
	failed := in.Send("s", "{}")
	in.Event(failed, "failed")

	in.Exec(`UPDATE weir_event_states SET ended_at = now() - interval '44 days'`)
	in.Event(done, "completed", "pruned", "true")
	in.Admin("GET", "/events/"+done+"/payload", nil).Want(404)
	in.Admin("POST", "/events/"+done+"/replay", `{"force": true}`).Want(409)
	in.Post("s", "{}", "Idempotency-Key", "done").Has("duplicate", "true")

	in.Exec(`UPDATE weir_event_states SET ended_at = now() - interval '46 days'`)
	in.Count("", 1)
	in.Admin("GET", "/events/"+failed+"/payload", nil).Want(200)
	in.Post("s", "{}", "Idempotency-Key", "done").Has("duplicate", "false")
}

func TestMetricsShowTheOldestEventDuplicatesAndTheReviewQueue(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Target.Answer(inboxtest.Status(500, ""))
	in.Source("s", `{"class": "bulk"}`)
	in.Send("s", "{}", "Idempotency-Key", "1")
	in.Event(in.Send("s", "{}", "Idempotency-Key", "1"), "failed")
	in.Control("global/all", "paused")
	in.Send("s", "{}")
	in.Exec(`UPDATE weir_event_states SET queued_at = now() - interval '50000 seconds'`)
	metrics := string(in.Call("", "GET", "/metrics", nil).Body)
	for _, want := range []string{
		`weir_oldest_waiting_event_seconds{class="bulk"} 500`, `weir_oldest_waiting_event_seconds{class="live"} 0`,
		`weir_ingress_requests_total{result="duplicate"} 1`, `weir_review_events{status="failed"} 1`, `weir_waiting_events{waiting_for="paused"} 1`,
	} {
		if !strings.Contains(metrics, want) {
			t.Errorf("want %s in %s", want, metrics)
		}
	}
	if age := in.Admin("GET", "/dispatch/backlog?tenantId=acme", nil).Get("tenants.acme.oldestWaitingSeconds").Int(); age/1000 != 50 {
		t.Errorf("want an age of 50,000 s, got %d", age)
	}
}

func TestADeletedSourcesNameIsClosedToOtherTenantsWhileItsEventsAreKept(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Source("orders", "")
	first := in.Send("orders", "{}", "Idempotency-Key", "1001")
	in.Event(first, "completed")
	in.Admin("DELETE", "/sources/orders", nil).Want(200)

	// Their order 1001 would be dropped as a repeat, and answered with the status URL of acme's.
	theirs := inboxtest.Spec(t, in.Target.URL, `{"tenantId": "other"}`)
	in.Admin("PUT", "/sources/orders", theirs).Want(409)

	in.Source("orders", "")
	in.Post("orders", "{}", "Idempotency-Key", "1001").Has("id", first, "duplicate", "true")
	in.Admin("DELETE", "/sources/orders", nil).Want(200)
	in.Exec(`WITH pruned AS (DELETE FROM weir_event_states) DELETE FROM weir_events`)
	in.Admin("PUT", "/sources/orders", theirs).Want(200)
}
