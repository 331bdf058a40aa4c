package recent

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

// counter's value is the number of readings so far. Each takes a second.
type counter struct {
	reads int
	large bool
	err   error
}

func (c *counter) read(context.Context) (int, bool, error) {
	time.Sleep(time.Second)
	c.reads++
	return c.reads, c.large, c.err
}

func want(t *testing.T, v *Value[int], value int, kept bool) {
	t.Helper()
	if got, asOf, err := v.Get(t.Context()); got != value || asOf.IsZero() == kept || err != nil {
		t.Fatalf("want reading %d (kept: %v), got %d as of %v, error %v", value, kept, got, asOf, err)
	}
}

func renewAfter(t *testing.T, v *Value[int], wait time.Duration) {
	time.Sleep(wait)
	_ = v.Renew(t.Context())
}

func TestSmallDataIsReadForEachCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := New(new(counter).read)
		want(t, v, 1, false)
		want(t, v, 2, false)
	})
}

func TestLargeDataIsRenewedSoonerWhileInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &counter{large: true}
		v := New(c.read)
		want(t, v, 1, false)
		want(t, v, 1, true)
		renewAfter(t, v, 5*time.Second)
		want(t, v, 1, true)
		renewAfter(t, v, 5*time.Second)
		if renewAfter(t, v, 90*time.Second); c.reads != 2 {
			t.Fatalf("want 2 readings while nobody asks, got %d", c.reads)
		}
		renewAfter(t, v, 10*time.Second)
		want(t, v, 3, true)

		c.err = errors.New("down")
		renewAfter(t, v, time.Minute)
		want(t, v, 3, true)

		c.err, c.large = nil, false
		renewAfter(t, v, time.Minute)
		want(t, v, 6, false)
	})
}
