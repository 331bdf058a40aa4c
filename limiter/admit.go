package limiter

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// maxCallSize bounds the runs in one call. With it, a round trip stays well
// below the 8,000 values that Lua can unpack.
const maxCallSize = 1000

// call is one caller's runs on their way through the queues. One goroutine at
// a time works on it; mu is only for the caller, who may stop waiting.
type call struct {
	runs []Run
	// loadErr is set once a load for it has failed. A missing record then fails open.
	loadErr error
	done    chan struct{}
	timer   *time.Timer

	mu        sync.Mutex
	decisions []Decision // a run is undecided while its Reason is empty
	abandoned bool
}

var calls = sync.Pool{New: func() any { return &call{done: make(chan struct{}, 1), timer: time.NewTimer(time.Hour)} }}

// Admit decides one run, and counts it if it is allowed. It returns within the
// timeout, or sooner if ctx ends; a run that failed open that way may still be counted, once.
func (l *Limiter) Admit(ctx context.Context, run Run) Decision {
	var decision [1]Decision
	l.admit(ctx, []Run{run}, decision[:])
	return decision[0]
}

// AdmitAll is Admit for many runs, which are decided in order. The timeout applies to each thousand.
func (l *Limiter) AdmitAll(ctx context.Context, runs []Run) []Decision {
	decisions := make([]Decision, len(runs))
	for from := 0; from < len(runs); from += maxCallSize {
		to := min(from+maxCallSize, len(runs))
		l.admit(ctx, runs[from:to], decisions[from:to])
	}
	return decisions
}

func (l *Limiter) admit(ctx context.Context, runs []Run, decisions []Decision) {
	open := false
	for i := range runs {
		l.decideLocally(&runs[i], &decisions[i])
		open = open || decisions[i].Reason == ""
	}
	if !open {
		return
	}
	c := calls.Get().(*call)
	c.runs, c.decisions, c.loadErr = append(c.runs[:0], runs...), append(c.decisions[:0], decisions...), nil
	c.timer.Reset(l.config.Timeout)
	if err := l.deciding.Add(c); err != nil {
		c.fail(err)
	}
	var err error
	select {
	case <-c.done:
		c.timer.Stop()
		copy(decisions, c.decisions)
		calls.Put(c)
		return
	case <-c.timer.C:
		err = ErrTimeout
	case <-ctx.Done():
		c.timer.Stop()
		err = ctx.Err()
	}
	c.mu.Lock()
	c.abandoned = true
	copy(decisions, c.decisions)
	c.mu.Unlock()
	failUndecided(decisions, err)
}

// decideLocally settles the runs that need no store.
func (l *Limiter) decideLocally(run *Run, d *Decision) {
	switch {
	case l.rules.Load().mode == Off:
		*d = allow(Disabled)
	case l.IsExempt(run.Mode):
		*d = allow(Exempt)
	case run.Project == "":
		*d = allow(NoProject)
	default:
		if err := run.Validate(); err != nil {
			*d = failOpen(err)
		} else if err := l.shardOf(run.Project).breaker.check(); err != nil {
			*d = failOpen(fmt.Errorf("%w: %w", ErrRedis, err))
		}
	}
}

func failUndecided(decisions []Decision, err error) {
	for i := range decisions {
		if decisions[i].Reason == "" {
			decisions[i] = failOpen(err)
		}
	}
}

// fail ends the call, with its undecided runs failed open.
func (c *call) fail(err error) {
	c.mu.Lock()
	failUndecided(c.decisions, err)
	c.mu.Unlock()
	c.done <- struct{}{}
}

func (c *call) wanted() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.abandoned
}
