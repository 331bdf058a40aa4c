package api

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/sheet"
)

const maxSheetBody = 64 << 20

func (s *server) routeSheet(r routes) {
	r.admin.GET("/limits/export", s.handleWithin(longTimeout, s.exportLimits))
	r.admin.POST("/limits/import", s.handleWithin(longTimeout, s.importLimits))
}

func (s *server) exportLimits(ctx context.Context, c *gin.Context) (any, error) {
	file, err := sheet.Export(ctx, s.Quotas)
	if err == nil {
		c.Header("Content-Disposition", `attachment; filename="limits.csv"`)
		c.Data(http.StatusOK, csvType, file)
	}
	return nil, err
}

func (s *server) importLimits(ctx context.Context, c *gin.Context) (any, error) {
	// A misspelt dry run must not pass for a real one.
	query := c.Request.URL.Query()
	dryRun := query.Get("dryRun") == "true"
	if len(query) > 1 || len(query) == 1 && !dryRun && query.Get("dryRun") != "false" {
		return nil, problem.Invalid("dryRun", "is the only parameter, and must be true or false")
	}
	var file []byte
	err := readBody(c, maxSheetBody, func(body io.Reader) (err error) {
		file, err = io.ReadAll(body)
		return err
	})
	if err != nil {
		return nil, err
	}
	result, err := sheet.Import(ctx, s.Quotas, file, dryRun)
	if lines, ok := errors.AsType[sheet.LineErrors](err); ok {
		c.Status(http.StatusBadRequest)
		return gin.H{"error": gin.H{"message": lines.Error(), "lines": []sheet.LineError(lines)}}, nil
	}
	return result, err
}
