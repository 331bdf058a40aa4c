// Package batch lets concurrent callers share one round trip to a store.
//
// A worker takes whatever is queued when it becomes free. There is no timer: a
// lone caller waits for nobody, and batches grow by themselves under load.
package batch

import (
	"errors"
	"runtime"
	"sync"
)

var (
	// ErrFull means that the queue is at its capacity; the item was not taken.
	ErrFull = errors.New("too much work is queued")
	// ErrClosed means that the queue is closed; the item was not taken.
	ErrClosed = errors.New("shutting down")
)

// Options bounds a Queue. All three must be positive.
type Options struct {
	Workers  int // batches in flight at once
	MaxSize  int // items in one batch
	Capacity int // items waiting for a worker
}

// Queue hands queued items, oldest first, to a function in batches. An item
// carries its own way back to the caller, usually a channel with room for one reply.
type Queue[T any] struct {
	opts    Options
	handle  func([]T)
	workers sync.WaitGroup

	mu      sync.Mutex
	arrived sync.Cond
	items   []T
	closed  bool
}

// New starts the workers. handle must not keep the slice it is given.
func New[T any](opts Options, handle func([]T)) *Queue[T] {
	q := &Queue[T]{opts: opts, handle: handle}
	q.arrived.L = &q.mu
	for range opts.Workers {
		q.workers.Go(q.work)
	}
	return q
}

// Add queues all of the items or none. It never blocks.
func (q *Queue[T]) Add(items ...T) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return ErrClosed
	}
	if len(q.items)+len(items) > q.opts.Capacity {
		return ErrFull
	}
	if len(q.items) == 0 {
		q.arrived.Signal()
	}
	q.items = append(q.items, items...)
	return nil
}

// Close refuses new items, and returns once the queued ones have been handled.
func (q *Queue[T]) Close() {
	q.mu.Lock()
	q.closed = true
	q.arrived.Broadcast()
	q.mu.Unlock()
	q.workers.Wait()
}

func (q *Queue[T]) work() {
	var batch []T
	for q.wait() {
		// A woken worker runs next, ahead of the callers that are about to add
		// to the queue. Letting them go first makes batches several times larger.
		runtime.Gosched()
		if batch = q.take(batch[:0]); len(batch) > 0 {
			q.handle(batch)
			clear(batch)
		}
	}
}

// wait blocks until there are items, or reports false once there will be none.
func (q *Queue[T]) wait() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.items) == 0 && !q.closed {
		q.arrived.Wait()
	}
	return len(q.items) > 0
}

func (q *Queue[T]) take(spare []T) []T {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.items) <= q.opts.MaxSize {
		spare, q.items = q.items, spare
		return spare
	}
	head := q.items[:q.opts.MaxSize]
	spare = append(spare, head...)
	clear(head)
	q.items = q.items[len(head):]
	q.arrived.Signal()
	return spare
}
