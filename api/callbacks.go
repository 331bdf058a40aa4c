package api

import (
	"context"

	"github.com/gin-gonic/gin"

	"github.com/weir-limiter/weir/internal/dispatch"
	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/jsonin"
)

func (s *server) routeCallbacks(r routes) {
	r.workflow.GET("/events/:id/payload", s.handleWithin(longTimeout, onEvent(s.sendPayload)))
	r.workflow.POST("/events/:id/heartbeat", s.handle(onEvent(s.extendEvent)))
	r.workflow.POST("/events/:id/complete", s.handle(onEvent(s.completeEvent)))
	r.hook.POST("/executions", s.handle(s.followExecutions))
}

func (s *server) extendEvent(ctx context.Context, c *gin.Context, id event.ID) (any, error) {
	var heartbeat dispatch.Heartbeat
	if err := decode(c, &heartbeat); err != nil {
		return nil, err
	}
	return s.Inbox.Dispatcher.Heartbeat(ctx, callerOf(c).Tenant, id, heartbeat)
}

func (s *server) completeEvent(ctx context.Context, c *gin.Context, id event.ID) (any, error) {
	var completion dispatch.Completion
	if err := decodeUpTo(c, 1<<20, &completion); err != nil {
		return nil, err
	}
	return s.Inbox.Dispatcher.Complete(ctx, callerOf(c).Tenant, id, completion)
}

func (s *server) followExecutions(ctx context.Context, c *gin.Context) (any, error) {
	var request struct {
		Executions jsonin.List[dispatch.Execution] `json:"executions"`
	}
	request.Executions.Max = dispatch.MaxExecutions
	if err := decodeUpTo(c, 2<<20, &request); err != nil {
		return nil, err
	}
	return nil, s.Inbox.Dispatcher.Follow(ctx, request.Executions.Items)
}
