package faulttest

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weir-limiter/weir/internal/testenv"
	"github.com/weir-limiter/weir/limiter"
)

// setup says how a site differs from the usual one.
type setup struct {
	replicas    int
	ownPostgres bool   // so that the test may stop it
	redisURL    string // of servers that the test has started
	redisArgs   []string
	env         map[string]string
}

// patient is a timeout that a busy machine never meets.
const patient = "20s"

// Settings for a setup.
var (
	// impatient suits tests that wait for a timeout.
	impatient = map[string]string{"WEIR_DECISION_TIMEOUT": "500ms"}
	unflushed = map[string]string{"WEIR_FLUSH_INTERVAL": "1h"}
)

// site is Weir's replicas and their stores, as real processes, with a proxy in front of each store.
type site struct {
	*testing.T
	redis               *testenv.Redis
	postgres            *testenv.Postgres
	toRedis, toPostgres *testenv.Proxy
	databaseURL         string // not through the proxy
	pool                *pgxpool.Pool
	env                 map[string]string
	replicas            []*testenv.Weir
}

// It is noon at a site unless its test says otherwise, so that no test meets midnight by chance.
var noon = time.Date(2034, time.June, 14, 12, 0, 0, 0, time.UTC)

func newSite(t *testing.T, with setup) *site {
	s := &site{T: t}
	if with.redisURL == "" {
		s.redis = testenv.NewRedis(t, with.redisArgs...)
		s.toRedis = testenv.NewProxy(t, s.redis.Addr)
		with.redisURL = "redis://" + s.toRedis.Addr
	}
	if with.ownPostgres {
		s.postgres = testenv.NewPostgres(t)
		s.databaseURL = s.postgres.URL
	} else {
		s.databaseURL = testenv.Database(t)
	}
	database, err := url.Parse(s.databaseURL)
	must(t, err)
	s.toPostgres = testenv.NewProxy(t, database.Host)
	database.Host = s.toPostgres.Addr
	s.pool, err = pgxpool.New(context.Background(), s.databaseURL)
	must(t, err)
	t.Cleanup(s.pool.Close)

	s.env = map[string]string{
		"CUSTOM_DATABASE_URL": database.String(), "REDIS_URL": with.redisURL, "WEIR_FLUSH_INTERVAL": "1s",
		"WEIR_DECISION_TIMEOUT": patient, "RATE_LIMIT_TIMEZONE": "Site", "ZONEINFO": zoneShowing(t, noon),
		"GORACE": "atexit_sleep_ms=0",
	}
	maps.Copy(s.env, with.env)
	for range cmp.Or(with.replicas, size.replicas) {
		s.replicas = append(s.replicas, testenv.StartWeir(t, s.env))
	}
	return s
}

// zoneShowing returns a directory with the rules of a zone named Site, whose clocks now show the given time.
func zoneShowing(t *testing.T, local time.Time) string {
	// RFC 8536: no transitions, one type of local time, and four bytes of name.
	rules := append([]byte("TZif"), make([]byte, 32)...)
	for _, field := range []int64{1, 4, local.Unix() - time.Now().Unix()} {
		rules = binary.BigEndian.AppendUint32(rules, uint32(field))
	}
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "Site"), append(rules, "\x00\x00SIT\x00"...), 0o600))
	return dir
}

type run struct {
	Project string `json:"projectId"`
	Type    string `json:"projectType,omitempty"`
	Cost    int64  `json:"cost,omitempty"`
	Count   *bool  `json:"count,omitempty"`
	Request string `json:"requestId,omitempty"`
}

type answer struct {
	Allowed, Counted bool
	Reason           limiter.Reason
	Usage            map[limiter.Period]struct {
		Period string
		Used   int64
	}
}

func (s *site) ask(replica int, r run) (a answer) {
	s.Helper()
	testenv.Call(s, http.MethodPost, s.replicas[replica].URL+"/v1/admit", testenv.HookToken, r, &a)
	return a
}

// expect makes some runs, one after another, which must all get the same reason. It returns the last answer.
func (s *site) expect(replica int, project string, runs int, want limiter.Reason) (a answer) {
	s.Helper()
	for i := range runs {
		a = s.ask(replica, run{Project: project})
		equal(s, fmt.Sprintf("run %d of %d for %s", i+1, runs, project), a.Reason, want)
	}
	return a
}

// check returns a replica's first answer about a project that does not fail open. It counts nothing.
func (s *site) check(replica int, project string) (a answer) {
	s.Helper()
	until(s, "the stores decide on "+project, func() bool {
		a = s.ask(replica, run{Project: project, Count: new(false)})
		return a.Reason != limiter.FailOpen
	})
	return a
}

