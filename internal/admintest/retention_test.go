package admintest

import (
	"log/slog"
	"testing"
	"time"

	"github.com/weir-limiter/weir/internal/config"
	"github.com/weir-limiter/weir/internal/retention"
	"github.com/weir-limiter/weir/internal/service"
	"github.com/weir-limiter/weir/limiter"
)

func TestPruningDropsOldDaysAndIdleProjectsAndKeepsTotals(t *testing.T) {
	t.Parallel()
	w := start(t, nil)
	w.Stop()
	w.redis.FlushAll()
	w.redis.SetTime(time.Date(2021, time.January, 1, 12, 0, 0, 0, time.UTC)) // in 2020-W53
	w = w.replica(nil)
	w.limit("ops", object{"dailyRateLimit": 3})
	w.run("ops", 3).Want(200)
	w.run("ops", 1).Want(429)
	w.Stop()

	w.redis.SetTime(wednesday)
	env := &config.Env{Get: func(name string) string { return w.Env[name] }}
	stores, err := service.OpenStores(env.Stores(slog.Default()), limiter.Config{Timeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	defer stores.Close()
	stores.Limiter.Admit(t.Context(), limiter.Run{Project: "ann"})
	for _, want := range []retention.Result{{Rows: 2, Evicted: 1}, {}} {
		if got, err := retention.Prune(t.Context(), stores.Pool, stores.Limiter, retention.Days(env)); got != want || err != nil {
			t.Errorf("want %+v, got %+v, %v", want, got, err)
		}
	}
	w.awaitRow(`SELECT horizon BETWEEN '2021-01-02' AND current_date - 400 FROM weir_rules`)

	w = w.replica(nil)
	for period, want := range map[string]string{"daily": "2021-01-01,0,0", "weekly": "2020-W53,3,1", "monthly": "2021-01,3,1", "yearly": "2021,3,1"} {
		holds(t, w.get("/projects/ops/usage?format=csv&from=2021-01-01&to=2021-01-01&period="+period)(), want)
	}
	w.run("ops", 4).Want(429)
}
