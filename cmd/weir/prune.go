package main

import (
	"fmt"

	"github.com/weir-limiter/weir/internal/retention"
	"github.com/weir-limiter/weir/internal/service"
)

type pruneCommand struct{}

func (pruneCommand) Help() string {
	return "The service does this every hour. Give it the service's WEIR_RETENTION_DAYS. It is safe to repeat, and safe beside live traffic.\n\n" +
		example(storesExample, "weir prune")
}

func (pruneCommand) Run(a *app) error {
	days := retention.Days(a.env)
	return a.onStores(func(stores *service.Stores, _ func(string, ...any)) (string, error) {
		result, err := retention.Prune(a.ctx, stores.Pool, stores.Limiter, days)
		return fmt.Sprintf("Pruned %s of daily detail and %s", plural(result.Rows, "row"), plural(result.Evicted, "idle project")), err
	})
}
