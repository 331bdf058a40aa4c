package budget

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"

	"github.com/weir-limiter/weir/internal/rediskit"
	"github.com/weir-limiter/weir/internal/source"
	"github.com/weir-limiter/weir/internal/testenv"
	"github.com/weir-limiter/weir/scripts"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// rig is a ledger with a new provider, whose scripts read the time from a key.
type rig struct {
	*testing.T
	*ledger
	budget *Budget
	now    time.Time
	server *testenv.Redis // nil on miniredis
}

func onBoth(t *testing.T, test func(r *rig)) {
	t.Parallel()
	t.Run("miniredis", func(t *testing.T) { test(newRig(t, "redis://"+miniredis.RunT(t).Addr(), nil)) })
	t.Run("Redis", func(t *testing.T) {
		server := testenv.NewRedis(t)
		test(newRig(t, server.URL, server))
	})
}

func newRig(t *testing.T, url string, server *testenv.Redis) *rig {
	client, err := rediskit.Open(url)
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{T: t, ledger: newLedger(client, 20*time.Second, slog.Default()), now: time.Unix(1_800_000_000, 0), server: server}
	t.Cleanup(func() {
		r.close()
		_ = client.Close()
	})
	clocked := func(script string) *rediskit.Script {
		return rediskit.NewScript(strings.Replace(script, `redis.call('TIME')`, `redis.call('MGET', 's', 'us')`, 1))
	}
	r.scripts.begin, r.scripts.take, r.scripts.learn, r.scripts.usage = clocked(scripts.Begin), clocked(scripts.Take), clocked(scripts.Learn), clocked(scripts.Usage)
	r.pass(0)
	r.begin(t.Context(), "crm")
	return r
}

func (r *rig) pass(d time.Duration) {
	r.now = r.now.Add(d)
	if err := r.redis.MSet(r.Context(), "s", r.now.Unix(), "us", r.now.Nanosecond()/1000).Err(); err != nil {
		r.Fatal(err)
	}
}

func rate(requests int, per source.Duration) Rate {
	return Rate{Requests: requests, Per: per, Margin: "0s"}
}

func (r *rig) limit(rates ...Rate) {
	r.budget = &Budget{Provider: "crm", Limits: rates, Version: rand.Int64N(1e12)}
}

func (r *rig) ask(mode, tenant string, costs ...int) []Grant {
	var asks []Ask
	for _, cost := range costs {
		asks = append(asks, Ask{r.budget, tenant, cost})
	}
	return r.take(r.Context(), mode, asks)
}

func (r *rig) want(tenant string, cost int, reason Reason, wait time.Duration) {
	r.Helper()
	if got := r.ask(each, tenant, cost)[0]; got.Reason != reason || (got.RetryAfter-wait).Abs() > time.Millisecond {
		r.Errorf("%s takes %d: want %s after %v, got %+v", tenant, cost, reason, wait, got)
	}
}

func (r *rig) report(tenant string, status int, headers Headers) {
	r.learn(r.Context(), "crm", tenant, lessonOf(status, headers, r.now, 10*time.Second))
}

func TestNoSlidingWindowIsExceededAndLittleIsWasted(t *testing.T) {
	onBoth(t, func(r *rig) {
		for seed := range uint64(6) {
			random, tenant := rand.New(rand.NewPCG(seed, 0)), fmt.Sprint("tenant ", seed)
			short := 5 + random.IntN(300)
			r.limit(rate(short, "1s"), rate(short*(2+random.IntN(5)), "10s"))
			type grant struct {
				at   time.Time
				cost int
			}
			var granted []grant
			within := func(span time.Duration) (sum int) {
				for i := len(granted) - 1; i >= 0 && r.now.Sub(granted[i].at) <= span; i-- {
					sum += granted[i].cost
				}
				return sum
			}
			refusals, most := 0, 1+random.IntN(5)
			for range 250 {
				r.pass(time.Duration(random.Int64N(int64([]time.Duration{time.Millisecond, 50 * time.Millisecond, 1500 * time.Millisecond}[random.IntN(3)]))))
				costs := make([]int, 1+random.IntN(short/most/3+2))
				for i := range costs {
					costs[i] = 1 + random.IntN(most)
				}
				if r.server == nil {
					costs = costs[:min(len(costs), 12)] // its Lua is slow
				}
				for i, g := range r.ask(each, tenant, costs...) {
					if g.Reason == Granted {
						granted = append(granted, grant{r.now, costs[i]})
					} else {
						refusals++
					}
					nearlyFull := false
					for _, limit := range r.budget.Limits {
						if used := within(limit.Span()); used > limit.Requests {
							r.Fatalf("seed %d: %d were granted within %s, of %d", seed, used, limit.Per, limit.Requests)
						}
						nearlyFull = nearlyFull || within(limit.Span()+time.Millisecond)+costs[i] > limit.Requests-(limit.Requests-1)/50
					}
					if g.Reason != Granted && (g.Reason != Spent || !nearlyFull || g.RetryAfter <= 0) {
						r.Fatalf("seed %d: got %+v with more than 2%% of %v left", seed, g, r.budget.Limits)
					}
				}
			}
			if r.server != nil && refusals == 0 {
				r.Errorf("seed %d never reached a limit", seed)
			}
		}
	})
}

