package limiter_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"

	"github.com/weir-limiter/weir/internal/testenv"
	"github.com/weir-limiter/weir/limiter"
)

var p = limiter.Run{Project: "p"}

func TestAnUnconfiguredProjectIsCounted(t *testing.T) {
	onBothServers(t, func(t *testing.T, r *rig) {
		d := r.want(p, "ok ok ok")
		if usage := d.Usage(limiter.Weekly); usage.Used != 3 || usage.Limited {
			t.Errorf("want 3 used and no limit, got %+v", usage)
		}
		r.wantSaved("p", 3)
	})
}

func TestAHardStopRejectsAndRejectedRunsCountNowhere(t *testing.T) {
	onBothServers(t, func(t *testing.T, r *rig) {
		r.set("p", weekly(2))
		d := r.want(p, "ok ok"+strings.Repeat(" limit_reached", 8))
		want := "Weekly execution limit reached for project 'p' (limit 2, used 2 in " + limiter.Weekly.Key(r.Today()) +
			"). Execution rejected; contact the platform team to adjust rate limits."
		if d.Message() != want {
			t.Errorf("want %q, got %q", want, d.Message())
		}
		r.wantSaved("p", 2)
		r.set("p", weekly(3))
		r.want(p, "ok limit_reached")
		r.set("zero", weekly(0))
		r.want(limiter.Run{Project: "zero"}, "limit_reached")
	})
}

func TestASoftStopAllowsAndCounts(t *testing.T) {
	onBothServers(t, func(t *testing.T, r *rig) {
		r.set("p", limiter.Policy{Limits: limiter.Limits{limiter.Yearly: 1}, Soft: true})
		d := r.want(p, "ok soft_limit soft_limit")
		if !strings.HasPrefix(d.Message(), "Yearly execution limit reached for project 'p' (limit 1, used 3") || !strings.Contains(d.Message(), "continues") {
			t.Errorf("got the message %q", d.Message())
		}
		r.wantSaved("p", 3)
	})
}

func TestRunsThatNeedNoDecisionAreAllowedUncounted(t *testing.T) {
	onBothServers(t, func(_ *testing.T, r *rig) {
		r.set("p", weekly(0))
		r.want(limiter.Run{Project: "p", Mode: "manual"}, "exempt")
		r.want(limiter.Run{Project: "p", Mode: "eval_x"}, "exempt")
		r.want(limiter.Run{Project: "p", Mode: "manually"}, "limit_reached")
		r.want(limiter.Run{}, "no_project")
		r.SetRules(limiter.Rules{Mode: limiter.Off})
		r.want(p, "disabled")
		r.wantSaved("p", 0)
	})
}

func TestACheckCountsNothing(t *testing.T) {
	onBothServers(t, func(_ *testing.T, r *rig) {
		r.set("p", weekly(1))
		check := limiter.Run{Project: "p", CheckOnly: true, RequestID: "a"}
		r.want(check, "ok ok")
		r.want(p, "ok")
		r.want(check, "limit_reached")
		r.wantSaved("p", 1)
	})
}

func TestACostIsGrantedWholeOrNotAtAll(t *testing.T) {
	onBothServers(t, func(_ *testing.T, r *rig) {
		r.set("p", weekly(1_999_999))
		r.want(limiter.Run{Project: "p", Cost: limiter.MaxCost}, "ok limit_reached")
		r.want(limiter.Run{Project: "p", Cost: 999_999}, "ok")
		r.want(p, "limit_reached")
		r.wantSaved("p", 1_999_999)
	})
}

func TestARequestIDCountsOncePerProject(t *testing.T) {
	onBothServers(t, func(_ *testing.T, r *rig) {
		r.set("p", weekly(1))
		r.want(limiter.Run{Project: "p", RequestID: "xa"}, "ok duplicate duplicate")
		r.want(limiter.Run{Project: "px", RequestID: "a"}, "ok")
		r.want(limiter.Run{Project: "q", RequestID: "xa"}, "ok")
		// A rejected id was never counted, so it must not pass as a duplicate.
		r.want(limiter.Run{Project: "p", RequestID: "b"}, "limit_reached limit_reached")
		r.wantSaved("p", 1)
	})
}

func TestARequestIDIsForgottenAfterTenSeconds(t *testing.T) {
	r, move := at(t, "2030-06-05T12:00:00Z")
	run := limiter.Run{Project: "p", RequestID: "a"}
	r.want(run, "ok")
	move("2030-06-05T12:00:09Z")
	r.want(run, "duplicate")
	move("2030-06-05T12:00:11Z")
	r.want(run, "ok")
}

