package api

import (
	"context"

	"github.com/gin-gonic/gin"

	"github.com/weir-limiter/weir/internal/actions"
	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/page"
)

func (s *server) routeActions(r routes) {
	r.workflow.POST("/actions/claim", s.handle(s.claimAction))
	r.workflow.POST("/actions/complete", s.handle(s.completeAction))

	r.admin.GET("/actions", s.handle(func(ctx context.Context, c *gin.Context) (any, error) {
		return s.listActions(ctx, c, c.Query("tenantId"), c.Query("eventId"))
	}))
	r.admin.GET("/events/:id/actions", s.handle(onEvent(func(ctx context.Context, c *gin.Context, id event.ID) (any, error) {
		e, err := s.Inbox.Events.Get(ctx, id)
		if err != nil {
			return nil, err
		}
		return s.listActions(ctx, c, e.TenantID, id.String())
	})))
	r.admin.GET("/actions/:id", s.handle(func(ctx context.Context, c *gin.Context) (any, error) { return s.Actions.Get(ctx, c.Param("id")) }))
	r.admin.POST("/actions/:id/resolve", s.handle(s.resolveAction))
	r.admin.POST("/actions/:id/assign", s.handle(s.assignAction))

	r.admin.GET("/reconcilers", s.handle(s.listReconcilers))
	r.admin.PUT("/reconcilers/:action", s.handle(s.putReconciler))
	r.admin.GET("/reconcilers/:action", s.handle(func(ctx context.Context, c *gin.Context) (any, error) {
		return s.Actions.Reconciler(ctx, c.Param("action"))
	}))
	r.admin.DELETE("/reconcilers/:action", s.handle(func(ctx context.Context, c *gin.Context) (any, error) {
		return removed("Reconciler"), s.Actions.DeleteReconciler(ctx, c.Param("action"))
	}))
}

func (s *server) claimAction(ctx context.Context, c *gin.Context) (any, error) {
	var claim actions.Claim
	if err := decodeUpTo(c, 1<<20, &claim); err != nil {
		return nil, err
	}
	return s.Actions.Claim(ctx, callerOf(c).Tenant, claim)
}

func (s *server) completeAction(ctx context.Context, c *gin.Context) (any, error) {
	var completion actions.Completion
	if err := decodeUpTo(c, 1<<20, &completion); err != nil {
		return nil, err
	}
	return s.Actions.Complete(ctx, callerOf(c).Tenant, completion)
}

func (s *server) listActions(ctx context.Context, c *gin.Context, tenant, eventID string) (any, error) {
	p, err := pageOf(c)
	if err != nil {
		return nil, err
	}
	return s.Actions.List(ctx, actions.Filter{Status: c.Query("status"), TenantID: tenant, Action: c.Query("action"), EventID: eventID, Q: c.Query("q")}, p)
}

func (s *server) resolveAction(ctx context.Context, c *gin.Context) (any, error) {
	var resolution actions.Resolution
	if err := decodeUpTo(c, 1<<20, &resolution); err != nil {
		return nil, err
	}
	return s.Actions.Resolve(ctx, c.Param("id"), resolution)
}

func (s *server) assignAction(ctx context.Context, c *gin.Context) (any, error) {
	var request struct {
		Owner string `json:"owner"`
	}
	if err := decode(c, &request); err != nil {
		return nil, err
	}
	return s.Actions.Assign(ctx, c.Param("id"), request.Owner)
}

func (s *server) listReconcilers(ctx context.Context, c *gin.Context) (any, error) {
	p, err := pageOf(c)
	if err != nil {
		return nil, err
	}
	all, err := s.Actions.Reconcilers(ctx)
	return page.Cut(p, all), err
}

func (s *server) putReconciler(ctx context.Context, c *gin.Context) (any, error) {
	var spec actions.ReconcilerSpec
	if err := decodeUpTo(c, 1<<20, &spec); err != nil {
		return nil, err
	}
	return s.Actions.PutReconciler(ctx, c.Param("action"), spec)
}
