// Package apitest runs the whole service inside a test, and holds each of its
// answers against the OpenAPI document. Tests that kill a replica use testenv.StartWeir.
package apitest

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"

	"github.com/weir-limiter/weir/internal/config"
	"github.com/weir-limiter/weir/internal/service"
	"github.com/weir-limiter/weir/internal/testenv"
)

// Server is a running service.
type Server struct {
	// URL has no trailing slash.
	URL string
	// Env is its settings. Start(t, s.Env) gives another replica.
	Env map[string]string
	// Stop drains it and flushes. It is called when the test ends.
	Stop func()

	t    testing.TB
	logs lockedBuffer
}

// Start runs the service with these settings. Unless they say otherwise it has a new
// database, a miniredis of its own, testenv's tokens, and flushes every second.
func Start(t testing.TB, settings map[string]string) *Server {
	t.Helper()
	s := &Server{t: t, Env: map[string]string{
		"WEIR_LISTEN": "127.0.0.1:0", "WEIR_HOOK_TOKEN": testenv.HookToken, "WEIR_ADMIN_TOKEN": testenv.AdminToken, "WEIR_FLUSH_INTERVAL": "1s",
		"WEIR_DECISION_TIMEOUT": "20s", // so that a busy machine fails no run open
	}}
	maps.Copy(s.Env, settings)
	if s.Env["CUSTOM_DATABASE_URL"] == "" {
		s.Env["CUSTOM_DATABASE_URL"] = testenv.Database(t)
	}
	if s.Env["REDIS_URL"] == "" {
		cache := miniredis.RunT(t)
		cache.ClockTTL(true)
		s.Env["REDIS_URL"] = "redis://" + cache.Addr()
	}
	ctx, cancel := context.WithCancel(context.Background())
	started, ended, env := make(chan net.Addr, 1), make(chan error, 1), maps.Clone(s.Env)
	go func() {
		log := slog.New(slog.NewJSONHandler(&s.logs, nil))
		ended <- service.Run(ctx, &config.Env{Get: func(name string) string { return env[name] }}, log, func(addr net.Addr) { started <- addr })
	}()
	select {
	case addr := <-started:
		s.URL = "http://" + addr.String()
	case err := <-ended:
		cancel()
		t.Fatalf("Weir did not start: %v", err)
	}
	s.Stop = sync.OnceFunc(func() {
		client.CloseIdleConnections() // one that was never used would hold up the drain
		if cancel(); <-ended != nil || t.Failed() {
			t.Errorf("log of Weir at %s:\n%s", s.URL, s.Logs())
		}
	})
	t.Cleanup(s.Stop)
	return s
}

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 100, ExpectContinueTimeout: time.Minute}}

// Answer is what came back from a call.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte

	t    testing.TB
	call string
}

// Admin calls a path under /ui-api/admin with the admin token.
func (s *Server) Admin(method, path string, body any) Answer {
	s.t.Helper()
	return s.Call(testenv.AdminToken, method, "/ui-api/admin"+path, body)
}

// Hook calls a path under /v1 with the hook token.
func (s *Server) Hook(method, path string, body any) Answer {
	s.t.Helper()
	return s.Call(testenv.HookToken, method, "/v1"+path, body)
}

// Call sends body, a string as it is and anything else but nil as JSON. Any goroutine may call.
func (s *Server) Call(token, method, path string, body any) Answer {
	s.t.Helper()
	text, raw := body.(string)
	payload := []byte(text)
	if body != nil && !raw {
		payload, _ = json.Marshal(body)
	}
	request, err := http.NewRequest(method, s.URL+path, bytes.NewReader(payload))
	if err != nil {
		s.t.Errorf("%s %s: %v", method, path, err)
		return Answer{t: s.t}
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return s.Do(request)
}

// Do sends a request that the test has made.
func (s *Server) Do(request *http.Request) Answer {
	s.t.Helper()
	answer := Answer{t: s.t, call: request.Method + " " + request.URL.Path}
	response, err := client.Do(request)
	if err == nil {
		defer func() { _ = response.Body.Close() }()
		answer.Status, answer.Header = response.StatusCode, response.Header
		answer.Body, err = io.ReadAll(response.Body)
	}
	if err == nil {
		err = s.holdToDocument(request, answer)
	}
	if err != nil {
		s.t.Errorf("%.200s: %v", answer.call, err)
	}
	return answer
}

// Want fails the test unless the answer has this status.
func (a Answer) Want(status int) Answer {
	a.t.Helper()
	if a.Status != status {
		a.t.Errorf("%.200s: want status %d, got %d %.500s", a.call, status, a.Status, a.Body)
	}
	return a
}

// Logs is all that the service has logged.
func (s *Server) Logs() string {
	s.logs.mu.Lock()
	defer s.logs.mu.Unlock()
	return s.logs.text.String()
}

type lockedBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}
