// Package heap keeps a large installation's memory near what it uses. By default Go lets
// the heap double between collections, and most of Weir's is a directory that never changes.
package heap

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// slack is how far a heap that is larger than it may grow between collections, or by leastPercent if that is more.
const (
	slack        = 24 << 20
	leastPercent = 25
)

// Pace sets the collector's target by the live heap until ctx ends. If GOGC is set, it leaves the collector alone.
func Pace(ctx context.Context) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for percent := 100; os.Getenv("GOGC") == ""; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(100 * time.Millisecond):
		}
		metrics.Read(live)
		if want := max(leastPercent, int(100*slack/max(slack, live[0].Value.Uint64()))); want != percent {
			percent = want
			debug.SetGCPercent(percent)
		}
	}
}
