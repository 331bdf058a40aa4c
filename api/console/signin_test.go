package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/oauth2-proxy/mockoidc"

	"github.com/weir-limiter/weir/api/console"
	"github.com/weir-limiter/weir/internal/testenv"
)

var adminPages = []string{"/rules", "/import", "/limits.csv", "/backlog", "/review", "/events", "/sources", "/new-source", "/controls", "/budgets", "/tokens"}

func startWithProvider(t *testing.T) (weir, *mockoidc.MockOIDC) {
	provider, err := mockoidc.Run()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = provider.Shutdown() })
	w := start(t, map[string]string{
		"WEIR_OIDC_ISSUER": provider.Issuer(), "WEIR_OIDC_CLIENT_ID": provider.ClientID, "WEIR_OIDC_CLIENT_SECRET": provider.ClientSecret,
	})
	w.projects([]object{
		{"email": "kim@example.com", "role": "global:admin"}, {"email": "new@example.com", "role": "global:member"},
		{"email": "ann@example.com", "role": "global:member", "projectIds": []string{"ops"}},
	}, "ops", "Operations", "hr", "People")
	return w, provider
}

func user(email string) *mockoidc.MockUser {
	return &mockoidc.MockUser{Subject: email, Email: email, EmailVerified: true}
}

func TestAMemberSignsInWithOIDCAndOnlyReadsTheirOwnProjects(t *testing.T) {
	t.Parallel()
	w, provider := startWithProvider(t)
	w.limit("ops", object{"weeklyRateLimit": 10, "lastAdminComment": "for admins"})
	provider.QueueUser(user("ann@example.com"))
	b := newBrowser(t, w.URL)
	b.open("/projects/ops")
	b.follow("#provider")
	b.shows("main", "Operations", "of 10")
	if b.has("main form") || strings.Contains(eval[string](b, "document.body.innerHTML"), "for admins") {
		t.Error("a member is shown a form, or the admins' comment")
	}
	b.open("/")
	b.lacks("table", "People")

	provider.QueueUser(user("ann@example.com"))
	ann := newVisitor(t, w.URL)
	ann.get("/sign-in/provider").want(200, "Your projects")
	ann.get("/projects/hr").want(404)
	ann.post("/projects/ops", "do=limits&weeklyRateLimit=99&stopBehavior=hard_stop").want(403)
	for _, path := range adminPages {
		ann.get(path).want(403)
	}
	w.Admin("GET", "/projects/ops", nil).Has("weeklyRateLimit", "10")
	provider.QueueUser(user("new@example.com"))
	newVisitor(t, w.URL).get("/sign-in/provider").want(200, "You belong to no project").lacks("Operations")
}

func TestOIDCLetsInOnlyN8nsUsersAndFollowsTheirRole(t *testing.T) {
	t.Parallel()
	w, provider := startWithProvider(t)
	v := newVisitor(t, w.URL)
	provider.QueueUser(user("guest@example.com"))
	v.get("/sign-in/provider").want(403, "No active user of n8n")
	provider.QueueUser(&mockoidc.MockUser{Subject: "kim", Email: "kim@example.com"})
	v.get("/sign-in/provider").want(403, "no verified email")

	// The way back works only in the browser that set out, and on any replica.
	var back string
	v.client.CheckRedirect = func(r *http.Request, _ []*http.Request) error {
		if back = r.URL.RequestURI(); strings.Contains(r.URL.Path, "callback") {
			return http.ErrUseLastResponse
		}
		return nil
	}
	provider.QueueUser(user("kim@example.com"))
	v.get("/sign-in/provider?next=/console/rules")
	newVisitor(t, w.URL).send("GET", back, "").want(403, "did not finish")
	v.client.CheckRedirect, v.origin = nil, w.Replica().URL
	v.send("GET", back, "").want(200, "<h1>Rules</h1>")

	v.post("/projects/ops", "do=limits&weeklyRateLimit=99&stopBehavior=hard_stop").want(200)
	w.Admin("GET", "/audit?target=ops", nil).Has("data.0.actor", "kim@example.com")
	w.projects([]object{{"email": "kim@example.com", "role": "global:member"}}, "ops", "Operations")
	v.get("/rules").want(403)
	w.projects([]object{}, "ops", "Operations")
	v.get("/projects").isSignIn()
}

