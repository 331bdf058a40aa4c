// Package api is Weir's HTTP interface. A handler parses its request, calls a
// domain package and renders the answer; the rules live in those packages.
package api

import (
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/weir-limiter/weir/internal/actions"
	"github.com/weir-limiter/weir/internal/audit"
	"github.com/weir-limiter/weir/internal/auth"
	"github.com/weir-limiter/weir/internal/budget"
	"github.com/weir-limiter/weir/internal/bulk"
	"github.com/weir-limiter/weir/internal/express"
	"github.com/weir-limiter/weir/internal/heartbeat"
	"github.com/weir-limiter/weir/internal/history"
	"github.com/weir-limiter/weir/internal/inbox"
	"github.com/weir-limiter/weir/internal/incident"
	"github.com/weir-limiter/weir/internal/logs"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/quota"
	"github.com/weir-limiter/weir/internal/session"
	"github.com/weir-limiter/weir/internal/signin"
	"github.com/weir-limiter/weir/internal/status"
)

// Services is what the handlers call.
type Services struct {
	Log     *slog.Logger
	Metrics *prometheus.Registry
	Tokens  *auth.Tokens
	Monitor *status.Monitor
	Audit   audit.Log

	Gate   *quota.Gate
	Quotas *quota.Admin

	History    *history.History
	Heartbeats *heartbeat.Registry
	Users      signin.Users
	Issuer     *signin.Issuer // nil unless sign-in is set up
	Inbox      *inbox.Inbox
	Actions    *actions.Service
	Budgets    *budget.Budgets
	Batches    *bulk.Batches
	Incidents  incident.Reporter
	// IngressApart leaves /in to NewIngress.
	IngressApart bool

	Sessions *session.Sessions
	// ConsoleURL is the origin that browsers use, or empty to go by each request.
	ConsoleURL string
}

type server struct {
	Services
	quiet    logs.Quiet
	refusals *prometheus.CounterVec
}

// routes has a group for each set of callers.
type routes struct {
	public   *gin.Engine
	hook     *gin.RouterGroup // under /v1
	workflow *gin.RouterGroup // under /v1; callerOf names the tenant
	admin    *gin.RouterGroup // under /ui-api/admin
}

func init() { gin.SetMode(gin.ReleaseMode) }

// New returns the handler for every route.
func New(services Services) *gin.Engine {
	s := &server{Services: services, refusals: newRefusals(services.Metrics)}
	s.quiet.Logger = s.Log
	engine := s.newEngine()
	r := routes{
		public:   engine,
		hook:     engine.Group("/v1", s.allow(hookRoles)),
		workflow: engine.Group("/v1", s.allow(auth.Workflow)),
		admin:    engine.Group("/ui-api/admin", s.allow(auth.Admin)),
	}
	s.routeOperations(r)
	s.routeAdmit(r)
	s.routeDirectory(r)
	s.routeProjects(r)
	s.routeTopUps(r)
	s.routeRules(r)
	s.routeHistory(r)
	s.routeHeartbeats(r)
	s.routeSheet(r)
	s.routeMembers(r)
	s.routeInbox(r)
	s.routeActions(r)
	s.routeBatches(r)
	s.routeReport(r)
	s.routeProviders(r)
	s.routeConsole(r)
	return engine
}

func (s *server) newEngine() *gin.Engine {
	engine := gin.New()
	engine.HandleMethodNotAllowed, engine.RedirectTrailingSlash, engine.ForwardedByClientIP = true, false, false
	// An id may hold an escaped slash. Gin would also turn + into a space, so handle does the unescaping.
	engine.UseEscapedPath, engine.UnescapePathValues = true, false
	engine.Use(gin.CustomRecoveryWithWriter(nil, func(c *gin.Context, cause any) {
		s.fail(c, fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
	}))
	engine.NoRoute(func(c *gin.Context) { s.fail(c, problem.NotFound("Route")) })
	engine.NoMethod(func(c *gin.Context) { refuse(c, http.StatusMethodNotAllowed, "Method not allowed") })
	return engine
}

// NewServer returns a server that no slow or silent client can hold on to.
func NewServer(handler http.Handler, log *slog.Logger) *express.Server {
	return express.NewServer(&http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second,
		WriteTimeout:      time.Minute,
		IdleTimeout:       2 * time.Minute, // longer than the hook keeps a connection
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	})
}
