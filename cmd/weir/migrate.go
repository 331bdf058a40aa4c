package main

import (
	"fmt"

	"github.com/weir-limiter/weir/internal/service"
	"github.com/weir-limiter/weir/migrations"
)

type migrateCommand struct{}

func (migrateCommand) Help() string {
	return "The service does this when it starts. It is safe to repeat, and safe beside live traffic.\n\n" +
		example("CUSTOM_DATABASE_URL=postgres://weir:secret@localhost/weir weir migrate")
}

func (migrateCommand) Run(a *app) error {
	url := a.env.Required("CUSTOM_DATABASE_URL")
	if err := a.env.Err(); err != nil {
		return err
	}
	pool, err := service.OpenPool(url, 1)
	if err != nil {
		return err
	}
	defer pool.Close()
	applied, err := migrations.Apply(a.ctx, pool)
	if err == nil {
		fmt.Fprintf(a.out, "Applied %s; the schema is up to date.\n", plural(applied, "migration"))
	}
	return err
}
