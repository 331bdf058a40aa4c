// Package postgres opens connection pools, and tells an outage from other errors.
package postgres

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const connectTimeout = 3 * time.Second

// Open returns a pool of up to size connections. It does not connect.
// Its errors never repeat the URL, which may hold a password.
func Open(url string, size int32) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, errors.New("is not a Postgres URL such as postgres://user:password@host:5432/database")
	}
	config.MaxConns = size
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	if config.ConnConfig.RuntimeParams["application_name"] == "" {
		config.ConnConfig.RuntimeParams["application_name"] = "weir"
	}
	return pgxpool.NewWithConfig(context.Background(), config)
}

// UseIndexes is a statement that makes the rest of its transaction look rows up
// by index. A plan cached while a table was small would otherwise go on scanning
// it after a burst has made it large.
const UseIndexes = `SELECT set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true)`

// InSteps repeats a statement that changes at most step rows, each time in a transaction of its own,
// until it changes fewer. It returns how many it changed, also after an error.
func InSteps(ctx context.Context, pool *pgxpool.Pool, step int64, sql string, args ...any) (total int64, err error) {
	for {
		tag, err := pool.Exec(ctx, sql, args...)
		if total += tag.RowsAffected(); err != nil || tag.RowsAffected() < step {
			return total, err
		}
	}
}

const readOnly, notMigrated = "25006", "42P01"

// NotMigrated reports whether err means that a table is missing.
func NotMigrated(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.Code == notMigrated
}

// Unavailable reports whether err means that Postgres cannot serve just now.
func Unavailable(err error) bool {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		// Connection exceptions, failed sign-in, insufficient resources, operator intervention.
		for _, prefix := range []string{"08", "28", "53", "57", readOnly, notMigrated} {
			if strings.HasPrefix(refusal.Code, prefix) {
				return true
			}
		}
	}
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	_, network := errors.AsType[net.Error](err)
	return connecting || network || pgconn.SafeToRetry(err) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)
}
