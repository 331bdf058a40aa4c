package api

import (
	"context"
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/weir-limiter/weir/internal/source"
)

func (s *server) routeInbox(r routes) {
	if !s.IngressApart {
		s.routeIngress(r.public)
	}
	s.routeSources(r)
	s.routeDispatch(r)
	s.routeEvents(r)
	s.routeCallbacks(r)
}

func (s *server) routeSources(r routes) {
	r.admin.GET("/sources", s.handle(s.listSources))
	r.admin.PUT("/sources/:name", s.handle(s.putSource))
	r.admin.GET("/sources/:name", s.handle(func(ctx context.Context, c *gin.Context) (any, error) {
		return s.Inbox.Source(ctx, c.Param("name"))
	}))
	r.admin.DELETE("/sources/:name", s.handle(func(ctx context.Context, c *gin.Context) (any, error) {
		return removed("Source"), s.Inbox.Catalog.DeleteSource(ctx, c.Param("name"))
	}))
	r.admin.POST("/rekey", s.handle(func(ctx context.Context, _ *gin.Context) (any, error) { return s.Inbox.Catalog.Rekey(ctx) }))

	r.admin.GET("/tokens", s.handle(s.listTokens))
	r.admin.POST("/tokens", s.handle(s.issueToken))
	r.admin.GET("/tokens/:id", s.handle(func(ctx context.Context, c *gin.Context) (any, error) {
		return s.Inbox.Tokens.Get(ctx, c.Param("id"))
	}))
	r.admin.DELETE("/tokens/:id", s.handle(func(ctx context.Context, c *gin.Context) (any, error) {
		return removed("Token"), s.Inbox.Tokens.Revoke(ctx, c.Param("id"))
	}))
}

func removed(thing string) gin.H { return gin.H{"success": true, "message": thing + " removed"} }

func (s *server) listSources(ctx context.Context, c *gin.Context) (any, error) {
	p, err := pageOf(c)
	if err != nil {
		return nil, err
	}
	return s.Inbox.Sources(ctx, c.Query("tenantId"), p)
}

func (s *server) putSource(ctx context.Context, c *gin.Context) (any, error) {
	var spec source.Spec
	if err := decodeUpTo(c, 1<<20, &spec); err != nil {
		return nil, err
	}
	return s.Inbox.PutSource(ctx, c.Param("name"), spec)
}

func (s *server) listTokens(ctx context.Context, c *gin.Context) (any, error) {
	p, err := pageOf(c)
	if err != nil {
		return nil, err
	}
	return s.Inbox.Tokens.List(ctx, c.Query("tenantId"), p)
}

func (s *server) issueToken(ctx context.Context, c *gin.Context) (any, error) {
	var request struct {
		Name     string `json:"name"`
		TenantID string `json:"tenantId"`
	}
	if err := decode(c, &request); err != nil {
		return nil, err
	}
	c.Status(http.StatusCreated)
	return s.Inbox.Tokens.Issue(ctx, request.Name, request.TenantID)
}
