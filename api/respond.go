package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/weir-limiter/weir/internal/audit"
	"github.com/weir-limiter/weir/internal/postgres"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/limiter"
)

const (
	requestTimeout = 10 * time.Second
	// longTimeout is for the routes that move a whole file or directory.
	longTimeout = 2 * time.Minute
	// maxURLText bounds one value in a path or a query, in characters.
	maxURLText = 2000
)

// handler returns what to answer as JSON. With nil, the answer is 204, or what the handler has written.
// Its context has the deadline and names the caller for the audit log.
type handler func(ctx context.Context, c *gin.Context) (any, error)

// handle answers 200 with the handler's result, unless the handler sets another status.
func (s *server) handle(h handler) gin.HandlerFunc { return s.handleWithin(requestTimeout, h) }

func (s *server) handleWithin(timeout time.Duration, h handler) gin.HandlerFunc {
	return func(c *gin.Context) {
		if timeout > requestTimeout {
			connection, until := http.NewResponseController(c.Writer), time.Now().Add(timeout)
			_, _ = connection.SetReadDeadline(until), connection.SetWriteDeadline(until.Add(requestTimeout))
		}
		ctx, cancel := context.WithTimeout(audit.WithActor(c.Request.Context(), callerOf(c).Name), timeout)
		defer cancel()
		var body any
		err := readURL(c)
		if err == nil {
			body, err = h(ctx, c)
		}
		switch {
		case err != nil:
			s.fail(c, err)
		case body != nil:
			c.JSON(c.Writer.Status(), body)
		case !c.Writer.Written():
			c.Status(http.StatusNoContent)
		}
	}
}

// readURL unescapes the path's parameters, and refuses a URL that holds what Postgres could not take.
func readURL(c *gin.Context) error {
	for i, param := range c.Params {
		c.Params[i].Value, _ = url.PathUnescape(param.Value) // the server has parsed it once
		if err := problem.CheckText(param.Key, c.Params[i].Value, maxURLText); err != nil {
			return err
		}
	}
	query, err := url.ParseQuery(c.Request.URL.RawQuery)
	if err != nil {
		return problem.New(problem.KindInvalid, "The query is malformed: %v", err)
	}
	for name, values := range query {
		err = cmp.Or(err, problem.CheckText(name, values[0], maxURLText))
	}
	return err
}

var statusOf = map[problem.Kind]int{
	problem.KindInvalid:       http.StatusBadRequest,
	problem.KindUnauthorized:  http.StatusUnauthorized,
	problem.KindForbidden:     http.StatusForbidden,
	problem.KindNotFound:      http.StatusNotFound,
	problem.KindConflict:      http.StatusConflict,
	problem.KindTooLarge:      http.StatusRequestEntityTooLarge,
	problem.KindUnprocessable: http.StatusUnprocessableEntity,
	problem.KindUnavailable:   http.StatusServiceUnavailable,
}

// explain returns the status and the message that a caller gets for an error, and logs what they are not told.
func (s *server) explain(c *gin.Context, err error) (status int, message string) {
	return s.explainAt(c.Request, c.FullPath(), err)
}

func (s *server) explainAt(r *http.Request, route string, err error) (status int, message string) {
	if refusal, ok := errors.AsType[*problem.Error](err); ok {
		return statusOf[refusal.Kind], refusal.Message
	}
	if r.Context().Err() == nil {
		s.quiet.Warn(route, "request failed", "method", r.Method, "route", route, "error", err)
	}
	if errors.Is(err, limiter.ErrStore) || postgres.Unavailable(err) {
		return http.StatusServiceUnavailable, "Postgres is unavailable; try again shortly"
	}
	return http.StatusInternalServerError, "Internal error; Weir's log has the cause"
}

func (s *server) fail(c *gin.Context, err error) {
	status, message := s.explain(c, err)
	refuse(c, status, message)
}

func refuse(c *gin.Context, status int, message string) {
	switch status {
	case http.StatusUnauthorized:
		c.Header("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable:
		c.Header("Retry-After", "5")
	}
	c.AbortWithStatusJSON(status, gin.H{"error": gin.H{"message": message}})
}
