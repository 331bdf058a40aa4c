package api

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strconv"

	"github.com/gin-gonic/gin"

	"github.com/weir-limiter/weir/internal/auth"
	"github.com/weir-limiter/weir/internal/budget"
	"github.com/weir-limiter/weir/internal/catalog"
	"github.com/weir-limiter/weir/internal/express"
	"github.com/weir-limiter/weir/internal/jsonin"
	"github.com/weir-limiter/weir/internal/problem"
)

func (s *server) routeProviders(r routes) {
	// As hot as /admit, so it too goes without handle.
	r.workflow.POST("/providers/:provider/take", s.take)
	r.workflow.POST("/providers/:provider/report", s.handle(s.reportAnswer))

	providers := r.admin.Group("/providers")
	providers.GET("", s.handle(s.listProviders))
	providers.GET("/:provider", s.handle(func(ctx context.Context, c *gin.Context) (any, error) {
		return s.Budgets.Get(ctx, c.Param("provider"))
	}))
	providers.GET("/:provider/tenants", s.handle(s.listOverrides))
	providers.GET("/:provider/tenants/:tenantId", s.handle(func(ctx context.Context, c *gin.Context) (any, error) {
		return s.Budgets.Override(ctx, c.Param("provider"), c.Param("tenantId"))
	}))
	providers.GET("/:provider/tenants/:tenantId/usage", s.handle(func(ctx context.Context, c *gin.Context) (any, error) {
		return s.Budgets.Usage(ctx, c.Param("provider"), c.Param("tenantId"))
	}))
	for _, path := range []string{"/:provider", "/:provider/tenants/:tenantId"} {
		one := providers.Group(path, func(c *gin.Context) {
			// An empty tenant must not come to mean the whole provider.
			if tenant, named := c.Params.Get("tenantId"); named && tenant == "" {
				s.fail(c, problem.Invalid("tenantId", "is required"))
			}
		})
		one.PUT("", s.handle(s.putBudget))
		one.DELETE("", s.handle(func(ctx context.Context, c *gin.Context) (any, error) {
			return removed("Budget"), s.Budgets.Delete(ctx, c.Param("provider"), c.Param("tenantId"))
		}))
		one.POST("/release", s.handle(func(ctx context.Context, c *gin.Context) (any, error) {
			return nil, s.Budgets.Release(ctx, c.Param("provider"), c.Param("tenantId"))
		}))
	}
}

func (s *server) take(c *gin.Context) {
	var answer express.Answer
	provider := c.Param("provider")
	err := readBody(c, maxBody, func(body io.Reader) error {
		text, err := io.ReadAll(body)
		if err != nil {
			return err
		}
		return s.grant(provider, callerOf(c).Tenant, text, &answer)
	})
	if err != nil {
		s.fail(c, err)
		return
	}
	express.Reply(c.Writer, c.Request, &answer, func(authorization string, body []byte, answer *express.Answer) bool {
		caller, err := s.identify(context.Background(), authorization, auth.Workflow)
		return err == nil && s.grant(provider, caller.Tenant, body, answer) == nil
	})
}

func (s *server) grant(provider, tenant string, body []byte, answer *express.Answer) error {
	var request struct {
		Cost *int `json:"cost"`
	}
	if len(body) > 0 {
		if err := jsonin.Read(bytes.NewBuffer(body), &request); err != nil {
			return err
		}
	}
	cost := 1
	if request.Cost != nil {
		cost = *request.Cost
	}
	grant, err := s.Budgets.Take(provider, tenant, cost)
	if err != nil {
		return err
	}
	b := strconv.AppendBool(append(answer.Body[:0], `{"allowed":`...), grant.Allowed())
	b = strconv.AppendInt(append(b, `,"retryAfterMs":`...), grant.RetryAfter.Milliseconds(), 10)
	b = append(append(append(b, `,"reason":"`...), grant.Reason...), "\"}\n"...)
	*answer = express.Answer{Status: http.StatusOK, Body: b}
	return nil
}

func (s *server) reportAnswer(ctx context.Context, c *gin.Context) (any, error) {
	var request struct {
		Status  int            `json:"status"`
		Headers budget.Headers `json:"headers"`
	}
	if err := decode(c, &request); err != nil {
		return nil, err
	}
	return s.Budgets.Report(ctx, c.Param("provider"), callerOf(c).Tenant, request.Status, request.Headers)
}

func (s *server) listProviders(ctx context.Context, c *gin.Context) (any, error) {
	p, err := pageOf(c)
	if err != nil {
		return nil, err
	}
	return s.Budgets.List(ctx, p)
}

func (s *server) listOverrides(ctx context.Context, c *gin.Context) (any, error) {
	p, err := pageOf(c)
	if err != nil {
		return nil, err
	}
	return s.Budgets.Overrides(ctx, c.Param("provider"), p)
}

func (s *server) putBudget(ctx context.Context, c *gin.Context) (any, error) {
	var request struct {
		Limits jsonin.List[budget.Rate] `json:"limits"`
	}
	request.Limits.Max = catalog.MaxRates
	if err := decode(c, &request); err != nil {
		return nil, err
	}
	return s.Budgets.Put(ctx, budget.Budget{Provider: c.Param("provider"), TenantID: c.Param("tenantId"), Limits: request.Limits.Items})
}
