package limiter

import (
	"context"
	"fmt"
)

// maxCallSize bounds the runs in one call. With it, a round trip stays well
// below the 8,000 values that Lua can unpack.
const maxCallSize = 1000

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
	c := l.calls.Get().(*call)
	c.start(runs, decisions, l.config.Timeout)
	if err := l.deciding.Add(c); err != nil {
		c.fail(err)
	}
	if c.wait(ctx, decisions) {
		l.calls.Put(c)
	}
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
