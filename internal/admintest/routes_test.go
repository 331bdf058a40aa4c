package admintest

import (
	"crypto/rand"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/tidwall/gjson"

	"github.com/weir-limiter/weir/api"
	"github.com/weir-limiter/weir/internal/inboxtest"
	"github.com/weir-limiter/weir/internal/session"
	"github.com/weir-limiter/weir/internal/testenv"
)

const anyone = "anyone"

// access says who gets in to each route. The first row whose path starts the route's is the one that holds.
var access = []struct{ path, callers string }{
	{"/healthz", anyone}, {"/readyz", anyone}, {"/metrics", anyone}, {"/openapi.json", anyone},
	{"/in/{name}/status/", anyone}, // its address is the secret
	{"/in/", "sender"},
	{"/v1/admit", "hook admin owner"}, {"/v1/directory", "hook admin owner"},
	{"/v1/heartbeat", "hook admin owner"}, {"/v1/executions", "hook admin owner"},
	{"/v1/events/", "workflow"}, {"/v1/actions/", "workflow"}, {"/v1/providers/", "workflow"}, {"/v1/batches", "workflow"},
	{"/ui-api/projects", "admin owner member"},
	{"/ui-api/admin/", "admin owner"},
}

// route is an operation of the OpenAPI document.
type route struct {
	method, path string
	takesJSON    bool
}

var parameter = regexp.MustCompile(`\{\w+\}|:\w+`)

// url fills in the route's parameters. The project and the source exist.
func (r route) url() string {
	return parameter.ReplaceAllStringFunc(r.path, func(name string) string {
		switch {
		case name == "{projectId}":
			return "ann"
		case name == "{scopeType}":
			return "tenant"
		case name == "{id}" && strings.Contains(r.path, "/top-ups/"):
			return "1"
		case name == "{id}":
			return "0194e1a0-0000-7000-8000-000000000000"
		case strings.HasPrefix(r.path, "/in/"):
			return "orders"
		}
		return "x"
	})
}

func (r route) callers() []string {
	for _, row := range access {
		if strings.HasPrefix(r.path, row.path) {
			return strings.Fields(row.callers)
		}
	}
	return nil
}

func (w weir) routes() (routes []route) {
	for path, item := range w.Call("", "GET", "/openapi.json", nil).Get("paths").Map() {
		for method, operation := range item.Map() {
			if operation.Get("responses").Exists() {
				body := operation.Get("requestBody")
				takesJSON := body.Get(gjson.Escape("$ref")).Exists() || body.Get("content.application/json").Exists()
				routes = append(routes, route{strings.ToUpper(method), path, takesJSON})
			}
		}
	}
	return routes
}

// startWithEveryCaller returns a token of each kind, by the name that access has for it.
func startWithEveryCaller(t *testing.T) (weir, map[string]string) {
	w, provider := startWithSignIn(t)
	w.Admin("PUT", "/sources/orders", inboxtest.Spec(t, inboxtest.NewTarget(t).URL, "")).Want(200)
	workflow, revoked := w.Admin("POST", "/tokens", `{"name": "a", "tenantId": "acme"}`), w.Admin("POST", "/tokens", `{"name": "b", "tenantId": "acme"}`)
	w.Admin("DELETE", "/tokens/"+revoked.Get("id").Str, nil).Want(200)
	return w, map[string]string{
		"nobody": "", "guesser": "not-a-token-of-any-kind", "hook": testenv.HookToken, "admin": testenv.AdminToken, "sender": inboxtest.Secret,
		"workflow": workflow.Get("token").Str, "revoked": revoked.Get("token").Str,
		"owner": signIn(t, provider, "owner@example.com", true), "member": signIn(t, provider, "ann@example.com", true),
		"disabled": signIn(t, provider, "left@example.com", true),
	}
}

func TestTheDocumentHasEveryRoute(t *testing.T) {
	t.Parallel()
	documented := map[string]bool{}
	for _, r := range start(t, nil).routes() {
		documented[r.method+" "+parameter.ReplaceAllString(r.path, "*")] = true
	}
	for _, r := range api.New(api.Services{Metrics: prometheus.NewRegistry(), Sessions: &session.Sessions{}}).Routes() {
		isPage := r.Path == "/" || strings.HasPrefix(r.Path, "/console")
		if name := r.Method + " " + parameter.ReplaceAllString(r.Path, "*"); !documented[name] && !isPage {
			t.Errorf("the OpenAPI document lacks %s", name)
		}
	}
}

func TestEveryRouteLetsInItsCallersAndNoOthers(t *testing.T) {
	t.Parallel()
	w, tokens := startWithEveryCaller(t)
	for _, r := range w.routes() {
		callers := r.callers()
		if callers == nil {
			t.Errorf("%s: the table does not say who gets in", r.path)
		}
		for caller, token := range tokens {
			// The body is one that no route acts on.
			status := w.Call(token, r.method, r.url(), "[").Status
			want := slices.Contains(callers, caller) || slices.Contains(callers, anyone)
			if in := status != 401 && status != 403; in != want || status >= 500 {
				t.Errorf("%s %s as %s: want in=%v, got status %d", r.method, r.path, caller, want, status)
			}
		}
	}
}

func TestEveryRouteRefusesABodyPastItsLimits(t *testing.T) {
	t.Parallel()
	w, tokens := startWithEveryCaller(t)
	for _, r := range w.routes() {
		if !r.takesJSON || strings.HasPrefix(r.path, "/in/") {
			continue
		}
		token := tokens[r.callers()[0]]
		deep := w.Call(token, r.method, r.url(), `{"x":`+strings.Repeat("[", 20_000)+strings.Repeat("]", 20_000)+"}")
		if message := deep.Get("error.message").Str; deep.Status != 400 || !strings.Contains(message, "depth") {
			t.Errorf("%s %s, nested 20,000 deep: want a 400 about its depth, got %d %s", r.method, r.path, deep.Status, message)
		}

		// It is refused for what it announces, before any of it is sent.
		request, _ := http.NewRequest(r.method, w.URL+r.url(), rand.Reader)
		request.ContentLength = 1 << 40
		request.Header.Set("Authorization", "Bearer "+token)
		request.Header.Set("Expect", "100-continue")
		if large := w.Do(request); large.Status != 413 {
			t.Errorf("%s %s, with a terabyte: want 413, got %d %s", r.method, r.path, large.Status, large.Body)
		}
	}
}
