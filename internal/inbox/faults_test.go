package inbox_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir-limiter/weir/internal/inboxtest"
	"github.com/weir-limiter/weir/internal/testenv"
)

var sender = &http.Client{Timeout: time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: 100}}

type ack struct {
	ID        string
	Duplicate bool
}

// post sends an event once. The ack is empty unless the answer was 200.
func post(base, source, key string) (a ack) {
	request, _ := http.NewRequest(http.MethodPost, base+"/in/"+source, strings.NewReader("{}"))
	request.Header.Set("Authorization", "Bearer "+inboxtest.Secret)
	request.Header.Set("Idempotency-Key", key)
	if response, err := sender.Do(request); err == nil {
		defer func() { _ = response.Body.Close() }()
		if body, _ := io.ReadAll(response.Body); response.StatusCode == http.StatusOK {
			_ = json.Unmarshal(body, &a)
		}
	}
	return a
}

func timesDelivered(target *inboxtest.Target) map[string]int {
	times := map[string]int{}
	for _, d := range target.Got() {
		times[d.ID]++
	}
	return times
}

func TestEventsSentThreeTimesAtOnceThroughTwoReplicasAreStoredAndDeliveredOnce(t *testing.T) {
	const events = 10_000
	in := inboxtest.Start(t, nil)
	replicas := []string{in.URL, in.Replica().URL}
	in.Source("s", "")
	var next atomic.Int32
	var senders sync.WaitGroup
	for range 24 {
		senders.Go(func() {
			for n := next.Add(1); n <= events; n = next.Add(1) {
				var acks [3]ack
				var copies sync.WaitGroup
				for i := range acks {
					copies.Go(func() { acks[i] = post(replicas[(int(n)+i)%2], "s", fmt.Sprint(n)) })
				}
				copies.Wait()
				firsts := 0
				for _, a := range acks {
					if !a.Duplicate {
						firsts++
					}
				}
				if firsts != 1 || acks[0].ID == "" || acks[0].ID != acks[1].ID || acks[0].ID != acks[2].ID {
					t.Errorf("want one id, new only once, got %+v", acks)
					return
				}
			}
		})
	}
	senders.Wait()
	in.Target.Await(events)
	in.Count("status=completed", events)
	in.Count("", events)
	in.Target.WantCount(events)
	if got := len(timesDelivered(in.Target)); got != events {
		t.Errorf("want %d different events delivered, got %d", events, got)
	}
}

func TestNoAcknowledgedEventIsLostOrRepeatedWhenAReplicaAndPostgresDie(t *testing.T) {
	t.Parallel()
	postgres, target := testenv.NewPostgres(t), inboxtest.NewTarget(t)
	target.Answer(func(http.ResponseWriter, *http.Request, inboxtest.Delivery) {
		time.Sleep(rand.N(20 * time.Millisecond))
	})
	env := map[string]string{"CUSTOM_DATABASE_URL": postgres.URL, "REDIS_URL": testenv.NewRedis(t).URL, "WEIR_ENCRYPTION_KEY": inboxtest.Key}
	replicas := []*testenv.Weir{testenv.StartWeir(t, env), testenv.StartWeir(t, env)}
	sources := map[string]string{"once": `{"target": {"timeout": "3s"}}`, "again": `{"target": {"timeout": "3s", "idempotent": true}}`}
	for name, more := range sources {
		testenv.Call(t, "PUT", replicas[0].URL+"/ui-api/admin/sources/"+name, testenv.AdminToken, inboxtest.Spec(t, target.URL, more), nil)
	}
	// The slots of a dead replica stay taken until its leases end.
	testenv.Call(t, "PUT", replicas[0].URL+"/ui-api/admin/dispatch/limits/global/all", testenv.AdminToken, `{"maxActive": 200}`, nil)

	load, stop := context.WithCancel(t.Context())
	var acked sync.Map
	var senders sync.WaitGroup
	defer senders.Wait()
	defer stop()
	for i := range 8 {
		senders.Go(func() {
			for n := 0; load.Err() == nil; time.Sleep(10 * time.Millisecond) {
				source := []string{"once", "again"}[n%2]
				// As a provider does, it sends an event until that is acknowledged.
				if a := post(replicas[rand.N(2)].URL, source, fmt.Sprint(i, "-", n)); a.ID != "" {
					acked.Store(a.ID, source)
					n++
				}
			}
		})
	}
	for _, fault := range []func(){replicas[0].Kill, replicas[0].Start, func() { postgres.Kill(); postgres.Start() }, replicas[1].Kill, replicas[1].Start, stop} {
		target.Await(len(target.Got()) + 150)
		fault()
	}
	senders.Wait()

	conn, err := pgx.Connect(t.Context(), postgres.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close(t.Context()) }()
	var statuses map[string]string
	testenv.Eventually(t, func() error {
		return conn.QueryRow(t.Context(), `SELECT json_object_agg(id, status) FROM weir_event_states
			HAVING count(*) FILTER (WHERE status IN ('pending', 'processing')) = 0`).Scan(&statuses)
	})
	times, counts := timesDelivered(target), map[string]int{}
	acked.Range(func(id, source any) bool {
		status, n := statuses[id.(string)], times[id.(string)]
		counts[fmt.Sprintf("%s %s, delivered %d times", source, status, n)]++
		if ok := status == "completed" && (n == 1 || n > 1 && source == "again") || status == "unknown" && n <= 1 && source == "once"; !ok {
			t.Errorf("event %s of source %s is %q, and was delivered %d times", id, source, status, n)
		}
		return true
	})
	t.Log(counts)
}

