package limiter

import (
	"context"
	"fmt"
	"sync"

	"github.com/weir-limiter/weir/internal/rediskit"
)

// The verdicts of admit.lua.
const (
	verdictCounted   = 'C'
	verdictRejected  = 'R'
	verdictDuplicate = 'D'
	verdictMissing   = 'M'
)

// round is one round trip to Redis: a script call for each shard that has runs in it.
type round struct {
	calls   []*call
	size    int
	parts   []part // by shard
	slots   []slot // one per undecided run, in the order of calls
	records map[string]int
	counted []Segment
}

// part is one shard's script call.
type part struct {
	rediskit.Call
	projects []string
	requests []string
	size     int    // runs
	runs     []byte // as admit.lua takes them
	verdicts string
	records  []record
}

// slot finds a run's verdict and record in its part.
type slot struct {
	part         *part
	run, project int
	passes       bool
}

var rounds = sync.Pool{New: func() any { return &round{records: map[string]int{}} }}

// decide answers a batch of calls, or passes on to the loader those that found a record missing.
func (l *Limiter) decide(batch []*call) {
	r := rounds.Get().(*round)
	defer rounds.Put(r)
	for len(batch) > 0 {
		r.reset(len(l.shards))
		rules := l.rules.Load()
		for ; len(batch) > 0 && r.size < maxCallSize; batch = batch[1:] {
			if c := batch[0]; c.wanted() {
				l.enter(r, c, rules)
			}
		}
		if r.size > 0 {
			l.play(r, rules)
		}
	}
}

func (r *round) reset(shards int) {
	r.calls, r.size, r.slots, r.counted = r.calls[:0], 0, r.slots[:0], r.counted[:0]
	clear(r.records)
	if len(r.parts) != shards {
		r.parts = make([]part, shards)
	}
	for i := range r.parts {
		p := &r.parts[i]
		p.projects, p.requests, p.size, p.runs, p.records = p.projects[:0], p.requests[:0], 0, p.runs[:0], p.records[:0]
	}
}

// enter adds a call's undecided runs to the round.
func (l *Limiter) enter(r *round, c *call, rules *rules) {
	r.calls = append(r.calls, c)
	for i := range c.runs {
		if c.decisions[i].Reason != "" {
			continue
		}
		run := &c.runs[i]
		s := l.shardOf(run.Project)
		p := &r.parts[s.index]
		project, seen := r.records[run.Project]
		if !seen {
			project = len(p.projects)
			r.records[run.Project], p.projects = project, append(p.projects, run.Project)
		}
		if run.RequestID != "" {
			p.requests = append(p.requests, s.requestKey(run))
		}
		passes := rules.mode == Monitor || rules.protected[run.Workflow]
		r.slots = append(r.slots, slot{p, p.size, project, passes})
		key, cost := project+2, max(run.Cost, 1)
		p.add([...]byte{byte(key >> 8), byte(key), byte(cost >> 16), byte(cost >> 8), byte(cost), flag(!run.CheckOnly), flag(passes), flag(run.RequestID != "")})
		r.size++
	}
}

// add appends a run, or counts it as a repeat of the one before, which spares the script its work on a busy project.
func (p *part) add(run [8]byte) {
	p.size++
	if last := len(p.runs) - 1; last > 0 && run[7] == 0 && p.runs[last] < 255 && [8]byte(p.runs[last-8:]) == run {
		p.runs[last]++
	} else {
		p.runs = append(append(p.runs, run[:]...), 1)
	}
}

func flag(set bool) byte {
	if set {
		return 1
	}
	return 0
}

