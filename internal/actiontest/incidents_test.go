package actiontest

import (
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/weir-limiter/weir/internal/inboxtest"
	"github.com/weir-limiter/weir/internal/testenv"
)

func TestTheCanaryPassesOnlyWhenItsWorkflowEndsWell(t *testing.T) {
	w := start(t, map[string]string{"WEIR_LISTEN": testenv.FreeAddr(t), "WEIR_CANARY_SOURCE": "canary", "WEIR_CANARY_SCHEDULE": "@every 2s"})
	const failure = "sections.#(name==canary).data.failure"
	shows := func(metric string) {
		testenv.Eventually(t, func() error {
			return wantEqual(metric, true, strings.Contains(string(w.Call("", http.MethodGet, "/metrics", nil).Body), "\n"+metric+"\n"))
		})
	}
	w.Await("/status", failure, "it was not taken in: create the source canary, with the scheme standard", "healthy", "false")
	w.Source("canary", `{"scheme": "standard", "secrets": ["whsec_MDEyMzQ1Njc4OWFiY2RlZg"]}`)
	shows("weir_canary_passed 1")
	w.Target.Answer(inboxtest.Status(http.StatusInternalServerError, ""))
	w.Await("/status", failure, "its event ended failed (workflow_failed)")
	shows("weir_canary_passed 0")
	w.Target.Answer(inboxtest.Status(http.StatusOK, `{"message":"Workflow was started"}`))
	w.Await("/status", failure, "its event ended completed (unconfirmed)")
	w.Control("global/all", "paused")
	w.Await("/status", failure, "it was still waiting at the next run, for paused")
	w.Count("status=review", 0)
}

func TestTheStatusAndTheReportTellOfAnIncident(t *testing.T) {
	w := start(t, nil)
	w.Source("shop", "")
	w.Source("theirs", `{"tenantId": "other"}`)
	for range 3 {
		w.Event(w.Send("shop", "{}", "Idempotency-Key", "a"), "completed")
	}
	w.Event(w.Send("theirs", "{}"), "completed")
	w.Target.Answer(inboxtest.Status(http.StatusBadGateway, ""))
	lost := w.Send("shop", "{}")
	w.Event(lost, "unknown")
	w.Admin(http.MethodPost, "/events/"+lost+"/resolve", nil).Want(http.StatusOK)
	w.Control("global/all", "paused")
	h := w.hold("k", `"targetKey": "t", "version": 2`)
	waiting := w.Send("shop", "{}")
	const oldest = `sections.#(name%"oldest*").data`
	w.Await("/status", oldest+".#.kind", `["action","event"]`, oldest+".#.waitingFor", `["holder","paused"]`)
	w.Exec(`UPDATE weir_event_states SET received_at = received_at - interval '10 min' WHERE id = $1`, waiting)
	w.Await("/status", oldest+".0.id", waiting)

	w.claim("k", "").Has("decision", "wait")
	h.report("unknown", "")
	h.report("succeeded", "")
	w.claim("k", "").Has("decision", "done")
	w.claim("old", `"targetKey": "t", "version": 1`).Has("decision", "refused")
	w.Admin(http.MethodGet, "/report?from=1h&tenantId=acme&delayedAfter=5m", nil).Has(
		"events.[received,deduplicated,delayed,unknownOutcomes]", "[3,2,1,1]", "events.byStatus", `{"completed":2,"pending":1}`,
		"actions.[claimed,duplicatesBlocked,staleRefused,unknownOutcomes]", "[2,2,1,1]")
	w.Admin(http.MethodGet, "/report?from=0001-01-01T00:00+01:00&to=5m", nil).Has("events.[received,deduplicated]", "[1,0]", "actions.claimed", "0")
	w.Admin(http.MethodGet, "/report?from=5m&to=1h", nil).Want(http.StatusBadRequest)
}

func TestARestoreDeliversNothingTwiceIfTheRunbookIsFollowed(t *testing.T) {
	database, dir := testenv.NewPostgres(t), t.TempDir()
	runbook, err := os.ReadFile("../../docs/runbook.md")
	if err != nil {
		t.Fatal(err)
	}
	follow := func(program string) {
		cmd := exec.Command("sh", "-c", string(regexp.MustCompile(`(?m)^`+program+` .*`).Find(runbook)))
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + database.Bin + ":" + os.Getenv("PATH"), "CUSTOM_DATABASE_URL=" + database.URL}
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", program, err, output)
		}
	}
	w := start(t, map[string]string{"CUSTOM_DATABASE_URL": database.URL})
	w.Source("shop", "")
	w.Limit("source/shop", 1)
	w.Target.Answer(inboxtest.Hold)
	running, delivered, waiting := w.Send("shop", "{}"), w.Send("shop", "{}"), w.Send("shop", "{}")
	w.Target.Await(1)
	follow("pg_dump")
	w.Target.Got()[0].Release()
	w.Target.Await(2)
	w.hold("after the dump", "").report("succeeded", "")
	w.Stop()
	w.Target.Answer(inboxtest.Status(http.StatusOK, ""))

	restore := func(paused string) workflow {
		follow("pg_restore")
		w.Exec(`UPDATE weir_event_states SET due_at = now() WHERE id = $1`, running) // the time that a restore takes
		next := workflow{w.Replica("WEIR_START_PAUSED", paused), w.token}
		next.Event(running, "unknown")
		return next
	}
	next := restore("true")
	second := next.Replica("WEIR_START_PAUSED", "")
	second.Event(delivered, "pending", "waitingFor", "paused")
	second.Stop()
	w.Target.WantCount(2)
	next.Admin(http.MethodPost, "/events/"+running+"/resolve", nil).Want(http.StatusOK)
	next.Admin(http.MethodPost, "/events/"+delivered+"/discard", nil).Want(http.StatusOK)
	next.Control("global/all", "active")
	next.Event(waiting, "completed")
	w.Target.WantCount(3)
	// The runbook warns of this: a claim made after the dump is forgotten.
	next.hold("after the dump", "")

	// Without the pause, the same dump delivers both again.
	next.Stop()
	restore("false").Event(waiting, "completed")
	w.Target.WantCount(5)
}

func TestMetricsShowOpenActionsAndWaitingAlerts(t *testing.T) {
	w := start(t, map[string]string{"WEIR_ALERT_URL": inboxtest.NewTarget(t).URL, "WEIR_ALERT_SECRET": "whsec_" + strings.Repeat("a", 32)})
	w.hold("held", "")
	w.hold("lost", "").report("unknown", "")
	w.Exec(`INSERT INTO weir_alerts (type, project_id, period_key, data, due_at) VALUES ('test', 'p', 'test', '{}', now() + interval '1 hour')`)
	metrics := string(w.Call("", http.MethodGet, "/metrics", nil).Body)
	for _, want := range []string{
		`weir_open_actions{status="processing"} 1`, `weir_open_actions{status="unknown"} 1`, `weir_open_actions{status="failed"} 0`,
		"weir_escalated_actions 0", "weir_reconciliation_age_seconds ", "weir_alerts_waiting 1", "weir_alerts_oldest_seconds ",
	} {
		if !strings.Contains(metrics, "\n"+want) {
			t.Errorf("want %s in %s", want, metrics)
		}
	}
}
