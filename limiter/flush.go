package limiter

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"
)

// Review is shown where projects stand once their counts have been saved. If it
// fails, they stay due, and the next Flush shows them again.
type Review func(ctx context.Context, standings []Standing) error

// Flush saves every count that the Store may lack, from Redis and from this
// Limiter's memory, and returns the number of projects that had any. It may be
// repeated, and may run beside traffic and other flushes. With Redis away it
// still saves what it remembers. review may be nil.
func (l *Limiter) Flush(ctx context.Context, review Review) (int, error) {
	l.memory.catchUp()
	projects := l.memory.projects()
	var scanErr error
	for _, s := range l.shards {
		keys, err := l.scan(ctx, s, func(ctx context.Context, cursor uint64) ([]string, uint64, error) {
			return l.redis.SScan(ctx, s.dirty, cursor, "", scanSize).Result()
		})
		projects, scanErr = append(projects, keys...), cmp.Or(scanErr, err)
	}
	slices.Sort(projects)
	projects = slices.Compact(projects)
	return len(projects), cmp.Or(l.sync(ctx, projects, review), scanErr)
}

// Push makes Redis obey the projects' policies as the Store now has them, and
// flushes those projects. Once it returns nil, every Limiter's next decision
// follows them. review may be nil.
func (l *Limiter) Push(ctx context.Context, projects []string, review Review) error {
	return l.sync(ctx, slices.Compact(slices.Sorted(slices.Values(projects))), review)
}

const scanSize = 500

// scan collects the projects of a shard from a cursor over their records' keys.
func (l *Limiter) scan(ctx context.Context, s *shard,
	next func(ctx context.Context, cursor uint64) ([]string, uint64, error),
) (projects []string, err error) {
	for cursor, first := uint64(0), true; err == nil && (first || cursor != 0); first = false {
		var keys []string
		err = l.onShard(ctx, s, func(ctx context.Context) (err error) {
			keys, cursor, err = next(ctx, cursor)
			return err
		})
		for _, key := range keys {
			projects = append(projects, strings.TrimPrefix(key, s.records))
		}
	}
	return projects, err
}

// sync goes on past a failure of Redis or of review, since counts can still be saved.
func (l *Limiter) sync(ctx context.Context, projects []string, review Review) (err error) {
	for page := range slices.Chunk(projects, pageSize) {
		failed := l.syncPage(ctx, page, review)
		if errors.Is(failed, ErrStore) {
			return failed
		}
		err = cmp.Or(err, failed)
	}
	return err
}

func (l *Limiter) syncPage(ctx context.Context, projects []string, review Review) error {
	records, readErr := l.readRecords(ctx, readScript, projects)
	var segments []Segment
	queries := make([]Query, len(projects))
	for i, project := range projects {
		r := &records[i]
		segments = append(segments, l.memory.unsaved(project, r)...)
		if queries[i] = (Query{Project: project, Day: r.day, Epoch: r.epoch}); !r.exists {
			queries[i] = Query{Project: project, Day: l.Today()}
		}
	}
	storeCtx, cancel := context.WithTimeout(ctx, 5*l.patience())
	defer cancel()
	states, err := l.visitStore(storeCtx, segments, queries)
	if err != nil {
		return err
	}
	var reviewErr error
	if review != nil {
		standings := make([]Standing, len(projects))
		for i, q := range queries {
			standings[i] = Standing{Project: q.Project, Day: q.Day, Policy: states[i].Policy, Used: states[i].Used}
		}
		reviewErr = review(storeCtx, standings)
	}
	settleErr := l.each(ctx, settleScript, projects, func(part []int) []any {
		args := make([]any, 0, 2*len(part))
		for _, i := range part {
			args = append(args, settlement(&records[i], &states[i], reviewErr == nil), states[i].Policy.forRedis())
		}
		return args
	}, func([]int, fields) {})
	// Until Redis has heard of them, remembered counts are what brings a project back to the next flush.
	if reviewErr == nil && settleErr == nil {
		l.memory.forget(segments)
	}
	return cmp.Or(readErr, settleErr, reviewErr)
}

// settlement returns "day epoch n live bases finished". Unless done, n matches
// no count, so that the record stays in the dirty set.
func settlement(r *record, state *State, done bool) []byte {
	b := appendNumber(appendNumber(make([]byte, 0, 64), int64(r.day), ' '), r.epoch, ' ')
	if done {
		b = appendNumber(b, r.n, ' ')
	} else {
		b = append(b, "- "...)
	}
	live, bases := state.Live, state.Used
	if state.Pruned {
		live = math.MaxInt64 // Its share of the totals is unknown. A row that is ahead has the record loaded afresh.
	}
	for p := range bases {
		bases[p] = max(bases[p]-live, 0)
	}
	b = append(appendNumbers(appendNumber(b, live, ' '), bases), ' ')
	return append(b, r.finished()...)
}
