package api

import (
	"context"
	"strings"

	"github.com/gin-gonic/gin"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/weir-limiter/weir/internal/auth"
)

const (
	callerKey = "caller"
	hookRoles = auth.Hook | auth.Admin
)

func newRefusals(metrics prometheus.Registerer) *prometheus.CounterVec {
	refusals := promauto.With(metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "weir_refused_tokens_total", Help: "Requests refused for their token, by whether the route is the hook's.",
	}, []string{"routes"})
	refusals.WithLabelValues("hook")
	refusals.WithLabelValues("other")
	return refusals
}

// allow lets in the callers that have one of the roles.
func (s *server) allow(roles auth.Role) gin.HandlerFunc {
	routes := "other"
	if roles&auth.Hook != 0 {
		routes = "hook"
	}
	return func(c *gin.Context) {
		caller, err := s.identify(c.Request.Context(), c.GetHeader("Authorization"), roles)
		if err != nil {
			s.fail(c, err)
			if c.Writer.Status() < 500 {
				s.refusals.WithLabelValues(routes).Inc()
			}
		} else if roles&auth.Hook == 0 { // the hook's routes never ask who called, and are spared the cost
			c.Set(callerKey, caller)
		}
	}
}

// identify returns the caller behind an Authorization header, if it has one of the roles.
func (s *server) identify(ctx context.Context, authorization string, roles auth.Role) (auth.Caller, error) {
	scheme, token, _ := strings.Cut(authorization, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return auth.Caller{}, auth.ErrUnauthorized
	}
	caller, err := s.Tokens.Identify(ctx, strings.TrimSpace(token))
	if err == nil && caller.Role&roles == 0 {
		err = auth.ErrForbidden
	}
	return caller, err
}

// callerOf returns who allow let in.
func callerOf(c *gin.Context) auth.Caller {
	value, _ := c.Get(callerKey)
	caller, _ := value.(auth.Caller)
	return caller
}
