package faulttest

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weir-limiter/weir/internal/audit"
	"github.com/weir-limiter/weir/limiter"
	"github.com/weir-limiter/weir/persist"
)

// counter is the plain counter that the whole protocol has to agree with.
type counter struct {
	runs   map[limiter.Day]int64
	limits limiter.Limits // nil while the default applies
	topUps []limiter.TopUp
}

func (c *counter) used(p limiter.Period, today limiter.Day) (used int64) {
	for day, runs := range c.runs {
		if p.Key(day) == p.Key(today) {
			used += runs
		}
	}
	return used
}

func (c *counter) allows(cost int64, today limiter.Day, defaults limiter.Limits) bool {
	limits := c.limits
	if limits == nil {
		limits = defaults
	}
	for p, limit := range limits {
		for _, t := range c.topUps {
			if t.Period <= p && t.First <= today && p.First(today) < t.Period.Next(t.First) {
				limit += t.Runs
			}
		}
		if c.used(p, today)+cost > limit {
			return false
		}
	}
	return true
}

// model is one history of runs, changes and faults.
type model struct {
	*rig
	replicas []*replica
	busy     []*replica // in a flush or a load that the present step interrupts
	projects []string
	counters map[string]*counter
	defaults limiter.Limits
	restore  func()
	// A count outlives the loss of Redis's copy or of its replica's, and not both, until it is flushed.
	redisLost, replicaLost bool
	// behind is set while Redis may lack some usage, so that a limit may be passed.
	behind bool
}

func TestEveryHistoryAgreesWithAPlainCounter(t *testing.T) {
	t.Parallel()
	r, histories := newRig(t), 0
	rapid.Check(t, func(t *rapid.T) {
		histories++
		r.wipe()
		r.now.Store(time.Date(2034, time.December, 27, 12, 0, 0, 0, time.UTC).Unix())
		m := &model{rig: r, counters: map[string]*counter{}}
		m.setDefaults(t)
		for range rapid.IntRange(1, 3).Draw(t, "replicas") {
			m.replicas = append(m.replicas, m.start(t))
		}
		for i := range 2 {
			project := fmt.Sprint(histories, "-", i)
			m.projects, m.counters[project] = append(m.projects, project), &counter{runs: map[limiter.Day]int64{}}
			m.setLimits(project, nil)
		}
		t.Repeat(map[string]func(*rapid.T){"step": m.step})
		m.settle(t)
	})
}

func (m *model) step(t *rapid.T) {
	steps := []func(*rapid.T){
		m.admit, m.admit, m.admit, m.admit, m.admit, m.admit, m.loseReply, m.flush, m.flush, m.reload, m.evict, m.settle,
		m.changeLimits, m.setDefaults, m.topUp, m.passTime, m.loseRedis, m.loseRedis, m.takeSnapshot, m.killReplica,
	}
	// Rapid favours small numbers, and the remainder evens that out.
	steps[rapid.Uint32().Draw(t, "step")%uint32(len(steps))](t)
}

func (m *model) today() limiter.Day { return limiter.Day(m.now.Load() / day) }

func (m *model) start(t *rapid.T) *replica {
	p := m.newReplica()
	t.Cleanup(p.kill)
	m.follow(t, p)
	return p
}

func (m *model) follow(t *rapid.T, p *replica) {
	rules, err := m.store.Rules(m.Context())
	must(t, err)
	p.SetRules(rules.ForLimiter())
}

func (m *model) pick(t *rapid.T) (*replica, string) {
	return m.replicas[rapid.IntRange(0, len(m.replicas)-1).Draw(t, "replica")], m.projects[rapid.IntRange(0, 1).Draw(t, "project")]
}

