package bench

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const (
	callers  = 64
	projects = 10_000

	warmUp = time.Second
	// window is one flush interval, so that every round of Weir's pays for one flush.
	window = 5 * time.Second
)

// rounds is how often each contender runs. The round with the median rate counts.
var rounds, _ = strconv.Atoi(cmp.Or(os.Getenv("BENCH_ROUNDS"), "3"))

// operation does the i-th piece of work. Each caller has its own.
type operation func(i int) error

// contender is one thing to time.
type contender struct {
	name    string
	callers int // 64 if zero
	weight  int // what one operation counts for; 1 if zero
	caller  func() operation
	// after, if set, runs after each round, so that leftover work does not slow the next contender.
	after func()
}

type result struct {
	rate     float64
	p50, p99 time.Duration
	elapsed  time.Duration
}

// drive has the callers work as fast as they are answered, for as long as more says.
func drive(b *testing.B, c contender, warmUp time.Duration, more func(i int, elapsed time.Duration) bool) result {
	b.Helper()
	var next atomic.Int64
	var group sync.WaitGroup
	operations := make([]operation, cmp.Or(c.callers, callers))
	for n := range operations {
		operations[n] = c.caller()
	}
	latencies := make([][]time.Duration, len(operations))
	start := time.Now().Add(warmUp)
	for n, operate := range operations {
		group.Go(func() {
			for before := time.Since(start); ; {
				i := int(next.Add(1) - 1)
				if !more(i, before) {
					return
				} else if err := operate(i); err != nil {
					b.Errorf("%s: %v", c.name, err)
					return
				}
				after := time.Since(start)
				if before >= 0 {
					latencies[n] = append(latencies[n], after-before)
				}
				before = after
			}
		})
	}
	group.Wait()
	elapsed, all := time.Since(start), slices.Concat(latencies...)
	if b.Failed() || len(all) == 0 {
		b.Fatalf("%s did not finish", c.name)
	}
	slices.Sort(all)
	return result{float64(len(all)*cmp.Or(c.weight, 1)) / elapsed.Seconds(), all[len(all)/2], all[len(all)*99/100], elapsed}
}

// driveEach does n operations.
func driveEach(b *testing.B, c contender, n int) result {
	b.Helper()
	return drive(b, c, 0, func(i int, _ time.Duration) bool { return i < n })
}

// compare times the contenders in turn, round after round, and prints and returns their results.
func compare(b *testing.B, contenders ...contender) []result {
	b.Helper()
	all := make([][]result, len(contenders))
	for range max(rounds, 1) {
		for i, c := range contenders {
			all[i] = append(all[i], drive(b, c, warmUp, func(_ int, elapsed time.Duration) bool { return elapsed < window }))
			if c.after != nil {
				c.after()
			}
		}
	}
	medians := make([]result, len(contenders))
	fmt.Println()
	for i, c := range contenders {
		slices.SortFunc(all[i], func(a, b result) int { return cmp.Compare(a.rate, b.rate) })
		r := all[i][len(all[i])/2]
		medians[i] = r
		fmt.Printf("%-44s %9.0f/s (%.0f to %.0f)  p50 %v  p99 %v\n", c.name, r.rate, all[i][0].rate, all[i][len(all[i])-1].rate,
			r.p50.Round(time.Microsecond), r.p99.Round(time.Microsecond))
	}
	return medians
}

// atLeast and atMost print a figure beside its target.

func atLeast(name string, got, target float64) { report(name, got, "at least", target, got >= target) }

func atMost(name string, got, target float64) { report(name, got, "at most", target, got <= target) }

func report(name string, got float64, bound string, target float64, met bool) {
	fmt.Printf("%-44s %9.2f   target %s %g: %s\n", name, got, bound, target, map[bool]string{true: "met", false: "MISSED"}[met])
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