// behindProxy starts a service whose way to Postgres can be broken.
func behindProxy(t *testing.T) (*inboxtest.Inbox, *testenv.Proxy) {
	t.Helper()
	address, _ := url.Parse(testenv.Database(t))
	proxy := testenv.NewProxy(t, address.Host)
	address.Host = proxy.Addr
	return inboxtest.Start(t, map[string]string{"CUSTOM_DATABASE_URL": address.String()}), proxy
}

func TestWithPostgresAwaySendersGet503AndOutcomesAreKept(t *testing.T) {
	t.Parallel()
	in, proxy := behindProxy(t)
	in.Target.Answer(inboxtest.Hold)
	in.Source("s", "")
	id := in.Send("s", "{}")
	d := in.Target.Await(1)[0]
	proxy.Refuse()
	d.Release()
	for _, source := range []string{"s", "perhaps-new"} {
		if got := in.Post(source, "{}").Want(503).Header.Get("Retry-After"); got == "" {
			t.Error("want Retry-After, got none")
		}
	}
	proxy.Pass()
	in.Event(id, "completed")
	in.Count("", 1)
}

func TestAClaimWhoseCommitIsNotAnsweredIsDeliveredOnce(t *testing.T) {
	t.Parallel()
	in, proxy := behindProxy(t)
	in.Source("s", "")
	in.Event(in.Send("s", "{}"), "completed")
	// Only the last step of a round that has claimed something carries the shares.
	proxy.LoseReplyTo(`"/event":`)
	in.Event(in.Send("s", "{}"), "completed")
	in.Target.WantCount(2)
	if proxy.Lost() != 1 {
		t.Errorf("want one reply lost, got %d", proxy.Lost())
	}
}

func TestOnShutdownDeliveriesGetABoundedTime(t *testing.T) {
	t.Parallel()
	for _, c := range [][2]string{{"1h", "completed"}, {"50ms", "unknown"}} {
		in := inboxtest.Start(t, map[string]string{"WEIR_DRAIN_TIMEOUT": c[0]})
		in.Target.Answer(inboxtest.Hold)
		in.Source("s", "")
		id := in.Send("s", "{}")
		d := in.Target.Await(1)[0]
		go in.Stop()
		if c[1] == "completed" {
			testenv.Eventually(t, func() error {
				if got := in.Call("", "GET", "/readyz", nil); got.Status != 503 {
					return fmt.Errorf("want it draining, got %s", got.Body)
				}
				return nil
			})
			d.Release()
		}
		in.Stop()
		in.Replica().Admin("GET", "/events/"+id, nil).Has("status", c[1])
	}
}
