// Package service puts Weir together and runs it: it opens the stores, lets each
// subsystem add its jobs, metrics and status, serves HTTP, and drains on request.
package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/weir-limiter/weir/api"
	"github.com/weir-limiter/weir/internal/audit"
	"github.com/weir-limiter/weir/internal/auth"
	"github.com/weir-limiter/weir/internal/config"
	"github.com/weir-limiter/weir/internal/express"
	"github.com/weir-limiter/weir/internal/jobs"
	"github.com/weir-limiter/weir/internal/status"
)

const (
	adminConnections = 6
	// drainTimeout bounds the wait for requests in flight.
	drainTimeout = 15 * time.Second
)

// parts are the subsystems, in the order that they are set up. None may contact a store before migrated is closed.
var parts = []func(*service) error{
	(*service).addQuotas,
	(*service).addHistory,
	(*service).addHeartbeats,
	(*service).addAlerts,
	(*service).addSignIn,
	(*service).addConsole,
	(*service).addRetention,
	(*service).addInbox,
	(*service).addActions,
	(*service).addBatches,
	(*service).addIncidents,
	(*service).addCanary,
}

type service struct {
	api.Services
	env      *config.Env
	settings config.Service

	stores *Stores
	// adminPool serves requests and jobs that no decision waits for.
	adminPool *pgxpool.Pool
	jobs      *jobs.Scheduler
	// migrated is closed once the schema is in place.
	migrated chan struct{}

	servers []listening
	// On the way out: drainers run together while HTTP is still served, then
	// HTTP and the jobs stop, then closers run, the last added first.
	drainers, closers []func()
}

type listening struct {
	server   *express.Server
	listener net.Listener
}

// Run serves until ctx ends, then drains and flushes. A bad setting is an error; a store
// that is down is not. started is called with the address once the first attempt to
// migrate and rehydrate has ended.
func Run(ctx context.Context, env *config.Env, log *slog.Logger, started func(addr net.Addr)) error {
	s := &service{env: env, settings: env.Service(log), migrated: make(chan struct{}), jobs: jobs.Start(log)}
	s.Log = log
	defer s.close()
	if err := s.build(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var tasks sync.WaitGroup
	attempted := make(chan struct{})
	tasks.Go(func() { s.boot(ctx, sync.OnceFunc(func() { close(attempted) })) })
	// Runs that arrive before the rules are read would be decided without them, so callers wait a moment.
	select {
	case <-attempted:
	case <-time.After(bootWait):
	}
	for _, l := range s.servers {
		tasks.Go(func() { cancel(fmt.Errorf("%w: %w", errServe, l.server.Serve(l.listener))) })
	}
	addr := s.servers[len(s.servers)-1].listener.Addr()
	log.Info("listening", "address", addr.String(), "zone", s.settings.Zone.String())
	select {
	case <-attempted:
		started(addr)
	case <-ctx.Done():
	}
	<-ctx.Done()
	s.drain()
	tasks.Wait()
	if err := context.Cause(ctx); errors.Is(err, errServe) {
		return err
	}
	return nil
}

var errServe = errors.New("serve")

func (s *service) build() (err error) {
	if err := s.env.Err(); err != nil {
		return err
	}
	if s.adminPool, err = s.openPool(adminConnections); err != nil {
		return err
	}
	s.Metrics = prometheus.NewRegistry()
	s.Metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	s.Tokens = &auth.Tokens{Hook: s.settings.HookTokens, Admin: s.settings.AdminTokens}
	s.Monitor, s.Audit = &status.Monitor{}, audit.Log{Pool: s.adminPool}
	s.Monitor.Quiet.Logger = s.Log
	for _, add := range parts {
		if err := cmp.Or(add(s), s.env.Err()); err != nil {
			return err
		}
	}
	return s.listen("WEIR_LISTEN", s.settings.Listen, api.New(s.Services))
}

// openPool opens a pool that is closed with the service.
func (s *service) openPool(size int32) (*pgxpool.Pool, error) {
	pool, err := OpenPool(s.settings.DatabaseURL, size)
	if err == nil {
		s.closers = append(s.closers, pool.Close)
	}
	return pool, err
}

// listen takes the address that a setting gave, to serve handler on it.
func (s *service) listen(setting, address string, handler http.Handler) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("%s cannot be used: %w", setting, err)
	}
	s.servers = append(s.servers, listening{api.NewServer(handler, s.Log), listener})
	return nil
}

// every schedules a job, which is skipped until the schema is in place.
func (s *service) every(interval, timeout time.Duration, name string, job func(context.Context) error) {
	s.jobs.Every(interval, timeout, name, func(ctx context.Context) error {
		if !s.isMigrated() {
			return nil
		}
		return job(ctx)
	})
}

func (s *service) drain() {
	s.Log.Info("draining")
	s.Monitor.Draining.Store(true)
	var group sync.WaitGroup
	for _, drain := range s.drainers {
		group.Go(drain)
	}
	group.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	for _, l := range s.servers {
		group.Go(func() {
			if l.server.Shutdown(ctx) != nil {
				_ = l.server.Close() // cuts off the requests that are left
			}
		})
	}
	group.Wait()
}

func (s *service) close() {
	for _, l := range s.servers {
		_ = l.listener.Close() // closed already, unless the start failed
	}
	s.jobs.Stop()
	for _, closer := range slices.Backward(s.closers) {
		closer()
	}
}
