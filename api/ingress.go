package api

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/source"
)

const (
	// unreadBody is the most of a request's body that net/http reads past by itself.
	unreadBody   = 256 << 10
	discardStep  = 256 << 10
	discardPause = 10 * time.Millisecond
	discardUntil = 5 * time.Second
	emptyTwiML   = `<?xml version="1.0" encoding="UTF-8"?><Response/>`
)

// NewIngress returns a handler for /in alone, to face the internet.
func NewIngress(services Services) *gin.Engine {
	s := &server{Services: services}
	s.quiet.Logger = s.Log
	engine := s.newEngine()
	s.routeIngress(engine)
	return engine
}

func (s *server) routeIngress(engine *gin.Engine) {
	engine.POST("/in/:name", s.receive)
	engine.GET("/in/:name/status/:receipt", s.handle(func(ctx context.Context, c *gin.Context) (any, error) {
		c.Header("Cache-Control", "no-store")
		return s.Inbox.Events.Progress(ctx, c.Param("name"), c.Param("receipt"))
	}))
}

func (s *server) receive(c *gin.Context) {
	switch ack, err := s.Inbox.Ingress.Accept(c.Request, c.Param("name")); {
	case err != nil:
		s.refuseSender(c, err)
	case ack.Challenge != "":
		c.JSON(http.StatusOK, gin.H{"challenge": ack.Challenge})
	case ack.TwiML:
		c.Data(http.StatusOK, "text/xml", []byte(emptyTwiML))
	case ack.Ignored:
		c.JSON(http.StatusOK, gin.H{"ignored": true})
	default:
		c.JSON(http.StatusOK, struct {
			ID        event.ID `json:"id"`
			Duplicate bool     `json:"duplicate"`
			StatusURL string   `json:"statusUrl"`
		}{ack.ID, ack.Duplicate, ack.StatusURL})
	}
}

// refuseSender answers at once, and then reads past a large body. Many senders look at the
// answer only when they have sent it all, and would otherwise see a broken connection.
func (s *server) refuseSender(c *gin.Context, err error) {
	if size := c.Request.ContentLength; size >= 0 && size <= unreadBody {
		s.fail(c, err)
		return
	}
	connection := http.NewResponseController(c.Writer)
	_ = connection.EnableFullDuplex() // without it, the sender still gets its answer or tries again
	_, message := s.explain(c, err)
	answer, _ := json.Marshal(gin.H{"error": gin.H{"message": message}})
	c.Header("Content-Length", strconv.Itoa(len(answer)))
	c.Header("Connection", "close")
	s.fail(c, err)
	_, _ = connection.Flush(), connection.SetReadDeadline(time.Now().Add(discardUntil))
	// The pauses keep a flood from taking the cores that decisions need.
	for left := 2 * source.MaxBytes; left > 0; left -= discardStep {
		if _, err := io.CopyN(io.Discard, c.Request.Body, discardStep); err != nil {
			return
		}
		time.Sleep(discardPause)
	}
}
