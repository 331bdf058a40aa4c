package api_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/weir-limiter/weir/internal/apitest"
	"github.com/weir-limiter/weir/internal/testenv"
)

func awaitAnswer(t *testing.T, path, want string, call func() apitest.Answer) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if answer := call(); answer.Get(path).String() != want {
			return fmt.Errorf("want %s to be %s, got %s", path, want, answer.Body)
		}
		return nil
	})
}

func TestTokensAndRoutesAreChecked(t *testing.T) {
	t.Parallel()
	const next = "the-next-hook-token"
	s := apitest.Start(t, map[string]string{"WEIR_HOOK_TOKEN": next + ", " + testenv.HookToken})
	for token, statuses := range map[string][2]int{
		"": {401, 401}, "wrong": {401, 401}, next[1:]: {401, 401}, next: {200, 403}, testenv.HookToken: {200, 403}, testenv.AdminToken: {200, 200},
	} {
		admitRun(s, `{}`) // a connection that one token has used lets no other in
		s.Call(token, "POST", "/v1/admit", `{}`).Want(statuses[0])
		s.Call(token, "GET", "/ui-api/admin/projects", nil).Want(statuses[1])
	}
	s.Call("", "POST", "/v1/admit", `{}`).Has("error.message", "Unauthorized")
	s.Call(next, "GET", "/ui-api/admin/projects", nil).Has("error.message", "Forbidden")
	s.Hook("GET", "/admit", nil).Want(405).Has("error.message", "Method not allowed")
	s.Hook("GET", "/nothing", nil).Want(404).Has("error.message", "Route not found")
}

func TestMetricsCountDecisionsWithoutNamingProjects(t *testing.T) {
	t.Parallel()
	s := apitest.Start(t, nil)
	admitRun(s, `{"projectId":"secret-project"}`)
	metrics := string(s.Call("", "GET", "/metrics", nil).Want(200).Body)
	for _, want := range []string{`weir_decisions_total{reason="ok"} 1`, `weir_store_up{store="redis"} 1`, "weir_reloads_total 1", "weir_decision_seconds_count 1"} {
		if !strings.Contains(metrics, want+"\n") {
			t.Errorf("the metrics lack %s", want)
		}
	}
	if strings.Contains(metrics+s.Logs(), "secret-project") {
		t.Error("an allowed run is named in the metrics or the log")
	}
}

func TestExistingTablesAreAdoptedOnceTheDatabaseIsThere(t *testing.T) {
	t.Parallel()
	database, _ := url.Parse(testenv.Database(t))
	conn, err := pgx.Connect(t.Context(), database.String())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close(t.Context()) }()
	_, err = conn.Exec(t.Context(), `
		CREATE TABLE project_rate_limit (project_id varchar(50) PRIMARY KEY, weekly_rate_limit integer, yearly_rate_limit integer,
			last_admin_comment text, stop_behavior varchar(20) NOT NULL DEFAULT 'hard_stop',
			created_at timestamptz NOT NULL DEFAULT now(), updated_at timestamptz NOT NULL DEFAULT now());
		CREATE TABLE project_execution_usage (project_id varchar(50), period_type varchar(10), period_key varchar(10), count integer NOT NULL DEFAULT 0,
			created_at timestamptz NOT NULL DEFAULT now(), updated_at timestamptz NOT NULL DEFAULT now(),
			CONSTRAINT pk_project_execution_usage PRIMARY KEY (project_id, period_type, period_key));
		INSERT INTO project_rate_limit VALUES ('old', 41, NULL, 'From before');
		INSERT INTO project_execution_usage VALUES
			('old', 'weekly', to_char(now() AT TIME ZONE 'UTC', 'IYYY-"W"IW'), 40),
			('old', 'yearly', to_char(now() AT TIME ZONE 'UTC', 'YYYY'), 2147483647),
			('past', 'yearly', '2020', 7)`)
	if err != nil {
		t.Fatal(err)
	}
	postgres := testenv.NewProxy(t, database.Host)
	postgres.Refuse()
	database.Host = postgres.Addr
	s := apitest.Start(t, map[string]string{"CUSTOM_DATABASE_URL": database.String(), "RATE_LIMIT_TIMEZONE": "UTC"})
	admitRun(s, `{"projectId":"old"}`).Want(200).Has("reason", "fail_open")

	postgres.Pass()
	awaitAnswer(t, "data.#.lastAdminComment", `["From before",null]`, func() apitest.Answer { return s.Admin("GET", "/projects", nil) })
	awaitAnswer(t, "usage.weekly.used", "41", func() apitest.Answer { return admitRun(s, `{"projectId":"old"}`) })
	admitRun(s, `{"projectId":"old"}`).Want(429)
	s.Stop()
	var counts []int64
	err = conn.QueryRow(t.Context(), `SELECT array_agg(count ORDER BY count) FROM project_execution_usage`).Scan(&counts)
	if fmt.Sprint(counts) != "[7 41 2147483648]" || err != nil {
		t.Errorf("want the counts to go on, got %v, %v", counts, err)
	}
}
