package limiter_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/weir-limiter/weir/internal/testenv"
	"github.com/weir-limiter/weir/internal/zones"
	"github.com/weir-limiter/weir/limiter"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// rig is a Limiter on a MemoryStore.
type rig struct {
	*limiter.Limiter
	t     *testing.T
	store *limiter.MemoryStore
	redis *redis.Client
}

func newRig(t *testing.T, addr string, change ...func(*limiter.Config)) *rig {
	r := &rig{t: t, store: &limiter.MemoryStore{}, redis: redis.NewClient(&redis.Options{Addr: addr, ContextTimeoutEnabled: true, DialerRetries: 1})}
	config := limiter.Config{Redis: r.redis, Store: r.store, Zone: zone(t, zones.Default), Timeout: time.Minute, ExemptModes: []string{"manual", "eval_*"}}
	for _, apply := range change {
		apply(&config)
	}
	r.Limiter = limiter.New(config)
	t.Cleanup(func() { r.Close(); _ = r.redis.Close() })
	return r
}

// onBothServers runs a test on miniredis and on real Redis.
func onBothServers(t *testing.T, test func(t *testing.T, r *rig)) {
	t.Parallel()
	t.Run("miniredis", func(t *testing.T) { test(t, newRig(t, miniredis.RunT(t).Addr())) })
	t.Run("redis", func(t *testing.T) { test(t, newRig(t, testenv.NewRedis(t).Addr)) })
}

// at returns a rig whose Redis has a clock that the test sets. The Limiter's own clock stays wrong.
func at(t *testing.T, now string) (r *rig, move func(to string)) {
	server := miniredis.RunT(t)
	server.ClockTTL(true)
	move = func(to string) { server.SetTime(instant(to)) }
	move(now)
	return newRig(t, server.Addr()), move
}

func (r *rig) set(project string, policy limiter.Policy) {
	r.t.Helper()
	r.store.SetPolicy(project, policy)
	if err := r.Push(context.Background(), []string{project}, nil); err != nil {
		r.t.Fatal(err)
	}
}

// want admits the run once for each of the reasons, and returns the last decision.
func (r *rig) want(run limiter.Run, reasons string) (d limiter.Decision) {
	r.t.Helper()
	for i, reason := range strings.Fields(reasons) {
		d = r.Admit(context.Background(), run)
		counts := !run.CheckOnly && (reason == "ok" || reason == "soft_limit")
		if string(d.Reason) != reason || d.Allowed != (reason != "limit_reached") || d.Counted != counts {
			r.t.Fatalf("%+v, run %d: want %s, got %+v", run, i+1, reason, d)
		}
	}
	return d
}

// wantSaved flushes, and compares the Store's total for the current year.
func (r *rig) wantSaved(project string, want int64) {
	r.t.Helper()
	_, err := r.Flush(context.Background(), nil)
	states, _ := r.store.Load(context.Background(), []limiter.Query{{Project: project, Day: r.Today()}})
	if got := states[0].Used[limiter.Yearly]; got != want || err != nil {
		r.t.Fatalf("want %d runs saved for %s, got %d, %v", want, project, got, err)
	}
}

func weekly(limit int64) limiter.Policy {
	return limiter.Policy{Limits: limiter.Limits{limiter.Weekly: limit}}
}
