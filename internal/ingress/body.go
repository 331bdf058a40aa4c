package ingress

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/weir-limiter/weir/internal/problem"
)

const (
	// smallBody divides bodies in two. Large ones have their own queue and only
	// three quarters of the memory, so a flood of them does not hold up the rest.
	smallBody = 64 << 10
	// overhead is charged to every request, for its goroutine, buffers and headers.
	overhead = 8 << 10
	// queueing is how long a large body waits for memory. That smooths a burst, and slows a flood that retries at once.
	queueing = 2 * time.Second
)

var errBusy = problem.New(problem.KindUnavailable, "Too much is in flight; send the event again")

func tooLarge(what string, limit int) error {
	return problem.New(problem.KindTooLarge, "%s is larger than the limit of %d bytes", what, limit)
}

// memory is the budget for the bytes of requests in flight.
type memory struct {
	small, large *semaphore.Weighted
}

func newMemory(size int64) *memory {
	return &memory{semaphore.NewWeighted(size / 4), semaphore.NewWeighted(size - size/4)}
}

// body is one request's body, and the memory that it holds.
type body struct {
	memory  *memory
	request *http.Request
	// err is final: a higher limit would not help.
	err          error
	raw          []byte
	complete     bool
	small, large int64
}

func (b *body) release() {
	b.memory.small.Release(b.small)
	b.memory.large.Release(b.large)
}

// grow moves buffer to one of the given capacity, and pays for the difference.
func (b *body) grow(buffer []byte, capacity int) ([]byte, error) {
	budget, held, cost := b.memory.large, &b.large, int64(capacity)
	switch {
	case capacity <= smallBody:
		budget, held, cost = b.memory.small, &b.small, cost+overhead
	case cap(buffer) > smallBody:
		cost -= int64(cap(buffer))
	}
	if !budget.TryAcquire(cost) {
		// One that holds memory must not wait for more, or two could wait for each other.
		if budget == b.memory.small || b.large > 0 {
			return buffer, errBusy
		}
		ctx, cancel := context.WithTimeout(b.request.Context(), queueing)
		defer cancel()
		if budget.Acquire(ctx, cost) != nil {
			return buffer, errBusy
		}
	}
	*held += cost
	return append(make([]byte, 0, capacity), buffer...), nil
}

// fill reads on into buffer until r ends, or until it holds more than limit bytes.
func (b *body) fill(buffer []byte, r io.Reader, limit int) (_ []byte, complete bool, err error) {
	for len(buffer) <= limit {
		if len(buffer) == cap(buffer) {
			if buffer, err = b.grow(buffer, min(max(2*cap(buffer), 4096), limit+1)); err != nil {
				return buffer, false, err
			}
		}
		n, err := r.Read(buffer[len(buffer):cap(buffer)])
		if buffer = buffer[:len(buffer)+n]; errors.Is(err, io.EOF) {
			return buffer, true, nil
		} else if err != nil {
			return buffer, false, problem.New(problem.KindInvalid, "The body could not be read: %v", err)
		}
	}
	return buffer, false, nil
}

// read returns the bytes as they were sent. It may be called again, also with another limit.
func (b *body) read(limit int) ([]byte, error) {
	declared := b.request.ContentLength
	switch {
	case declared > int64(limit):
		return nil, tooLarge("The body", limit)
	case b.complete || b.err != nil:
	case declared >= 0:
		// Paying for all of it first means that a flood is refused before it is read, and what is let in can finish.
		if b.raw, b.err = b.grow(nil, int(declared)); b.err == nil {
			b.raw, b.complete = b.raw[:declared], true
			if _, err := io.ReadFull(b.request.Body, b.raw); err != nil {
				b.err = problem.New(problem.KindUnavailable, "The body did not arrive whole; send the event again")
			}
		}
	default:
		b.raw, b.complete, b.err = b.fill(b.raw, b.request.Body, limit)
	}
	if b.err == nil && len(b.raw) > limit {
		return nil, tooLarge("The body", limit)
	}
	return b.raw, b.err
}

func isGzip(header http.Header) bool {
	encoding := header.Get("Content-Encoding")
	return strings.EqualFold(encoding, "gzip") || strings.EqualFold(encoding, "x-gzip")
}

// inflate decodes a verified body so that its id can be read. What is stored stays as it was sent.
func (b *body) inflate(limit int) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(b.raw))
	if err != nil {
		return nil, problem.New(problem.KindInvalid, "The body is not gzip, as Content-Encoding says: %v", err)
	}
	inflated, _, err := b.fill(nil, r, limit)
	if err == nil && len(inflated) > limit {
		return nil, tooLarge("The inflated body", limit)
	}
	return inflated, err
}
