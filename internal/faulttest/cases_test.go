package faulttest

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/weir-limiter/weir/limiter"
)

func weekly(limit int64) limiter.Limits { return limiter.Limits{limiter.Weekly: limit} }

func TestThreeReplicasGoOnFromTheCountInPostgres(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{replicas: 3, env: unflushed})
	s.expect(0, "p", 40, limiter.OK)
	s.command("flush")
	must(t, s.redis.Client.FlushAll(t.Context()).Err())
	var callers sync.WaitGroup
	for i := range s.replicas {
		callers.Go(func() { s.ask(i, run{Project: "p"}) })
	}
	callers.Wait()
	s.command("flush")
	s.holds("p", 43)
}

func TestAnOldSnapshotDoesNotReopenALimit(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{replicas: 1})
	s.limit("p", weekly(100))
	s.expect(0, "p", 10, limiter.OK)
	s.flushed()
	must(t, s.redis.Client.Save(t.Context()).Err())
	s.expect(0, "p", 90, limiter.OK)
	s.flushed()
	s.redis.Kill()
	s.redis.Start()
	s.check(0, "p")
	s.expect(0, "p", 1, limiter.LimitReached)
	s.flushed()
	s.holds("p", 100)
}

func TestRunsWhilePostgresIsAwayReachItOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{replicas: 1})
	s.limit("p", weekly(57))
	s.expect(0, "p", 7, limiter.OK)
	s.flushed()
	s.toPostgres.Refuse()
	s.expect(0, "p", 50, limiter.OK)
	s.expect(0, "p", 1, limiter.LimitReached)
	s.expect(0, "unknown", 1, limiter.FailOpen)
	s.toPostgres.Pass()
	s.flushed()
	s.holds("p", 57)
	s.holds("unknown", 0)
}

func TestADeletedRecordLosesNothingUnflushed(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{replicas: 1, env: unflushed})
	s.expect(0, "p", 20, limiter.OK)
	s.command("flush")
	s.expect(0, "p", 5, limiter.OK)
	records := s.redis.Client.Keys(t.Context(), "weir:*:p").Val()
	equal(t, "records deleted", s.redis.Client.Del(t.Context(), records...).Val(), 1)
	equal(t, "usage", s.check(0, "p").Usage[limiter.Weekly].Used, 25)
	s.holds("p", 25)
}

func TestARunWhoseReplyIsLostIsCountedOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{replicas: 1, env: unflushed})
	s.expect(0, "lossy", 1, limiter.OK)
	s.toRedis.LoseReplyTo("lossy")
	s.expect(0, "lossy", 1, limiter.FailOpen)
	s.command("flush")
	s.holds("lossy", 2)
}

func TestAReplicaFlushesAsItStops(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{replicas: 1, env: unflushed})
	s.expect(0, "p", 5, limiter.OK)
	s.redis.Kill()
	must(t, s.replicas[0].Stop())
	s.holds("p", 5)
}

func TestRedisCoversAKilledReplica(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{replicas: 1, env: unflushed})
	s.expect(0, "p", 5, limiter.OK)
	s.replicas[0].Kill()
	s.holds("p", 0)
	s.command("flush")
	s.holds("p", 5)
}

func TestAFullRedisStillHasItsCountsSaved(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{replicas: 1, env: unflushed})
	s.expect(0, "p", 5, limiter.OK)
	tell(t, s.redis, "config", "set", "maxmemory", "1")
	s.expect(0, "p", 1, limiter.FailOpen)
	equal(t, "weir_store_up", s.metric(0, `weir_store_up{store="redis"}`), 1)
	s.replicas[0].Kill()
	s.command("flush")
	s.holds("p", 5)
}

func TestASilentRedisHoldsNothingUp(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{replicas: 1, env: impatient})
	s.check(0, "p")
	goroutines := s.metric(0, "go_goroutines")
	s.toRedis.Stall()
	const callers, each = 32, 40
	var group sync.WaitGroup
	for caller := range callers {
		group.Go(func() {
			for i := range each {
				if a := s.ask(0, run{Project: fmt.Sprint(caller, "-", i)}); !a.Allowed || a.Reason != limiter.FailOpen {
					t.Errorf("got %+v, want the run to fail open", a)
				}
			}
		})
	}
	group.Wait()
	if waited := s.waited(); waited > callers*each/4 {
		t.Errorf("%.0f of %d runs waited for Redis; after the first few, none should", waited, callers*each)
	}
	until(t, "the goroutines are as few as before", func() bool { return s.metric(0, "go_goroutines") < goroutines+callers/2 })
	if heap := s.metric(0, "go_memstats_heap_alloc_bytes"); heap > 200<<20 {
		t.Errorf("the heap holds %.0f bytes", heap)
	}
	s.toRedis.Pass()
	s.check(0, "p")
}

