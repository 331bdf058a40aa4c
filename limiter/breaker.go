package limiter

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	breakAfter = 3 // failures in a row
	probeEvery = 50 * time.Millisecond
)

// breaker stops calls to a store that keeps failing, so that runs fail open at
// once. It probes in the background: no run waits to find out if the store is back.
type breaker struct {
	failures atomic.Int32
	cause    atomic.Pointer[error] // set while open
	opened   chan struct{}
}

func (l *Limiter) newBreaker(probe func(context.Context) error) *breaker {
	b := &breaker{opened: make(chan struct{}, 1)}
	l.background.Go(func() {
		for {
			select {
			case <-l.ctx.Done():
				return
			case <-b.opened:
			}
			for l.ctx.Err() == nil && !b.probe(l.ctx, l.patience(), probe) {
				time.Sleep(probeEvery)
			}
		}
	})
	return b
}

func (b *breaker) probe(ctx context.Context, timeout time.Duration, probe func(context.Context) error) bool {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if probe(ctx) != nil {
		return false
	}
	b.failures.Store(0)
	b.cause.Store(nil)
	return true
}

// check returns the failure that opened the breaker, or nil while it is closed.
func (b *breaker) check() error {
	if cause := b.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

func (b *breaker) note(err error) {
	if err == nil {
		b.failures.Store(0)
	} else if b.failures.Add(1) >= breakAfter {
		b.open(err)
	}
}

func (b *breaker) open(cause error) {
	if b.cause.CompareAndSwap(nil, new(cause)) {
		b.opened <- struct{}{}
	}
}
