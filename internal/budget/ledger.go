package budget

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir-limiter/weir/internal/logs"
	"github.com/weir-limiter/weir/internal/rediskit"
	"github.com/weir-limiter/weir/scripts"
)

// The modes of the take script.
const (
	each  = "each"
	queue = "queue"
	peek  = "peek"
)

// The values of State.Breaker.
const (
	Closed  = "closed"
	Open    = "open"
	Unknown = "unknown" // Redis is away
)

const (
	probeEvery = 50 * time.Millisecond
	// maxAsks keeps a call within what Lua can unpack.
	maxAsks = 2048
)

// State is what a provider's tenants share.
type State struct {
	Breaker string `json:"breaker"`
	// PacedForMs is how long grants are still spread evenly, after Redis lost data.
	PacedForMs int64 `json:"pacedForMs"`
}

// Usage is how one tenant's budget stands.
type Usage struct {
	State
	// HeldForMs is how long the provider has told the tenant to wait.
	HeldForMs int64  `json:"heldForMs"`
	Limits    []Used `json:"limits"`
}

// Used is a limit, and what counts against it now.
type Used struct {
	Rate
	Used int64 `json:"used"`
}

// ledger is the budgets' store: it runs their scripts, and knows no Postgres.
type ledger struct {
	redis   redis.UniversalClient
	timeout time.Duration
	scripts struct{ begin, take, learn, usage *rediskit.Script }
	quiet   logs.Quiet

	// away holds the keys that Redis did not answer for. No caller waits for one until a probe has.
	away    sync.Map
	probes  sync.WaitGroup
	running context.Context
	stop    context.CancelFunc
}

func newLedger(client redis.UniversalClient, timeout time.Duration, log *slog.Logger) *ledger {
	l := &ledger{redis: client, timeout: timeout}
	l.quiet.Logger = log
	l.scripts.begin, l.scripts.take = rediskit.NewScript(scripts.Begin), rediskit.NewScript(scripts.Take)
	l.scripts.learn, l.scripts.usage = rediskit.NewScript(scripts.Learn), rediskit.NewScript(scripts.Usage)
	l.running, l.stop = context.WithCancel(context.Background())
	return l
}

func (l *ledger) close() {
	l.stop()
	l.probes.Wait()
}

func keyOf(provider string) string { return "weir:budget:" + provider }

func newCall(provider string, args ...any) *rediskit.Call {
	return &rediskit.Call{Keys: []string{keyOf(provider)}, Args: args}
}

// run makes one round trip. A call that fails is left with an empty Reply.
func (l *ledger) run(ctx context.Context, script *rediskit.Script, calls ...*rediskit.Call) {
	calls = slices.DeleteFunc(slices.Clone(calls), func(call *rediskit.Call) bool {
		_, away := l.away.Load(call.Keys[0])
		return away
	})
	bounded, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	script.Run(bounded, l.redis, calls...)
	for _, call := range calls {
		if call.Err == nil || ctx.Err() != nil {
			continue
		}
		l.quiet.Warn("redis", "provider budgets are not kept: takes fail open, and sources bound to a provider wait", "error", call.Err)
		if _, answered := errors.AsType[redis.Error](call.Err); !answered {
			l.probe(call.Keys[0])
		}
	}
}

func (l *ledger) probe(key string) {
	if _, probing := l.away.LoadOrStore(key, true); probing {
		return
	}
	l.probes.Go(func() {
		defer l.away.Delete(key)
		for ; l.running.Err() == nil; time.Sleep(probeEvery) {
			ctx, cancel := context.WithTimeout(l.running, time.Second)
			err := l.redis.Exists(ctx, key).Err()
			if cancel(); err == nil {
				return
			}
		}
	})
}

// begin makes a new provider's budgets full. If Redis is away, they will count as lost, which is safe.
func (l *ledger) begin(ctx context.Context, provider string) {
	l.run(ctx, l.scripts.begin, newCall(provider))
}

// drop frees a provider's memory. If that fails, begin clears it before the name is used again.
func (l *ledger) drop(ctx context.Context, provider string) {
	ctx, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	_ = l.redis.Del(ctx, keyOf(provider)).Err()
}

