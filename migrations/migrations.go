// Package migrations holds Weir's schema as numbered SQL, and applies it.
package migrations

import (
	"context"
	"embed"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
)

//go:embed *.sql
var files embed.FS

// Apply runs the migrations that the database lacks, and returns how many it ran.
// Replicas may call it at the same time: they take turns.
func Apply(ctx context.Context, pool *pgxpool.Pool) (int, error) {
	db := stdlib.OpenDB(*pool.Config().ConnConfig)
	defer func() { _ = db.Close() }()
	provider, err := goose.NewProvider(goose.DialectPostgres, db, files, goose.WithTableName("weir_migrations"))
	if err != nil {
		return 0, fmt.Errorf("read migrations: %w", err)
	}
	var applied []*goose.MigrationResult
	// The turn is a transaction's lock, since goose's own session lock does not survive PgBouncer.
	err = pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) (err error) {
		if _, err = tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext('weir_migrations'))`); err == nil {
			applied, err = provider.Up(ctx)
		}
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("migrate: %w", err)
	}
	return len(applied), nil
}
