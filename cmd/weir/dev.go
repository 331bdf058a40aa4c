package main

import (
	"fmt"
	"log/slog"
	"os"

	"github.com/weir-limiter/weir/internal/dev"
)

type devCommand struct {
	Data string `default:".weir" placeholder:"DIR" help:"Where the database and the generated tokens are kept."`
}

func (devCommand) Help() string {
	return "Runs the service on an in-process Redis and a private Postgres, and ignores REDIS_URL and CUSTOM_DATABASE_URL. " +
		"Limits and counts survive a restart.\n\n" + example("weir dev --data ~/weir-demo")
}

func (c devCommand) Run(a *app) error {
	slog.SetDefault(a.log)
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return dev.Run(a.ctx, c.Data, a.env.Get, a.log, func(url, envFile, link string) {
		fmt.Fprintf(a.out, `
Weir is running at %s. In another terminal, count a run, set a limit, and see the next run rejected:

  . %s; curl -H "Authorization: Bearer $WEIR_HOOK_TOKEN" -d '{"projectId":"demo"}' "$WEIR_URL/v1/admit"
  %s limits set demo --weekly 1
  curl -H "Authorization: Bearer $WEIR_HOOK_TOKEN" -d '{"projectId":"demo"}' "$WEIR_URL/v1/admit"

This link opens the console and signs you in, once:

  %s

Ctrl-C stops it.

`, url, dev.Quote(envFile), dev.Quote(self), link)
	})
}
