package limiter

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/weir-limiter/weir/internal/rediskit"
	"github.com/weir-limiter/weir/scripts"
)

var (
	admitScript   = rediskit.NewScript(scripts.Admit)
	reserveScript = rediskit.NewScript(scripts.Reserve)
	installScript = rediskit.NewScript(scripts.Install)
	settleScript  = rediskit.NewScript(scripts.Settle)
	evictScript   = rediskit.NewScript(scripts.Evict)
	readScript    = rediskit.NewScript(scripts.Read)
)

// clusterTags are hash tags whose slots lie evenly over a Cluster's range.
// Their order is part of the stored format.
var clusterTags = []string{"u0", "qp", "dj", "wz", "d2", "pv", "uh", "iy", "ly", "h9", "uv", "q6", "9s", "qn", "dt", "ha"}

// shard is a set of projects whose keys share a slot, so that one script call
// can serve them. Outside a Cluster there is one.
type shard struct {
	index    int
	dirty    string // the set of records that have changed since they were flushed
	records  string // what a record's key starts with
	requests string // what a request id's key starts with
	breaker  *breaker
}

func (l *Limiter) makeShards() {
	tags := clusterTags[:1]
	if _, ok := l.redis.(*redis.ClusterClient); ok {
		tags = clusterTags
	}
	for i, tag := range tags {
		prefix := "weir:{" + tag + "}:"
		s := &shard{index: i, dirty: prefix + "dirty", records: prefix + "p:", requests: prefix + "r:"}
		// With a second key that never exists, the probe fails for as long as the slot is moving.
		s.breaker = l.newBreaker(func(ctx context.Context) error { return l.redis.Exists(ctx, s.dirty, prefix).Err() })
		l.shards = append(l.shards, s)
	}
}

func (l *Limiter) shardOf(project string) *shard {
	if len(l.shards) == 1 {
		return l.shards[0]
	}
	return l.shards[crc32.ChecksumIEEE([]byte(project))%uint32(len(l.shards))]
}

func (s *shard) requestKey(run *Run) string {
	return s.requests + strconv.Itoa(len(run.Project)) + ":" + run.Project + run.RequestID
}

// scriptSize bounds the records in one call of a script other than admit.
// Redis runs nothing else meanwhile, so it bounds how long a decision can be held up.
const scriptSize = 50

// each runs a script on the projects' records, scriptSize at a time. args gives
// a call's arguments from the indexes of its projects, and reply reads its answer.
// A failed call does not stop those for other shards.
func (l *Limiter) each(ctx context.Context, script *rediskit.Script, projects []string,
	args func(part []int) []any, reply func(part []int, reply fields),
) (err error) {
	parts := make([][]int, len(l.shards))
	for i, project := range projects {
		s := l.shardOf(project)
		parts[s.index] = append(parts[s.index], i)
	}
	for _, s := range l.shards {
		for rest := parts[s.index]; len(rest) > 0; {
			part := rest[:min(scriptSize, len(rest))]
			rest = rest[len(part):]
			call := &rediskit.Call{Keys: []string{s.dirty}, Args: args(part)}
			for _, i := range part {
				call.Keys = append(call.Keys, s.records+projects[i])
			}
			failed := l.onShard(ctx, s, func(ctx context.Context) error {
				script.Run(ctx, l.redis, call)
				return call.Err
			})
			if failed != nil {
				err = failed
				break
			}
			reply(part, fields(call.Reply))
		}
	}
	return err
}

// onShard makes one round trip for work that no decision waits on directly.
func (l *Limiter) onShard(ctx context.Context, s *shard, trip func(context.Context) error) error {
	err := s.breaker.check()
	if err == nil {
		tripCtx, cancel := context.WithTimeout(ctx, l.patience())
		defer cancel()
		if err = trip(tripCtx); ctx.Err() == nil {
			s.note(err)
		}
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrRedis, err)
	}
	return nil
}

// note tells the breaker how a round trip went. An error reply shows that Redis is there.
func (s *shard) note(err error) {
	if err != nil && rediskit.IsMoving(err) {
		// Some calls get through a moving slot, so its failures need not come in a row.
		s.breaker.open(err)
		return
	}
	if _, answered := errors.AsType[redis.Error](err); answered {
		err = nil
	}
	s.breaker.note(err)
}

// readRecords runs a script that answers with the time and a line per record.
func (l *Limiter) readRecords(ctx context.Context, script *rediskit.Script, projects []string, args ...any) ([]record, error) {
	records := make([]record, len(projects))
	err := l.each(ctx, script, projects, func([]int) []any { return args }, func(part []int, reply fields) {
		l.calendar.observe(reply.time())
		for _, i := range part {
			records[i].parse(reply.word('\n'))
		}
	})
	return records, err
}
