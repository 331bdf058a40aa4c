package api

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/weir-limiter/weir/internal/incident"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/source"
)

func (s *server) routeReport(r routes) {
	r.admin.GET("/report", s.handleWithin(longTimeout, func(ctx context.Context, c *gin.Context) (any, error) {
		now := time.Now()
		from, fromErr := instant("from", c.Query("from"), now)
		to, toErr := instant("to", cmp.Or(c.Query("to"), "0s"), now)
		if err := cmp.Or(fromErr, toErr); err != nil {
			return nil, err
		}
		delayedAfter := source.Duration(cmp.Or(c.Query("delayedAfter"), "1m"))
		return s.Incidents.Report(ctx, incident.Window{From: from, To: to, TenantID: c.Query("tenantId"), DelayedAfter: delayedAfter})
	}))
}

// instant reads a time with its offset, or how long before now.
func instant(field, text string, now time.Time) (time.Time, error) {
	if ago, err := time.ParseDuration(text); err == nil {
		return now.Add(-ago.Abs()).UTC(), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00"} {
		// A plus sign that was not escaped arrives as a space.
		if at, err := time.Parse(layout, strings.ReplaceAll(text, " ", "+")); err == nil {
			return at, nil
		}
	}
	return time.Time{}, problem.Invalid(field, "must be a time with its offset, such as 2027-01-04T09:00Z, or how long ago, such as 2h")
}
