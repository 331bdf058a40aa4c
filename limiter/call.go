package limiter

import (
	"context"
	"sync"
	"time"
)

// call is one caller's runs on their way through the queues. One worker at a
// time has it; mu is for the caller and the timer, who may give up on it.
type call struct {
	runs []Run
	// loadErr is set once a load for it has failed. A missing record then fails open.
	loadErr error
	// done gets a signal from the worker, and one from the timer if that is first.
	done chan struct{}

	mu        sync.Mutex
	decisions []Decision    // a run is undecided while its Reason is empty
	abandoned error         // why the caller no longer waits
	deadline  time.Duration // since began; zero between uses
	// Setting and stopping a timer for each use would cost as much as the rest of a
	// decision. So it is left running, and looks at the deadline of the moment when it fires.
	timer *time.Timer
	armed bool
}

var began = time.Now()

func newCall() any { return &call{done: make(chan struct{}, 2)} }

// start readies the call. Every use must have the same timeout.
func (c *call) start(runs []Run, decisions []Decision, timeout time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.runs, c.decisions, c.loadErr = append(c.runs[:0], runs...), append(c.decisions[:0], decisions...), nil
	c.deadline = time.Since(began) + timeout
	if !c.armed {
		c.timer, c.armed = time.AfterFunc(timeout, c.checkDeadline), true
	}
}

func (c *call) checkDeadline() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if left := c.deadline - time.Since(began); c.deadline == 0 {
		c.armed = false
	} else if left > 0 {
		c.timer.Reset(left)
	} else {
		c.abandoned = ErrTimeout
		c.done <- struct{}{}
	}
}

// wait copies out the decisions, and reports whether the call may be used again.
func (c *call) wait(ctx context.Context, decisions []Decision) (reusable bool) {
	var gaveUp error
	if cancelled := ctx.Done(); cancelled == nil {
		<-c.done
	} else {
		select {
		case <-c.done:
		case <-cancelled:
			gaveUp = ctx.Err()
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	copy(decisions, c.decisions)
	if c.deadline = 0; gaveUp != nil {
		c.abandoned = gaveUp
	}
	if c.abandoned != nil {
		failUndecided(decisions, c.abandoned)
	}
	return c.abandoned == nil
}

// fail ends the call, with its undecided runs failed open.
func (c *call) fail(err error) {
	c.mu.Lock()
	failUndecided(c.decisions, err)
	c.mu.Unlock()
	c.done <- struct{}{}
}

func failUndecided(decisions []Decision, err error) {
	for i := range decisions {
		if decisions[i].Reason == "" {
			decisions[i] = failOpen(err)
		}
	}
}

func (c *call) wanted() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.abandoned == nil
}

func (c *call) waitsForLoad() bool {
	for i := range c.decisions {
		if c.decisions[i].Reason == "" {
			return true
		}
	}
	return false
}