func TestManyRunsAreDecidedInOrder(t *testing.T) {
	onBothServers(t, func(t *testing.T, r *rig) {
		r.set("p", weekly(700))
		var runs []limiter.Run
		for i := range 750 {
			own := limiter.Run{Project: fmt.Sprint("own", i%150), RequestID: fmt.Sprint(i)}
			runs = append(runs, p, own, own)
		}
		for i, d := range r.AdmitAll(context.Background(), runs) {
			want := []limiter.Reason{limiter.OK, limiter.OK, limiter.Duplicate}[i%3]
			if i%3 == 0 && i/3 >= 700 {
				want = limiter.LimitReached
			}
			if used := d.Usage(limiter.Weekly).Used; d.Reason != want || i%3 == 0 && used != int64(min(i/3+1, 700)) {
				t.Fatalf("run %d: want %s, got %+v", i, want, d)
			}
		}
		r.wantSaved("own7", 5)
	})
}

func TestEachPeriodResetsOnItsOwn(t *testing.T) {
	r, move := at(t, "2029-12-30T20:00:00Z") // a Sunday
	r.set("p", limiter.Policy{Limits: limiter.Limits{limiter.Weekly: 2, limiter.Yearly: 3}})
	d := r.want(p, "ok ok limit_reached")
	if want := instant("2029-12-31T07:00:00Z"); !d.RetryAt().Equal(want) {
		t.Errorf("want a retry at %s, got %s", want, d.RetryAt())
	}
	move("2029-12-31T06:59:59Z")
	r.want(p, "limit_reached")
	move("2029-12-31T07:00:00Z")
	if d = r.want(p, "ok limit_reached"); !strings.HasPrefix(d.Message(), "Yearly") {
		t.Errorf("want the year to be breached, got %q", d.Message())
	}
	r.wantSaved("p", 3)
	move("2030-01-01T07:00:00Z") // a new year, in the same week
	r.want(p, "ok limit_reached")
	r.wantSaved("p", 1)
}

func TestTheShortestBreachIsNamedAndTheLongestIsWaitedFor(t *testing.T) {
	r, _ := at(t, "2030-06-05T12:00:00Z")
	r.set("p", limiter.Policy{Limits: limiter.Limits{limiter.Daily: 5, limiter.Weekly: 1, limiter.Monthly: 1}})
	d := r.want(p, "ok limit_reached")
	if !strings.HasPrefix(d.Message(), "Weekly") || !d.RetryAt().Equal(instant("2030-07-01T07:00:00Z")) {
		t.Errorf("got %q until %s", d.Message(), d.RetryAt())
	}
}

type downStore struct{}

var errDown = errors.New("down")

func (downStore) Save(context.Context, []limiter.Segment) error { return errDown }

func (downStore) Load(context.Context, []limiter.Query) ([]limiter.State, error) { return nil, errDown }

func TestAFailedStoreAllowsTheRun(t *testing.T) {
	stalled := testenv.NewProxy(t, miniredis.RunT(t).Addr())
	stalled.Stall()
	for name, r := range map[string]*rig{
		"no Redis":       newRig(t, testenv.FreeAddr(t)),
		"a silent Redis": newRig(t, stalled.Addr, func(c *limiter.Config) { c.Timeout = 20 * time.Millisecond }),
		"no Store":       newRig(t, miniredis.RunT(t).Addr(), func(c *limiter.Config) { c.Store = downStore{} }),
	} {
		if d := r.want(p, strings.Repeat("fail_open ", 5)); d.Err == nil || d.HasUsage() {
			t.Errorf("%s: want a cause and no usage, got %+v", name, d)
		}
	}
}

func TestACallerThatGivesUpIsAnswered(t *testing.T) {
	stalled := testenv.NewProxy(t, miniredis.RunT(t).Addr())
	stalled.Stall()
	r := newRig(t, stalled.Addr)
	defer stalled.Refuse()
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Millisecond)
	defer cancel()
	if d := r.Admit(ctx, p); !d.Allowed || !errors.Is(d.Err, context.DeadlineExceeded) {
		t.Errorf("want the run allowed for the deadline, got %+v", d)
	}
}

func TestABatchIsDecidedAsItsRunsWouldBeOneByOne(t *testing.T) {
	onBothServers(t, func(t *testing.T, r *rig) {
		random := rand.New(rand.NewPCG(7, 7))
		for round := range 40 {
			project, limit, used := fmt.Sprint("p", round), random.Int64N(900), int64(0)
			r.set(project, weekly(limit))
			var runs []limiter.Run
			for range 3 {
				run := limiter.Run{Project: project, Cost: 1 + random.Int64N(4), CheckOnly: random.IntN(4) == 0}
				runs = append(runs, slices.Repeat([]limiter.Run{run}, random.IntN(300))...)
			}
			for i, d := range r.AdmitAll(context.Background(), runs) {
				fits := used+runs[i].Cost <= limit
				if fits && !runs[i].CheckOnly {
					used += runs[i].Cost
				}
				if d.Allowed != fits || d.Usage(limiter.Weekly).Used != used {
					t.Fatalf("round %d, run %d of cost %d: want allowed %v with %d of %d used, got %+v", round, i, runs[i].Cost, fits, used, limit, d)
				}
			}
			r.wantSaved(project, used)
		}
	})
}