// planOf writes a budget as the scripts read it.
func planOf(budget *Budget) []byte {
	plan := strconv.AppendInt(make([]byte, 0, 80), budget.Version, 10)
	for _, rate := range budget.Limits {
		plan = strconv.AppendInt(append(plan, ' '), int64(rate.Requests), 10)
		plan = strconv.AppendInt(append(plan, ':'), rate.Per.Value().Milliseconds(), 10)
		plan = strconv.AppendInt(append(plan, ':'), (rate.Span() + time.Millisecond - 1).Milliseconds(), 10)
	}
	return plan
}

// take decides the asks, with one call for each provider.
func (l *ledger) take(ctx context.Context, mode string, asks []Ask) []Grant {
	var parts [][]int // indexes of asks
	latest := map[string]int{}
	for i, ask := range asks {
		part, known := latest[ask.Budget.Provider]
		if !known || len(parts[part]) == maxAsks {
			part, latest[ask.Budget.Provider] = len(parts), len(parts)
			parts = append(parts, nil)
		}
		parts[part] = append(parts[part], i)
	}
	calls := make([]*rediskit.Call, len(parts))
	for i, part := range parts {
		calls[i] = takeCall(mode, asks, part)
	}
	l.run(ctx, l.scripts.take, calls...)
	grants := make([]Grant, len(asks))
	for i, part := range parts {
		reply := calls[i].Reply
		for _, ask := range part {
			grants[ask], reply = nextGrant(reply)
		}
	}
	return grants
}

func takeCall(mode string, asks []Ask, part []int) *rediskit.Call {
	const fixed = 4 // the arguments before the first tenant
	args := append(make([]any, 0, fixed+len(part)+1), mode, nil, nil, "")
	tenants, plans := make(map[string]int, len(part)), map[*Budget]int{}
	for _, i := range part {
		if tenants[asks[i].Tenant] == 0 {
			args = append(args, asks[i].Tenant)
			tenants[asks[i].Tenant] = len(args) - fixed
		}
	}
	takes := make([]byte, 0, 7*len(part))
	for _, i := range part {
		ask := asks[i]
		if plans[ask.Budget] == 0 {
			args = append(args, planOf(ask.Budget))
			plans[ask.Budget] = len(args)
		}
		tenant, plan := tenants[ask.Tenant], plans[ask.Budget]
		takes = append(takes, byte(tenant>>8), byte(tenant), byte(plan>>8), byte(plan), byte(ask.Cost>>16), byte(ask.Cost>>8), byte(ask.Cost))
	}
	args[1], args[2] = takes, len(tenants)
	return newCall(asks[part[0]].Budget.Provider, args...)
}

var refusals = map[byte]Reason{'R': Spent, 'H': Held, 'B': BreakerOpen}

func nextGrant(reply string) (Grant, string) {
	switch {
	case reply == "":
		return Grant{Reason: RedisAway}, ""
	case reply[0] == 'A':
		return Grant{Reason: Granted}, reply[1:]
	}
	wait, rest, _ := strings.Cut(reply[1:], " ")
	return Grant{refusals[reply[0]], time.Duration(number(wait)) * time.Millisecond}, rest
}

func number(digits string) int64 {
	n, _ := strconv.ParseInt(digits, 10, 64) // the scripts write them with %d
	return n
}

func (l *ledger) learn(ctx context.Context, provider, tenant string, what lesson) Learned {
	call := newCall(provider, tenant, string(what.health), what.hold.Milliseconds(), what.left, what.lasts.Milliseconds())
	l.run(ctx, l.scripts.learn, call)
	breaker, held, ok := strings.Cut(call.Reply, " ")
	if !ok {
		return Learned{Breaker: Unknown}
	}
	return Learned{breaker, number(held)}
}

// usage reads a tenant's use of each budget. With no tenant, only its State means anything.
func (l *ledger) usage(ctx context.Context, tenant string, budgets ...*Budget) []Usage {
	calls, all := make([]*rediskit.Call, len(budgets)), make([]Usage, len(budgets))
	for i, budget := range budgets {
		calls[i] = newCall(budget.Provider, tenant, planOf(budget))
	}
	l.run(ctx, l.scripts.usage, calls...)
	for i, call := range calls {
		words := strings.Fields(call.Reply)
		if len(words) == 0 {
			all[i].Breaker = Unknown
			continue
		}
		all[i] = Usage{State: State{words[0], number(words[1])}, HeldForMs: number(words[2])}
		for j, rate := range budgets[i].Limits {
			all[i].Limits = append(all[i].Limits, Used{rate, number(words[3+j])})
		}
	}
	return all
}
