package inboxtest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"sync"
	"testing"

	"github.com/weir-limiter/weir/internal/testenv"
)

// Delivery is a request that reached a Target.
type Delivery struct {
	// ID is Weir's id for the event.
	ID     string
	URL    *url.URL
	Header http.Header
	Body   string

	release chan struct{}
}

// Release lets Hold answer this delivery.
func (d Delivery) Release() { close(d.release) }

// Reply answers a delivery.
type Reply func(w http.ResponseWriter, r *http.Request, d Delivery)

// Status is the Reply with a code, a body, and pairs of a header's name and value.
func Status(code int, body string, headers ...string) Reply {
	return func(w http.ResponseWriter, _ *http.Request, _ Delivery) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

// Hold is the Reply that answers 200 once its delivery is released.
func Hold(_ http.ResponseWriter, r *http.Request, d Delivery) {
	select {
	case <-d.release:
	case <-r.Context().Done():
	}
}

// Target stands in for n8n's webhooks, and remembers what reached it. It starts out answering 200.
type Target struct {
	URL string

	t     testing.TB
	mu    sync.Mutex
	reply Reply
	got   []Delivery
}

// NewTarget starts a Target.
func NewTarget(t testing.TB) *Target {
	target := &Target{t: t, reply: Status(http.StatusOK, "")}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		d := Delivery{r.Header.Get("X-Weir-Event-Id"), r.URL, r.Header, string(body), make(chan struct{})}
		target.mu.Lock()
		target.got = append(target.got, d)
		reply := target.reply
		target.mu.Unlock()
		reply(w, r, d)
	}))
	target.URL = server.URL
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return target
}

// Answer sets how later deliveries are answered.
func (t *Target) Answer(reply Reply) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reply = reply
}

// Got returns the deliveries so far, in order of arrival.
func (t *Target) Got() []Delivery {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.got)
}

// Await returns the deliveries once there are at least n.
func (t *Target) Await(n int) (got []Delivery) {
	t.t.Helper()
	testenv.Eventually(t.t, func() error {
		if got = t.Got(); len(got) < n {
			return fmt.Errorf("want %d deliveries, got %d", n, len(got))
		}
		return nil
	})
	return got
}

// WantCount fails the test unless exactly n deliveries have arrived.
func (t *Target) WantCount(n int) {
	t.t.Helper()
	if got := len(t.Got()); got != n {
		t.t.Errorf("want %d deliveries, got %d", n, got)
	}
}
