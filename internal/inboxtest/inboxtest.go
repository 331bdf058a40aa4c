// Package inboxtest drives the inbox of a service that runs inside a test.
package inboxtest

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weir-limiter/weir/internal/apitest"
	"github.com/weir-limiter/weir/internal/postgres"
	"github.com/weir-limiter/weir/internal/testenv"
)

const (
	// Key is the WEIR_ENCRYPTION_KEY that Start sets.
	Key = "test-encryption-key-0123456789abcdef"
	// Secret is the secret of the sources that Source makes.
	Secret = "test-source-secret"
)

// Inbox is a running service, and a Target for its sources.
type Inbox struct {
	*apitest.Server
	Target *Target
	// DB returns a pool on the service's database.
	DB func() *pgxpool.Pool

	t testing.TB
}

// Start is apitest.Start with an encryption key, and no wait for deliveries at the end.
func Start(t testing.TB, settings map[string]string) *Inbox {
	t.Helper()
	env := map[string]string{"WEIR_ENCRYPTION_KEY": Key, "WEIR_DRAIN_TIMEOUT": "0s"}
	maps.Copy(env, settings)
	in := &Inbox{Target: NewTarget(t), t: t}
	in.Server = apitest.Start(t, env)
	in.DB = sync.OnceValue(func() *pgxpool.Pool {
		pool, err := postgres.Open(in.Env["CUSTOM_DATABASE_URL"], 2)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(pool.Close)
		return pool
	})
	return in
}

// Replica starts another replica with the same stores and Target. changes are pairs of a setting and its value.
func (in *Inbox) Replica(changes ...string) *Inbox {
	in.t.Helper()
	env := maps.Clone(in.Env)
	for pair := range slices.Chunk(changes, 2) {
		env[pair[0]] = pair[1]
	}
	return &Inbox{apitest.Start(in.t, env), in.Target, in.DB, in.t}
}

// Spec returns a source of the scheme token, for the tenant acme, that delivers to url. more is JSON to lay over it.
func Spec(t testing.TB, url, more string) map[string]any {
	t.Helper()
	spec := map[string]any{"scheme": "token", "secrets": []string{Secret}, "tenantId": "acme", "target": map[string]any{}}
	if more != "" {
		if err := json.Unmarshal([]byte(more), &spec); err != nil {
			t.Fatalf("%s: %v", more, err)
		}
	}
	if target := spec["target"].(map[string]any); target["url"] == nil {
		target["url"] = url
	}
	return spec
}

// Source puts a Spec that delivers to the Target's path /name.
func (in *Inbox) Source(name, more string) apitest.Answer {
	in.t.Helper()
	return in.Admin(http.MethodPut, "/sources/"+name, Spec(in.t, in.Target.URL+"/"+name, more)).Want(http.StatusOK)
}

// Post sends a JSON body to /in/path with the Secret, and pairs of a header's name and value.
func (in *Inbox) Post(path, body string, headers ...string) apitest.Answer {
	in.t.Helper()
	request, err := http.NewRequest(http.MethodPost, in.URL+"/in/"+path, strings.NewReader(body))
	if err != nil {
		in.t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+Secret)
	request.Header.Set("Content-Type", "application/json")
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	return in.Do(request)
}

// Send is a Post that must be acknowledged. It returns the event's id.
func (in *Inbox) Send(path, body string, headers ...string) string {
	in.t.Helper()
	return in.Post(path, body, headers...).Want(http.StatusOK).Get("id").Str
}

// Limit sets maxActive for a scope such as "tenant/acme".
func (in *Inbox) Limit(scope string, maxActive int) {
	in.t.Helper()
	in.Admin(http.MethodPut, "/dispatch/limits/"+scope, map[string]int{"maxActive": maxActive}).Want(http.StatusOK)
}

// Control sets the mode of a scope such as "global/all".
func (in *Inbox) Control(scope, mode string) {
	in.t.Helper()
	in.Admin(http.MethodPut, "/dispatch/controls/"+scope, map[string]string{"mode": mode}).Want(http.StatusOK)
}

// Token issues a workflow token.
func (in *Inbox) Token(tenant string) string {
	in.t.Helper()
	return in.Admin(http.MethodPost, "/tokens", map[string]string{"name": "test", "tenantId": tenant}).Want(http.StatusCreated).Get("token").Str
}

// Await reads an admin path until its answer holds the pairs, as in Answer.Has.
func (in *Inbox) Await(path string, pairs ...string) (answer apitest.Answer) {
	in.t.Helper()
	testenv.Eventually(in.t, func() error {
		answer = in.Admin(http.MethodGet, path, nil)
		for pair := range slices.Chunk(pairs, 2) {
			if got := answer.Get(pair[0]); got.Raw != pair[1] && got.Str != pair[1] {
				return fmt.Errorf("%s: want %s to be %s, got %.1500s", path, pair[0], pair[1], answer.Body)
			}
		}
		return nil
	})
	return answer
}

// Event awaits an event's status, and further pairs.
func (in *Inbox) Event(id, status string, pairs ...string) apitest.Answer {
	in.t.Helper()
	return in.Await("/events/"+id, append(pairs, "status", status)...)
}

// Count awaits the number of events that match a query such as "status=completed".
func (in *Inbox) Count(query string, n int) {
	in.t.Helper()
	in.Await("/events?pageSize=1&"+query, "pagination.totalItems", fmt.Sprint(n))
}

// Settle returns once a dispatcher has had its chance to start what it would. It needs a free slot.
func (in *Inbox) Settle() {
	in.t.Helper()
	other := NewTarget(in.t)
	in.Admin(http.MethodPut, "/sources/settle", Spec(in.t, other.URL, `{"tenantId": "settle", "class": "scheduled"}`)).Want(http.StatusOK)
	in.Event(in.Send("settle", "{}"), "completed")
}

// Exec runs SQL on the service's database, mostly to move its times.
func (in *Inbox) Exec(sql string, args ...any) {
	in.t.Helper()
	if _, err := in.DB().Exec(context.Background(), sql, args...); err != nil {
		in.t.Fatalf("%s: %v", sql, err)
	}
}
