package dispatch_test

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/weir-limiter/weir/internal/inboxtest"
	"github.com/weir-limiter/weir/internal/testenv"
)

// limit gives the project p so many runs more than the one that makes it known.
func limit(in *inboxtest.Inbox, runs int) {
	in.Hook("POST", "/admit", `{"projectId": "p"}`).Want(200)
	in.Admin("PATCH", "/projects/p/rate-limit", map[string]any{"yearlyRateLimit": runs + 1, "stopBehavior": "hard_stop"}).Want(200)
}

// counting answers as n8n does with the hook, and counts the runs that the hook rejects.
func counting(in *inboxtest.Inbox) *atomic.Int32 {
	var rejected atomic.Int32
	in.Target.Answer(func(w http.ResponseWriter, _ *http.Request, _ inboxtest.Delivery) {
		w.Header().Set("X-Weir-Project-Id", "p")
		w.Header().Set("X-Weir-Workflow-Id", "w")
		if in.Hook("POST", "/admit", `{"projectId": "p", "mode": "webhook"}`).Status != 200 {
			rejected.Add(1)
			w.Header().Set("X-Weir-Run", "rejected")
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
	return &rejected
}

func TestOnlyTheRunsThatAreLeftStartAndATopUpReleasesTheRest(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, map[string]string{"REDIS_URL": testenv.NewRedis(t).URL})
	in.Replica()
	limit(in, 3)
	rejected := counting(in)
	in.Source("s1", `{"projectId": "p"}`)
	in.Source("s2", `{"projectId": "p", "tenantId": "other"}`)
	fill(t, in, "s_", 100)
	in.Await("/dispatch/backlog", "total.waitingFor.quota", "97", "total.processing", "0")
	in.Settle()
	in.Target.WantCount(3)
	year := in.Hook("POST", "/admit", `{"projectId": "p", "count": false}`).Get("usage.yearly.period").Str
	in.Admin("POST", "/projects/p/top-ups", map[string]any{"period": year, "runs": 97}).Want(201)
	in.Count("status=completed", 101)
	if rejected.Load() != 0 {
		t.Errorf("want no run rejected, got %d", rejected.Load())
	}
}

func TestTheHooksMarkTeachesTheProject(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	limit(in, 3)
	counting(in)
	in.Source("s", "")
	fill(t, in, "s", 100)
	in.Await("/sources/s", "status.state", "quota", "status.projectId", "p")
	in.Await("/dispatch/backlog", "total.waitingFor.quota", "97", "total.processing", "0")
	in.Count("status=completed", 3)
	in.Source("s", `{"maxAge": "1h"}`).Has("status.projectId", "p")
	in.Admin("DELETE", "/projects/p/rate-limit", nil).Want(200)
	in.Count("status=completed", 100)
	in.Source("s", `{"target": {"url": "`+in.Target.URL+`/another"}}`).Has("status.projectId", "")
}

func TestRunsThatAreNotCountedYetStillUseTheQuota(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	limit(in, 3)
	// In queue mode, n8n before 2.40 answers first and asks the hook later.
	in.Target.Answer(status(200, started))
	in.Source("s", `{"projectId": "p"}`)
	in.Exec(`CREATE FUNCTION later() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.ended_at = NEW.ended_at + interval ''1 hour''; RETURN NEW; END';
		CREATE TRIGGER later BEFORE UPDATE ON weir_event_states FOR EACH ROW EXECUTE FUNCTION later()`)
	fill(t, in, "s", 100)
	in.Count("status=completed", 3)
	in.Settle()
	in.Target.WantCount(3)
}

func TestEventsFlowWithRedisDown(t *testing.T) {
	t.Parallel()
	redis := testenv.NewRedis(t)
	in := inboxtest.Start(t, map[string]string{"REDIS_URL": redis.URL})
	limit(in, 0)
	in.Source("s", `{"projectId": "p"}`)
	redis.Kill()
	in.Event(in.Send("s", "{}"), "completed")
}
