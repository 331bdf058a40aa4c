package bench

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"
	ulule "github.com/ulule/limiter/v3"
	ululeredis "github.com/ulule/limiter/v3/drivers/store/redis"

	"github.com/weir-limiter/weir/internal/jobs"
	"github.com/weir-limiter/weir/limiter"
	"github.com/weir-limiter/weir/persist"
)

// BenchmarkLibrary times package limiter, with two limits and its flusher, beside libraries that keep one window.
func BenchmarkLibrary(b *testing.B) {
	ctx, ids, s := context.Background(), projectIDs(projects), newStores(b)
	s.limit(ids)
	client := redis.NewClient(&redis.Options{Addr: s.redis.Addr, Protocol: 2, ContextTimeoutEnabled: true})
	peers := redis.NewClient(&redis.Options{Addr: s.redis.Addr, Protocol: 2, PoolSize: callers})
	b.Cleanup(func() { _, _ = client.Close(), peers.Close() })

	store := persist.NewStore(s.pool)
	l := limiter.New(limiter.Config{Redis: client, Store: store})
	b.Cleanup(l.Close)
	flusher := &persist.Flusher{Store: store, Limiter: l}
	_, _, err := flusher.Rehydrate(ctx, false, nil)
	must(b, err)
	scheduler := jobs.Start(slog.Default())
	b.Cleanup(scheduler.Stop)
	scheduler.Every(window, time.Minute, "flush", func(ctx context.Context) error {
		_, err := flusher.Flush(ctx)
		return err
	})

	ululeStore, err := ululeredis.NewStore(peers)
	must(b, err)
	fixedWindow := ulule.New(ululeStore, ulule.Rate{Period: 7 * 24 * time.Hour, Limit: 1e9})
	gcra := redis_rate.NewLimiter(peers)

	over := func(name string, n int, after func(), decide func(project string) (bool, error)) contender {
		return contender{name: name, after: after, caller: func() operation {
			return func(i int) error {
				if counted, err := decide(ids[i%n]); !counted || err != nil {
					return cmp.Or(err, fmt.Errorf("run %d was not counted", i))
				}
				return nil
			}
		}}
	}
	byWeir := func(project string) (bool, error) {
		d := l.Admit(ctx, limiter.Run{Project: project})
		return d.Counted, d.Err
	}
	byUlule := func(project string) (bool, error) {
		state, err := fixedWindow.Get(ctx, project)
		return !state.Reached, err
	}
	r := compare(b,
		over("limiter", projects, s.awaitFlush, byWeir),
		over("ulule/limiter", projects, nil, byUlule),
		over("redis_rate", projects, nil, func(project string) (bool, error) {
			state, err := gcra.Allow(ctx, project, redis_rate.PerHour(1e6))
			return err == nil && state.Allowed == 1, err
		}),
		over("limiter, one project", 1, s.awaitFlush, byWeir),
		over("ulule/limiter, one project", 1, nil, byUlule),
	)
	atLeast("÷ ulule/limiter", r[0].rate/r[1].rate, 2)
	atLeast("÷ redis_rate", r[0].rate/r[2].rate, 2.5)
	atLeast("÷ ulule/limiter, one project", r[3].rate/r[4].rate, 6)
}
