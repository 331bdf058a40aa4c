package testenv

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"
)

func TestMain(m *testing.M) { Main(m) }

func connect(t *testing.T, url string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func briefly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

func TestParallelTestsGetDatabasesOfTheirOwn(t *testing.T) {
	t.Parallel()
	for range 4 {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			_, err := Pool(t).Exec(t.Context(), `CREATE TABLE mine AS SELECT * FROM project_rate_limit`)
			must(t, err)
			_, err = connect(t, Database(t)).Exec(t.Context(), `CREATE TABLE project_rate_limit ()`)
			must(t, err)
		})
	}
}

func TestPostgresKeepsCommitsThroughFreezeKillAndStop(t *testing.T) {
	t.Parallel()
	p := NewPostgres(t)
	conn := connect(t, p.URL)
	_, err := conn.Exec(t.Context(), `CREATE TABLE kept ()`)
	must(t, err)
	p.Freeze()
	if err := conn.Ping(briefly(t)); err == nil {
		t.Error("a frozen server answered")
	}
	p.Thaw()
	for _, end := range []func(){p.Kill, p.Stop} {
		conn = connect(t, p.URL)
		end()
		if err := conn.Ping(t.Context()); err == nil {
			t.Error("a connection outlived the server")
		}
		p.Start()
		_, err = connect(t, p.URL).Exec(t.Context(), `TABLE kept`)
		must(t, err)
	}
}

func TestRedisPersistsOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	for want, args := range map[string][]string{"": nil, "kept": {"--appendonly", "yes", "--appendfsync", "always"}} {
		r := NewRedis(t, args...)
		r.Freeze()
		if err := r.Client.Ping(briefly(t)).Err(); err == nil {
			t.Error("a frozen server answered")
		}
		r.Thaw()
		must(t, r.Client.Set(t.Context(), "key", "kept", 0).Err())
		r.Kill()
		r.Start()
		if got, err := r.Client.Get(t.Context(), "key").Result(); got != want || err != nil && !errors.Is(err, redis.Nil) {
			t.Errorf("with %v: want %q after a restart, got %q, %v", args, want, got, err)
		}
	}
}

func TestProxyBreaksTheWayAsTold(t *testing.T) {
	t.Parallel()
	r := NewRedis(t)
	p := NewProxy(t, r.Addr)
	through := redis.NewClient(&redis.Options{Addr: p.Addr, MaxRetries: -1, ContextTimeoutEnabled: true, ReadTimeout: patience})
	defer func() { _ = through.Close() }()
	step := func(ctx context.Context, name string, wantAnswer bool, wantCount int) {
		t.Helper()
		err := through.Incr(ctx, "n").Err()
		if count, _ := r.Client.Get(t.Context(), "n").Int(); (err == nil) != wantAnswer || count != wantCount {
			t.Fatalf("%s: want an answer %t and count %d, got error %v and count %d", name, wantAnswer, wantCount, err, count)
		}
	}
	step(t.Context(), "pass", true, 1)
	p.LoseNextReply()
	step(t.Context(), "lose the next reply", false, 2)
	p.LoseReplyTo("INCR")
	step(t.Context(), "lose a reply after a handshake", false, 3)
	if p.Lost() != 2 {
		t.Errorf("want 2 replies lost, got %d", p.Lost())
	}
	p.Stall()
	step(briefly(t), "stall", false, 3)
	p.Refuse()
	if _, _, err := send(http.MethodGet, "http://"+p.Addr, "", nil); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("want a refused connection, got %v", err)
	}
	p.Pass()
	step(t.Context(), "pass again", true, 4)
}

func TestCallSendsTextAsItIsAndValuesAsJSON(t *testing.T) {
	t.Parallel()
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Header.Get("Authorization") == "Bearer token" {
			w.WriteHeader(http.StatusCreated)
		}
		_, _ = w.Write(body)
	}))
	defer echo.Close()
	for _, body := range []any{`{"n":1}`, []byte(`{"n":1}`), map[string]int{"n": 1}} {
		var got struct{ N int }
		if status := Call(t, http.MethodPost, echo.URL, "token", body, &got); status != http.StatusCreated || got.N != 1 {
			t.Errorf("%T: want 201 and 1, got %d and %d", body, status, got.N)
		}
	}
}
