package dispatch_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/weir-limiter/weir/internal/inboxtest"
)

func fill(t *testing.T, in *inboxtest.Inbox, sources string, n int) {
	t.Helper()
	inboxtest.Fill(t, in.DB(), inboxtest.Backlog{Sources: sources, Events: n})
}

func TestABulkBacklogDelaysNeitherAnotherTenantNorALiveEvent(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Target.Answer(inboxtest.Hold)
	in.Source("import", `{"class": "bulk"}`)
	in.Source("other-bulk", `{"class": "bulk", "tenantId": "b"}`)
	in.Source("other-event", `{"tenantId": "c"}`)
	in.Source("calls", `{"class": "live", "tenantId": "d"}`)
	in.Limit("global/all", 8)
	fill(t, in, "import", 100_000)
	n := len(in.Target.Await(7))

	for i, source := range []string{"other-bulk", "other-event", "other-bulk"} {
		id := in.Send(source, "{}")
		in.Event(id, "pending").Has("waitingFor", "turn")
		in.Target.Got()[2*i].Release()
		if n++; in.Target.Await(n)[n-1].ID != id {
			t.Fatalf("want %s to take the next free slot, got %s", source, in.Target.Got()[n-1].URL)
		}
		in.Target.Got()[2*i+1].Release()
		n++
		in.Target.Await(n)
	}
	in.Event(in.Send("calls", "{}"), "processing")
	in.Count("status=processing", 8)
}

func TestBusyClassesShareByWeightAndTenantsEqually(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Control("global/all", "paused")
	in.Limit("global/all", 1)
	in.Source("a1", `{"tenantId": "a"}`)
	in.Source("a2", `{"tenantId": "a"}`)
	in.Source("b", `{"tenantId": "b"}`)
	in.Source("bulk", `{"class": "bulk"}`)
	fill(t, in, "%", 400)
	in.Replica()
	in.Control("global/all", "active")
	got := map[string]int{}
	for _, d := range in.Target.Await(100)[:100] {
		got[d.URL.Path]++
	}
	for path, want := range map[string]int{"/a1": 20, "/a2": 20, "/b": 40, "/bulk": 20} {
		if got[path] < want-1 || got[path] > want+1 {
			t.Errorf("want about %d of 100 for %s, got %v", want, path, got)
		}
	}
}

// gauge watches how many deliveries are at a target at once.
type gauge struct {
	mu        sync.Mutex
	now, peak map[string]int
}

func watch(target *inboxtest.Target, scopes func(inboxtest.Delivery) []string) *gauge {
	g := &gauge{now: map[string]int{}, peak: map[string]int{}}
	move := func(d inboxtest.Delivery, by int) {
		g.mu.Lock()
		defer g.mu.Unlock()
		for _, scope := range scopes(d) {
			g.now[scope] += by
			g.peak[scope] = max(g.peak[scope], g.now[scope])
		}
	}
	target.Answer(func(_ http.ResponseWriter, _ *http.Request, d inboxtest.Delivery) {
		move(d, 1)
		time.Sleep(rand.N(10 * time.Millisecond))
		move(d, -1)
	})
	return g
}

func (g *gauge) wantAtMost(t *testing.T, limits map[string]int) {
	t.Helper()
	g.mu.Lock()
	defer g.mu.Unlock()
	for scope, limit := range limits {
		if g.peak[scope] < 1 || g.peak[scope] > limit {
			t.Errorf("want 1 to %d at once in %s, got %d", limit, scope, g.peak[scope])
		}
	}
}

func TestLimitsHoldAcrossThreeReplicas(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	replicas := []*inboxtest.Inbox{in, in.Replica(), in.Replica()}
	scopes := map[string][]string{}
	for i := range 6 {
		name, tenant, class := fmt.Sprint("s", i), fmt.Sprint("t", i%3), []string{"event", "bulk"}[i%2]
		in.Source(name, fmt.Sprintf(`{"tenantId": %q, "class": %q}`, tenant, class))
		scopes["/"+name] = []string{"global/all", "tenant/" + tenant, "class/" + class, "source/" + name}
	}
	limits := map[string]int{"global/all": 7, "tenant/t0": 2, "class/bulk": 3, "source/s2": 1}
	for scope, limit := range limits {
		in.Limit(scope, limit)
	}
	g := watch(in.Target, func(d inboxtest.Delivery) []string { return scopes[d.URL.Path] })
	var senders sync.WaitGroup
	for i := range 18 {
		senders.Go(func() {
			for range 40 {
				replicas[i/6].Send(fmt.Sprint("s", i%6), "{}")
			}
		})
	}
	senders.Wait()
	in.Count("status=completed", 720)
	in.Target.WantCount(720)
	g.wantAtMost(t, limits)
}

