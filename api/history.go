package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/weir-limiter/weir/internal/history"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/limiter"
)

const csvType = "text/csv; charset=utf-8"

func (s *server) routeHistory(r routes) {
	r.admin.GET("/usage", s.handle(func(ctx context.Context, c *gin.Context) (any, error) {
		totals, err := s.History.Totals(ctx, rangeOf(c))
		return gin.H{"data": totals}, err
	}))
	r.admin.GET("/projects/:projectId/usage", s.handle(s.showUsage))
	r.admin.GET("/projects/:projectId/workflows", s.handle(s.listWorkflows))
}

func rangeOf(c *gin.Context) history.Range {
	return history.Range{From: c.Query("from"), To: c.Query("to")}
}

func (s *server) showUsage(ctx context.Context, c *gin.Context) (any, error) {
	var period limiter.Period
	format := cmp.Or(c.Query("format"), "json")
	if period.UnmarshalText([]byte(cmp.Or(c.Query("period"), "daily"))) != nil {
		return nil, problem.Invalid("period", "must be daily, weekly, monthly or yearly")
	} else if format != "json" && format != "csv" {
		return nil, problem.Invalid("format", "must be json or csv")
	}
	usage, err := s.History.Usage(ctx, c.Param("projectId"), period, rangeOf(c))
	if err != nil || format == "json" {
		return gin.H{"data": usage}, err
	}
	file := []byte("period,used,rejected,failedOpen\n")
	for _, u := range usage {
		file = fmt.Appendf(file, "%s,%d,%d,%d\n", u.Period, u.Used, u.Rejected, u.FailedOpen)
	}
	c.Data(http.StatusOK, csvType, file)
	return nil, nil
}

func (s *server) listWorkflows(ctx context.Context, c *gin.Context) (any, error) {
	p, err := pageOf(c)
	if err != nil {
		return nil, err
	}
	return s.History.Workflows(ctx, c.Param("projectId"), rangeOf(c), p)
}
