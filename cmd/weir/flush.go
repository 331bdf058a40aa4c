package main

import (
	"context"

	"github.com/weir-limiter/weir/internal/alert"
	"github.com/weir-limiter/weir/internal/service"
	"github.com/weir-limiter/weir/limiter"
)

type flushCommand struct{}

func (flushCommand) Help() string {
	return "The service does this every few seconds. It is safe to repeat, and safe beside live traffic.\n\n" + example(storesExample, "weir flush")
}

func (flushCommand) Run(a *app) error {
	return a.onStores(func(stores *service.Stores, progress func(string, ...any)) (string, error) {
		done, alerts := 0, alert.Watcher{Pool: stores.Pool, Limiter: stores.Limiter}
		stores.Flusher.Review = func(ctx context.Context, saved []limiter.Standing) error {
			done += len(saved)
			progress("Flushed %d", done)
			return alerts.ReviewIfOn(ctx, saved)
		}
		projects, err := stores.Flusher.Flush(a.ctx)
		return "Flushed " + plural(projects, "project"), err
	})
}
