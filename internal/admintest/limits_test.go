package admintest

import (
	"testing"

	"github.com/weir-limiter/weir/internal/apitest"
)

func TestAChangeWithNoKnownFieldIsRefused(t *testing.T) {
	t.Parallel()
	w := start(t, nil)
	w.Admin("PATCH", "/projects/ops/rate-limit", object{"weeklyLimit": 5}).Want(400)
	w.Admin("PUT", "/defaults", object{"team": object{"weekly": 5}}).Want(400)
	w.get("/projects/ops")().Has("limitSource", "null")
}

func TestFillingOneCellKeepsTheDefaultsOtherLimits(t *testing.T) {
	t.Parallel()
	w := start(t, nil)
	w.Admin("PUT", "/defaults", object{"personal": object{"dailyRateLimit": 100, "weeklyRateLimit": 500}}).Want(200)
	w.Admin("POST", "/limits/import", "id,daily,weekly\nann,,600\nbob,none,600\n").Want(200)
	w.get("/projects?type=personal")().Has("data.#.dailyRateLimit", "[100,null]", "data.#.weeklyRateLimit", "[600,600]")
	for _, again := range []string{"id,daily,weekly\nann,,600\nbob,none,600\n", string(w.get("/limits/export")().Body)} {
		w.Admin("POST", "/limits/import", again).Want(200).Has("changes", "[]")
	}
}

func TestOneDefaultLimitsEveryPersonalProjectOnEveryReplica(t *testing.T) {
	t.Parallel()
	a := start(t, nil)
	b := a.replica(nil)
	b.run("ann", 400).Want(200)
	a.Admin("PUT", "/defaults", object{"personal": object{"weeklyRateLimit": 500}}).Want(200).Has("personal.stopBehavior", "hard_stop", "team", "null")
	b.await(func() apitest.Answer { return b.check("ann") }, "usage.weekly.limit", "500")
	b.run("ann", 100).Want(200)
	b.run("ann", 1).Want(429)
	b.run("ops", 501).Want(200)
	b.Hook("POST", "/admit", object{"projectId": "new", "projectType": "personal", "cost": 501}).Want(429)
	a.get("/projects/bob")().Has("limitSource", "default", "weeklyRateLimit", "500")

	a.limit("ann", object{"weeklyRateLimit": 600})
	b.run("ann", 1).Want(200)
	a.get("/projects/ann")().Has("limitSource", "project")
	a.Admin("DELETE", "/projects/ann/rate-limit", nil).Want(200)
	b.run("ann", 1).Want(429)
	a.Admin("PUT", "/defaults", object{"personal": nil}).Want(200)
	b.await(func() apitest.Answer { return b.check("ann") }, "reason", "ok")
	a.get("/projects/ann")().Has("limitSource", "null")
	holds(t, a.Admin("PUT", "/defaults", object{"team": object{"dailyRateLimit": -1}}).Want(400), "team.dailyRateLimit")
}

func TestADailyLimitStopsARunawayLoopUntilMidnight(t *testing.T) {
	t.Parallel()
	w := start(t, nil)
	w.limit("ops", object{"dailyRateLimit": 100, "monthlyRateLimit": 150})
	w.Admin("PUT", "/projects/ops/rate-limit", object{"weeklyRateLimit": nil, "yearlyRateLimit": 10000, "lastAdminComment": nil, "stopBehavior": "hard_stop"}).
		Want(200).Has("rateLimit.dailyRateLimit", "100")
	w.run("ops", 100).Want(200).Has("usage.daily.period", "2030-03-06", "usage.monthly.period", "2030-03")
	holds(t, w.run("ops", 1).Want(429).Has("usage.daily.resetsAt", "2030-03-07T00:00:00Z", "usage.yearly.used", "100"), "Daily execution limit")
	w.setTime(wednesday.Add(day))
	w.run("ops", 50).Want(200)
	holds(t, w.run("ops", 1).Want(429), "Monthly execution limit")
}

func TestATopUpHoldsFromItsWeeksFirstRunAndLiftsTheYear(t *testing.T) {
	t.Parallel()
	w := start(t, nil)
	w.limit("ops", object{"weeklyRateLimit": 100, "yearlyRateLimit": 100})
	w.run("ops", 100).Want(200)
	w.Admin("POST", "/projects/ops/top-ups", object{"period": "2030-W11", "runs": 2000, "comment": "Migration"}).Want(201).Has("applied", "true")
	w.run("ops", 1).Want(429)
	w.redis.SetTime(wednesday.Add(4*day + day/2))
	w.run("ops", 2000).Want(200).Has("usage.weekly.period", "2030-W11", "usage.weekly.limit", "2100", "usage.yearly.limit", "2100")
	w.run("ops", 1).Want(429)

	id := w.Admin("POST", "/projects/ops/top-ups", object{"period": "2030", "runs": 5}).Want(201).Get("id").String()
	w.run("ops", 1).Want(200)
	w.get("/projects/ops/top-ups")().Has("data.#.period", `["2030","2030-W11"]`)
	w.Admin("DELETE", "/projects/ann/top-ups/"+id, nil).Want(404)
	w.Admin("DELETE", "/projects/ops/top-ups/"+id, nil).Want(200)
	w.run("ops", 1).Want(429)
	for _, period := range []string{"2030-W10", "2030-W53", "next week"} {
		holds(t, w.Admin("POST", "/projects/ops/top-ups", object{"period": period, "runs": 1}).Want(400), "period")
	}
}

