package admintest

import (
	"testing"
	"time"

	"github.com/weir-limiter/weir/internal/apitest"
)

func TestHistorySaysWhichWorkflowWasBlockedOnWhichDay(t *testing.T) {
	t.Parallel()
	a := start(t, nil)
	b := a.replica(map[string]string{"WEIR_FLUSH_INTERVAL": "1h"})
	a.limit("ops", object{"weeklyRateLimit": 5})
	run := func(w weir, workflow string, times int) {
		for range times {
			w.Hook("POST", "/admit", object{"projectId": "ops", "workflowId": workflow})
		}
	}
	run(a, "report", 1)
	a.setTime(wednesday.Add(day))
	run(b, "loop", 7)
	run(a, "report", 1)
	a.Hook("POST", "/admit", object{"projectId": "ops", "workflowId": "report", "mode": "manual"})
	b.Stop() // only this saves its tallies

	a.await(a.get("/projects/ops/usage?from=2030-03-05"), "data.#.used", "[0,1,4]")
	a.get("/projects/ops/usage")().Has("data.#", "30", "data.29.period", "2030-03-07", "data.29.rejected", "4")
	a.get("/projects/ops/workflows")().Has("data.#.workflowName", `["Runaway loop","Report"]`, "data.#.runs", "[4,1]", "data.#.rejected", "[3,1]")
	a.get("/projects/ops/workflows?from=2030-03-06&to=2030-03-06")().Has("data.#.workflowId", `["report"]`)
	for period, key := range map[string]string{"weekly": "2030-W10", "monthly": "2030-03", "yearly": "2030"} {
		holds(t, a.get("/projects/ops/usage?format=csv&from=2030-03-07&period="+period)(), "period,used,rejected,failedOpen\n"+key+",5,4,0\n")
	}
	for query, field := range map[string]string{"period=hourly": "period", "from=May": "from", "to=2030-13": "to", "from=2031": "from", "from=1999": "1000", "format=xls": "format"} {
		holds(t, a.get("/projects/ops/usage?"+query)().Want(400), field)
	}
	a.get("/projects/nobody/usage")().Want(404)
}

func beat(process string, more object) object {
	body := object{"process": process, "role": "main", "host": "host-" + process, "n8nVersion": "2.41.1", "durableCursors": true}
	for key, value := range more {
		body[key] = value
	}
	return body
}

func TestHistoryShowsOnceWhatAnOutageLetThrough(t *testing.T) {
	t.Parallel()
	a := start(t, nil)
	b := a.replica(nil)
	report := beat("p", object{"sequence": 2, "unchecked": []object{
		{"projectId": "ops", "workflowId": "loop", "mode": "webhook", "at": wednesday.Add(-day), "runs": 7},
		{"projectId": "ops", "workflowId": "loop", "mode": "manual", "at": wednesday, "runs": 100},
		{"projectId": nil, "workflowId": "loop", "mode": "webhook", "at": wednesday, "runs": 1},
	}})
	a.Hook("POST", "/heartbeat", report).Want(204)
	b.Hook("POST", "/heartbeat", report).Want(204)
	a.get("/processes")().Has("data.#.uncheckedRuns", "[8]")
	a.redis.Close()
	a.run("ops", 2).Has("reason", "fail_open")
	a.get("/projects/ops/usage?from=2030-03-05")().Has("data.#.failedOpen", "[7,2]", "data.#.used", "[0,0]")
	holds(t, a.Hook("POST", "/heartbeat", beat("p", object{"unchecked": []object{{"at": wednesday, "runs": 0}}})).Want(400), "unchecked[0].runs")
}

func TestTheStatusSaysWhetherLimitsAreStillEnforced(t *testing.T) {
	t.Parallel()
	w := start(t, nil)
	problems := func() apitest.Answer { return w.get("/status")() }
	healthy := func() {
		t.Helper()
		if found := problems().Get(`problems.#(%"*silent*")`); found.Exists() {
			t.Errorf("want no silent process, got %s", found)
		}
	}
	metrics := func() apitest.Answer { return w.Call("", "GET", "/metrics", nil) }
	age := func() {
		w.exec(`UPDATE weir_processes SET first_seen = first_seen - $1::interval, last_seen = last_seen - $1::interval`, 5*time.Minute)
	}
	w.Hook("POST", "/heartbeat", beat("one", nil)).Want(204)
	healthy()
	age()
	holds(t, problems().Has("healthy", "false"), "main on host-one has been silent")
	holds(t, metrics(), `weir_n8n_process_conditions{condition="silent",n8n_instance="default",role="main"} 1`)

	w.Hook("POST", "/heartbeat", beat("two", object{"n8nVersion": "3.0.0", "durableCursors": false})).Want(204)
	healthy()
	holds(t, problems(), "version 3.0.0", "version is untested", "durable cursors are off")
	holds(t, metrics(), `"untested_version",n8n_instance="default",role="main"} 1`, `"no_durable_cursors",n8n_instance="default",role="main"} 1`)

	// An upgrade that loses the hook: a clean stop, and nothing after it.
	w.Hook("POST", "/heartbeat", beat("two", object{"stopping": true})).Want(204)
	healthy()
	age()
	holds(t, problems(), "host-two has been silent")
	w.Admin("DELETE", "/processes/two", nil).Want(204)
	w.Admin("DELETE", "/processes/two", nil).Want(404)
	healthy()

	other := w.replica(map[string]string{"RATE_LIMIT_TIMEZONE": "Europe/Berlin"})
	other.Call("a-token-from-last-year", "POST", "/v1/heartbeat", beat("three", nil)).Want(401)
	other.get("/status")()
	holds(t, problems(), "127.0.0.1 has its token refused", "replicas differ in RATE_LIMIT_TIMEZONE: Europe/Berlin")
	holds(t, metrics(), "weir_refused_hooks 1", "weir_replica_zones 2")
	other.Stop()
	holds(t, metrics(), "weir_refused_hooks 0", "weir_replica_zones 1")
}
