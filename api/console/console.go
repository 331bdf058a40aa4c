// Package console is Weir's web interface: pages rendered on the server, and plain forms.
// A page has one function that gathers what its template shows, and one for each of its
// forms. They call the services that the API calls, and the rules live in those.
package console

import (
	"embed"
	"html/template"
	"net/http"
	"sync"

	"github.com/weir-limiter/weir/internal/actions"
	"github.com/weir-limiter/weir/internal/audit"
	"github.com/weir-limiter/weir/internal/budget"
	"github.com/weir-limiter/weir/internal/heartbeat"
	"github.com/weir-limiter/weir/internal/history"
	"github.com/weir-limiter/weir/internal/inbox"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/quota"
	"github.com/weir-limiter/weir/internal/session"
	"github.com/weir-limiter/weir/internal/status"
)

// Services is what the pages call.
type Services struct {
	// URL is the origin that browsers use. If it is empty, each request's own is.
	URL      string
	Sessions *session.Sessions
	Monitor  *status.Monitor
	Audit    audit.Log

	Quotas     *quota.Admin
	History    *history.History
	Heartbeats *heartbeat.Registry
	Inbox      *inbox.Inbox
	Actions    *actions.Service
	Budgets    *budget.Budgets

	// Explain returns the status and the message for an error, and logs what the message leaves out.
	Explain func(*http.Request, error) (status int, message string)
}

//go:embed templates static
var files embed.FS

const (
	root   = "/console"
	policy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
)

type console struct {
	Services
	mux       *http.ServeMux
	templates func() *template.Template
}

// New returns the handler for / and everything under /console.
func New(services Services) http.Handler {
	c := &console{Services: services, mux: http.NewServeMux()}
	c.templates = sync.OnceValue(func() *template.Template {
		return template.Must(template.New("").Funcs(c.functions()).ParseFS(files, "templates/*.html"))
	})
	c.mux.Handle("GET /{$}", http.RedirectHandler(root+"/", http.StatusSeeOther))
	c.mux.Handle("GET "+root+"/static/{file}", http.StripPrefix(root, http.FileServerFS(files)))
	c.route("/", page{open: true, show: func(*request) (data, error) { return nil, problem.NotFound("Page") }})
	c.routeSignIn()
	c.routeOverview()
	c.routeProjects()
	c.routeRules()
	c.routeSheet()
	c.routeDispatch()
	c.routeSources()
	c.routeEvents()
	c.routeActions()
	c.routeBudgets()

	sameOrigin := http.NewCrossOriginProtection()
	if c.URL != "" {
		_ = sameOrigin.AddTrustedOrigin(c.URL) // the setting has been checked
	}
	sameOrigin.SetDenyHandler(c.serve(page{open: true}, func(*request) error {
		return problem.New(problem.KindForbidden, "This form came from another site, so nothing was changed")
	}))
	guarded := sameOrigin.Handler(c.mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		guarded.ServeHTTP(w, r)
	})
}
