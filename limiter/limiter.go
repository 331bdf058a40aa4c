package limiter

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir-limiter/weir/internal/batch"
)

// Errors from a Limiter wrap one or both of the first two, to say which store failed.
var (
	ErrRedis   = errors.New("redis")
	ErrStore   = errors.New("store of record")
	ErrTimeout = errors.New("no decision within the timeout")
)

// DefaultTimeout is Config.Timeout's default.
const DefaultTimeout = 500 * time.Millisecond

// Config sets up a Limiter. Redis and Store are required.
type Config struct {
	// Redis is a client for one server, Sentinel or a Cluster. Set its
	// ContextTimeoutEnabled, or a frozen server is noticed only after its own timeouts.
	Redis redis.UniversalClient
	Store Store
	// Zone is where periods begin and end. The default is UTC.
	Zone *time.Location
	// Timeout is how long a decision may take before it fails open.
	Timeout time.Duration
	// ExemptModes are neither counted nor rejected. One that ends in * is a prefix.
	ExemptModes []string
	// Clock defaults to time.Now. It need not be right: Redis's clock decides the day.
	Clock func() time.Time

	// OnBatch, if set, is told how many runs shared each round trip to Redis.
	OnBatch func(runs int)
	// OnLoad, if set, is told how many records each load put into Redis.
	OnLoad func(records int)
}

// Limiter decides and counts runs. It is safe for concurrent use.
type Limiter struct {
	config   Config
	redis    redis.UniversalClient
	calendar calendar
	shards   []*shard
	rules    atomic.Pointer[rules]
	memory   memory

	calls        sync.Pool
	deciding     *batch.Queue[*call]
	loading      *batch.Queue[*call]
	storeBreaker *breaker

	ctx        context.Context
	stop       context.CancelFunc
	background sync.WaitGroup
}

// New returns a Limiter. It does not contact either store.
func New(config Config) *Limiter {
	config.Timeout = cmp.Or(config.Timeout, DefaultTimeout)
	if config.Clock == nil {
		config.Clock = time.Now
	}
	l := &Limiter{
		config:   config,
		redis:    config.Redis,
		calendar: calendar{zone: cmp.Or(config.Zone, time.UTC), clock: config.Clock},
		memory:   memory{segments: map[string][]Segment{}, calls: map[chan struct{}]struct{}{}},
	}
	l.ctx, l.stop = context.WithCancel(context.Background())
	l.calls.New = newCall
	l.SetRules(Rules{})
	l.makeShards()
	l.storeBreaker = l.newBreaker(func(ctx context.Context) error {
		_, err := config.Store.Load(ctx, nil)
		return err
	})
	// Two batches in flight keep Redis busy while Go reads one reply and gathers the next batch.
	l.deciding = batch.New(batch.Options{Workers: 2, MaxSize: 512, Capacity: maxWaiting}, l.decide)
	l.loading = batch.New(batch.Options{Workers: 2, MaxSize: 512, Capacity: maxWaiting}, l.loadFor)
	return l
}

// maxWaiting bounds the calls queued behind a slow store. More fail open at once.
const maxWaiting = 1 << 15

// Close stops the Limiter's goroutines. It does not flush, nor close the Redis client.
func (l *Limiter) Close() {
	l.stop()
	l.deciding.Close()
	l.loading.Close()
	l.background.Wait()
}

// Now returns the time by Redis's clock, as last seen.
func (l *Limiter) Now() time.Time { return l.calendar.now() }

// Today returns the local day at Now.
func (l *Limiter) Today() Day { return l.calendar.today() }

// Zone returns the zone that periods are in.
func (l *Limiter) Zone() *time.Location { return l.calendar.zone }

// patience bounds one step of a load or a flush. It outlasts a decision, so
// that a slow load still helps the runs that come after.
func (l *Limiter) patience() time.Duration { return max(2*time.Second, l.config.Timeout) }

// rules is Rules in the form that decisions need.
type rules struct {
	mode      Mode
	protected map[string]bool
	version   int64
	defaults  string
}

// SetRules replaces the rules for every later decision.
func (l *Limiter) SetRules(r Rules) {
	next := &rules{mode: r.Mode, version: r.Version, protected: map[string]bool{}}
	for _, workflow := range r.Protected {
		next.protected[workflow] = true
	}
	for projectType, policy := range r.Defaults {
		next.defaults += ";" + projectType + "=" + policy.stop() + " " + joinNumbers(policy.caps())
	}
	l.rules.Store(next)
}

// Mode returns the mode of the current rules.
func (l *Limiter) Mode() Mode { return cmp.Or(l.rules.Load().mode, Enforce) }

// IsExempt reports whether runs in this mode are neither counted nor rejected.
func (l *Limiter) IsExempt(mode string) bool {
	for _, exempt := range l.config.ExemptModes {
		if prefix, ok := strings.CutSuffix(exempt, "*"); mode == exempt || ok && strings.HasPrefix(mode, prefix) {
			return true
		}
	}
	return false
}
