package testenv

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weir-limiter/weir/internal/localpg"
	"github.com/weir-limiter/weir/migrations"
)

const migratedTemplate = "migrated"

var (
	sharedServer *localpg.Server
	sharedPort   net.PacketConn // kept from the garbage collector, which would end the reservation
	databases    atomic.Int64
)

var startShared = sync.OnceValue(func() (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	defer cancel()
	var port int
	if port, sharedPort, err = reservePort(); err != nil {
		return err
	}
	sharedServer, err = localpg.Start(ctx, sharedDir, localpg.Options{Port: port, Settings: map[string]string{
		"fsync": "off", "full_page_writes": "off", "max_connections": "500",
	}})
	if err != nil {
		_ = sharedPort.Close()
	}
	return err
})

var migrateTemplate = sync.OnceValue(func() error {
	if err := administer("CREATE DATABASE " + migratedTemplate); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	pool, err := pgxpool.New(ctx, databaseURL(migratedTemplate))
	if err != nil {
		return err
	}
	defer pool.Close()
	_, err = migrations.Apply(ctx, pool)
	return err
})

// Database returns the URL of a new, empty database on a Postgres that the test binary shares. It has fsync off.
func Database(t testing.TB) string {
	t.Helper()
	requireMain(t)
	must(t, startShared())
	return cloneDatabase(t, "template0")
}

// Pool connects to a new database like Database's, with Weir's schema. Its URL is Config().ConnString().
func Pool(t testing.TB) *pgxpool.Pool {
	t.Helper()
	requireMain(t)
	must(t, startShared())
	must(t, migrateTemplate())
	config, err := pgxpool.ParseConfig(cloneDatabase(t, migratedTemplate))
	must(t, err)
	config.MaxConns = 16
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	must(t, err)
	t.Cleanup(pool.Close)
	return pool
}

func cloneDatabase(t testing.TB, template string) string {
	t.Helper()
	name := fmt.Sprintf("test_%d", databases.Add(1))
	must(t, administer("CREATE DATABASE "+name+" TEMPLATE "+template))
	t.Cleanup(func() {
		if err := administer("DROP DATABASE IF EXISTS " + name + " WITH (FORCE)"); err != nil {
			t.Errorf("drop the test's database: %v", err)
		}
	})
	return databaseURL(name)
}

func databaseURL(name string) string {
	return strings.Replace(sharedServer.URL, "/postgres?", "/"+name+"?", 1)
}

func administer(sql string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, sharedServer.URL)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	_, err = conn.Exec(ctx, sql)
	return err
}
