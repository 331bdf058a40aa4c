package bench

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weir-limiter/weir/internal/postgres"
	"github.com/weir-limiter/weir/internal/testenv"
	"github.com/weir-limiter/weir/migrations"
)

func TestMain(m *testing.M) {
	if name := os.Getenv(baselineVariable); name != "" {
		serveBaseline(name)
	}
	testenv.Main(m)
}

// stores is a Postgres with default durability and Weir's schema, and a Redis.
type stores struct {
	b        *testing.B
	postgres *testenv.Postgres
	pool     *pgxpool.Pool
	redis    *testenv.Redis
}

func newStores(b *testing.B) *stores {
	s := &stores{b: b, postgres: testenv.NewPostgres(b), redis: testenv.NewRedis(b)}
	var err error
	s.pool, err = postgres.Open(s.postgres.URL, 5)
	must(b, err)
	b.Cleanup(s.pool.Close)
	_, err = migrations.Apply(context.Background(), s.pool)
	must(b, err)
	return s
}

func (s *stores) env() map[string]string {
	return map[string]string{"CUSTOM_DATABASE_URL": s.postgres.URL, "REDIS_URL": s.redis.URL}
}

func (s *stores) exec(sql string, args ...any) {
	s.b.Helper()
	_, err := s.pool.Exec(context.Background(), sql, args...)
	must(s.b, err)
}

// projectIDs returns n ids as long as n8n's, in no order.
func projectIDs(n int) []string {
	ids := make([]string, n)
	for i := range ids {
		ids[i] = fmt.Sprintf("%016x", uint64(i+1)*0x9e3779b97f4a7c15)
	}
	return ids
}

// limit gives the projects weekly and yearly limits that no benchmark reaches.
func (s *stores) limit(ids []string) {
	s.exec(`INSERT INTO project_rate_limit (project_id, weekly_rate_limit, yearly_rate_limit) SELECT unnest($1::text[]), 100000000, 1000000000`, ids)
}

// awaitFlush returns once every count is in Postgres.
func (s *stores) awaitFlush() {
	testenv.Eventually(s.b, func() error {
		if dirty := s.redis.Client.SCard(context.Background(), "weir:{u0}:dirty").Val(); dirty > 0 {
			return fmt.Errorf("%d projects are not flushed", dirty)
		}
		return nil
	})
}
