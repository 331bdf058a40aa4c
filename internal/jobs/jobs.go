// Package jobs runs the service's periodic work on cron schedules.
package jobs

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/weir-limiter/weir/internal/logs"
)

// Scheduler runs jobs. A job never overlaps itself, and one that keeps failing is logged once a minute.
type Scheduler struct {
	cron   *cron.Cron
	log    *slog.Logger
	quiet  logs.Quiet
	ctx    context.Context
	cancel context.CancelFunc
}

// Start returns a running Scheduler with no jobs.
func Start(log *slog.Logger) *Scheduler {
	s := &Scheduler{cron: cron.New(cron.WithChain(cron.SkipIfStillRunning(cron.DiscardLogger))), log: log}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.cron.Start()
	return s
}

// Every runs a job at an interval of a second or more. Its context ends after
// timeout, or when the Scheduler stops.
func (s *Scheduler) Every(interval, timeout time.Duration, name string, job func(context.Context) error) {
	failing := false
	s.cron.Schedule(cron.Every(interval), cron.FuncJob(func() {
		err := s.run(timeout, job)
		switch {
		case s.ctx.Err() != nil:
		case err != nil && s.quiet.Due(name):
			s.log.Warn("job failed", "job", name, "error", err)
			failing = true
		case err == nil && failing:
			s.log.Info("job works again", "job", name)
			failing = false
		}
	}))
}

func (s *Scheduler) run(timeout time.Duration, job func(context.Context) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	ctx, cancel := context.WithTimeout(s.ctx, timeout)
	defer cancel()
	return job(ctx)
}

// Stop cancels the running jobs and waits for them.
func (s *Scheduler) Stop() {
	s.cancel()
	<-s.cron.Stop().Done()
}