func TestASessionHoldsOnEveryReplicaUntilItEnds(t *testing.T) {
	t.Parallel()
	w := start(t, nil)
	v := newVisitor(t, w.URL)
	for _, path := range adminPages {
		v.get(path).isSignIn()
	}
	v.post("/rules", "do=mode&mode=off").isSignIn()
	w.Admin("GET", "/enforcement", nil).Has("mode", "enforce")

	address, _ := url.Parse(w.URL + "/console/")
	kept := v.signIn().client.Jar.Cookies(address)[0].String()
	with := func(origin, cookie string) visited {
		other := newVisitor(t, origin)
		other.header.Set("Cookie", cookie)
		return other.get("/rules")
	}
	second := w.Replica().URL
	with(second, kept).want(200, "<h1>Rules</h1>")
	with(second, kept[:len(kept)-4]).isSignIn()
	with(w.Replica("WEIR_ADMIN_TOKEN", "the-next-admin-token").URL, kept).isSignIn()
	v.post("/sign-in", "do=sign-out").want(200, "You are signed out")
	with(second, kept).isSignIn()
}

func TestALinkSignsInOnce(t *testing.T) {
	t.Parallel()
	w := start(t, nil)
	link, v := console.Link("", testenv.AdminToken), newVisitor(t, w.URL)
	v.send("GET", console.Link("", testenv.HookToken), "").want(403)
	v.send("GET", link, "").want(200, "<h1>Overview</h1>")
	v.send("GET", link, "").want(200, "<h1>Overview</h1>")
	newVisitor(t, w.URL).send("GET", link, "").want(403, "has been used")
}

func TestAFormOnAnotherOriginChangesNothing(t *testing.T) {
	t.Parallel()
	w := start(t, nil)
	// Another port of the same host gets the cookie sent, as a workflow's page in an n8n beside Weir would.
	other := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		out.Header().Set("Content-Type", "text/html")
		_, _ = fmt.Fprintf(out, `<form method=post action="%s/console/rules"><input name=mode value=off><button name=do value=mode>Go</button></form>`, w.URL)
	}))
	defer other.Close()
	b := newBrowser(t, w.URL).signIn()
	if cookies := eval[string](b, "document.cookie"); cookies != "" {
		t.Errorf("a script can read %s", cookies)
	}
	b.load(200, chromedp.Navigate(other.URL))
	b.refused(403, "button")
	b.shows("main", "another site")
	v := newVisitor(t, w.URL).signIn()
	v.header.Set("Origin", other.URL) // all that a browser says over plain HTTP
	v.post("/rules", "do=mode&mode=off").want(403)
	w.Admin("GET", "/enforcement", nil).Has("mode", "enforce")
}

func TestCookiesAndRedirectsStayWithinTheConsole(t *testing.T) {
	t.Parallel()
	v := newVisitor(t, start(t, map[string]string{"WEIR_CONSOLE_URL": "https://weir.example.com/"}).URL)
	v.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	v.header.Set("Origin", "https://weir.example.com")
	for next, want := range map[string]string{
		"/console/events?q=a": "/console/events?q=a", "//other.example": "/console/", "https://other.example/console/x": "/console/",
		`/console/../\other.example`: "/console/", "/console/%2e%2e/metrics": "/console/",
	} {
		got := v.post("/sign-in?next="+url.QueryEscape(next), "do=token&token="+testenv.AdminToken).want(303)
		if got.header.Get("Location") != want {
			t.Errorf("%s: want a redirect to %s, got %s", next, want, got.header.Get("Location"))
		}
		if cookie := got.header.Get("Set-Cookie"); !strings.HasSuffix(cookie, "; Path=/console; Max-Age=43200; HttpOnly; Secure; SameSite=Lax") {
			t.Errorf("got the cookie %s", cookie)
		}
	}
	if policy := v.get("/sign-in").header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("got the policy %q", policy)
	}
}

func TestBadRequestsGetAPageThatNamesTheCause(t *testing.T) {
	t.Parallel()
	v := newVisitor(t, start(t, nil).URL).signIn()
	v.get("/nothing").want(404, "Page not found")
	v.get("/projects/nobody").want(404, "Project not found")
	v.get("/events/7").want(404, "Event not found")
	v.get("/projects/a%00b").want(400, "NUL")
	v.get("/events?q=%ff").want(400, "UTF-8")
	v.get("/projects?page=99999999999999999999").want(200)
	v.post("/rules", "do=other").want(400, "could not be read")
	v.post("/rules", "do=protect&workflowId="+strings.Repeat("x", 65<<10)).want(413, "64 KiB")
}
