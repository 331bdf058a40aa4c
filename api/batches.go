package api

import (
	"cmp"
	"context"
	"io"

	"github.com/gin-gonic/gin"

	"github.com/weir-limiter/weir/internal/bulk"
	"github.com/weir-limiter/weir/internal/problem"
)

func (s *server) routeBatches(r routes) {
	get := s.handle(func(ctx context.Context, c *gin.Context) (any, error) {
		return s.Batches.Get(ctx, c.Param("id"), callerOf(c).Tenant)
	})
	r.workflow.POST("/batches", s.handleWithin(bulk.Timeout, s.takeBatch))
	r.workflow.GET("/batches/:id", get)
	r.admin.GET("/batches/:id", get)
	r.admin.GET("/batches", s.handle(func(ctx context.Context, c *gin.Context) (any, error) {
		p, err := pageOf(c)
		if err != nil {
			return nil, err
		}
		return s.Batches.List(ctx, c.Query("tenantId"), p)
	}))
}

func (s *server) takeBatch(ctx context.Context, c *gin.Context) (any, error) {
	size, err := queryInt(c, "partitionSize", bulk.DefaultPartitionSize, bulk.MaxPartitionSize)
	if err != nil {
		return nil, err
	}
	if cmp.Or(c.GetHeader("Content-Encoding"), "identity") != "identity" {
		return nil, problem.Invalid("Content-Encoding", "is not supported; send the lines as they are")
	}
	var receipt bulk.Receipt
	err = readBody(c, bulk.MaxBytes, func(body io.Reader) (err error) {
		upload := bulk.Upload{Tenant: callerOf(c).Tenant, Source: c.Query("source"), Key: c.GetHeader("Idempotency-Key"), PartitionSize: size}
		receipt, err = s.Batches.Take(ctx, upload, body)
		return err
	})
	return receipt, err
}