func TestARowThatCommitsLateNeitherBreaksTheCapNorIsLeftBehind(t *testing.T) {
	t.Parallel()
	in, ctx := inboxtest.Start(t, nil), context.Background()
	in.Target.Answer(inboxtest.Hold)
	in.Source("s", "")
	in.Limit("source/s", 2)
	tx, err := in.DB().Begin(ctx)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = tx.Rollback(ctx) }()
	const early = "00000000-0000-7000-8000-000000000001"
	if _, err := tx.Exec(ctx, `INSERT INTO weir_events (id, receipt, size, source, body) VALUES ('`+early+`', '`+early+`', 0, 's', '');
		INSERT INTO weir_event_states (id, received_at, queued_at, source, tenant_id, class, line)
		VALUES ('`+early+`', now(), now(), 's', 'acme', 'event', 'turn')`); err != nil {
		t.Fatal(err)
	}
	in.Send("s", "{}")
	in.Send("s", "{}")
	running := in.Target.Await(2)
	if err := tx.Commit(ctx); err != nil {
		t.Fatal(err)
	}
	in.Settle()
	in.Admin("GET", "/events/"+early, nil).Has("status", "pending")
	running[0].Release()
	in.Event(early, "processing")
}

func TestPausedHoldsAndDrainOnlyRefusesInEveryScope(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	other := in.Replica()
	in.Source("s", `{"provider": "crm"}`)
	for _, scope := range []string{"global/all", "tenant/acme", "class/event", "source/s", "provider/crm"} {
		in.Control(scope, "paused")
		id := other.Send("s", "{}")
		if scope != "global/all" {
			other.Settle()
		}
		in.Admin("GET", "/events/"+id, nil).Has("status", "pending", "waitingFor", "paused")
		in.Control(scope, "drain_only")
		if got := other.Post("s", "{}").Want(503).Header.Get("Retry-After"); got == "" {
			t.Error("want Retry-After while draining, got none")
		}
		in.Event(id, "completed")
		in.Admin("DELETE", "/dispatch/controls/"+scope, nil).Want(200)
	}
	in.Count("source=s", 5)
}

func TestEventsOfOneKeyGoOneAtATimeInOrder(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	replicas := []*inboxtest.Inbox{in, in.Replica()}
	in.Source("s", `{"orderBy": {"header": "X-Order"}}`)
	g := watch(in.Target, func(d inboxtest.Delivery) []string { return []string{d.Header.Get("X-Order")} })
	limits := map[string]int{"a": 1, "b": 1, "c": 1, "d": 1}
	var senders sync.WaitGroup
	for key := range limits {
		senders.Go(func() {
			for i := range 40 {
				replicas[i%2].Send("s", strconv.Itoa(i), "X-Order", key)
			}
		})
	}
	senders.Wait()
	in.Count("status=completed", 160)
	g.wantAtMost(t, limits)
	order := map[string][]int{}
	for _, d := range in.Target.Got() {
		n, _ := strconv.Atoi(d.Body)
		order[d.Header.Get("X-Order")] = append(order[d.Header.Get("X-Order")], n)
	}
	for key, got := range order {
		if !slices.IsSorted(got) {
			t.Errorf("want key %s in order, got %v", key, got)
		}
	}
}

func TestAnEventInReviewHoldsItsKeyUntilSomeoneDecides(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Source("s", `{"orderBy": {"path": "order.id"}}`)
	for _, verb := range []string{"replay", "resolve", "discard"} {
		in.Target.Answer(status(500, ""))
		failed := in.Send("s", `{"order": {"id": 1}}`)
		in.Event(failed, "failed")
		in.Target.Answer(status(200, ""))
		behind := in.Send("s", `{"order": {"id": 1}}`)
		in.Event(in.Send("s", `{"order": {"id": 2}}`), "completed")
		in.Admin("GET", "/events/"+behind, nil).Has("waitingFor", "order")
		in.Admin("POST", "/events/"+failed+"/"+verb, nil).Want(200)
		in.Event(behind, "completed")
		if got := in.Target.Got(); got[len(got)-1].ID != behind {
			t.Errorf("after %s, want the event behind to go last", verb)
		}
	}
}

func TestAHigherVersionSupersedesWhetherItCameBeforeOrAfter(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Source("s", `{"orderBy": {"path": "k"}, "versionBy": {"path": "v"}}`)
	in.Control("source/s", "paused")
	before, newest, after := in.Send("s", `{"k": 1, "v": 9}`), in.Send("s", `{"k": 1, "v": 10}`), in.Send("s", `{"k": 1, "v": 2}`)
	older, newer := in.Send("s", `{"k": 2, "v": "2027-01-01T12:00:00+02:00"}`), in.Send("s", `{"k": 2, "v": "2027-01-01T11:00:00Z"}`)
	in.Control("source/s", "active")
	in.Event(newest, "completed")
	in.Event(newer, "completed")
	for _, id := range []string{before, after, older, in.Send("s", `{"k": 1, "v": 3}`)} {
		in.Event(id, "superseded")
	}
	in.Target.WantCount(2)
}