func (l *Limiter) play(r *round, rules *rules) {
	ctx, cancel := context.WithTimeout(l.ctx, l.config.Timeout)
	defer cancel()
	underWay := l.memory.expect()
	l.send(ctx, r, rules)
	// Counts are remembered before any caller hears of them.
	slots := r.slots
	for _, c := range r.calls {
		slots = l.answer(c, slots)
	}
	for i := range r.parts {
		for j, p := 0, &r.parts[i]; j < len(p.records); j++ {
			if rec := &p.records[j]; rec.grown {
				r.counted = append(r.counted, Segment{p.projects[j], rec.day, rec.epoch, rec.n})
			}
		}
	}
	l.memory.remember(underWay, r.counted)
	for _, c := range r.calls {
		if !c.waitsForLoad() {
			c.done <- struct{}{}
		} else if err := l.loading.Add(c); err != nil {
			c.fail(err)
		}
	}
	if l.config.OnBatch != nil {
		l.config.OnBatch(r.size)
	}
}

// send runs the round's script calls and reads their replies.
func (l *Limiter) send(ctx context.Context, r *round, rules *rules) {
	var calls []*rediskit.Call
	for i, s := range l.shards {
		p := &r.parts[i]
		if p.Err = s.breaker.check(); len(p.runs) == 0 || p.Err != nil {
			p.Reply = ""
			continue
		}
		p.Keys = append(p.Keys[:0], s.dirty)
		for _, project := range p.projects {
			p.Keys = append(p.Keys, s.records+project)
		}
		p.Keys = append(p.Keys, p.requests...)
		p.Args = l.calendar.appendWindow(append(p.Args[:0], len(p.projects), p.runs, rules.version, rules.defaults))
		calls = append(calls, &p.Call)
	}
	admitScript.Run(ctx, l.redis, calls...)
	for i, s := range l.shards {
		p := &r.parts[i]
		if len(p.runs) == 0 {
			continue
		}
		if s.note(p.Err); p.Err != nil {
			continue
		}
		reply := fields(p.Reply)
		l.calendar.observe(reply.time())
		p.verdicts = reply.word('\n')
		for j := range p.projects {
			p.records = append(p.records, record{})
			p.records[j].parse(reply.word('\n'))
		}
	}
}

// answer writes the decisions of one call, and returns the slots of the calls after it.
func (l *Limiter) answer(c *call, slots []slot) []slot {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range c.runs {
		d := &c.decisions[i]
		if d.Reason != "" {
			continue
		}
		s := slots[0]
		slots = slots[1:]
		switch {
		case s.part.Err != nil:
			*d = failOpen(fmt.Errorf("%w: %w", ErrRedis, s.part.Err))
		// With no verdicts our clock was days off. It has been set, and the run goes round again.
		case s.part.verdicts == "" || s.part.verdicts[s.run] == verdictMissing:
			if c.loadErr != nil {
				*d = failOpen(c.loadErr)
			}
		default:
			rec := &s.part.records[s.project]
			l.explain(d, &c.runs[i], rec, s.part.verdicts[s.run], s.passes)
		}
	}
	return slots
}

// explain turns a verdict into a Decision, and moves rec on as the script did.
func (l *Limiter) explain(d *Decision, run *Run, rec *record, verdict byte, passes bool) {
	*d = Decision{
		Allowed: verdict != verdictRejected, Counted: verdict == verdictCounted, Reason: OK,
		project: run.Project, day: l.calendar.info(rec.day), limits: rec.limits, hard: !rec.soft && !passes,
	}
	cost := max(run.Cost, 1)
	for _, p := range Periods {
		d.used[p] = rec.bases[p] + rec.n
		if verdict != verdictDuplicate && rec.limits[p] >= 0 && d.used[p]+cost > rec.limits[p] {
			d.breached |= 1 << p
		}
		if d.Counted {
			d.used[p] += cost
		}
	}
	if d.Counted {
		rec.n, rec.grown = rec.n+cost, true
	}
	switch {
	case verdict == verdictDuplicate:
		d.Reason = Duplicate
	case verdict == verdictRejected:
		d.Reason = LimitReached
	case d.breached != 0:
		d.Reason = SoftLimit
	}
}
