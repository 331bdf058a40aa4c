package api

import (
	"context"
	"slices"

	"github.com/gin-gonic/gin"

	"github.com/weir-limiter/weir/internal/auth"
	"github.com/weir-limiter/weir/persist"
)

// routeMembers lets a person who signed in read the projects that they belong to in n8n.
func (s *server) routeMembers(r routes) {
	own := r.public.Group("/ui-api/projects", s.allow(auth.Member|auth.Admin))
	own.GET("", s.handle(func(ctx context.Context, c *gin.Context) (any, error) {
		return s.listProjects(ctx, c, append([]string{}, callerOf(c).Projects...))
	}))
	own.GET("/:projectId/usage", s.handle(ifOwn(s.showUsage)))
	own.GET("/:projectId/workflows", s.handle(ifOwn(s.listWorkflows)))
}

// ifOwn answers for another's project as for one that does not exist.
func ifOwn(h handler) handler {
	return func(ctx context.Context, c *gin.Context) (any, error) {
		if !slices.Contains(callerOf(c).Projects, c.Param("projectId")) {
			return nil, persist.ErrUnknownProject
		}
		return h(ctx, c)
	}
}
