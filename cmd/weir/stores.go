package main

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/weir-limiter/weir/internal/postgres"
	"github.com/weir-limiter/weir/internal/service"
	"github.com/weir-limiter/weir/limiter"
)

const storesExample = "export CUSTOM_DATABASE_URL=postgres://weir:secret@localhost/weir REDIS_URL=redis://localhost:6379"

// onStores runs a one-shot job, with its progress on a terminal, and prints the summary that it returns.
func (a *app) onStores(job func(stores *service.Stores, progress func(format string, args ...any)) (summary string, err error)) error {
	settings := a.env.Stores(a.log)
	if err := a.env.Err(); err != nil {
		return err
	}
	stores, err := service.OpenStores(settings, limiter.Config{})
	if err != nil {
		return err
	}
	defer stores.Close()
	progress := func(format string, args ...any) {
		if term.IsTerminal(int(os.Stderr.Fd())) {
			fmt.Fprintf(a.err, "\r\x1b[K"+format, args...)
		}
	}
	began := time.Now()
	var summary string
	if _, err = stores.Flusher.Store.Rules(a.ctx); err == nil {
		summary, err = job(stores, progress)
	}
	progress("")
	if postgres.NotMigrated(err) {
		return fmt.Errorf("the database lacks Weir's tables; run `weir migrate` first: %w", err)
	} else if err == nil {
		fmt.Fprintf(a.out, "%s in %s.\n", summary, time.Since(began).Round(time.Millisecond))
	}
	return err
}
