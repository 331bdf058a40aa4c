package budget_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir-limiter/weir/internal/apitest"
	"github.com/weir-limiter/weir/internal/double"
	"github.com/weir-limiter/weir/internal/inboxtest"
	"github.com/weir-limiter/weir/internal/testenv"
)

func put(in *inboxtest.Inbox, path string, requests int, per string) apitest.Answer {
	return in.Admin("PUT", "/providers/"+path, fmt.Sprintf(`{"limits": [{"requests": %d, "per": %q}]}`, requests, per))
}

func take(in *inboxtest.Inbox, token string, cost int) apitest.Answer {
	return in.Call(token, "POST", "/v1/providers/crm/take", map[string]int{"cost": cost})
}

func report(in *inboxtest.Inbox, token, body string) apitest.Answer {
	return in.Call(token, "POST", "/v1/providers/crm/report", body)
}

func TestChangesHoldOnEveryReplicaOnceTheyReturn(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	other, acme, slash := in.Replica(), in.Token("acme"), in.Token("a/b c")
	take(other, acme, 1).Want(404)
	put(in, "crm/tenants/acme", 5, "1h").Want(404)
	put(in, "crm", 3, "1h").Want(200).Has("provider", "crm", "limits.0.requests", "3")
	take(other, acme, 3).Has("allowed", "true", "retryAfterMs", "0", "reason", "ok")
	take(other, acme, 1).Has("allowed", "false", "reason", "rate")

	put(in, "crm/tenants/acme", 5, "1h").Want(200)
	take(other, acme, 2).Has("allowed", "true")
	take(other, acme, 1).Has("allowed", "false")
	other.Call(slash, "POST", "/v1/providers/crm/take", nil).Has("allowed", "true")
	in.Admin("GET", "/providers/crm/tenants/a%2Fb%20c/usage", nil).Has("limits.0.used", "1", "limits.0.requests", "3")
	in.Admin("GET", "/providers", nil).Has("data.0.overrides", "1", "data.0.breaker", "closed", "data.0.pacedForMs", "0")
	in.Admin("GET", "/providers/crm/tenants", nil).Has("data.#.tenantId", `["acme"]`)
	in.Admin("DELETE", "/providers/crm/tenants/acme", nil).Want(200)
	in.Admin("GET", "/providers/crm/tenants/acme", nil).Want(404)
	take(other, acme, 4).Want(400).Has("error.message", "cost is 4, but the budget of crm allows only 3 per 1h")

	in.Admin("DELETE", "/providers/crm", nil).Want(200)
	take(other, acme, 1).Want(404)
	put(in, "crm", 3, "1h")
	take(other, acme, 3).Has("allowed", "true")
	in.Admin("DELETE", "/tokens/"+in.Admin("GET", "/tokens?tenantId=acme", nil).Get("data.0.id").Str, nil).Want(200)
	take(other, acme, 1).Want(401)
	in.Admin("GET", "/audit?target=crm/acme", nil).Has("data.#.action", `["budget.delete","budget.update"]`, "data.1.before", "null")
}

