package api

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/weir-limiter/weir/api/console"
)

func (s *server) routeConsole(r routes) {
	pages := gin.WrapH(console.New(console.Services{
		URL: s.ConsoleURL, Sessions: s.Sessions, Monitor: s.Monitor, Audit: s.Audit,
		Quotas: s.Quotas, History: s.History, Heartbeats: s.Heartbeats, Inbox: s.Inbox, Actions: s.Actions, Budgets: s.Budgets,
		Explain: func(r *http.Request, err error) (int, string) { return s.explainAt(r, r.Pattern, err) },
	}))
	r.public.Match([]string{http.MethodGet, http.MethodHead}, "/", pages)
	r.public.Any("/console", pages)
	r.public.Any("/console/*page", pages)
}
