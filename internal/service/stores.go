package service

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/weir-limiter/weir/internal/config"
	"github.com/weir-limiter/weir/internal/postgres"
	"github.com/weir-limiter/weir/internal/rediskit"
	"github.com/weir-limiter/weir/limiter"
	"github.com/weir-limiter/weir/persist"
)

// countingConnections is the size of the pool that loads and flushes. Nothing
// else uses it, so no other work can make a decision wait for a connection.
const countingConnections = 5

// Stores is the counting machinery on its two stores. One-shot commands use it without the rest of the service.
type Stores struct {
	Pool    *pgxpool.Pool
	Redis   redis.UniversalClient
	Limiter *limiter.Limiter
	Flusher *persist.Flusher
}

// OpenStores checks the stores' addresses, and does not connect. Of hooks, only the callbacks are read.
func OpenStores(settings config.Stores, hooks limiter.Config) (*Stores, error) {
	pool, err := OpenPool(settings.DatabaseURL, countingConnections)
	if err != nil {
		return nil, err
	}
	client, err := rediskit.Open(settings.RedisURL)
	if err != nil {
		pool.Close()
		return nil, fmt.Errorf("REDIS_URL %w", err)
	}
	store := persist.NewStore(pool)
	l := limiter.New(limiter.Config{
		Redis: client, Store: store, Zone: settings.Zone, Timeout: settings.DecisionTimeout, ExemptModes: settings.ExemptModes,
		OnBatch: hooks.OnBatch, OnLoad: hooks.OnLoad,
	})
	return &Stores{pool, client, l, &persist.Flusher{Store: store, Limiter: l}}, nil
}

// OpenPool is postgres.Open, with an error that names the setting.
func OpenPool(url string, size int32) (*pgxpool.Pool, error) {
	pool, err := postgres.Open(url, size)
	if err != nil {
		return nil, fmt.Errorf("CUSTOM_DATABASE_URL %w", err)
	}
	return pool, nil
}

// Close lets go of both stores. It does not flush.
func (s *Stores) Close() {
	s.Limiter.Close()
	_ = s.Redis.Close() // nothing is buffered
	s.Pool.Close()
}

// go-redis would print a line for each failed dial. Its errors reach the log through those who get them.
type redisLog struct{}

func (redisLog) Printf(ctx context.Context, format string, args ...any) {
	slog.DebugContext(ctx, fmt.Sprintf(format, args...))
}

func init() { redis.SetLogger(redisLog{}) }