func TestAWindowSlides(t *testing.T) {
	onBoth(t, func(r *rig) {
		r.limit(rate(100, "10s"))
		r.want("a", 41, Granted, 0)
		r.pass(6 * time.Second)
		r.want("a", 59, Granted, 0)
		r.want("a", 1, Spent, 4*time.Second)
		r.want("a", 42, Spent, 10*time.Second)
		r.want("b", 100, Granted, 0)
		r.pass(4001 * time.Millisecond)
		r.want("a", 42, Spent, 6*time.Second)
		r.want("a", 1, Granted, 0)
		r.pass(time.Minute)
		r.want("a", 100, Granted, 0)
	})
}

func TestADayOfTakesFitsInTwoKilobytes(t *testing.T) {
	t.Parallel()
	server := testenv.NewRedis(t)
	r := newRig(t, server.URL, server)
	r.limit(rate(100, "10s"), rate(200_000, "24h"))
	granted, costs := 0, make([]int, 20)
	for i := range costs {
		costs[i] = 5
	}
	for range 2100 {
		r.pass(11 * time.Second)
		for _, g := range r.ask(each, "a", costs...) {
			if g.Reason == Granted {
				granted += 5
			}
		}
	}
	if size := len(server.Client.HGet(t.Context(), keyOf("crm"), "a").Val()); granted != 200_000 || size > 2048 {
		t.Errorf("want 200000 granted and at most 2048 bytes, got %d and %d", granted, size)
	}
}

func TestChangedLimitsKeepWhatWasTaken(t *testing.T) {
	onBoth(t, func(r *rig) {
		r.limit(rate(1000, "1h"))
		r.want("a", 8, Granted, 0)
		r.limit(rate(10, "1m"), rate(12, "2h"))
		r.want("a", 3, Spent, time.Minute)
		r.pass(61 * time.Second)
		r.want("a", 4, Granted, 0)
		r.want("a", 1, Spent, 2*time.Hour-61*time.Second)
		r.limit(rate(13, "2h"))
		r.want("a", 1, Granted, 0)
	})
}

func TestABudgetThatRedisLostIsPacedForOneWindow(t *testing.T) {
	onBoth(t, func(r *rig) {
		r.limit(rate(10, "10s"))
		r.want("a", 10, Granted, 0)
		r.redis.Del(r.Context(), keyOf("crm"))
		for range 4 {
			r.want("a", 2, Granted, 0)
			r.want("a", 1, Spent, 1950*time.Millisecond)
			r.pass(2 * time.Second)
		}
		r.pass(11 * time.Second)
		r.want("a", 5, Granted, 0)
		r.want("a", 5, Granted, 0)
	})
}

func TestARestartKeepsTheLogsAndPacesForAMinute(t *testing.T) {
	t.Parallel()
	server := testenv.NewRedis(t)
	r := newRig(t, server.URL, server)
	r.limit(rate(3600, "1h"))
	r.want("a", 3000, Granted, 0)
	r.want("a", 1, Granted, 0)
	server.Client.Save(t.Context())
	server.Kill()
	server.Start()
	r.want("a", 1, Granted, 0)
	r.want("a", 1, Spent, 950*time.Millisecond)
	r.pass(time.Minute)
	r.want("a", 598, Granted, 0)
	r.want("a", 1, Spent, 59*time.Minute)
}

func TestWhatAProviderSaysHoldsThatTenantAlone(t *testing.T) {
	onBoth(t, func(r *rig) {
		r.limit(rate(1000, "10s"))
		r.want("a", 1, Granted, 0)
		r.report("a", 429, Headers{"retry-after": "30"})
		r.report("a", 429, Headers{"retry-after": "1"})
		r.report("a", 200, Headers{"ratelimit": "p;r=50;t=5"})
		r.want("a", 1, Held, 30*time.Second)
		r.want("b", 1, Granted, 0)
		r.pass(30 * time.Second)
		r.want("a", 1, Granted, 0)

		r.report("a", 200, Headers{"ratelimit": "p;r=3;t=5"})
		r.want("a", 1, Granted, 0)
		r.want("a", 2, Granted, 0)
		r.want("a", 1, Held, 5*time.Second)
		r.pass(5 * time.Second)
		r.want("a", 100, Granted, 0)
	})
}

func TestTheBreakerOpensProbesAndCloses(t *testing.T) {
	onBoth(t, func(r *rig) {
		r.limit(rate(1000, "10s"))
		fail := func(times int) {
			for range times {
				r.report("a", 503, nil)
			}
		}
		fail(4)
		r.report("b", 200, nil)
		fail(4)
		r.want("b", 1, Granted, 0)
		fail(1)
		r.want("b", 1, BreakerOpen, 5*time.Second)
		r.pass(5 * time.Second)
		if got := r.ask(peek, "b", 1)[0]; got.Reason != Granted {
			r.Errorf("a probe is due, but a peek got %+v", got)
		}
		r.want("b", 1, Granted, 0)
		fail(1)
		r.want("a", 1, BreakerOpen, 10*time.Second)
		r.report("b", 201, nil)
		r.want("a", 1, Granted, 0)

		fail(5)
		r.pass(61 * time.Second)
		r.want("a", 1, Granted, 0)
		r.want("a", 1, Granted, 0)
	})
}

func TestInAQueueACheapTakeDoesNotOvertake(t *testing.T) {
	onBoth(t, func(r *rig) {
		r.limit(rate(10, "10s"))
		if got := r.ask(queue, "a", 6, 6, 1); got[0].Reason != Granted || got[1].Reason != Spent || got[2].Reason != Spent {
			r.Errorf("want only the first granted, got %+v", got)
		}
		r.want("a", 4, Granted, 0)
	})
}
