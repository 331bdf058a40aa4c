package api

import (
	"context"
	"net/http"

	"github.com/gin-gonic/gin"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weir-limiter/weir/internal/audit"
)

func (s *server) routeOperations(r routes) {
	r.public.GET("/healthz", func(c *gin.Context) { c.JSON(http.StatusOK, gin.H{"status": "ok"}) })
	r.public.GET("/readyz", s.ready)
	r.public.GET("/metrics", gin.WrapH(promhttp.HandlerFor(s.Metrics, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})))
	r.public.GET("/openapi.json", s.handle(func(context.Context, *gin.Context) (any, error) { return document() }))
	r.admin.GET("/status", s.handle(func(ctx context.Context, _ *gin.Context) (any, error) { return s.Monitor.Report(ctx), nil }))
	r.admin.GET("/audit", s.handle(s.listAudit))
}

func (s *server) ready(c *gin.Context) {
	readiness, status := s.Monitor.Readiness(), http.StatusOK
	if !readiness.Ready {
		status = http.StatusServiceUnavailable
	}
	c.JSON(status, readiness)
}

func (s *server) listAudit(ctx context.Context, c *gin.Context) (any, error) {
	p, err := pageOf(c)
	if err != nil {
		return nil, err
	}
	return s.Audit.List(ctx, audit.Filter{Actor: c.Query("actor"), Action: c.Query("action"), Target: c.Query("target")}, p)
}
