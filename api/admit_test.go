package api_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir-limiter/weir/internal/apitest"
	"github.com/weir-limiter/weir/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func admitRun(s *apitest.Server, body string) apitest.Answer { return s.Hook("POST", "/admit", body) }

// limitWeek makes a project known and gives it a weekly limit.
func limitWeek(s *apitest.Server, project string, limit int, stop string) {
	s.Hook("PUT", "/directory", fmt.Sprintf(`{"instance":%q,"projects":[{"id":%q,"name":"","type":"team"}]}`, project, project)).Want(204)
	s.Admin("PUT", "/projects/"+project+"/rate-limit",
		fmt.Sprintf(`{"weeklyRateLimit":%d,"yearlyRateLimit":null,"lastAdminComment":null,"stopBehavior":%q}`, limit, stop)).Want(200).Has("applied", "true")
}

func TestEverySituationHasItsAnswer(t *testing.T) {
	t.Parallel()
	s := apitest.Start(t, nil)
	limitWeek(s, "hard", 1, "hard_stop")
	limitWeek(s, "soft", 0, "soft_stop")
	for _, c := range []struct {
		body                           string
		status                         int
		allowed, counted, reason, used string
	}{
		{`{"projectId":"free"}`, 200, "true", "true", "ok", "1"},
		{`{"projectId":"free","cost":5.0,"requestId":"r","other":{}}`, 200, "true", "true", "ok", "6"},
		{`{"projectId":"free","cost":5,"requestId":"r"}`, 200, "true", "false", "duplicate", "6"},
		{`{"projectId":"hard","count":false}`, 200, "true", "false", "ok", "0"},
		{`{"projectId":"hard","mode":"webhook","count":null,"cost":null}`, 200, "true", "true", "ok", "1"},
		{`{"projectId":"hard"}`, 429, "false", "false", "limit_reached", "1"},
		{`{"projectId":"soft"}`, 200, "true", "true", "soft_limit", "1"},
		{`{"projectId":"hard","mode":"manual"}`, 200, "true", "false", "exempt", ""},
		{`{"projectId":"hard","mode":"internal"}`, 200, "true", "false", "exempt", ""},
		{`{"projectId":"hard","mode":"evaluation"}`, 200, "true", "false", "exempt", ""},
		{`{"projectId":"hard","mode":"eval_run"}`, 200, "true", "false", "exempt", ""},
		{`{}`, 200, "true", "false", "no_project", ""},
		{`{"projectId":null}`, 200, "true", "false", "no_project", ""},
		{`{"projectId":""}`, 200, "true", "false", "no_project", ""},
	} {
		admitRun(s, c.body).Want(c.status).Has("allowed", c.allowed, "counted", c.counted, "reason", c.reason, "usage.weekly.used", c.used, "usage.daily", "")
	}

	rejected := admitRun(s, `{"projectId":"hard"}`)
	rejected.Has("usage.weekly.limit", "1", "usage.yearly.limit", "null", "message", "Weekly execution limit reached for project 'hard' (limit 1, used 1 in "+
		rejected.Get("usage.weekly.period").Str+"). Execution rejected; contact the platform team to adjust rate limits.")
	wait, _ := strconv.Atoi(rejected.Header.Get("Retry-After"))
	if off := time.Until(rejected.Get("usage.weekly.resetsAt").Time()) - time.Duration(wait)*time.Second; off > 0 || off < -time.Minute {
		t.Errorf("Retry-After of %d s is %s off the reset", wait, off)
	}
}

func TestOnlyTheExactWordFalseTurnsEnforcementOff(t *testing.T) {
	t.Parallel()
	for value, reason := range map[string]string{"false": "disabled", "FALSE": "ok"} {
		s := apitest.Start(t, map[string]string{"RATE_LIMIT_ENFORCEMENT_ENABLED": value})
		admitRun(s, `{"projectId":"p"}`).Want(200).Has("reason", reason)
	}
}

