// Package inbox puts the parts of the inbox together, and says how it is.
//
// An event enters through ingress, waits in Postgres, is delivered by dispatch,
// and, if that does not end well, goes to review. The catalog holds their settings.
package inbox

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"

	"github.com/weir-limiter/weir/internal/budget"
	"github.com/weir-limiter/weir/internal/catalog"
	"github.com/weir-limiter/weir/internal/dispatch"
	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/ingress"
	"github.com/weir-limiter/weir/internal/postgres"
	"github.com/weir-limiter/weir/internal/review"
	"github.com/weir-limiter/weir/internal/secret"
	"github.com/weir-limiter/weir/internal/token"
	"github.com/weir-limiter/weir/limiter"
)

// The inbox has two pools, so that neither it nor its readers can take connections that others need.
const (
	// coreConnections covers ingress, a round, and a check of the catalog.
	coreConnections = ingress.Connections + 2
	poolConnections = 4
)

// Options configures an Inbox.
type Options struct {
	DatabaseURL string
	Keys        secret.Keyring
	// PublicURL is the address that senders use, if it is known; otherwise admins are shown IngressURL.
	// APIURL is the address that workflows use. None ends in a slash.
	PublicURL, IngressURL, APIURL string
	// Memory bounds the bytes of the webhooks in flight. Zero means ingress.DefaultMemory.
	Memory    int64
	Retention event.Retention
	// Quota decides runs, as (*limiter.Limiter).AdmitAll does. It may be nil.
	Quota func(context.Context, []limiter.Run) []limiter.Decision
	// Redis keeps providers' budgets. RedisTimeout bounds one round trip to it.
	Redis        redis.UniversalClient
	RedisTimeout time.Duration
	// Ready reports whether the schema is in place.
	Ready   func() bool
	Metrics prometheus.Registerer
	Log     *slog.Logger
}

// Inbox is one replica's inbox.
type Inbox struct {
	Catalog    *catalog.Catalog
	Budgets    *budget.Budgets
	Ingress    *ingress.Ingress
	Dispatcher *dispatch.Dispatcher
	Events     event.Store
	Gauge      *event.Gauge
	Review     review.Queue
	Tokens     token.Store
	// Pool serves admins and workflows.
	Pool *pgxpool.Pool

	opts Options
	core *pgxpool.Pool
}

// Open starts an inbox. It needs Postgres only once it is used.
func Open(opts Options) (*Inbox, error) {
	core, err := postgres.Open(opts.DatabaseURL, coreConnections)
	if err != nil {
		return nil, fmt.Errorf("CUSTOM_DATABASE_URL %w", err)
	}
	in := &Inbox{opts: opts, core: core}
	if in.Pool, err = postgres.Open(opts.DatabaseURL, poolConnections); err != nil {
		core.Close()
		return nil, fmt.Errorf("CUSTOM_DATABASE_URL %w", err)
	}
	wake := func() { in.Dispatcher.Wake() }
	in.Catalog = catalog.New(core, in.Pool, opts.Keys, wake)
	in.Budgets = budget.New(budget.Options{
		Catalog: in.Catalog, Pool: in.Pool, Redis: opts.Redis, Timeout: opts.RedisTimeout, Metrics: opts.Metrics, Log: opts.Log,
	})
	in.Dispatcher = dispatch.Start(dispatch.Options{
		Rounds: core, Pool: in.Pool, Catalog: in.Catalog, Quota: opts.Quota, Budgets: in.Budgets,
		Ready: opts.Ready, APIURL: opts.APIURL, Metrics: opts.Metrics, Log: opts.Log,
	})
	in.Ingress = ingress.New(ingress.Options{
		Pool: core, Catalog: in.Catalog, PublicURL: opts.PublicURL, Memory: opts.Memory, Stored: wake, Log: opts.Log,
	})
	in.Events = event.Store{Pool: in.Pool, Catalog: in.Catalog, Holds: in.holder}
	in.Gauge = event.NewGauge(in.Events)
	in.Review = review.Queue{Pool: in.Pool, Catalog: in.Catalog, Events: in.Events, Changed: wake}
	in.Tokens = token.Store{Pool: in.Pool}
	opts.Metrics.MustRegister(in.Ingress.Requests, in.backlogMetrics())
	return in, nil
}

// Prune drops the payloads and events that are past their retention.
func (in *Inbox) Prune(ctx context.Context) error {
	_, _, err := in.Events.Prune(ctx, in.opts.Retention)
	return err
}

// Close stores the events that are queued. Drain the Dispatcher first, or deliveries in flight are cut off.
func (in *Inbox) Close() {
	in.Ingress.Close()
	in.Dispatcher.Stop()
	in.Budgets.Close()
	in.Catalog.Close()
	in.core.Close()
	in.Pool.Close()
}

func (in *Inbox) holder(ctx context.Context, sources []string) (event.Holder, error) {
	holds, err := in.Dispatcher.Holds(ctx, sources)
	return func(source, class string) string { return holds.Of(source, class).For }, err
}
