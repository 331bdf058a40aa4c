package main

import (
	"fmt"

	"github.com/weir-limiter/weir/internal/service"
)

type rehydrateCommand struct {
	Force bool `help:"Also flush and reload the records that Redis holds, after a restore or an edit by SQL."`
}

func (rehydrateCommand) Help() string {
	return "The service does this when it starts, and for any project that Redis lacks. It is safe to repeat, and safe beside live traffic.\n\n" +
		example(storesExample, "weir rehydrate --force")
}

func (c rehydrateCommand) Run(a *app) error {
	return a.onStores(func(stores *service.Stores, progress func(string, ...any)) (string, error) {
		if err := stores.Redis.Ping(a.ctx).Err(); err != nil {
			return "", fmt.Errorf("redis: %w", err)
		}
		loaded, total, err := stores.Flusher.Rehydrate(a.ctx, c.Force, func(done, total int) { progress("%d of %d", done, total) })
		return fmt.Sprintf("Loaded %d of %s", loaded, plural(total, "project")), err
	})
}
