// Package express serves one hot JSON route without net/http's cost per request,
// which is more than all the rest of a decision.
//
// net/http accepts every connection. Once the route's handler has answered through
// Reply, the connection stays here for as long as it brings small, plain requests for
// that route. With the first that is anything else, or that the route would refuse,
// the connection goes back to net/http unread. So errors, limits and all the rarer
// forms of HTTP have one implementation.
package express

import (
	"context"
	"net"
	"net/http"
	"strconv"
	"time"
)

// Answer is a response with a JSON body.
type Answer struct {
	Status     int
	RetryAfter int // seconds; zero leaves the header out
	Body       []byte
}

// Route fills in the answer to a request, and may reuse its Body. If it reports
// false, it must have had no effect: the ordinary handler then gets the request.
type Route func(authorization string, body []byte, answer *Answer) bool

// bufferSize bounds a request that is served here.
const bufferSize = 4 << 10

// Reply answers r, whose body must have been read to its end. Under a Server it then
// goes on to serve the connection through route, and returns when that ends.
func Reply(w http.ResponseWriter, r *http.Request, answer *Answer, route Route) {
	if s, ok := r.Context().Value(serverKey{}).(*Server); ok && r.Proto == "HTTP/1.1" && !r.Close {
		if c := s.take(w); c != nil {
			s.serve(c, r.Method+" "+r.URL.EscapedPath()+" HTTP/1.1\r\n", answer, route)
			return
		}
	}
	w.Header().Set("Content-Type", "application/json")
	if answer.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(answer.RetryAfter))
	}
	w.WriteHeader(answer.Status)
	_, _ = w.Write(answer.Body) // fails only if the caller has gone
}

// conn is a connection with the bytes that have been read from it and not yet served.
type conn struct {
	*net.TCPConn
	unread []byte
}

func (c *conn) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		return c.TCPConn.Read(p)
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (s *Server) serve(c *conn, requestLine string, answer *Answer, route Route) {
	handBack := false
	defer func() { s.release(c, handBack) }()
	buffer := make([]byte, bufferSize)
	var response, date []byte
	var renewed time.Time
	for {
		if time.Since(renewed) >= time.Second {
			renewed = time.Now()
			date = renewed.UTC().AppendFormat(date[:0], http.TimeFormat)
			_ = c.SetDeadline(renewed.Add(s.IdleTimeout)) // if it is closed, the write says so
		}
		// Read after the deadline is set, so that Shutdown's own deadline is never lost.
		closing := s.closing.Err() != nil
		response = answer.appendTo(response[:0], date, closing)
		if _, err := c.Write(response); err != nil || closing {
			return
		}
		r, state := recognize(c.unread, requestLine)
		for ; state == partial && len(c.unread) < len(buffer); r, state = recognize(c.unread, requestLine) {
			held := copy(buffer, c.unread)
			n, err := c.TCPConn.Read(buffer[held:])
			if err != nil {
				return
			}
			c.unread = buffer[:held+n]
		}
		if handBack = state != plain || !route(string(r.authorization), r.body, answer); handBack {
			return
		}
		c.unread = c.unread[r.length:]
	}
}

func (a *Answer) appendTo(b, date []byte, closing bool) []byte {
	b = append(strconv.AppendInt(append(b, "HTTP/1.1 "...), int64(a.Status), 10), ' ')
	b = append(append(append(b, http.StatusText(a.Status)...), "\r\nContent-Type: application/json\r\nDate: "...), date...)
	if a.RetryAfter > 0 {
		b = strconv.AppendInt(append(b, "\r\nRetry-After: "...), int64(a.RetryAfter), 10)
	}
	if closing {
		b = append(b, "\r\nConnection: close"...)
	}
	b = strconv.AppendInt(append(b, "\r\nContent-Length: "...), int64(len(a.Body)), 10)
	return append(append(b, "\r\n\r\n"...), a.Body...)
}

type serverKey struct{}

func (s *Server) markConn(ctx context.Context, c net.Conn) context.Context {
	switch c.(type) {
	case *net.TCPConn, *conn:
		return context.WithValue(ctx, serverKey{}, s)
	}
	return ctx
}
