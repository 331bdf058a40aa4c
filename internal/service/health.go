package service

import (
	"context"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/redis/go-redis/v9"

	"github.com/weir-limiter/weir/internal/quota"
	"github.com/weir-limiter/weir/internal/rediskit"
	"github.com/weir-limiter/weir/internal/status"
	"github.com/weir-limiter/weir/internal/zones"
	"github.com/weir-limiter/weir/limiter"
)

// watchQuotas gives the stores and the counting their metrics and their section of the status.
func (s *service) watchQuotas() {
	s.Monitor.Stores = map[string]func(context.Context) error{
		"postgres": s.stores.Pool.Ping,
		"redis":    func(ctx context.Context) error { return rediskit.Ping(ctx, s.stores.Redis) },
	}
	s.Metrics.MustRegister(s.Monitor)
	began := time.Now()
	lag := func() time.Duration { return min(time.Since(s.stores.Flusher.Flushed()), time.Since(began)) }
	metrics := promauto.With(s.Metrics)
	metrics.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "weir_flush_lag_seconds", Help: "Time since the start of this replica's last complete flush.",
	}, func() float64 { return lag().Seconds() })
	for _, mode := range []limiter.Mode{limiter.Enforce, limiter.Monitor, limiter.Off} {
		metrics.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "weir_enforcement_mode", Help: "1 for the mode that this replica is in.", ConstLabels: prometheus.Labels{"mode": string(mode)},
		}, func() float64 { return status.Gauge(s.stores.Limiter.Mode() == mode) })
	}
	s.Monitor.Add("quotas", func(ctx context.Context) (status.Section, error) { return s.quotaStatus(ctx, lag()), nil })
}

func (s *service) quotaStatus(ctx context.Context, lag time.Duration) status.Section {
	l := s.stores.Limiter
	periods := quota.PeriodsAt(l.Now(), l.Zone())
	mode := string(l.Mode())
	if s.settings.Killed {
		mode += ", by RATE_LIMIT_ENFORCEMENT_ENABLED"
	}
	section := status.Section{
		Lines: []string{
			"Enforcement: " + mode,
			fmt.Sprintf("Flush lag: %s", lag.Round(100*time.Millisecond)),
			fmt.Sprintf("Zone: %s (rules %s)", l.Zone(), zones.Version()),
		},
		Data: map[string]any{"mode": l.Mode(), "flushLagSeconds": lag.Seconds(), "zone": l.Zone().String(), "periods": periods},
	}
	for _, p := range limiter.Periods {
		section.Lines = append(section.Lines, fmt.Sprintf("%s resets %s", periods[p].Period, periods[p].ResetsAt.In(l.Zone()).Format(time.RFC3339)))
	}
	if !s.isMigrated() {
		section.Problems = append(section.Problems, "the database is not migrated yet; the log says why")
	} else if lag > 3*s.settings.FlushInterval+30*time.Second {
		section.Problems = append(section.Problems, fmt.Sprintf("no flush has finished for %s", lag.Round(time.Second)))
	}
	if err := s.stores.Redis.Info(ctx, "replication").Err(); redis.IsPermissionError(err) {
		section.Problems = append(section.Problems, "Redis refuses INFO, so Weir cannot notice that Redis went back to older data; allow +info")
	}
	return section
}
