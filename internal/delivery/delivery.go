// Package delivery posts one event to its target, and says what the answer means.
package delivery

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/source"
)

// MaxInline is the largest body that is delivered as it is. A larger one goes by reference.
const MaxInline = 1 << 20

// maxAnswer is how much of an answer is read. Past it, the connection is closed.
const maxAnswer = 64 << 10

// Delivery is one attempt at one event.
type Delivery struct {
	Source        *source.Source
	ID            event.ID
	Attempt       int
	SourceEventID string
	// Ticket lets the hook report on this attempt, and on no other.
	Ticket string
	// Body is nil if the event goes by reference. Cursor is the last heartbeat's, as JSON.
	Headers, Query, Body, Cursor []byte
}

// Sender posts deliveries. It follows no redirect, and never sends a request twice.
type Sender struct {
	apiURL    string
	transport *http.Transport
}

// NewSender takes the address at which workflows reach Weir's API.
func NewSender(apiURL string) *Sender {
	return &Sender{apiURL, &http.Transport{
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		MaxIdleConnsPerHost: 1024,
		// Node closes an idle connection after 5 s. A request that crosses that close would be unknown.
		IdleConnTimeout:        2 * time.Second,
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxAnswer,
	}}
}

// Close closes the idle connections.
func (s *Sender) Close() { s.transport.CloseIdleConnections() }

// Send posts d, and waits for the answer until ctx ends.
func (s *Sender) Send(ctx context.Context, d *Delivery) Result {
	// The transport takes another connection only if it wrote nothing to the last. It calls both from this goroutine.
	connected := false
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { connected = false },
		GotConn: func(httptrace.GotConnInfo) { connected = true },
	})
	response, err := s.transport.RoundTrip(s.request(d).WithContext(ctx))
	if err != nil {
		return noAnswer(ctx, d.Source, connected, err)
	}
	defer response.Body.Close()
	var body []byte
	if response.ContentLength != 0 {
		body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	}
	if err != nil && response.StatusCode/100 == 2 && response.Header.Get(markHeader) == "" {
		return noAnswer(ctx, d.Source, true, err)
	}
	return answered(d, response, body)
}

func (s *Sender) request(d *Delivery) *http.Request {
	header, body, id := event.ParseHeaders(d.Headers), d.Body, d.ID.String()
	if body == nil {
		body, _ = json.Marshal(map[string]string{"id": id, "url": s.apiURL + "/v1/events/" + id + "/payload"})
		for name := range header {
			if strings.HasPrefix(name, "Content-") {
				delete(header, name)
			}
		}
		header.Set("Content-Type", "application/json")
		header.Set("X-Weir-Payload", source.Reference)
	}
	for name, value := range d.Source.Hidden.Headers {
		header.Set(name, value)
	}
	// Under these names, net/http would take the POST to be safe to send again after a dropped connection.
	for _, name := range [...]string{"Idempotency-Key", "X-Idempotency-Key"} {
		if values, ok := header[name]; ok {
			delete(header, name)
			header[strings.ToLower(name)] = values
		}
	}
	values := []string{id, d.Source.TenantID, strconv.Itoa(d.Attempt), d.Ticket, d.SourceEventID, asciiJSON(d.Cursor)}
	for i, name := range [...]string{"X-Weir-Event-Id", "X-Weir-Tenant-Id", "X-Weir-Attempt", "X-Weir-Ticket", "X-Weir-Source-Event-Id", "X-Weir-Cursor"} {
		if values[i] != "" {
			header[name] = values[i : i+1]
		}
	}
	if _, ok := header["User-Agent"]; !ok {
		header.Set("User-Agent", "Weir")
	}
	r := &http.Request{Method: http.MethodPost, URL: withQuery(d.Source.Address, string(d.Query)), Header: header, ContentLength: int64(len(body))}
	if len(body) > 0 {
		r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		r.Body, _ = r.GetBody()
	}
	return r
}

// withQuery adds the sender's query to the target's. A sender cannot override what the target sets.
func withQuery(target *url.URL, query string) *url.URL {
	if query == "" {
		return target
	}
	address := *target
	if target.RawQuery == "" {
		address.RawQuery = query
		return &address
	}
	own := target.Query()
	for pair := range strings.SplitSeq(query, "&") {
		escaped, _, _ := strings.Cut(pair, "=")
		name, _ := url.QueryUnescape(escaped)
		// n8n reads "a[]" and "a[b]" as parts of "a".
		if base, _, _ := strings.Cut(name, "["); !own.Has(name) && !own.Has(base) {
			address.RawQuery += "&" + pair
		}
	}
	return &address
}

// asciiJSON escapes compact JSON so that it survives as a header, which Node reads as Latin-1.
func asciiJSON(value []byte) string {
	var out strings.Builder
	for _, r := range string(value) {
		if r < unicode.MaxASCII {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}
