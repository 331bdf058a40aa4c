package api_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/weir-limiter/weir/internal/apitest"
	"github.com/weir-limiter/weir/internal/testenv"
)

const threeProjects = `{"projects":[
	{"id":"c","name":"billing","type":"team","workflowCount":4},
	{"id":"b","name":"Ann 100%","type":"personal","workflowCount":1},
	{"id":"a/+ x","name":"Billing","type":"team","workflowCount":0}]}`

func TestTheListIsSortedFilteredPagedAndLive(t *testing.T) {
	t.Parallel()
	s := apitest.Start(t, map[string]string{"WEIR_FLUSH_INTERVAL": "1h"})
	s.Hook("PUT", "/directory", threeProjects).Want(204)
	admitRun(s, `{"projectId":"c","cost":12}`)
	admitRun(s, `{"projectId":"unnamed"}`)
	admitRun(s, `{"projectId":"only checked","count":false}`)
	for query, ids := range map[string]string{
		"":                         `["b","a/+ x","c","unnamed"]`,
		"type=all&search=":         `["b","a/+ x","c","unnamed"]`,
		"type=team":                `["a/+ x","c"]`,
		"search=BILL":              `["a/+ x","c"]`,
		"search=%25":               `["b"]`,
		"search=%2F%2B":            `["a/+ x"]`,
		"search=_":                 `[]`,
		"page=2&pageSize=3":        `["unnamed"]`,
		"page=99999&type=personal": `[]`,
	} {
		s.Admin("GET", "/projects?"+query, nil).Want(200).Has("data.#.projectId", ids)
	}
	s.Admin("GET", "/projects?pageSize=3", nil).Has("pagination", `{"page":1,"pageSize":3,"totalItems":4,"totalPages":2}`, "degraded", "")
	s.Admin("GET", "/projects/c", nil).Want(200).Has("projectName", "billing", "workflowCount", "4", "weeklyExecutionCount", "12",
		"yearlyExecutionCount", "12", "weeklyRateLimit", "null", "stopBehavior", "null", "tenantId", "null")
	s.Admin("GET", "/projects/unnamed", nil).Has("projectName", "unnamed", "projectType", "null")
	s.Admin("GET", "/projects/a%2F+%20x", nil).Want(200).Has("projectName", "Billing")
	s.Admin("GET", "/projects/nobody", nil).Want(404).Has("error.message", "Project not found")
	s.Admin("GET", "/projects/%00", nil).Want(400)
	for _, query := range []string{"page=0", "page=x", "pageSize=101", "pageSize=0", "type=other", "search=%00", "search=" + strings.Repeat("x", 201)} {
		field, _, _ := strings.Cut(query, "=")
		if got := s.Admin("GET", "/projects?"+query, nil).Want(400).Get("error.message").Str; !strings.HasPrefix(got, field+" ") {
			t.Errorf("%.20s: want the field named, got %q", query, got)
		}
	}
}

func TestAProjectThatItsInstanceDropsLeavesTheListAndKeepsItsLimit(t *testing.T) {
	t.Parallel()
	s := apitest.Start(t, nil)
	s.Hook("PUT", "/directory", threeProjects).Want(204)
	limitWeek(s, "other", 0, "hard_stop")
	s.Hook("PUT", "/directory", `{"instance":"other","projects":[]}`).Want(204)
	s.Admin("GET", "/projects", nil).Has("data.#.projectId", `["b","a/+ x","c"]`)
	admitRun(s, `{"projectId":"other"}`).Want(429)
	for body, message := range map[string]string{
		`{}`:                                   "projects is required",
		`{"projects":[{"name":"x"}]}`:          "projects[0].id is required",
		`{"projects":[{"id":"x"},{"id":"x"}]}`: "projects[1].id is listed twice",
		`{"projects":[{"id":"x","type":"other"}]}`:  "projects[0].type must be personal or team",
		`{"projects":[{"id":"x","name":"\u0000"}]}`: "projects[0].name must not contain NUL",
	} {
		s.Hook("PUT", "/directory", body).Want(400).Has("error.message", message)
	}
	s.Admin("GET", "/projects", nil).Has("pagination.totalItems", "3")
}

