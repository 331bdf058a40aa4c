package service

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/weir-limiter/weir/internal/quota"
	"github.com/weir-limiter/weir/limiter"
	"github.com/weir-limiter/weir/persist"
)

const (
	flushTimeout     = 10 * time.Minute // each of its steps has a short timeout of its own
	lastFlushTimeout = 10 * time.Second
	followTimeout    = 5 * time.Second
)

func (s *service) addQuotas() (err error) {
	metrics := promauto.With(s.Metrics)
	batches := metrics.NewHistogram(prometheus.HistogramOpts{
		Name: "weir_batch_runs", Help: "Runs that shared one round trip to Redis.", Buckets: prometheus.ExponentialBuckets(1, 2, 11),
	})
	reloads := metrics.NewCounter(prometheus.CounterOpts{Name: "weir_reloads_total", Help: "Project records loaded into Redis."})
	s.stores, err = OpenStores(s.settings.Stores, limiter.Config{
		OnBatch: func(runs int) { batches.Observe(float64(runs)) },
		OnLoad:  func(records int) { reloads.Add(float64(records)) },
	})
	if err != nil {
		return err
	}
	s.closers = append(s.closers, s.stores.Close, s.flushForTheLastTime)
	s.Gate = quota.NewGate(s.stores.Limiter, s.Metrics, s.Log)
	s.Quotas = quota.NewAdmin(persist.NewStore(s.adminPool), s.stores.Flusher, s.settings.Killed, s.Log)
	s.watchQuotas()

	s.every(s.settings.FlushInterval, flushTimeout, "flush", func(ctx context.Context) error {
		_, err := s.stores.Flusher.Flush(ctx)
		return err
	})
	s.every(time.Second, followTimeout, "read the rules", func(ctx context.Context) error {
		_, err := s.Quotas.FollowRules(ctx)
		return err
	})
	s.every(s.settings.FlushInterval, time.Minute, "read the directory", s.Quotas.FollowDirectory)
	s.every(time.Second, 5*time.Minute, "rank the projects", s.Quotas.Rerank)
	return nil
}

func (s *service) flushForTheLastTime() {
	if !s.isMigrated() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), lastFlushTimeout)
	defer cancel()
	if projects, err := s.stores.Flusher.Flush(ctx); err != nil {
		s.Log.Error("the last flush did not finish; counts that Redis holds will be saved by the next", "error", err)
	} else {
		s.Log.Info("flushed", "projects", projects)
	}
}