func TestBadRunsAreRefusedByField(t *testing.T) {
	t.Parallel()
	s := apitest.Start(t, nil)
	for body, message := range map[string]string{
		`{"projectId":"` + strings.Repeat("é", 51) + `"}`: "projectId must be at most 50 characters",
		`{"projectId":"a\u0000"}`:                         "projectId must not contain NUL",
		`{"projectId":7}`:                                 "projectId must be a string",
		`{"projectId":"p","cost":0}`:                      "cost must be between 1 and 1000000",
		`{"projectId":"p","cost":1000001}`:                "cost must be between 1 and 1000000",
		`{"projectId":"p","cost":1.5}`:                    "cost must be an integer",
		`{"projectId":"p","cost":"1"}`:                    "cost must be an integer",
		`{"projectId":"p","cost":1e400}`:                  "cost is out of range",
		`{"projectId":"p","count":"no"}`:                  "count must be true or false",
		`[]`:                                              "The body must be an object",
		``:                                                "The body is not valid JSON",
		`{"projectId":"p"} x`:                             "The body is not valid JSON",
		"{\"projectId\":\"\xff\"}":                        "The body is not valid JSON",
		`{"a":` + strings.Repeat("[", 20000):              "The body is not valid JSON",
	} {
		admitRun(s, `{}`) // so that the bad one comes on a connection that has left net/http
		if got := admitRun(s, body).Want(400).Get("error.message").Str; !strings.HasPrefix(got, message) {
			t.Errorf("%.60s: want %q, got %q", body, message, got)
		}
	}
	admitRun(s, `{"a":"`+strings.Repeat("x", 70_000)+`"}`).Want(413).Has("error.message", "The body must be at most 64 KiB")
	admitRun(s, `{"projectId":"`+strings.Repeat("é", 50)+`"}`).Want(200)
	admitRun(s, `{"projectId":"p"}`).Has("usage.weekly.used", "1")
}

func TestABatchIsDecidedInOrderOrRefusedWhole(t *testing.T) {
	t.Parallel()
	s := apitest.Start(t, nil)
	limitWeek(s, "p", 1, "hard_stop")
	batch := func(runs string) apitest.Answer { return s.Hook("POST", "/admit/batch", `{"runs":[`+runs+`]}`) }
	batch(`{"projectId":"p"},{"cost":0}`).Want(400).Has("error.message", "runs[1].cost must be between 1 and 1000000")
	batch(`{"projectId":"p"},{"mode":1}`).Want(400).Has("error.message", "runs[1].mode must be a string")
	batch(strings.Repeat(`{"projectId":"p"},`, 1000)+`{}`).Want(400).Has("error.message", "runs must have at most 1000 items")
	s.Hook("POST", "/admit/batch", `{}`).Want(400).Has("error.message", "runs is required")
	s.Hook("POST", "/admit/batch", `{"runs":5}`).Want(400).Has("error.message", "runs must be an array")
	batch(``).Want(200).Has("decisions", "[]")
	batch(`{"projectId":"p"},{},{"projectId":"p"}`).Want(200).Has("decisions.#.reason", `["ok","no_project","limit_reached"]`)
	batch(strings.Repeat(`{"projectId":"q"},`, 999)+`{"projectId":"q"}`).Want(200).Has("decisions.999.usage.yearly.used", "1000")
}

func TestTwoReplicasAdmitExactlyTheLimit(t *testing.T) {
	t.Parallel()
	pool := testenv.Pool(t)
	first := apitest.Start(t, map[string]string{"REDIS_URL": testenv.NewRedis(t).URL, "CUSTOM_DATABASE_URL": pool.Config().ConnString()})
	replicas := []*apitest.Server{first, apitest.Start(t, first.Env)}
	limitWeek(first, "p", 100, "hard_stop")
	var mu sync.Mutex
	var callers sync.WaitGroup
	statuses := map[int]int{}
	for i := range 640 {
		callers.Go(func() {
			status := admitRun(replicas[i%2], `{"projectId":"p"}`).Status
			mu.Lock()
			defer mu.Unlock()
			statuses[status]++
		})
	}
	callers.Wait()
	if statuses[http.StatusOK] != 100 || statuses[http.StatusTooManyRequests] != 540 {
		t.Errorf("want 100 allowed and 540 rejected, got %v", statuses)
	}
	for _, replica := range replicas {
		replica.Stop()
		if lines := strings.Count(replica.Logs(), "\n"); lines > 10 {
			t.Errorf("want a quiet log, got %d lines:\n%s", lines, replica.Logs())
		}
	}
	var counts []int64
	err := pool.QueryRow(t.Context(), `SELECT array_agg(count) FROM project_execution_usage`).Scan(&counts)
	if fmt.Sprint(counts) != "[100 100]" || err != nil {
		t.Errorf("want 100 for the week and the year in Postgres, got %v, %v", counts, err)
	}
}
