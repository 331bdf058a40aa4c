package batch_test

import (
	"errors"
	"slices"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/weir-limiter/weir/internal/batch"
)

func TestEveryItemIsHandledOnceInBoundedBatches(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		opts := batch.Options{
			Workers:  rapid.IntRange(1, 4).Draw(t, "workers"),
			MaxSize:  rapid.IntRange(1, 9).Draw(t, "size"),
			Capacity: 1000,
		}
		var mu sync.Mutex
		var got, want []int
		largest := 0
		q := batch.New(opts, func(items []int) {
			mu.Lock()
			defer mu.Unlock()
			got = append(got, items...)
			largest = max(largest, len(items))
		})
		for _, items := range rapid.SliceOfN(rapid.SliceOfN(rapid.Int(), 0, 20), 0, 40).Draw(t, "adds") {
			if err := q.Add(items...); err != nil {
				t.Fatal(err)
			}
			want = append(want, items...)
		}
		q.Close()
		if opts.Workers > 1 {
			slices.Sort(got)
			slices.Sort(want)
		}
		if !slices.Equal(got, want) || largest > opts.MaxSize {
			t.Fatalf("handled %v in batches of up to %d, want %v in batches of up to %d", got, largest, want, opts.MaxSize)
		}
	})
}

func TestAFullOrClosedQueueRefusesItems(t *testing.T) {
	q := batch.New(batch.Options{Workers: 1, MaxSize: 1, Capacity: 2}, func([]int) {})
	if err := q.Add(1, 2, 3); !errors.Is(err, batch.ErrFull) {
		t.Errorf("three items on a capacity of two: got %v, want ErrFull", err)
	}
	q.Close()
	if err := q.Add(1); !errors.Is(err, batch.ErrClosed) {
		t.Errorf("after Close: got %v, want ErrClosed", err)
	}
}