func (m *model) admit(t *rapid.T) {
	p, project := m.pick(t)
	run := limiter.Run{Project: project, Cost: rapid.Int64Range(1, 3).Draw(t, "cost"), CheckOnly: rapid.IntRange(0, 5).Draw(t, "check") == 5}
	for _, d := range p.AdmitAll(m.Context(), slices.Repeat([]limiter.Run{run}, max(1, rapid.IntRange(-2, 4).Draw(t, "times")))) {
		m.compare(t, run, d)
	}
}

func (m *model) compare(t *rapid.T, run limiter.Run, d limiter.Decision) {
	c := m.counters[run.Project]
	t.Logf("%+v: %s", run, d.Reason)
	must(t, d.Err)
	if allowed := c.allows(run.Cost, m.today(), m.defaults); allowed || !m.behind {
		equal(t, "allowed", d.Allowed, allowed)
	}
	equal(t, "counted", d.Counted, d.Allowed && !run.CheckOnly)
	if d.Counted {
		c.runs[m.today()] += run.Cost
	}
	for _, period := range limiter.Periods {
		if got, want := d.Usage(period).Used, c.used(period, m.today()); got > want || !m.behind {
			equal(t, period.String()+" usage", got, want)
		}
	}
}

// loseReply leaves a count that only Redis knows of.
func (m *model) loseReply(t *rapid.T) {
	p, project := m.pick(t)
	if m.redisLost {
		return
	}
	t.Log("a reply is lost")
	check := p.Admit(m.Context(), limiter.Run{Project: project, CheckOnly: true})
	p.at(afterAdmit, fail)
	equal(t, "reason", p.Admit(m.Context(), limiter.Run{Project: project}).Reason, limiter.FailOpen)
	if check.Allowed {
		m.counters[project].runs[m.today()]++
	}
	m.replicaLost = true
}

// interrupt does some work, in the middle of which other steps are taken, and which may then fail.
func (m *model) interrupt(t *rapid.T, p *replica, name string, work func() error) {
	if slices.Contains(m.busy, p) {
		return
	}
	where := rapid.SampledFrom([]point{beforeSave, beforeLoad, afterLoad, beforeSettle}).Draw(t, "point")
	var injected error
	p.at(where, func() error {
		t.Logf("%s pauses %s", name, where)
		for range rapid.IntRange(0, 3).Draw(t, "steps") {
			m.step(t)
		}
		if rapid.IntRange(0, 3).Draw(t, "fails") == 3 {
			injected = errInjected
		}
		t.Logf("%s goes on, with error %v", name, injected)
		return injected
	})
	m.busy = append(m.busy, p)
	err := work()
	m.busy = m.busy[:len(m.busy)-1]
	p.at(where, nil)
	if injected == nil {
		must(t, err)
		return
	}
	// Without the store, a load goes on from the snapshot's record, which is out of date until the next flush.
	if name == "load" && m.restore != nil {
		_, err = p.flusher.Flush(m.Context())
		must(t, err)
	}
	// A success resets the count of failures, so that they never add up to an outage.
	_, err = p.Standings(m.Context(), m.projects)
	must(t, err)
}

func (m *model) flush(t *rapid.T) {
	p, _ := m.pick(t)
	m.interrupt(t, p, "flush", func() error {
		_, err := p.flusher.Flush(m.Context())
		return err
	})
}

func (m *model) reload(t *rapid.T) {
	p, project := m.pick(t)
	force := rapid.Bool().Draw(t, "force")
	m.interrupt(t, p, "load", func() error {
		_, err := p.Limiter.Load(m.Context(), []string{project}, force)
		return err
	})
}

func (m *model) evict(t *rapid.T) {
	p, _ := m.pick(t)
	m.interrupt(t, p, "eviction", func() error {
		_, err := p.Evict(m.Context(), m.today())
		return err
	})
}