func (s *site) call(method, path string, body, into any) int {
	s.Helper()
	return testenv.Call(s, method, s.replicas[0].URL+path, testenv.AdminToken, body, into)
}

type object = map[string]any

// meet makes projects known, as team projects.
func (s *site) meet(projects ...string) {
	s.Helper()
	for _, id := range projects {
		snapshot := object{"instance": id, "projects": []object{{"id": id, "name": id, "type": "team"}}}
		equal(s, "PUT /v1/directory", s.call(http.MethodPut, "/v1/directory", snapshot, nil), http.StatusNoContent)
	}
}

func limitsBody(limits limiter.Limits) object {
	body := object{"weeklyRateLimit": nil, "yearlyRateLimit": nil, "stopBehavior": "hard_stop", "lastAdminComment": nil}
	for p, limit := range limits {
		body[p.String()+"RateLimit"] = limit
	}
	return body
}

// limit sets a project's limits through the first replica, and reports whether they have reached Redis.
func (s *site) limit(project string, limits limiter.Limits) bool {
	s.Helper()
	s.meet(project)
	var reply struct{ Applied bool }
	equal(s, "PUT rate-limit", s.call(http.MethodPut, projectPath(project)+"/rate-limit", limitsBody(limits), &reply), http.StatusOK)
	return reply.Applied
}

func projectPath(project string) string { return "/ui-api/admin/projects/" + url.PathEscape(project) }

// command runs one of Weir's one-shot commands.
func (s *site) command(args ...string) {
	s.Helper()
	cmd := exec.Command(testenv.Binary(s), args...)
	for name, value := range s.env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	cmd.Env = append(cmd.Env, "WEIR_DECISION_TIMEOUT="+patient)
	if output, err := cmd.CombinedOutput(); err != nil {
		s.Fatalf("weir %v: %v\n%s", args, err, output)
	}
}

func (s *site) metric(replica int, name string) float64 { return s.metrics(replica)(name) }

// metrics scrapes a replica, and returns a function that looks up the values.
func (s *site) metrics(replica int) func(name string) float64 {
	var page []byte
	testenv.Call(s, http.MethodGet, s.replicas[replica].URL+"/metrics", "", nil, &page)
	return func(name string) float64 {
		found := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(name) + ` (\S+)$`).FindSubmatch(page)
		if found == nil {
			s.Fatalf("/metrics lacks %s", name)
		}
		value, err := strconv.ParseFloat(string(found[1]), 64)
		must(s, err)
		return value
	}
}

// waited returns how many requests have waited for half of the impatient timeout or more.
func (s *site) waited() (requests float64) {
	for i := range s.replicas {
		page := s.metrics(i)
		requests += page("weir_decision_seconds_count") - page(`weir_decision_seconds_bucket{le="0.25"}`)
	}
	return requests
}

// flushed waits until every replica has ended a flush that began after this call.
func (s *site) flushed() {
	s.Helper()
	since := time.Now()
	for i := range s.replicas {
		until(s, "each replica has flushed", func() bool {
			passed := time.Since(since)
			return s.metric(i, "weir_flush_lag_seconds") < passed.Seconds()
		})
	}
}

func (s *site) sql(statement string, args ...any) {
	s.Helper()
	_, err := s.pool.Exec(s.Context(), statement, args...)
	must(s, err)
}

// stored returns a project's count in Postgres for the period that key names.
func stored(t fatal, pool *pgxpool.Pool, project, key string) (count int64) {
	t.Helper()
	p, first, err := limiter.ParseKey(key)
	must(t, err)
	query, args := `SELECT coalesce(sum(count), 0) FROM project_execution_usage WHERE project_id = $1 AND period_key = $2`, []any{project, key}
	if p == limiter.Daily || p == limiter.Monthly {
		query = `SELECT coalesce(sum(n), 0) FROM weir_segments WHERE project_id = $1 AND day >= $2 AND day < $3`
		args = []any{project, first.Date(), p.Next(first).Date()}
	}
	must(t, pool.QueryRow(context.Background(), query, args...).Scan(&count))
	return count
}

func today(p limiter.Period) string { return p.Key(limiter.DayOf(noon, time.UTC)) }

// holds checks a project's count in Postgres, in all four periods.
func (s *site) holds(project string, want int64) {
	s.Helper()
	for _, p := range limiter.Periods {
		equal(s, fmt.Sprintf("the %s count of %s in Postgres", p, project), stored(s, s.pool, project, today(p)), want)
	}
}