func TestTheForecastFollowsThePaceSoFar(t *testing.T) {
	t.Parallel()
	w := start(t, nil)
	w.limit("ops", object{"weeklyRateLimit": 200})
	w.get("/projects/ops")().Has("projectedExhaustionAt", "null")
	w.run("ops", 10).Want(200)
	w.get("/projects/ops")().Has("projectedExhaustionAt", "null")
	w.run("ops", 90).Want(200) // half of the limit in two and a half days
	at := w.get("/projects/ops")().Get("projectedExhaustionAt").Time()
	if want := wednesday.Add(2*day + day/2); at.Before(want) || at.After(want.Add(day/24)) {
		t.Errorf("want %v, got %v", want, at)
	}
}

func TestEnforcementStopsAndResumesWithNoRestart(t *testing.T) {
	t.Parallel()
	a := start(t, nil)
	b := a.replica(nil)
	a.limit("ops", object{"weeklyRateLimit": 0})
	for _, step := range []struct{ mode, reason, counted string }{{"monitor", "soft_limit", "true"}, {"off", "disabled", "false"}, {"enforce", "limit_reached", "false"}} {
		a.Admin("PUT", "/enforcement", object{"mode": step.mode}).Want(200)
		a.check("ops").Has("reason", step.reason)
		b.await(func() apitest.Answer { return b.check("ops") }, "reason", step.reason)
		b.run("ops", 1).Has("reason", step.reason, "counted", step.counted)
	}
	a.Admin("PUT", "/enforcement", object{"mode": "on"}).Want(400)
	a.get("/audit?target=enforcement")().Has("data.#.after", `["enforce","off","monitor"]`)
}

func TestAProtectedWorkflowIsCountedAndNeverBlocked(t *testing.T) {
	t.Parallel()
	w := start(t, nil)
	w.limit("ops", object{"weeklyRateLimit": 0})
	run := object{"projectId": "ops", "workflowId": "report"}
	w.Admin("PUT", "/protected-workflows/report", nil).Want(200)
	w.Hook("POST", "/admit", run).Want(200).Has("counted", "true")
	w.run("ops", 1).Want(429)
	w.get("/protected-workflows")().Has("data.#.workflowId", `["report"]`)
	w.Admin("DELETE", "/protected-workflows/report", nil).Want(200)
	w.Hook("POST", "/admit", run).Want(429)
}

func TestLimitsGoThroughASpreadsheet(t *testing.T) {
	t.Parallel()
	w := start(t, nil)
	w.Admin("PUT", "/defaults", object{"personal": object{"weeklyRateLimit": 500}}).Want(200)
	w.limit("ops", object{"weeklyRateLimit": 10, "dailyRateLimit": 5, "lastAdminComment": "=1+1"})
	w.limit("bob", object{"weeklyRateLimit": 7})
	exported := w.get("/limits/export")().Want(200)
	holds(t, exported, "ann,Ann,personal,,,,,,\n", "ops,Ops,team,5,10,,,hard_stop,'=1+1\n")
	w.Admin("POST", "/limits/import", string(exported.Body)).Want(200).Has("changes", "[]", "unchanged", "3")

	edited := "\ufeffBudget 2030;;\r\n;;\r\nPROJECT ID;Weekly Rate Limit;Cost centre\r\nann;2 000;A\r\n;;\r\nops;20;B\r\nbob;;C\r\n"
	w.Admin("POST", "/limits/import?dryRun=true", edited).Want(200).Has("changes.#.line", "[4,6,7]", "ignoredColumns", `["Cost centre"]`,
		"changes.#.before.weeklyRateLimit", "[500,10,7]", "changes.#.after.weeklyRateLimit", "[2000,20,500]", "changes.#.after.inherited", "[false,false,true]")
	w.Admin("POST", "/limits/import?dry_run=true", edited).Want(400)
	w.Admin("POST", "/limits/import", "id;weekly\nann;9\nops;1.500\nnobody;3\nann;4\n").Want(400).Has("error.lines.#.line", "[3,4,5]")
	w.check("ann").Has("usage.weekly.limit", "500")

	w.Admin("POST", "/limits/import", edited).Want(200).Has("applied", "true")
	w.check("ann").Has("usage.weekly.limit", "2000")
	w.check("bob").Has("usage.weekly.limit", "500")
	w.get("/projects/ops")().Has("weeklyRateLimit", "20", "dailyRateLimit", "5", "lastAdminComment", "=1+1")
	w.get("/audit?target=ops")().Has("data.#.after.limits.weekly", "[20,10]")
	w.Admin("POST", "/limits/import", edited).Want(200).Has("changes", "[]")
}
