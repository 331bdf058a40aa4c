package limiter

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/redis/go-redis/v9"
)

// Standings returns where the projects stand now, counts not yet flushed included.
// If a store fails, it returns what the other one holds, along with the error.
func (l *Limiter) Standings(ctx context.Context, projects []string) ([]Standing, error) {
	// Half of the time is kept for the Store, in case Redis hangs.
	redisCtx, cancel := context.WithTimeout(ctx, l.patience()/2)
	defer cancel()
	records, redisErr := l.readRecords(redisCtx, readScript, projects)
	today := l.Today()
	queries := make([]Query, len(projects))
	for i, project := range projects {
		queries[i] = Query{Project: project, Day: today, Epoch: records[i].epoch}
	}
	storeCtx, cancel := context.WithTimeout(ctx, l.patience())
	defer cancel()
	states, storeErr := l.visitStore(storeCtx, nil, queries)

	standings := make([]Standing, len(projects))
	for i, project := range projects {
		r, s := &records[i], &standings[i]
		*s = Standing{Project: project, Day: today, Unknown: storeErr != nil && !r.exists}
		if storeErr == nil {
			s.Policy, s.Used = states[i].Policy, states[i].Used
		} else if r.exists {
			s.Policy = r.policy()
		}
		for _, p := range Periods {
			if storeErr == nil && r.exists && r.day == today {
				s.Used[p] += max(r.n-states[i].Live, 0)
			}
			if r.exists && p.First(r.day) == p.First(today) {
				s.Used[p] = max(s.Used[p], r.bases[p]+r.n)
			}
		}
	}
	return standings, errors.Join(redisErr, storeErr)
}

// Held returns the projects that have a record in Redis, in order. It walks the
// keyspace with SCAN, so it is for occasional jobs.
func (l *Limiter) Held(ctx context.Context) (projects []string, err error) {
	for _, s := range l.shards {
		found, err := l.scan(ctx, s, func(ctx context.Context, cursor uint64) (keys []string, next uint64, err error) {
			node := l.redis
			if cluster, ok := node.(*redis.ClusterClient); ok {
				if node, err = cluster.MasterForKey(ctx, s.dirty); err != nil {
					return nil, 0, err
				}
			}
			return node.Scan(ctx, cursor, s.records+"*", scanSize).Result()
		})
		if err != nil {
			return nil, err
		}
		projects = append(projects, found...)
	}
	slices.Sort(projects)
	return slices.Compact(projects), nil
}

// Evict flushes and removes the records that have decided no run on or after
// the given day, and returns how many. They are loaded again when needed.
func (l *Limiter) Evict(ctx context.Context, since Day) (evicted int, err error) {
	held, err := l.Held(ctx)
	if err != nil {
		return 0, err
	}
	for page := range slices.Chunk(held, pageSize) {
		records, err := l.readRecords(ctx, readScript, page)
		var idle []string
		for i, r := range records {
			if r.exists && r.day < since {
				idle = append(idle, page[i])
			}
		}
		if err := cmp.Or(err, l.sync(ctx, idle, nil)); err != nil {
			return evicted, err
		}
		err = l.each(ctx, evictScript, idle, func([]int) []any { return []any{int(since)} },
			func(_ []int, reply fields) { evicted += int(reply.number()) })
		if err != nil {
			return evicted, err
		}
	}
	return evicted, nil
}
