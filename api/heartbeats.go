package api

import (
	"context"
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/weir-limiter/weir/internal/heartbeat"
	"github.com/weir-limiter/weir/internal/jsonin"
	"github.com/weir-limiter/weir/internal/page"
)

const (
	maxHeartbeatBody = 8 << 20
	maxUnchecked     = 10_000
)

func (s *server) routeHeartbeats(r routes) {
	r.public.POST("/v1/heartbeat", s.noteRefusedHook, s.allow(hookRoles), s.handle(s.beat))
	r.admin.GET("/processes", s.handle(s.listProcesses))
	r.admin.DELETE("/processes/:process", s.handle(func(ctx context.Context, c *gin.Context) (any, error) {
		return nil, s.Heartbeats.Forget(ctx, c.Param("process"))
	}))
}

// noteRefusedHook watches the route that only hooks call, so a stray request elsewhere raises no alarm.
func (s *server) noteRefusedHook(c *gin.Context) {
	c.Next()
	if status := c.Writer.Status(); c.GetHeader("Authorization") != "" && (status == http.StatusUnauthorized || status == http.StatusForbidden) {
		s.Heartbeats.NoteRefusal(c.RemoteIP())
	}
}

func (s *server) beat(ctx context.Context, c *gin.Context) (any, error) {
	var request struct {
		heartbeat.Identity
		Sequence  int64                            `json:"sequence"`
		Unchecked jsonin.List[heartbeat.Unchecked] `json:"unchecked"`
	}
	request.Enforcing, request.Unchecked.Max = true, maxUnchecked
	if err := decodeUpTo(c, maxHeartbeatBody, &request); err != nil {
		return nil, err
	}
	return nil, s.Heartbeats.Beat(ctx, request.Identity, request.Sequence, request.Unchecked.Items)
}

func (s *server) listProcesses(ctx context.Context, c *gin.Context) (any, error) {
	p, err := pageOf(c)
	if err != nil {
		return nil, err
	}
	overview, err := s.Heartbeats.Overview(ctx)
	return page.Cut(p, overview.Processes), err
}
