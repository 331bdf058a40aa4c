package api

import (
	"context"

	"github.com/gin-gonic/gin"

	"github.com/weir-limiter/weir/internal/jsonin"
	"github.com/weir-limiter/weir/internal/page"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/quota"
	"github.com/weir-limiter/weir/limiter"
	"github.com/weir-limiter/weir/persist"
)

func (s *server) routeRules(r routes) {
	r.admin.GET("/defaults", s.handle(func(ctx context.Context, _ *gin.Context) (any, error) {
		return showDefaults(s.Quotas.FollowRules(ctx))
	}))
	r.admin.PUT("/defaults", s.handle(s.setDefaults))
	r.admin.GET("/enforcement", s.handle(func(ctx context.Context, _ *gin.Context) (any, error) {
		return s.showMode(s.Quotas.FollowRules(ctx))
	}))
	r.admin.PUT("/enforcement", s.handle(s.setMode))
	r.admin.GET("/protected-workflows", s.handle(s.listProtected))
	r.admin.PUT("/protected-workflows/:workflowId", s.handle(s.protect(true)))
	r.admin.DELETE("/protected-workflows/:workflowId", s.handle(s.protect(false)))
}

func showDefaults(rules persist.Rules, err error) (any, error) {
	type shown struct {
		quota.LimitFields
		Stop persist.Stop `json:"stopBehavior"`
	}
	defaults := map[string]*shown{}
	for _, projectType := range persist.ProjectTypes {
		defaults[projectType] = nil
		if d, ok := rules.Defaults[projectType]; ok {
			defaults[projectType] = &shown{quota.FieldsOf(d.Limits), d.Stop}
		}
	}
	return defaults, err
}

func (s *server) setDefaults(ctx context.Context, c *gin.Context) (any, error) {
	var request struct {
		Personal jsonin.Optional[limitsRequest] `json:"personal"`
		Team     jsonin.Optional[limitsRequest] `json:"team"`
	}
	if err := decode(c, &request); err != nil {
		return nil, err
	}
	updates := map[string]*quota.Update{}
	for projectType, limits := range map[string]jsonin.Optional[limitsRequest]{"personal": request.Personal, "team": request.Team} {
		if limits.Value != nil {
			if err := limits.Value.requireAny(projectType); err != nil {
				return nil, err
			}
			updates[projectType] = new(limits.Value.update())
		} else if limits.Given {
			updates[projectType] = nil
		}
	}
	if len(updates) == 0 {
		return nil, problem.Invalid("personal", "or team is required")
	}
	return showDefaults(s.Quotas.SetDefaults(ctx, updates))
}

func (s *server) showMode(rules persist.Rules, err error) (any, error) {
	return gin.H{"mode": rules.Mode, "disabledByEnvironment": s.Quotas.Killed()}, err
}

func (s *server) setMode(ctx context.Context, c *gin.Context) (any, error) {
	var request struct {
		Mode limiter.Mode `json:"mode"`
	}
	if err := decode(c, &request); err != nil {
		return nil, err
	}
	return s.showMode(s.Quotas.SetMode(ctx, request.Mode))
}

func (s *server) listProtected(ctx context.Context, c *gin.Context) (any, error) {
	p, err := pageOf(c)
	if err != nil {
		return nil, err
	}
	rules, err := s.Quotas.FollowRules(ctx)
	workflows := make([]gin.H, len(rules.Protected))
	for i, workflow := range rules.Protected {
		workflows[i] = gin.H{"workflowId": workflow}
	}
	return page.Cut(p, workflows), err
}

func (s *server) protect(protect bool) handler {
	return func(ctx context.Context, c *gin.Context) (any, error) {
		workflow := c.Param("workflowId")
		return gin.H{"workflowId": workflow, "protected": protect}, s.Quotas.Protect(ctx, workflow, protect)
	}
}
