package catalog

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	// leaseLasts is how long Recent trusts a check of the version.
	leaseLasts = 200 * time.Millisecond
	// leaseWait is how long it waits for a check before it takes Postgres to be away.
	leaseWait = time.Second
)

var started = time.Now()

func sinceStart() time.Duration { return time.Since(started) }

// lease says how far the replica's copy can be trusted without a check.
type lease struct {
	ends              atomic.Int64 // by sinceStart
	renewing, failing atomic.Bool
}

func (l *lease) renew(checkBegan time.Duration, err error) {
	if err == nil {
		l.ends.Store(int64(checkBegan + leaseLasts))
	}
	l.failing.Store(err != nil)
	l.renewing.Store(false)
}

// Recent returns a snapshot that has every change after which AwaitRecent has returned. Under
// load it waits for no query. While Postgres is away, it returns the last copy.
func (c *Catalog) Recent() *Snapshot {
	left := time.Duration(c.lease.ends.Load()) - sinceStart()
	switch {
	case left <= 0 && !c.lease.failing.Load():
		ctx, cancel := context.WithTimeout(context.Background(), leaseWait)
		defer cancel()
		if _, err := c.Current(ctx); err != nil {
			c.lease.failing.Store(true)
		}
	case left < leaseLasts/2 && c.lease.renewing.CompareAndSwap(false, true):
		if c.queue.Add(make(chan checked, 1)) != nil {
			c.lease.renewing.Store(false)
		}
	}
	return c.Cached()
}

// AwaitRecent returns once Recent, on every replica, has the changes that were committed before the call.
func AwaitRecent() { time.Sleep(leaseLasts) }

// Touch moves the catalog's version, for the sake of what is cached by it.
func Touch(ctx context.Context, tx pgx.Tx) error {
	if _, err := tx.Exec(ctx, bumpSQL); err != nil {
		return fmt.Errorf("move the catalog's version: %w", err)
	}
	return nil
}
