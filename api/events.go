package api

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/gin-gonic/gin"

	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/review"
)

func (s *server) routeEvents(r routes) {
	r.admin.GET("/events", s.handle(s.listEvents))
	r.admin.GET("/events/:id", s.handle(onEvent(func(ctx context.Context, _ *gin.Context, id event.ID) (any, error) {
		return s.Inbox.Events.Get(ctx, id)
	})))
	r.admin.GET("/events/:id/payload", s.handleWithin(longTimeout, onEvent(s.sendPayload)))
	for _, verb := range review.Verbs() {
		r.admin.POST("/events/:id/"+verb, s.handle(onEvent(func(ctx context.Context, c *gin.Context, id event.ID) (any, error) {
			var decision review.Decision
			if err := decodeIfSent(c, &decision); err != nil {
				return nil, err
			}
			return s.Inbox.Review.Decide(ctx, verb, id, decision)
		})))
		r.admin.POST("/events/"+verb, s.handleWithin(longTimeout, func(ctx context.Context, c *gin.Context) (any, error) {
			return s.decideByFilter(ctx, c, verb)
		}))
	}
}

// decideByFilter refuses a name that it does not know, since a mistyped filter would otherwise match every event.
func (s *server) decideByFilter(ctx context.Context, c *gin.Context, verb string) (any, error) {
	request := struct {
		event.Filter
		review.Decision
		Unknown map[string]any `json:",embed"`
	}{Filter: eventFilter(c)}
	if err := decodeIfSent(c, &request); err != nil {
		return nil, err
	}
	filters := []string{"status", "source", "tenantId", "q"}
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(request.Unknown)), maps.Keys(c.Request.URL.Query())) {
		if !slices.Contains(filters, name) {
			return nil, problem.New(problem.KindInvalid, "%.100q is not one of the filters %s", name, strings.Join(filters, ", "))
		}
	}
	count, err := s.Inbox.Review.DecideAll(ctx, verb, request.Filter, request.Decision)
	return gin.H{"count": count}, err
}

// onEvent reads the id in the path.
func onEvent(h func(ctx context.Context, c *gin.Context, id event.ID) (any, error)) handler {
	return func(ctx context.Context, c *gin.Context) (any, error) {
		id, err := event.ParseID(c.Param("id"))
		if err != nil {
			return nil, err
		}
		return h(ctx, c, id)
	}
}

func decodeIfSent(c *gin.Context, into any) error {
	if c.Request.ContentLength == 0 {
		return nil
	}
	return decode(c, into)
}

func eventFilter(c *gin.Context) event.Filter {
	return event.Filter{Status: c.Query("status"), Source: c.Query("source"), TenantID: c.Query("tenantId"), Q: c.Query("q")}
}

func (s *server) listEvents(ctx context.Context, c *gin.Context) (any, error) {
	p, err := pageOf(c)
	if err != nil {
		return nil, err
	}
	return s.Inbox.Events.List(ctx, eventFilter(c), p)
}

func (s *server) sendPayload(ctx context.Context, c *gin.Context, id event.ID) (any, error) {
	payload, err := s.Inbox.Events.Payload(ctx, id, callerOf(c).Tenant)
	if err != nil {
		return nil, err
	}
	c.Header("Content-Type", cmp.Or(payload.Header.Get("Content-Type"), "application/octet-stream"))
	c.Header("Content-Encoding", payload.Header.Get("Content-Encoding"))
	c.Header("Content-Length", strconv.Itoa(payload.Size))
	// A sender chose these bytes and their type, and a browser must not run them.
	c.Header("Content-Security-Policy", "sandbox")
	c.Header("X-Content-Type-Options", "nosniff")
	c.Status(http.StatusOK)
	if err := payload.WriteTo(c.Writer); err != nil {
		// The answer falls short of its Content-Length, which tells the caller.
		s.explain(c, err)
	}
	return nil, nil
}
