package main

import (
	"context"

	"github.com/weir-limiter/weir/internal/service"
	"github.com/weir-limiter/weir/limiter"
)

type flushCommand struct{}

func (flushCommand) Help() string {
	return "The service does this every few seconds. It is safe to repeat, and safe beside live traffic.\n\n" + example(storesExample, "weir flush")
}

func (flushCommand) Run(a *app) error {
	return a.onStores(func(stores *service.Stores, progress func(string, ...any)) (string, error) {
		done := 0
		stores.Flusher.Review = func(_ context.Context, saved []limiter.Standing) error {
			done += len(saved)
			progress("Flushed %d", done)
			return nil
		}
		projects, err := stores.Flusher.Flush(a.ctx)
		return "Flushed " + plural(projects, "project"), err
	})
}