func TestPutReplacesAndPatchChanges(t *testing.T) {
	t.Parallel()
	s := apitest.Start(t, nil)
	s.Hook("PUT", "/directory", threeProjects).Want(204)
	const path, valid = "/projects/c/rate-limit", `"weeklyRateLimit":5000.0,"yearlyRateLimit":200000,"lastAdminComment":"Pilot","stopBehavior":"soft_stop"`
	s.Admin("PUT", path, `{"unknown":1,`+valid+`}`).Want(200).Has("success", "true", "message", "Rate limit updated",
		"rateLimit.projectId", "c", "rateLimit.weeklyRateLimit", "5000", "rateLimit.lastAdminComment", "Pilot")
	for _, c := range [][3]string{
		{`"weeklyRateLimit":5000.0,`, ``, "weeklyRateLimit is required; null clears it"},
		{`"lastAdminComment":"Pilot",`, ``, "lastAdminComment is required; null clears it"},
		{`,"stopBehavior":"soft_stop"`, ``, "stopBehavior is required: hard_stop or soft_stop"},
		{`5000.0`, `"5000"`, "weeklyRateLimit must be an integer"},
		{`5000.0`, `0.5`, "weeklyRateLimit must be an integer"},
		{`5000.0`, `-1`, "weeklyRateLimit must be between 0 and 1000000, or null"},
		{`200000`, `100000001`, "yearlyRateLimit must be between 0 and 100000000, or null"},
		{`"soft_stop"`, `null`, "stopBehavior must be hard_stop or soft_stop"},
		{`Pilot`, strings.Repeat("😀", 2001), "lastAdminComment must be at most 2000 characters"},
		{`Pilot`, `\u0000`, "lastAdminComment must not contain NUL"},
	} {
		s.Admin("PUT", path, "{"+strings.Replace(valid, c[0], c[1], 1)+"}").Want(400).Has("error.message", c[2])
	}
	s.Admin("PUT", "/projects/nobody/rate-limit", "{"+valid+"}").Want(404).Has("error.message", "Project not found")
	s.Admin("PATCH", path, `{"yearlyRateLimit":null}`).Want(200)
	s.Admin("GET", "/projects/c", nil).Has("weeklyRateLimit", "5000", "yearlyRateLimit", "null", "lastAdminComment", "Pilot", "stopBehavior", "soft_stop")
	s.Admin("PUT", path, "{"+strings.Replace(valid, "Pilot", strings.Repeat("😀", 2000), 1)+"}").Want(200)
	s.Admin("PUT", path, `{"weeklyRateLimit":null,"yearlyRateLimit":null,"lastAdminComment":null,"stopBehavior":"hard_stop"}`).Want(200)
	s.Admin("GET", "/projects/c", nil).Has("weeklyRateLimit", "null", "lastAdminComment", "null", "stopBehavior", "hard_stop")

	s.Admin("PUT", "/projects/c/tenant", `{}`).Want(400)
	for _, tenant := range []string{`"acme"`, `null`} {
		s.Admin("PUT", "/projects/c/tenant", `{"tenantId":`+tenant+`}`).Want(200)
		s.Admin("GET", "/projects/c", nil).Has("tenantId", tenant)
	}
}

func TestAdminsAreToldWhichStoreIsDown(t *testing.T) {
	t.Parallel()
	database, _ := url.Parse(testenv.Database(t))
	postgres, redis := testenv.NewProxy(t, database.Host), testenv.NewProxy(t, testenv.NewRedis(t).Addr)
	database.Host = postgres.Addr
	s := apitest.Start(t, map[string]string{"CUSTOM_DATABASE_URL": database.String(), "REDIS_URL": "redis://" + redis.Addr})
	limitWeek(s, "p", 5, "hard_stop")
	admitRun(s, `{"projectId":"p"}`)
	s.Admin("GET", "/projects", nil)
	s.Admin("GET", "/status", nil).Want(200).Has("healthy", "true")

	postgres.Refuse()
	s.Admin("GET", "/projects", nil).Want(200).Has("degraded", "true", "data.0.weeklyRateLimit", "5", "data.0.weeklyExecutionCount", "1")
	s.Admin("PATCH", "/projects/p/rate-limit", `{"weeklyRateLimit":9}`).Want(503)
	s.Admin("GET", "/status", nil).Has("healthy", "false", "problems.0", "postgres is down")
	s.Call("", "GET", "/readyz", nil).Want(200).Has("stores", `{"postgres":"down","redis":"up"}`)

	redis.Refuse()
	s.Admin("GET", "/projects", nil).Want(200).Has("degraded", "true", "data.0.weeklyRateLimit", "null", "data.0.weeklyExecutionCount", "0")
	admitRun(s, `{"projectId":"p"}`).Want(200).Has("reason", "fail_open", "counted", "false", "usage", "")
	s.Call("", "GET", "/readyz", nil).Want(503)
	s.Call("", "GET", "/healthz", nil).Want(200)

	postgres.Pass()
	awaitAnswer(t, "applied", "false", func() apitest.Answer { return s.Admin("PATCH", "/projects/p/rate-limit", `{"weeklyRateLimit":1}`) })
	redis.Pass()
	awaitAnswer(t, "reason", "limit_reached", func() apitest.Answer { return admitRun(s, `{"projectId":"p","count":false}`) })
}
