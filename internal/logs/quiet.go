// Package logs keeps a repeating condition, such as a dead store or a blocked
// project, from flooding the log.
package logs

import (
	"log/slog"
	"sync"
	"time"
)

const (
	window = time.Minute
	// maxTopics bounds the lines in one window, however many topics there are.
	maxTopics = 100
)

// Quiet writes at most one line a minute per topic. Its zero value uses slog's default logger.
type Quiet struct {
	Logger *slog.Logger

	mu     sync.Mutex
	opened time.Time
	seen   map[string]bool
}

// Warn logs the message unless the topic has had its line.
func (q *Quiet) Warn(topic, message string, args ...any) {
	if !q.Due(topic) {
		return
	}
	logger := q.Logger
	if logger == nil {
		logger = slog.Default()
	}
	logger.Warn(message, args...)
}

// Due reports whether the topic may have a line now, and takes that line.
// It is for hot paths, which should not build arguments only to drop them.
func (q *Quiet) Due(topic string) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if time.Since(q.opened) >= window {
		q.opened, q.seen = time.Now(), map[string]bool{}
	}
	if q.seen[topic] || len(q.seen) >= maxTopics {
		return false
	}
	q.seen[topic] = true
	return true
}