// settle flushes every replica, after which Postgres must hold every count.
func (m *model) settle(t *rapid.T) {
	t.Log("every replica flushes")
	for _, p := range append(slices.Clone(m.replicas), m.replicas[0]) {
		_, err := p.flusher.Flush(m.Context())
		must(t, err)
	}
	m.redisLost, m.replicaLost, m.behind = false, false, m.behind && len(m.busy) > 0
	for project, c := range m.counters {
		checked := map[string]bool{}
		for day := range c.runs {
			for _, p := range limiter.Periods {
				if key := p.Key(day); !checked[key] {
					checked[key] = true
					equal(t, project+" in Postgres for "+key, stored(t, m.pool, project, key), c.used(p, day))
				}
			}
		}
	}
}

func drawLimits(t *rapid.T) limiter.Limits {
	limits := limiter.Limits{}
	for _, p := range limiter.Periods {
		if rapid.Bool().Draw(t, "limited") {
			limits[p] = int64(p+1) * (8 - rapid.Int64Range(0, 8).Draw(t, "less"))
		}
	}
	return limits
}

// apply takes a stored change to Redis: at once, or through the outbox.
func (m *model) apply(t *rapid.T, p *replica, project string) {
	if rapid.Bool().Draw(t, "pushed") {
		must(t, p.Push(m.Context(), []string{project}, nil))
		return
	}
	_, err := p.flusher.Flush(m.Context())
	must(t, err)
}

func (m *model) changeLimits(t *rapid.T) {
	p, project := m.pick(t)
	c := m.counters[project]
	if c.limits = drawLimits(t); len(c.limits) == 0 {
		c.limits = nil
	}
	t.Logf("%s gets %v", project, c.limits)
	m.setLimits(project, c.limits)
	m.apply(t, p, project)
}

func (m *model) setDefaults(t *rapid.T) {
	m.defaults = drawLimits(t)
	t.Logf("the default is %v", m.defaults)
	_, err := m.store.EditRules(m.Context(), func(rules *persist.Rules) (audit.Change, error) {
		rules.Defaults["team"] = persist.Default{Limits: m.defaults, Stop: persist.HardStop}
		return audit.Change{Action: "defaults.update"}, nil
	})
	must(t, err)
	for _, p := range m.replicas {
		m.follow(t, p)
	}
}

func (m *model) topUp(t *rapid.T) {
	p, project := m.pick(t)
	period := rapid.SampledFrom(limiter.Periods[:]).Draw(t, "period")
	topUp := limiter.TopUp{Period: period, First: period.First(m.today() + limiter.Day(rapid.IntRange(0, 7).Draw(t, "days ahead"))), Runs: 3}
	t.Logf("%s gets %+v", project, topUp)
	_, err := m.store.AddTopUp(m.Context(), project, topUp, nil)
	must(t, err)
	m.counters[project].topUps = append(m.counters[project].topUps, topUp)
	m.apply(t, p, project)
}

func (m *model) passTime(t *rapid.T) {
	m.now.Add(day * rapid.SampledFrom([]int64{1, 1, 2, 5, 20}).Draw(t, "days"))
	t.Logf("it is %s", limiter.Daily.Key(m.today()))
}

func (m *model) takeSnapshot(t *rapid.T) {
	t.Log("Redis saves a snapshot")
	m.restore = m.snapshot()
}

func (m *model) loseRedis(t *rapid.T) {
	if m.replicaLost {
		m.settle(t)
	}
	if m.restore != nil && rapid.Bool().Draw(t, "from the snapshot") {
		t.Log("Redis restarts from its snapshot")
		m.restore()
	} else {
		t.Log("Redis is wiped")
		m.wipe()
	}
	m.redisLost, m.behind = true, len(m.replicas) > 1
}

func (m *model) killReplica(t *rapid.T) {
	p, _ := m.pick(t)
	if slices.Contains(m.busy, p) {
		return
	}
	if m.redisLost {
		m.settle(t)
	}
	t.Log("a replica is killed")
	p.kill()
	m.replicas[slices.Index(m.replicas, p)], m.replicaLost = m.start(t), true
}
