package api

import (
	"context"
	"net/http"
	"strconv"

	"github.com/gin-gonic/gin"

	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/persist"
)

func (s *server) routeTopUps(r routes) {
	r.admin.POST("/projects/:projectId/top-ups", s.handle(s.addTopUp))
	r.admin.GET("/projects/:projectId/top-ups", s.handle(s.listTopUps))
	r.admin.DELETE("/projects/:projectId/top-ups/:id", s.handle(s.deleteTopUp))
}

func (s *server) addTopUp(ctx context.Context, c *gin.Context) (any, error) {
	var request struct {
		Period  string  `json:"period"`
		Runs    int64   `json:"runs"`
		Comment *string `json:"comment"`
	}
	if err := decode(c, &request); err != nil {
		return nil, err
	}
	stored, applied, err := s.Quotas.AddTopUp(ctx, c.Param("projectId"), request.Period, request.Runs, request.Comment)
	c.Status(http.StatusCreated)
	return struct {
		persist.TopUp
		Applied bool `json:"applied"`
	}{stored, applied}, err
}

func (s *server) listTopUps(ctx context.Context, c *gin.Context) (any, error) {
	p, err := pageOf(c)
	if err != nil {
		return nil, err
	}
	return s.Quotas.TopUps(ctx, c.Param("projectId"), p)
}

func (s *server) deleteTopUp(ctx context.Context, c *gin.Context) (any, error) {
	id, err := strconv.ParseInt(c.Param("id"), 10, 64)
	if err != nil {
		return nil, problem.NotFound("Top-up")
	}
	applied, err := s.Quotas.DeleteTopUp(ctx, c.Param("projectId"), id)
	return gin.H{"success": true, "message": "Top-up removed", "applied": applied}, err
}
