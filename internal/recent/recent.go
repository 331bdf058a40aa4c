// Package recent serves a value whose cost grows with the data. While the data is
// small the value is read for each caller. Once it is large, callers get the last
// reading at once, and a job renews it within a bounded share of the time.
package recent

import (
	"context"
	"sync/atomic"
	"time"
)

// A reading is renewed once it is this many times older than it took to make.
const (
	restInUse = 10
	restIdle  = 100
	// minIdle is the shortest time between readings that nobody has asked for.
	minIdle = time.Minute
)

// Value is one such value. Callers must not change what it returns.
type Value[T any] struct {
	read  func(context.Context) (value T, large bool, err error)
	turn  chan struct{} // held while reading
	last  atomic.Pointer[reading[T]]
	asked atomic.Bool
}

type reading[T any] struct {
	value T
	large bool
	at    time.Time
	took  time.Duration
}

// New returns the Value that read makes. read also reports whether the data is too large to read for each caller.
func New[T any](read func(context.Context) (value T, large bool, err error)) *Value[T] {
	v := &Value[T]{read: read, turn: make(chan struct{}, 1)}
	v.last.Store(&reading[T]{at: time.Now()})
	return v
}

// Get returns the value. asOf is when it was read, or zero if that was for this call.
func (v *Value[T]) Get(ctx context.Context) (value T, asOf time.Time, err error) {
	r, fresh, err := v.readIf(ctx, func(r *reading[T]) bool { return !r.large })
	if err != nil || fresh {
		return r.value, time.Time{}, err
	}
	v.asked.Store(true)
	return r.value, r.at, nil
}

// Renew reads the value if that is due. Call it about every second.
func (v *Value[T]) Renew(ctx context.Context) error {
	_, _, err := v.readIf(ctx, func(r *reading[T]) bool {
		age := time.Since(r.at)
		return v.asked.Load() && age > restInUse*r.took || age > max(minIdle, restIdle*r.took)
	})
	return err
}

func (v *Value[T]) readIf(ctx context.Context, due func(*reading[T]) bool) (r *reading[T], fresh bool, err error) {
	if r = v.last.Load(); !due(r) {
		return r, false, nil
	}
	select {
	case v.turn <- struct{}{}:
		defer func() { <-v.turn }()
	case <-ctx.Done():
		return r, false, ctx.Err()
	}
	if r = v.last.Load(); !due(r) {
		return r, false, nil
	}
	v.asked.Store(false)
	r = &reading[T]{at: time.Now()}
	if r.value, r.large, err = v.read(ctx); err == nil {
		r.took = time.Since(r.at)
		v.last.Store(r)
	} else if ctx.Err() != nil {
		v.asked.Store(true) // Renew has more time than a caller
	}
	return r, true, err
}
