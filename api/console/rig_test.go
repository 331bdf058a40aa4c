package console_test

import (
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"

	"github.com/weir-limiter/weir/internal/apitest"
	"github.com/weir-limiter/weir/internal/inboxtest"
	"github.com/weir-limiter/weir/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type object = map[string]any

// thursday is the time by Redis's clock: 11:00 in Vancouver on 2026-10-22, in 2026-W43.
var thursday = time.Date(2026, time.October, 22, 18, 0, 0, 0, time.UTC)

type weir struct {
	*inboxtest.Inbox
	t     *testing.T
	redis *miniredis.Miniredis
}

func start(t *testing.T, settings map[string]string) weir {
	t.Helper()
	w := weir{t: t, redis: miniredis.RunT(t)}
	w.redis.SetTime(thursday)
	env := map[string]string{"REDIS_URL": "redis://" + w.redis.Addr()}
	maps.Copy(env, settings)
	w.Inbox = inboxtest.Start(t, env)
	return w
}

// projects takes pairs of an id and a name.
func (w weir) projects(users []object, pairs ...string) {
	w.t.Helper()
	var projects []object
	for i := 0; i < len(pairs); i += 2 {
		projects = append(projects, object{"id": pairs[i], "name": pairs[i+1], "type": "team"})
	}
	w.Hook("PUT", "/directory", object{"projects": projects, "users": users}).Want(204)
	w.Hook("POST", "/admit", object{"projectId": pairs[0], "count": false}) // it learns Redis's time from a decision
}

func (w weir) run(project string, cost int) apitest.Answer {
	w.t.Helper()
	return w.Hook("POST", "/admit", object{"projectId": project, "cost": cost})
}

func (w weir) limit(project string, fields object) {
	w.t.Helper()
	w.Admin("PATCH", "/projects/"+url.PathEscape(project)+"/rate-limit", fields).Want(200)
}

// ended sends an event that its target answers with a code, and returns its id once it has the status.
func (w weir) ended(source, body string, code int, status string, headers ...string) string {
	w.t.Helper()
	w.Target.Answer(inboxtest.Status(code, http.StatusText(code)))
	defer w.Target.Answer(inboxtest.Status(200, ""))
	id := w.Send(source, body, headers...)
	w.Event(id, status)
	return id
}

// act claims an action for an event, reports its outcome, and returns its id.
func (w weir) act(tenant, event, action, key, outcome string) string {
	w.t.Helper()
	token := w.Token(tenant)
	claim := w.Call(token, "POST", "/v1/actions/claim", object{"idempotencyKey": key, "action": action, "eventId": event, "payload": object{"amount": 4200}}).Want(200)
	w.Call(token, "POST", "/v1/actions/complete", object{"idempotencyKey": key, "claimToken": claim.Get("claimToken").Str, "outcome": outcome}).Want(200)
	return claim.Get("id").Str
}

// visitor keeps cookies and follows redirects as a browser does, for what needs no rendering.
type visitor struct {
	t      *testing.T
	client *http.Client
	origin string
	header http.Header
}

type visited struct {
	t      *testing.T
	status int
	header http.Header
	url    *url.URL
	body   string
}

func newVisitor(t *testing.T, origin string) *visitor {
	jar, _ := cookiejar.New(nil)
	return &visitor{t, &http.Client{Jar: jar, Transport: &http.Transport{DisableKeepAlives: true}}, origin, http.Header{}}
}

func (v *visitor) send(method, path, body string) visited {
	v.t.Helper()
	request, err := http.NewRequest(method, v.origin+path, strings.NewReader(body))
	if err != nil {
		v.t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	maps.Copy(request.Header, v.header)
	response, err := v.client.Do(request)
	if err != nil {
		v.t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	text, _ := io.ReadAll(response.Body)
	return visited{v.t, response.StatusCode, response.Header, response.Request.URL, string(text)}
}

func (v *visitor) get(path string) visited {
	v.t.Helper()
	return v.send(http.MethodGet, "/console"+path, "")
}

func (v *visitor) post(path, form string) visited {
	v.t.Helper()
	return v.send(http.MethodPost, "/console"+path, form)
}

func (v *visitor) signIn() *visitor {
	v.t.Helper()
	v.post("/sign-in", "do=token&token="+testenv.AdminToken).want(200, "Sign out")
	return v
}

func (v visited) want(status int, texts ...string) visited {
	v.t.Helper()
	_, main, _ := strings.Cut(v.body, "<main")
	if v.status != status {
		v.t.Errorf("%s: want status %d, got %d: %.1500s", v.url, status, v.status, strings.Join(strings.Fields(main), " "))
	}
	for _, text := range texts {
		if !strings.Contains(v.body, text) {
			v.t.Errorf("%s: want %q in %.3000s", v.url, text, strings.Join(strings.Fields(main), " "))
		}
	}
	return v
}

func (v visited) lacks(texts ...string) visited {
	v.t.Helper()
	for _, text := range texts {
		if strings.Contains(v.body, text) {
			v.t.Errorf("%s: want no %q", v.url, text)
		}
	}
	return v
}

func (v visited) isSignIn() {
	v.t.Helper()
	v.want(200, "<h1>Sign in</h1>")
}
