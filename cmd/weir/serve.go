package main

import (
	"context"
	"log/slog"
	"net"
	"sync"

	"github.com/weir-limiter/weir/internal/heap"
	"github.com/weir-limiter/weir/internal/service"
)

type serveCommand struct{}

func (serveCommand) Help() string {
	return "Migrates, rehydrates, serves and flushes. It starts even when a store is down. On SIGTERM it drains and flushes.\n\n" + example(
		"export CUSTOM_DATABASE_URL=postgres://weir:secret@localhost/weir REDIS_URL=redis://localhost:6379",
		"export WEIR_HOOK_TOKEN=$(openssl rand -hex 24) WEIR_ADMIN_TOKEN=$(openssl rand -hex 24)",
		"weir serve")
}

func (serveCommand) Run(a *app) error {
	slog.SetDefault(slog.New(slog.NewJSONHandler(a.err, nil)))
	ctx, stop := context.WithCancel(a.ctx)
	var pacing sync.WaitGroup
	pacing.Go(func() { heap.Pace(ctx) })
	defer pacing.Wait()
	defer stop()
	return service.Run(a.ctx, a.env, slog.Default(), func(net.Addr) {})
}