func TestBadInputIsRefusedByName(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	token := in.Token("acme")
	refused := func(a apitest.Answer, start string) {
		t.Helper()
		if got := a.Want(400).Get("error.message").Str; !strings.HasPrefix(got, start) {
			t.Errorf("want a message that starts with %q, got %q", start, got)
		}
	}
	for limits, field := range map[string]string{
		``: "limits must", `{"per": "1s"}`: "limits[0].requests", `{"requests": 1.5, "per": "1s"}`: "limits[0].requests",
		`{"requests": 1}`: "limits[0].per", `{"requests": 1, "per": "1ms"}`: "limits[0].per", `{"requests": 1, "per": 10}`: "limits[0].per",
		`{"requests": 1, "per": "1s", "margin": "-1s"}`:               "limits[0].margin",
		`{"requests": 1, "per": "1m"}, {"requests": 2, "per": "60s"}`: "limits[1].per",
		strings.Repeat(`{},`, 8) + `{}`:                               "limits must",
	} {
		refused(in.Admin("PUT", "/providers/crm", `{"limits": [`+limits+`]}`), field)
	}
	refused(put(in, "a%20b", 1, "1s"), "provider must")
	put(in, "crm", 10, "1h").Want(200)
	for _, cost := range []int{0, -1, 11, 1 << 40} {
		refused(take(in, token, cost), "cost ")
	}
	refused(report(in, token, `{"headers": {}}`), "status must")
	refused(report(in, token, `{"status": 200, "headers": []}`), "headers must")
	refused(in.Admin("PUT", "/sources/s", inboxtest.Spec(t, in.Target.URL, `{"provider": "crm", "providerCost": 11}`)), "providerCost is 11")
	in.Source("s", `{"provider": "crm", "providerCost": 10}`)
	put(in, "crm", 9, "1h").Want(409)
	take(in, token, 10).Has("allowed", "true")
}

// Each replica has callers that take as fast as they are let, for a tenant that is left alone and for one that the provider throttles.
func TestThreeReplicasFillABudgetAndNeverPassIt(t *testing.T) {
	t.Parallel()
	const windows = 2
	provider := double.New(double.Config{Requests: 100, Per: 10 * time.Second})
	server := httptest.NewServer(provider)
	defer server.Close()
	in := inboxtest.Start(t, map[string]string{"REDIS_URL": testenv.NewRedis(t).URL})
	replicas, busy, throttled := []*inboxtest.Inbox{in, in.Replica(), in.Replica()}, in.Token("busy"), in.Token("throttled")
	put(in, "crm", 100, "10s").Want(200)

	var orders atomic.Int32
	var callers sync.WaitGroup
	for i := range 9 {
		callers.Go(func() {
			for replica := replicas[i%3]; orders.Load() <= 100*windows && !t.Failed(); {
				grant := take(replica, busy, 1).Want(200)
				if grant.Get("allowed").Bool() {
					order := map[string]string{"tenantId": "busy", "idempotencyKey": fmt.Sprint(orders.Add(1))}
					testenv.Call(t, http.MethodPost, server.URL+"/orders", "", order, nil)
					continue
				}
				grant.Has("reason", "rate")
				report(replica, throttled, `{"status": 429, "headers": {"Retry-After": "60"}}`).Want(200)
				take(replica, throttled, 1).Has("allowed", "false", "reason", "held")
				time.Sleep(min(time.Duration(grant.Get("retryAfterMs").Int())*time.Millisecond, time.Second))
			}
		})
	}
	callers.Wait()
	first, _ := provider.Order("busy", "1")
	last, _ := provider.Order("busy", fmt.Sprint(100*windows+1))
	used := windows * 10 / last.At.Sub(first.At).Seconds()
	t.Logf("used %.1f%% of the budget: %+v", 100*used, provider.Stats())
	if violations := provider.Stats().Violations; violations > 0 || used < 0.9 {
		t.Errorf("want no violation and 90%% of the budget used, got %d and %.1f%%", violations, 100*used)
	}
}

func TestASourceIsReleasedNoFasterThanItsBudget(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Replica()
	put(in, "crm", 12, "1h")
	in.Source("a", `{"provider": "crm", "providerCost": 2}`)
	in.Source("b", `{"provider": "crm", "providerCost": 2}`)
	in.Source("other", `{"provider": "crm", "tenantId": "other"}`)
	in.Event(in.Send("other", "{}"), "completed")
	in.Admin("GET", "/providers/crm/tenants/other/usage", nil).Has("limits.0.used", "1")

	in.Control("provider/crm", "paused")
	var last string
	for range 10 {
		in.Send("a", "{}")
		last = in.Send("b", "{}")
	}
	in.Control("provider/crm", "active")
	in.Count("status=completed&source=a", 3)
	in.Count("status=completed&source=b", 3)
	in.Event(last, "pending", "waitingFor", "rate")
	in.Admin("GET", "/dispatch/backlog", nil).Has("total.waitingFor.rate", "14")
	in.Event(in.Send("other", "{}"), "completed")
	in.Target.WantCount(8)

	put(in, "crm/tenants/acme", 100, "1h")
	in.Count("status=completed&tenantId=acme", 20)
	in.Admin("GET", "/providers/crm/tenants/acme/usage", nil).Has("limits.0.used", "40")
}

