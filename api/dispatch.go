package api

import (
	"cmp"
	"context"

	"github.com/gin-gonic/gin"

	"github.com/weir-limiter/weir/internal/catalog"
	"github.com/weir-limiter/weir/internal/page"
	"github.com/weir-limiter/weir/internal/problem"
)

func (s *server) routeDispatch(r routes) {
	const scope = "/:scopeType/:scopeKey"
	limits, controls := r.admin.Group("/dispatch/limits"), r.admin.Group("/dispatch/controls")
	limits.PUT(scope, s.handle(s.putDispatchLimit))
	controls.PUT(scope, s.handle(s.putControl))
	routeScoped(s, limits, "Limit", (*catalog.Catalog).Limits, (*catalog.Catalog).DeleteLimit)
	routeScoped(s, controls, "Control", (*catalog.Catalog).Controls, (*catalog.Catalog).DeleteControl)
	r.admin.GET("/dispatch/backlog", s.handle(func(ctx context.Context, c *gin.Context) (any, error) {
		return s.Inbox.Events.Backlog(ctx, c.Query("tenantId"))
	}))
}

// routeScoped adds the routes that list, read and delete things that are set by scope.
func routeScoped[T any](s *server, group *gin.RouterGroup, thing string,
	read func(*catalog.Catalog, context.Context) (map[catalog.Scope]T, error),
	remove func(*catalog.Catalog, context.Context, catalog.Scope) error,
) {
	group.GET("", s.handle(func(ctx context.Context, c *gin.Context) (any, error) {
		p, err := pageOf(c)
		if err != nil {
			return nil, err
		}
		all, err := read(s.Inbox.Catalog, ctx)
		return page.Cut(p, catalog.Sorted(all)), err
	}))
	group.GET("/:scopeType/:scopeKey", s.handle(func(ctx context.Context, c *gin.Context) (any, error) {
		all, err := read(s.Inbox.Catalog, ctx)
		if one, ok := all[scopeOf(c)]; ok {
			return one, nil
		}
		return nil, cmp.Or(err, problem.NotFound(thing))
	}))
	group.DELETE("/:scopeType/:scopeKey", s.handle(func(ctx context.Context, c *gin.Context) (any, error) {
		return removed(thing), remove(s.Inbox.Catalog, ctx, scopeOf(c))
	}))
}

func scopeOf(c *gin.Context) catalog.Scope {
	return catalog.Scope{Type: c.Param("scopeType"), Key: c.Param("scopeKey")}
}

func (s *server) putDispatchLimit(ctx context.Context, c *gin.Context) (any, error) {
	var limit catalog.Limit
	if err := decode(c, &limit); err != nil {
		return nil, err
	}
	limit.Scope = scopeOf(c)
	return limit, s.Inbox.Catalog.PutLimit(ctx, limit)
}

func (s *server) putControl(ctx context.Context, c *gin.Context) (any, error) {
	var request struct {
		Mode   string `json:"mode"`
		Reason string `json:"reason"`
	}
	if err := decode(c, &request); err != nil {
		return nil, err
	}
	return s.Inbox.Catalog.PutControl(ctx, scopeOf(c), request.Mode, request.Reason)
}
