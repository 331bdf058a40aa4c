package admintest

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weir-limiter/weir/internal/apitest"
	"github.com/weir-limiter/weir/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type object = map[string]any

// wednesday is when each test begins: 2030-03-06, in 2030-W10.
var wednesday = time.Date(2030, time.March, 6, 12, 0, 0, 0, time.UTC)

const day = 24 * time.Hour

// weir is a replica whose Redis has a clock that the test sets.
type weir struct {
	*apitest.Server
	t     *testing.T
	redis *miniredis.Miniredis
	db    *pgxpool.Pool
}

var directory = object{
	"projects": []object{
		{"id": "ann", "name": "Ann", "type": "personal"}, {"id": "bob", "name": "Bob", "type": "personal"}, {"id": "ops", "name": "Ops", "type": "team"},
	},
	"workflows": []object{{"id": "loop", "name": "Runaway loop", "projectId": "ops"}, {"id": "report", "name": "Report", "projectId": "ops"}},
}

func start(t *testing.T, settings map[string]string) weir {
	t.Helper()
	w := weir{t: t, redis: miniredis.RunT(t), db: testenv.Pool(t)}
	w.redis.SetTime(wednesday)
	w.Server = &apitest.Server{Env: map[string]string{
		"CUSTOM_DATABASE_URL": w.db.Config().ConnString(), "REDIS_URL": "redis://" + w.redis.Addr(), "RATE_LIMIT_TIMEZONE": "UTC",
	}}
	w = w.replica(settings)
	w.Hook("PUT", "/directory", directory).Want(204)
	return w
}

// replica starts another on the same stores.
func (w weir) replica(settings map[string]string) weir {
	w.t.Helper()
	env := maps.Clone(w.Env)
	maps.Copy(env, settings)
	w.Server = apitest.Start(w.t, env)
	w.check("ops") // it learns Redis's time from its first decision
	return w
}

func (w weir) setTime(at time.Time) {
	w.redis.SetTime(at)
	w.check("ops")
}

func (w weir) run(project string, cost int) apitest.Answer {
	w.t.Helper()
	return w.Hook("POST", "/admit", object{"projectId": project, "cost": cost})
}

func (w weir) check(project string) apitest.Answer {
	w.t.Helper()
	return w.Hook("POST", "/admit", object{"projectId": project, "count": false})
}

func (w weir) limit(project string, fields object) {
	w.t.Helper()
	w.Admin("PATCH", "/projects/"+project+"/rate-limit", fields).Want(200).Has("applied", "true")
}

func (w weir) exec(sql string, args ...any) {
	w.t.Helper()
	if _, err := w.db.Exec(w.t.Context(), sql, args...); err != nil {
		w.t.Fatal(err)
	}
}

// awaitRow waits until a query gives true.
func (w weir) awaitRow(sql string) {
	w.t.Helper()
	testenv.Eventually(w.t, func() error {
		var holds bool
		if err := w.db.QueryRow(w.t.Context(), sql).Scan(&holds); err != nil || !holds {
			return fmt.Errorf("%s: got %v, %w", sql, holds, err)
		}
		return nil
	})
}

// await asks until the answer holds want at a gjson path.
func (w weir) await(ask func() apitest.Answer, path, want string) {
	w.t.Helper()
	testenv.Eventually(w.t, func() error {
		if answer := ask(); answer.Get(path).String() != want {
			return fmt.Errorf("want %s to be %s, got %s", path, want, answer.Body)
		}
		return nil
	})
}

func (w weir) get(path string) func() apitest.Answer {
	return func() apitest.Answer { return w.Admin(http.MethodGet, path, nil) }
}

func holds(t *testing.T, answer apitest.Answer, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(string(answer.Body), text) {
			t.Errorf("want %q in %.3000s", text, answer.Body)
		}
	}
}
