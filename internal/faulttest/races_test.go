package faulttest

import (
	"sync"
	"testing"
	"time"

	"github.com/weir-limiter/weir/internal/zones"
	"github.com/weir-limiter/weir/limiter"
)

const day = 24 * 60 * 60

func (r *rig) holds(key string, want int64) {
	r.Helper()
	equal(r, "the count in Postgres for "+key, stored(r, r.pool, "p", key), want)
}

func (p *replica) push() {
	if err := p.Push(p.rig.Context(), []string{"p"}, nil); err != nil {
		p.rig.Error(err)
	}
}

// Each race has two replicas, and a project "p" with a weekly limit of 10.
var races = map[string]func(r *rig, a, b *replica){
	"a missed push reaches a blocked project": func(r *rig, a, b *replica) {
		a.admit(11)
		a.flush()
		r.setLimits("p", weekly(12))
		b.flush()
		equal(r, "runs admitted", a.admit(5), 2)
	},
	"a limit is lowered during a load": func(r *rig, a, b *replica) {
		a.meanwhile(afterLoad, func() {
			r.setLimits("p", weekly(2))
			b.push()
		})
		equal(r, "runs admitted", a.admit(5), 2)
	},
	"a limit is removed during a load": func(r *rig, a, b *replica) {
		a.meanwhile(afterLoad, func() {
			r.setLimits("p", nil)
			b.push()
		})
		equal(r, "runs admitted", a.admit(15), 15)
	},
	"a limit is lowered during a forced load": func(r *rig, a, b *replica) {
		a.admit(1)
		a.meanwhile(afterLoad, func() {
			r.setLimits("p", weekly(2))
			b.push()
		})
		_, err := a.Limiter.Load(r.Context(), []string{"p"}, true)
		must(r, err)
		equal(r, "runs admitted", a.admit(5), 1)
	},
	"a limit is lowered during a flush": func(r *rig, a, b *replica) {
		a.flush()
		a.admit(1)
		a.meanwhile(beforeSettle, func() {
			r.setLimits("p", weekly(2))
			b.flush()
		})
		a.flush()
		equal(r, "runs admitted", a.admit(5), 1)
	},
	"a load waits for a call in flight": func(r *rig, a, _ *replica) {
		a.admit(9)
		var second sync.WaitGroup
		a.meanwhile(afterAdmit, func() {
			r.wipe()
			second.Go(func() {
				if a.admit(1) != 0 {
					r.Error("an eleventh run was admitted")
				}
			})
			until(r, "the load has begun", func() bool { return r.redis.Client.DBSize(r.Context()).Val() > 0 })
			time.Sleep(200 * time.Millisecond) // room for a load that does not wait to show it
		})
		equal(r, "runs admitted", a.admit(1), 1)
		second.Wait()
	},
	"a slow load does not replace a newer record": func(r *rig, a, b *replica) {
		a.meanwhile(afterLoad, func() { b.admit(8) })
		equal(r, "runs admitted", a.admit(5), 2)
	},
	"two flushes invent no usage": func(r *rig, a, b *replica) {
		for i, where := range []point{beforeSave, beforeLoad, afterLoad, beforeSettle} {
			a.admit(1)
			a.meanwhile(where, func() {
				b.admit(1)
				b.flush()
			})
			a.flush()
			equal(r, "usage after a second flush "+string(where), a.usage(limiter.Weekly).Used, int64(2*i+2))
			r.holds(today(limiter.Weekly), int64(2*i+2))
		}
	},
	"a flush does not carry last week into this one": func(r *rig, a, b *replica) {
		a.admit(6)
		a.flush()
		r.wipe()
		a.admit(1)
		a.meanwhile(beforeSettle, func() {
			r.now.Add(7 * day)
			b.admit(1)
		})
		a.flush()
		equal(r, "this week's usage", a.usage(limiter.Weekly).Used, 1)
		equal(r, "this year's usage", a.usage(limiter.Yearly).Used, 8)
	},
	"a run during a flush stays due": func(r *rig, a, b *replica) {
		a.flush()
		a.admit(1)
		a.meanwhile(beforeSettle, func() { b.admit(1) })
		a.flush()
		b.kill()
		a.flush()
		r.holds(today(limiter.Weekly), 2)
	},
	"a record that is behind its row is dropped": func(r *rig, a, _ *replica) {
		a.admit(2)
		key := r.redis.Client.Keys(r.Context(), "weir:*:p").Val()[0]
		old := r.redis.Client.Get(r.Context(), key).Val()
		a.admit(6)
		must(r, r.redis.Client.Set(r.Context(), key, old, 0).Err())
		a.flush()
		equal(r, "runs admitted", a.admit(5), 2)
	},
	"a pruned segment is not counted again": func(r *rig, a, _ *replica) {
		a.admit(4)
		a.flush()
		r.now.Add(100 * day)
		_, err := r.pool.Exec(r.Context(), `WITH pruned AS (DELETE FROM weir_segments) UPDATE weir_rules SET horizon = $1`, noon.AddDate(0, 0, 10))
		must(r, err)
		a.push()
		r.holds(today(limiter.Yearly), 4)
		equal(r, "this year's usage", a.usage(limiter.Yearly).Used, 4)
	},
	"counts saved just after another replica's load reach its record": func(r *rig, a, b *replica) {
		a.flush()
		a.admit(8)
		r.wipe()
		a.meanwhile(beforeSave, func() { b.usage(limiter.Weekly) })
		a.flush()
		b.flush()
		equal(r, "runs admitted", b.admit(5), 2)
	},
	"counts saved during another replica's load reach its record": func(r *rig, a, b *replica) {
		a.flush()
		a.admit(8)
		r.wipe()
		b.meanwhile(afterLoad, a.flush)
		equal(r, "runs admitted", b.admit(5), 2)
	},
	"counts saved while Redis was out of reach get to the record": func(r *rig, a, b *replica) {
		a.flush()
		a.admit(8)
		r.wipe()
		b.usage(limiter.Weekly)
		a.at(beforeSettle, fail)
		_, err := a.flusher.Flush(r.Context())
		equal(r, "the flush failed", err != nil, true)
		a.flush()
		equal(r, "runs admitted", b.admit(5), 2)
	},
	"an old snapshot serves while Postgres is away": func(r *rig, a, _ *replica) {
		a.admit(2)
		restore := r.snapshot()
		a.admit(4)
		restore()
		a.at(beforeSave, fail)
		equal(r, "runs admitted", a.admit(9), 4)
		a.flush()
		r.holds(today(limiter.Weekly), 10)
	},
	"last week's snapshot learns this week's usage once Postgres is back": func(r *rig, a, _ *replica) {
		a.admit(1)
		restore := r.snapshot()
		r.now.Add(7 * day)
		a.admit(8)
		a.flush()
		restore()
		a.at(beforeSave, fail)
		_, err := a.Limiter.Load(r.Context(), []string{"p"}, false)
		equal(r, "the load failed", err != nil, true)
		a.flush()
		equal(r, "runs admitted", a.admit(5), 2)
	},
	"clocks ten seconds apart cross into Monday": func(r *rig, a, b *replica) {
		a.skew.Store(5)
		b.skew.Store(-5)
		sunday := limiter.Weekly.Next(limiter.DayOf(noon, time.UTC)) - 1
		admitted := map[bool]int{}
		for second := int64(-8); second < 8; second++ {
			r.now.Store((sunday + 1).Date().Unix() + second)
			admitted[second < 0] += a.admit(1) + b.admit(1)
		}
		equal(r, "runs admitted on Sunday", admitted[true], 10)
		equal(r, "runs admitted on Monday", admitted[false], 10)
		a.flush()
		r.holds(limiter.Weekly.Key(sunday), 10)
		r.holds(limiter.Weekly.Key(sunday+1), 10)
	},
	"a clock is a year off": func(r *rig, a, b *replica) {
		b.skew.Store(365 * day)
		equal(r, "runs admitted", a.admit(6)+b.admit(6), 10)
		b.flush()
		r.holds(today(limiter.Yearly), 10)
	},
}

func TestRaces(t *testing.T) {
	t.Parallel()
	for name, race := range races {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.setLimits("p", weekly(10))
			race(r, r.newReplica(), r.newReplica())
		})
	}
}

// Under the rules before 2026, both moments were still 23:30 of the day before.
func TestTheDefaultZoneKeepsSummerTime(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var err error
	r.zone, err = zones.Load(zones.Default)
	must(t, err)
	a := r.newReplica()
	r.now.Store(time.Date(2026, time.November, 2, 7, 30, 0, 0, time.UTC).Unix())
	equal(t, "the week", a.usage(limiter.Weekly).Key, "2026-W45")
	r.now.Store(time.Date(2027, time.January, 1, 7, 30, 0, 0, time.UTC).Unix())
	equal(t, "the year", a.usage(limiter.Yearly).Key, "2027")
}
