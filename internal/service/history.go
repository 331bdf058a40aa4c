package service

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/weir-limiter/weir/internal/heartbeat"
	"github.com/weir-limiter/weir/internal/history"
)

func (s *service) addHistory() error {
	recorder := history.NewRecorder(s.adminPool, s.stores.Limiter.Today)
	s.Gate.Observe = recorder.Note
	s.History = &history.History{Pool: s.adminPool, Quotas: s.Quotas, Recorder: recorder}
	promauto.With(s.Metrics).NewCounterFunc(prometheus.CounterOpts{
		Name: "weir_tallies_dropped_total", Help: "Decisions left out of history for want of room. Limits still counted them.",
	}, func() float64 { return float64(recorder.Dropped()) })
	s.every(s.settings.FlushInterval, time.Minute, "save the tallies", recorder.Save)
	s.onClose(5*time.Second, "the last tallies were not saved, so history lacks them", recorder.Save)
	return nil
}

func (s *service) addHeartbeats() error {
	s.Heartbeats = heartbeat.NewRegistry(s.adminPool, s.stores.Limiter)
	s.Metrics.MustRegister(s.Heartbeats.Metrics())
	s.Monitor.Add("heartbeats", s.Heartbeats.Status)
	s.every(heartbeat.AnnounceInterval, followTimeout, "announce this replica", s.Heartbeats.Announce)
	s.onClose(time.Second, "this replica stays in the status for a little longer", s.Heartbeats.Leave)
	return nil
}

// onClose adds a last piece of work on Postgres, and what to log if it fails.
func (s *service) onClose(timeout time.Duration, failure string, work func(context.Context) error) {
	s.closers = append(s.closers, func() {
		if !s.isMigrated() {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		if err := work(ctx); err != nil {
			s.Log.Warn(failure, "error", err)
		}
	})
}