func TestLimits(t *testing.T) {
	t.Parallel()
	shared := newSite(t, setup{replicas: 2})
	for name, test := range map[string]func(s *site){
		"one raised on one replica holds on another": func(s *site) {
			s.limit("raised", weekly(1))
			s.expect(1, "raised", 1, limiter.OK)
			s.expect(1, "raised", 1, limiter.LimitReached)
			equal(s, "applied", s.limit("raised", weekly(2)), true)
			s.expect(1, "raised", 1, limiter.OK)
			s.expect(1, "raised", 1, limiter.LimitReached)
		},
		"rejected runs are counted in no period": func(s *site) {
			s.limit("two", weekly(2))
			s.expect(0, "two", 2, limiter.OK)
			s.expect(1, "two", 8, limiter.LimitReached)
			s.flushed()
			s.holds("two", 2)
		},
		"large numbers stay exact": func(s *site) {
			s.limit("large", limiter.Limits{limiter.Yearly: 100_000_000})
			s.admitMillions("large", 99)
			s.admitMillions("huge", 1000)
			s.admitMillions("huge", 1000)
			s.admitMillions("huge", 148)
			s.ask(0, run{Project: "large", Cost: 999_999})
			equal(s, "usage", s.expect(0, "large", 1, limiter.OK).Usage[limiter.Yearly].Used, 100_000_000)
			s.expect(0, "large", 1, limiter.LimitReached)
			s.expect(0, "small", 1, limiter.OK)
			s.flushed()
			must(s, s.redis.Client.FlushAll(s.Context()).Err())
			s.expect(1, "large", 1, limiter.LimitReached)
			equal(s, "usage", s.expect(1, "huge", 1, limiter.OK).Usage[limiter.Yearly].Used, 2_148_000_001)
			s.flushed()
			s.holds("large", 100_000_000)
			s.holds("huge", 2_148_000_001)
			s.holds("small", 1)
		},
		"a week that does not exist is refused": func(s *site) {
			s.meet("weeks")
			for week, want := range map[string]int{"2025-W53": 400, "2036-W53": 400, "2037-W53": 201} {
				equal(s, week, s.call(http.MethodPost, projectPath("weeks")+"/top-ups", object{"period": week, "runs": 1}, nil), want)
			}
		},
		"a default holds for a new project that is checked before it is counted": func(s *site) {
			s.call(http.MethodPut, "/ui-api/admin/defaults", object{"personal": limitsBody(weekly(1))}, nil)
			s.ask(0, run{Project: "new", Type: "personal", Count: new(false)})
			equal(s, "the first run", s.ask(1, run{Project: "new", Type: "personal"}).Reason, limiter.OK)
			s.flushed()
			equal(s, "the second run", s.ask(1, run{Project: "new", Type: "personal"}).Reason, limiter.LimitReached)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := *shared
			s.T = t
			test(&s)
		})
	}
}

func (s *site) admitMillions(project string, millions int) {
	runs := make([]run, millions)
	for i := range runs {
		runs[i] = run{Project: project, Cost: 1_000_000}
	}
	equal(s, "POST /v1/admit/batch", s.call(http.MethodPost, "/v1/admit/batch", object{"runs": runs}, nil), http.StatusOK)
}

func TestALimitSetWhileRedisIsAwayReachesABlockedProject(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{replicas: 1})
	s.limit("p", weekly(1))
	s.expect(0, "p", 1, limiter.OK)
	s.flushed()
	s.toRedis.Refuse()
	equal(t, "applied", s.limit("p", weekly(2)), false)
	s.toRedis.Pass()
	s.flushed()
	s.expect(0, "p", 1, limiter.OK)
	s.expect(0, "p", 1, limiter.LimitReached)
}

func TestAReplicaStartsWithoutItsStores(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{replicas: 1})
	s.limit("p", weekly(3))
	s.expect(0, "p", 1, limiter.OK)
	s.replicas[0].Kill()
	s.toPostgres.Refuse()
	s.replicas[0].Start()
	s.expect(0, "p", 1, limiter.OK)
	s.toPostgres.Pass()
	must(t, s.replicas[0].Stop())
	s.toRedis.Refuse()
	s.replicas[0].Start()
	s.expect(0, "p", 1, limiter.FailOpen)
	s.toRedis.Pass()
	s.check(0, "p")
	s.expect(0, "p", 1, limiter.OK)
	s.expect(0, "p", 1, limiter.LimitReached)
	s.flushed()
	s.holds("p", 3)
}

// 2034 ends on a Sunday, so all four periods end at once.
func TestPostgresIsAwayAcrossMidnight(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	midnight := time.Date(2035, time.January, 1, 0, 0, 0, 0, time.UTC)
	var prefix string
	// The set-up starts again, with more time, on a machine so busy that midnight came first.
	for lead, inTime := 3*time.Second, false; !inTime; lead *= 2 {
		s.toPostgres.Pass()
		prefix = lead.String() + "-"
		zone := zoneShowing(t, midnight.Add(-lead))
		for _, replica := range s.replicas {
			must(t, replica.Stop())
			replica.Env["ZONEINFO"] = zone
			replica.Start()
		}
		for _, p := range limiter.Periods {
			s.limit(prefix+p.String(), limiter.Limits{p: 3})
			s.call(http.MethodPost, projectPath(prefix+p.String())+"/top-ups", object{"period": "2035-01-01", "runs": 2}, nil)
			s.expect(0, prefix+p.String(), 1, limiter.OK)
		}
		s.toPostgres.Refuse()
		for _, p := range limiter.Periods {
			s.expect(1, prefix+p.String(), 2, limiter.OK)
			inTime = s.ask(0, run{Project: prefix + p.String()}).Usage[limiter.Yearly].Period == "2034"
		}
	}
	until(t, "midnight", func() bool { return s.check(0, prefix+"daily").Allowed })
	for _, p := range limiter.Periods {
		s.expect(1, prefix+p.String(), 5, limiter.OK)
		s.expect(0, prefix+p.String(), 1, limiter.LimitReached)
	}
	for _, replica := range s.replicas {
		replica.Kill() // Redis alone has to hold both days.
	}
	s.toPostgres.Pass()
	s.command("flush")
	for _, limited := range limiter.Periods {
		for _, p := range limiter.Periods {
			for day, want := range map[limiter.Day]int64{limiter.DayOf(midnight, time.UTC) - 1: 3, limiter.DayOf(midnight, time.UTC): 5} {
				equal(t, limited.String()+" in "+p.Key(day), stored(t, s.pool, prefix+limited.String(), p.Key(day)), want)
			}
		}
	}
}
