//go:build n8n

package n8ntest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/weir-limiter/weir/internal/inboxtest"
	"github.com/weir-limiter/weir/internal/testenv"
)

// inboxStack is n8n with the hook, behind Weir's inbox.
type inboxStack struct {
	*N8N
	in *inboxtest.Inbox
	// follows is false where the hook cannot follow a delivery.
	follows bool
}

func TestInbox(t *testing.T) {
	for _, version := range []string{New, Old} {
		for _, mode := range []string{"regular", "queue"} {
			t.Run(version+"-"+mode, func(t *testing.T) {
				s := inboxStack{follows: version == New || mode == "regular"}
				s.in = inboxtest.Start(t, map[string]string{"REDIS_URL": testenv.NewRedis(t).URL})
				s.N8N = Start(t, Options{Version: version, Queue: mode == "queue", Env: HookEnv(t, s.in.URL)})
				steps := []func(*testing.T){s.quota, s.unconfirmed}
				if s.follows {
					steps = []func(*testing.T){s.capOfFour, s.failure, s.sleeper, s.quota, s.learnedQuota}
				}
				if mode == "regular" {
					steps = append(steps, s.burstWithRestarts)
				}
				// They share t, which the service reports to.
				for _, step := range steps {
					step(t)
				}
			})
		}
	}
}

// work is a server that a workflow calls with its event's id. It shows what ran, and how much at once.
type work struct {
	url       string
	mu        sync.Mutex
	runs      map[string]int
	now, peak int
}

func newWork(t *testing.T, takes time.Duration, status int) *work {
	w := &work{runs: map[string]int{}}
	move := func(by int) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.now += by
		w.peak = max(w.peak, w.now)
	}
	server := httptest.NewServer(http.HandlerFunc(func(answer http.ResponseWriter, r *http.Request) {
		w.mu.Lock()
		w.runs[r.URL.Query().Get("event")]++
		w.mu.Unlock()
		move(1)
		time.Sleep(takes)
		move(-1)
		answer.WriteHeader(status)
	}))
	t.Cleanup(server.Close)
	w.url = server.URL
	return w
}

func (w *work) node() Node {
	return Node{"httpRequest", 4.2, object{"url": "=" + w.url + "/?event={{ $json.headers['x-weir-event-id'] }}"}}
}

func (w *work) seen() (events, runs, peak int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, n := range w.runs {
		runs += n
	}
	return len(w.runs), runs, w.peak
}

// route publishes a workflow that answers at once, and points a source of the same name at it.
func (s inboxStack) route(t *testing.T, u *User, name, more string, nodes ...Node) {
	t.Helper()
	u.Publish(t, Chain(name, append([]Node{OnWebhook(name)}, nodes...)...))
	address := s.WebhookURL + "/webhook/" + name
	s.in.Admin("PUT", "/sources/"+name, inboxtest.Spec(t, address, more)).Want(200)
}

func (s inboxStack) send(source string, events int) {
	for range events {
		s.in.Send(source, "{}")
	}
}

func (s inboxStack) capOfFour(t *testing.T) {
	w := newWork(t, 500*time.Millisecond, 200)
	s.route(t, s.Owner, "capped", "", w.node())
	s.in.Limit("source/capped", 4)
	s.send("capped", 40)
	s.in.Count("source=capped&status=completed", 40)
	s.in.Admin("GET", "/events?source=capped&pageSize=100", nil).Has("data.#(confirmed==false)", "")
	events, runs, peak := w.seen()
	if t.Logf("at most %d ran at once", peak); events != 40 || runs != 40 || peak > 4 {
		t.Errorf("want 40 events run once, at most 4 at a time; got %d runs of %d, %d at a time", runs, events, peak)
	}
}

func (s inboxStack) failure(t *testing.T) {
	s.route(t, s.Owner, "failing", "", newWork(t, 0, 500).node())
	e := s.in.Event(s.in.Send("failing", "{}"), "failed").Has("reason", "workflow_failed", "attempts.@reverse.0.detail", "at the node 1")
	if e.Get("attempts.@reverse.0.executionId").Str == "" {
		t.Errorf("want the execution's id, got %s", e.Body)
	}
}

func (s inboxStack) sleeper(t *testing.T) {
	witness := NewWitness(t)
	s.route(t, s.Owner, "sleeping", "", witness.Node(), WaitForResume())
	id := s.in.Send("sleeping", "{}")
	s.in.Event(id, "processing", "reason", "execution_waiting")
	testenv.Eventually(t, func() error {
		reply, _ := Send("POST", witness.Visits()[0].Get("resume"))
		return equal("the status of resuming", 200, reply.Status)
	})
	s.in.Event(id, "completed")
}