func TestSourcesWaitForAHoldAndForTheBreaker(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	token := in.Token("acme")
	put(in, "crm", 100, "1h")
	in.Source("s", `{"provider": "crm"}`)
	in.Source("other", `{"provider": "crm", "tenantId": "other"}`)
	report(in, token, `{"status": 429, "headers": {"Retry-After": 3600}}`).Has("retryAfterMs", "3600000")
	id := in.Send("s", "{}")
	in.Event(in.Send("other", "{}"), "completed")
	in.Event(id, "pending", "waitingFor", "rate")

	for range 4 {
		report(in, token, `{"status": 502}`).Has("breaker", "closed")
	}
	report(in, token, `{"status": 502}`).Has("breaker", "open")
	in.Event(id, "pending", "waitingFor", "breaker")
	in.Admin("GET", "/status", nil).Has("healthy", "false")
	metrics := string(in.Call("", "GET", "/metrics", nil).Body)
	for _, line := range []string{
		`weir_provider_breaker_open{provider="crm"} 1`, `weir_provider_responses_total{provider="crm",status="502"} 5`,
		`weir_provider_takes_total{provider="crm",reason="ok"} 1`,
	} {
		if !strings.Contains(metrics, line) {
			t.Errorf("the metrics lack %s", line)
		}
	}
	in.Admin("POST", "/providers/crm/release", nil).Want(204)
	in.Admin("POST", "/providers/crm/tenants/acme/release", nil).Want(204)
	in.Event(id, "completed")
}

func TestWhileRedisIsAwayTakesFailOpenAndBoundSourcesWait(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string][2]func(*testenv.Redis){
		"killed": {(*testenv.Redis).Kill, (*testenv.Redis).Start}, "frozen": {(*testenv.Redis).Freeze, (*testenv.Redis).Thaw},
	} {
		t.Run(name, func(t *testing.T) {
			server := testenv.NewRedis(t)
			in := inboxtest.Start(t, map[string]string{"REDIS_URL": server.URL, "WEIR_DECISION_TIMEOUT": "1s"})
			token := in.Token("acme")
			put(in, "crm", 100, "1s")
			in.Source("bound", `{"provider": "crm"}`)
			in.Source("free", "")
			fault[0](server)
			take(in, token, 1).Has("allowed", "true", "reason", "fail_open")
			report(in, token, `{"status": 500}`).Has("breaker", "unknown")
			id := in.Send("bound", "{}")
			in.Event(in.Send("free", "{}"), "completed")
			in.Event(id, "pending", "waitingFor", "rate")
			in.Admin("GET", "/sources/bound", nil).Has("status.reason", "redis_away")
			in.Admin("GET", "/providers/crm", nil).Has("breaker", "unknown")
			fault[1](server)
			in.Event(id, "completed")
		})
	}
}

func TestTakesGoOnWithoutPostgres(t *testing.T) {
	t.Parallel()
	database := testenv.NewPostgres(t)
	in := inboxtest.Start(t, map[string]string{"CUSTOM_DATABASE_URL": database.URL})
	token := in.Token("acme")
	put(in, "crm", 2, "1h")
	take(in, token, 1).Has("reason", "ok")
	database.Stop()
	in.Admin("GET", "/providers", nil).Want(503)
	take(in, token, 1).Has("reason", "ok")
	take(in, token, 1).Has("reason", "rate")
	database.Start()
}
