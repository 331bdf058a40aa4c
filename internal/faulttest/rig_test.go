package faulttest

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/weir-limiter/weir/internal/rediskit"
	"github.com/weir-limiter/weir/internal/testenv"
	"github.com/weir-limiter/weir/limiter"
	"github.com/weir-limiter/weir/persist"
	"github.com/weir-limiter/weir/scripts"
)

// rig is real stores for limiters that run inside the test process. The scripts see the rig's clock.
type rig struct {
	*testing.T
	redis *testenv.Redis
	pool  *pgxpool.Pool
	store *persist.Store
	zone  *time.Location
	now   atomic.Int64 // Unix seconds
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, redis: testenv.NewRedis(t, "--enable-debug-command", "yes"), pool: testenv.Pool(t), zone: time.UTC}
	r.store = persist.NewStore(r.pool)
	r.now.Store(noon.Unix())
	return r
}

func (r *rig) wipe() { must(r, r.redis.Client.FlushAll(r.Context()).Err()) }

// snapshot returns a function that takes Redis back to its present data, in a new generation, as a restart would.
func (r *rig) snapshot() (restore func()) {
	client, dumps := r.redis.Client, map[string]string{}
	for _, key := range client.Keys(r.Context(), "*").Val() {
		dumps[key] = client.Dump(r.Context(), key).Val()
	}
	return func() {
		r.wipe()
		for key, dump := range dumps {
			must(r, client.Restore(r.Context(), key, 0, dump).Err())
		}
		must(r, client.Do(r.Context(), "debug", "change-repl-id").Err())
	}
}

// setLimits stores a project's limits, and does not tell Redis. Nil leaves it to the defaults.
func (r *rig) setLimits(project string, limits limiter.Limits) {
	_, err := r.store.Load(r.Context(), []limiter.Query{{Project: project, Starting: true, Type: "team"}})
	must(r, err)
	_, err = r.store.EditRateLimits(r.Context(), []string{project}, func(string, *persist.RateLimit) *persist.RateLimit {
		if limits == nil {
			return nil
		}
		return &persist.RateLimit{Limits: limits, Stop: persist.HardStop}
	})
	must(r, err)
}

// A point is a place in a replica's work where a test can step in.
type point string

const (
	afterAdmit   point = "after Redis has decided, before the replica hears"
	beforeSave   point = "before the store saves"
	beforeLoad   point = "before the store is read"
	afterLoad    point = "after the store is read"
	beforeSettle point = "before Redis hears what was saved"
)

// replica is a limiter on a rig. It is also that limiter's Store and the hook on its Redis client.
type replica struct {
	*limiter.Limiter
	rig     *rig
	flusher *persist.Flusher
	kill    func()
	skew    atomic.Int64 // of its clock, in seconds

	mu    sync.Mutex
	steps map[point]func() error
}

func (r *rig) newReplica() *replica {
	client, err := rediskit.Open(r.redis.URL)
	must(r, err)
	p := &replica{rig: r, steps: map[point]func() error{}}
	client.AddHook(p)
	p.Limiter = limiter.New(limiter.Config{
		Redis: client, Store: p, Zone: r.zone, Timeout: time.Minute,
		Clock: func() time.Time { return time.Unix(r.now.Load()+p.skew.Load(), 0) },
	})
	p.flusher = &persist.Flusher{Store: r.store, Limiter: p.Limiter}
	p.kill = sync.OnceFunc(func() {
		p.Close()
		_ = client.Close()
	})
	r.Cleanup(p.kill)
	return p
}

// at runs step the next time that the replica gets to a point, and fails the work there if step returns an error.
// A nil step takes back the one that is waiting.
func (p *replica) at(where point, step func() error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.steps[where] = step
}

// meanwhile is at for a step that lets the work go on. The test fails if the replica never gets there.
func (p *replica) meanwhile(where point, step func()) {
	var reached atomic.Bool
	p.at(where, func() error {
		reached.Store(true)
		step()
		return nil
	})
	p.rig.Cleanup(func() { equal(p.rig, "a replica got to the point "+string(where), reached.Load(), true) })
}

var errInjected = errors.New("a fault of the test's making")

func fail() error { return errInjected }

func (p *replica) pass(where point) error {
	p.mu.Lock()
	step := p.steps[where]
	delete(p.steps, where)
	p.mu.Unlock()
	if step == nil {
		return nil
	}
	return step()
}

func (p *replica) Save(ctx context.Context, segments []limiter.Segment) error {
	if err := p.pass(beforeSave); err != nil {
		return err
	}
	return p.rig.store.Save(ctx, segments)
}

func (p *replica) Load(ctx context.Context, queries []limiter.Query) ([]limiter.State, error) {
	if len(queries) == 0 { // a probe
		return nil, nil
	}
	if err := p.pass(beforeLoad); err != nil {
		return nil, err
	}
	states, err := p.rig.store.Load(ctx, queries)
	return states, errors.Join(err, p.pass(afterLoad))
}

// setClock goes in front of a script.
const setClock = `local redis = { pcall = redis.pcall, call = function(command, ...)
  if command == 'TIME' then return { '%d', '0' } end
  return redis.call(command, ...)
end }
`

var sources = map[any]string{}

func init() {
	for _, source := range []string{scripts.Admit, scripts.Reserve, scripts.Install, scripts.Settle, scripts.Evict, scripts.Read} {
		sources[redis.NewScript(source).Hash()] = source
	}
}

func (p *replica) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) (err error) {
		if cmd.Name() != "evalsha" {
			return next(ctx, cmd)
		}
		args := cmd.Args()
		source := sources[args[1]]
		if source == scripts.Settle {
			err = p.pass(beforeSettle)
		}
		if err == nil {
			args[0], args[1] = "eval", fmt.Sprintf(setClock, p.rig.now.Load())+source
			err = next(ctx, cmd)
		}
		if err == nil && source == scripts.Admit {
			err = p.pass(afterAdmit)
		}
		return err
	}
}

func (*replica) DialHook(next redis.DialHook) redis.DialHook { return next }

func (*replica) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (p *replica) flush() {
	p.rig.Helper()
	if _, err := p.flusher.Flush(p.rig.Context()); err != nil {
		p.rig.Error(err)
	}
}

// admit offers runs of the project "p", and returns how many were counted.
func (p *replica) admit(runs int) (counted int) {
	for range runs {
		d := p.Admit(p.rig.Context(), limiter.Run{Project: "p"})
		if d.Err != nil {
			p.rig.Errorf("a run failed open: %v", d.Err)
		} else if d.Counted {
			counted++
		}
	}
	return counted
}

// usage returns what Redis holds for the project "p".
func (p *replica) usage(period limiter.Period) limiter.Usage {
	d := p.Admit(p.rig.Context(), limiter.Run{Project: "p", CheckOnly: true})
	return d.Usage(period)
}
