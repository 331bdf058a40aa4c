package api

import (
	"cmp"
	"context"
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/weir-limiter/weir/internal/jsonin"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/quota"
	"github.com/weir-limiter/weir/limiter"
	"github.com/weir-limiter/weir/persist"
)

func (s *server) routeProjects(r routes) {
	r.admin.GET("/projects", s.handle(func(ctx context.Context, c *gin.Context) (any, error) {
		return s.listProjects(ctx, c, nil)
	}))
	r.admin.GET("/projects/:projectId", s.handle(func(ctx context.Context, c *gin.Context) (any, error) {
		return s.Quotas.Get(ctx, c.Param("projectId"))
	}))
	r.admin.PUT("/projects/:projectId/rate-limit", s.handle(s.setLimits))
	r.admin.PATCH("/projects/:projectId/rate-limit", s.handle(s.setLimits))
	r.admin.DELETE("/projects/:projectId/rate-limit", s.handle(s.clearLimits))
	r.admin.PUT("/projects/:projectId/tenant", s.handle(s.setTenant))
}

// listProjects lists every project, or with only set, those.
func (s *server) listProjects(ctx context.Context, c *gin.Context, only []string) (any, error) {
	p, err := pageOf(c)
	if err != nil {
		return nil, err
	}
	filter := quota.Filter{Search: c.Query("search"), Type: c.Query("type"), State: c.Query("state"), Sort: c.Query("sort"), Only: only}
	if filter.Type == "all" {
		filter.Type = ""
	}
	return s.Quotas.List(ctx, filter, p)
}

type limitsRequest struct {
	Daily   jsonin.Optional[int64]        `json:"dailyRateLimit"`
	Weekly  jsonin.Optional[int64]        `json:"weeklyRateLimit"`
	Monthly jsonin.Optional[int64]        `json:"monthlyRateLimit"`
	Yearly  jsonin.Optional[int64]        `json:"yearlyRateLimit"`
	Stop    jsonin.Optional[persist.Stop] `json:"stopBehavior"`
	Comment jsonin.Optional[string]       `json:"lastAdminComment"`
}

// update returns the change that the given fields make.
func (r *limitsRequest) update() quota.Update {
	u := quota.Update{Limits: map[limiter.Period]*int64{}, Stop: r.Stop.Value, Comment: r.Comment.Value, KeepComment: !r.Comment.Given}
	for p, limit := range [...]jsonin.Optional[int64]{limiter.Daily: r.Daily, limiter.Weekly: r.Weekly, limiter.Monthly: r.Monthly, limiter.Yearly: r.Yearly} {
		if limit.Given {
			u.Limits[limiter.Period(p)] = limit.Value
		}
	}
	if r.Stop.Given && r.Stop.Value == nil {
		u.Stop = new(persist.Stop) // refused, since null cannot clear it
	}
	return u
}

// requireAny catches a mistyped field, which would otherwise pass for a change.
func (r *limitsRequest) requireAny(field string) error {
	if *r == (limitsRequest{}) {
		return problem.Invalid(field, "must have a field such as weeklyRateLimit or stopBehavior")
	}
	return nil
}

func (r *limitsRequest) requireAll() error {
	err := cmp.Or(r.Weekly.Require("weeklyRateLimit"), r.Yearly.Require("yearlyRateLimit"), r.Comment.Require("lastAdminComment"))
	if err == nil && !r.Stop.Given {
		return problem.Invalid("stopBehavior", "is required: hard_stop or soft_stop")
	}
	return err
}

func (s *server) setLimits(ctx context.Context, c *gin.Context) (any, error) {
	var request limitsRequest
	err := decode(c, &request)
	if c.Request.Method == http.MethodPut {
		err = cmp.Or(err, request.requireAll())
	}
	if err = cmp.Or(err, request.requireAny("The body")); err != nil {
		return nil, err
	}
	stored, applied, err := s.Quotas.SetLimits(ctx, c.Param("projectId"), request.update())
	return gin.H{"success": true, "message": "Rate limit updated", "rateLimit": stored, "applied": applied}, err
}

func (s *server) clearLimits(ctx context.Context, c *gin.Context) (any, error) {
	applied, err := s.Quotas.ClearLimits(ctx, c.Param("projectId"))
	return gin.H{"success": true, "message": "Rate limit removed", "applied": applied}, err
}

func (s *server) setTenant(ctx context.Context, c *gin.Context) (any, error) {
	var request struct {
		Tenant jsonin.Optional[string] `json:"tenantId"`
	}
	if err := decode(c, &request); err != nil {
		return nil, err
	} else if err := request.Tenant.Require("tenantId"); err != nil {
		return nil, err
	}
	err := s.Quotas.SetTenant(ctx, c.Param("projectId"), request.Tenant.Value)
	return gin.H{"success": true, "message": "Tenant updated", "projectId": c.Param("projectId"), "tenantId": request.Tenant.Value}, err
}
