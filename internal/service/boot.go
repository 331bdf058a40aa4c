package service

import (
	"context"
	"time"

	"github.com/weir-limiter/weir/internal/logs"
	"github.com/weir-limiter/weir/migrations"
)

const (
	// bootWait is how long connections wait for the first attempt to start before they are served anyway.
	bootWait  = time.Second
	bootPing  = 3 * time.Second
	bootRetry = time.Second
)

// boot migrates and rehydrates, and tries again until both have worked. It calls attempted after each try.
func (s *service) boot(ctx context.Context, attempted func()) {
	quiet := logs.Quiet{Logger: s.Log}
	for {
		err := s.tryToBoot(ctx)
		s.Monitor.Started.Store(true)
		if attempted(); err == nil || ctx.Err() != nil {
			return
		}
		quiet.Warn("boot", "could not migrate and rehydrate; trying again every second", "error", err)
		select {
		case <-ctx.Done():
			return
		case <-time.After(bootRetry):
		}
	}
}

func (s *service) tryToBoot(ctx context.Context) error {
	// A Postgres that accepts connections and then hangs must not hold up readiness.
	pingCtx, cancel := context.WithTimeout(ctx, bootPing)
	defer cancel()
	if err := s.adminPool.Ping(pingCtx); err != nil {
		return err
	}
	if !s.isMigrated() {
		applied, err := migrations.Apply(ctx, s.adminPool)
		if err != nil {
			return err
		} else if applied > 0 {
			s.Log.Info("migrated", "migrations", applied)
		}
		if err := s.pauseIfAsked(ctx); err != nil {
			return err
		}
		close(s.migrated)
	}
	if _, err := s.Quotas.FollowRules(ctx); err != nil {
		return err
	}
	loaded, total, err := s.stores.Flusher.Rehydrate(ctx, false, nil)
	if err != nil {
		return err
	}
	s.Log.Info("rehydrated", "loaded", loaded, "projects", total)
	return s.Quotas.FollowDirectory(ctx)
}

func (s *service) isMigrated() bool {
	select {
	case <-s.migrated:
		return true
	default:
		return false
	}
}