func (s inboxStack) unconfirmed(t *testing.T) {
	s.route(t, s.Owner, "plain", "")
	s.in.Event(s.in.Send("plain", "{}"), "completed").Has("confirmed", "false")
	s.in.Await("/sources/plain", "status.unconfirmed", "true")
}

func (s inboxStack) quota(t *testing.T) { s.threeRunsLeft(t, "named", true) }

func (s inboxStack) learnedQuota(t *testing.T) { s.threeRunsLeft(t, "learned", false) }

func (s inboxStack) threeRunsLeft(t *testing.T, name string, named bool) {
	u, w, more := s.Invite(t, name), newWork(t, 0, 200), ""
	u.RunManually(t, u.Create(t, Chain(name+"-first", OnClick())), "0")
	project := "/projects/" + u.ProjectID
	testenv.Eventually(t, func() error {
		return equal("the status of setting a limit", 200, s.in.Admin("PATCH", project+"/rate-limit", `{"yearlyRateLimit": 3}`).Status)
	})
	if named {
		more = fmt.Sprintf(`{"projectId": %q}`, u.ProjectID)
	}
	s.route(t, u, name, more, w.node())
	s.send(name, 100)
	lane := "lanes.#(source==" + name + ")"
	s.in.Await("/dispatch/backlog", lane+".waitingFor.quota", "97", lane+".processing", "0")
	ran := func(want int) {
		s.in.Count("status=completed&source="+name, want)
		testenv.Eventually(t, func() error {
			events, runs, _ := w.seen()
			return equal("events and runs", [2]int{want, want}, [2]int{events, runs})
		})
	}
	ran(3)
	year := s.in.Hook("POST", "/admit", object{"projectId": u.ProjectID, "count": false}).Get("usage.yearly.period").Str
	s.in.Admin("POST", project+"/top-ups", object{"period": year, "runs": 97}).Want(201)
	ran(100)
}

// burstWithRestarts stops n8n in good order a third of the way in, and kills it at two thirds.
func (s inboxStack) burstWithRestarts(t *testing.T) {
	w := newWork(t, 50*time.Millisecond, 200)
	s.route(t, s.Owner, "burst", `{"target": {"callbackTimeout": "45s"}}`, w.node())
	var senders sync.WaitGroup
	for range 3 {
		senders.Go(func() {
			for n := range 500 {
				s.in.Send("burst", "{}", "Idempotency-Key", fmt.Sprint(n))
			}
		})
	}
	var slowest time.Duration
	askEditorUntil := func(done func() error) {
		for deadline := time.Now().Add(patience); done() != nil; time.Sleep(200 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal(done())
			}
			began := time.Now()
			s.Owner.Do(t, "GET", "/rest/workflows", nil, nil)
			slowest = max(slowest, time.Since(began))
		}
	}
	// In a burst, n8n may time out and crash as it exits, also without the hook. So its status proves nothing here.
	terminate := func() { t.Log("exit after SIGTERM:", s.processes[0].stop(t)) }
	for i, stop := range []func(){terminate, s.Kill} {
		askEditorUntil(func() error {
			events, _, _ := w.seen()
			return equal("enough have run", true, events > 160*(i+1))
		})
		stop()
		s.Start(t)
	}
	senders.Wait()
	askEditorUntil(func() error {
		return equal("open events", 0, s.in.Admin("GET", "/events?source=burst&status=pending,processing", nil).Get("pagination.totalItems").Int())
	})

	outcomes := map[string]int{}
	w.mu.Lock()
	defer w.mu.Unlock()
	for page := 1; page <= 5; page++ {
		for _, e := range s.in.Admin("GET", fmt.Sprint("/events?source=burst&pageSize=100&page=", page), nil).Has("pagination.totalItems", "500").Get("data").Array() {
			status, runs := e.Get("status").Str, w.runs[e.Get("id").Str]
			outcomes[fmt.Sprintf("%s (%s), ran %d", status, e.Get("reason").Str, runs)]++
			if runs > 1 || status == "completed" && runs == 0 || status != "completed" && !e.Get("nextStep").Exists() {
				t.Errorf("ran %d times: %s", runs, e.Raw)
			}
		}
	}
	t.Logf("%v; the editor's slowest answer took %s", outcomes, slowest)
}
