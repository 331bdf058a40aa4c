package history

import (
	"context"
	"crypto/rand"
	"errors"
	"hash/maphash"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/weir-limiter/weir/limiter"
)

const (
	shardCount = 16
	// Past detailedKeys in a shard, a new workflow is tallied under its project
	// alone. Past maxKeys, a new project is not tallied. Both last until the next save.
	detailedKeys = 1 << 14
	maxKeys      = detailedKeys * 3 / 2
)

// Recorder tallies decisions in memory until they are saved.
type Recorder struct {
	db      Querier
	today   func() limiter.Day
	seed    maphash.Seed
	shards  [shardCount]shard
	dropped atomic.Int64
}

type shard struct {
	mu   sync.Mutex
	open Tallies

	// turn is held while saving, and guards the rest.
	turn     chan struct{}
	writer   string
	sequence int64
	// sealed is sent again unchanged until Postgres confirms it, so that it is added once.
	sealed Tallies
}

// NewRecorder returns a Recorder. today dates the runs that Redis did not decide.
func NewRecorder(db Querier, today func() limiter.Day) *Recorder {
	r := &Recorder{db: db, today: today, seed: maphash.MakeSeed()}
	for i := range r.shards {
		r.shards[i] = shard{open: Tallies{}, turn: make(chan struct{}, 1), writer: "replica " + rand.Text()}
	}
	return r
}

func (r *Recorder) shardOf(project string) *shard {
	return &r.shards[maphash.String(r.seed, project)%shardCount]
}

// Note tallies one decision. It never waits for a store.
func (r *Recorder) Note(run limiter.Run, d limiter.Decision) {
	key, cost := Key{Project: run.Project, Workflow: run.Workflow}, max(run.Cost, 1)
	var more Counts
	switch {
	case run.CheckOnly:
		return
	case d.Counted:
		key.Day, more.Runs = d.Day(), cost
	case d.Reason == limiter.LimitReached:
		key.Day, more.Rejected = d.Day(), cost
	// A hook that stopped waiting reports the run itself, with its heartbeat.
	case d.Reason == limiter.FailOpen && !errors.Is(d.Err, context.Canceled) && run.Validate() == nil:
		key.Day, more.FailedOpen = r.today(), cost
	default:
		return
	}
	r.add(key, more)
}

func (r *Recorder) add(key Key, more Counts) {
	s := r.shardOf(key.Project)
	s.mu.Lock()
	defer s.mu.Unlock()
	counts := s.open[key]
	if counts == nil && len(s.open) >= detailedKeys {
		key.Workflow = ""
		counts = s.open[key]
	}
	if counts == nil && len(s.open) >= maxKeys {
		r.dropped.Add(1)
		return
	} else if counts == nil {
		// The strings may be parts of a request's body.
		counts = s.open.At(Key{strings.Clone(key.Project), key.Day, strings.Clone(key.Workflow)})
	}
	counts.Runs += more.Runs
	counts.Rejected += more.Rejected
	counts.FailedOpen += more.FailedOpen
}

// Dropped returns the number of decisions that found no room.
func (r *Recorder) Dropped() int64 { return r.dropped.Load() }

// Save adds every tally so far to Postgres. What it could not add is kept for the next call.
func (r *Recorder) Save(ctx context.Context) error {
	for i := range r.shards {
		if err := r.save(ctx, &r.shards[i]); err != nil {
			return err
		}
	}
	return nil
}

func (r *Recorder) save(ctx context.Context, s *shard) error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := r.send(ctx, s); err != nil {
		return err
	}
	s.mu.Lock()
	s.sealed, s.open = s.open, make(Tallies, len(s.open))
	s.mu.Unlock()
	s.sequence++
	return r.send(ctx, s)
}

func (r *Recorder) send(ctx context.Context, s *shard) (err error) {
	if len(s.sealed) > 0 {
		if _, err = Add(ctx, r.db, s.writer, s.sequence, s.sealed); err == nil {
			s.sealed = nil
		}
	}
	return err
}
