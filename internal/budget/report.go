package budget

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/weir-limiter/weir/internal/problem"
)

// health is what an answer shows of the provider as a whole. Empty means nothing.
type health string

const (
	up   health = "up"
	down health = "down"
)

const (
	// forget, as a hold, ends the holds before it.
	forget = -time.Millisecond
	// maxGuess bounds the hold after a 429 that does not say how long to wait.
	maxGuess = time.Minute
)

// lesson is what one answer of a provider teaches.
type lesson struct {
	health health
	// hold is how long the tenant must wait.
	hold time.Duration
	// left is all that the tenant may still take, for as long as lasts.
	left  int64
	lasts time.Duration
}

// Learned is how things stand after a report.
type Learned struct {
	Breaker string `json:"breaker"`
	// RetryAfterMs is how long the tenant is held.
	RetryAfterMs int64 `json:"retryAfterMs"`
}

// Report takes in what a provider answered a tenant. While Redis is away it is only counted.
func (b *Budgets) Report(ctx context.Context, provider, tenant string, status int, headers Headers) (Learned, error) {
	budget, err := b.recent(provider, tenant)
	if err != nil {
		return Learned{}, err
	} else if status < 100 || status > 599 {
		return Learned{}, problem.Invalid("status", "must be an HTTP status, from 100 to 599")
	}
	b.metrics.responses.WithLabelValues(provider, strconv.Itoa(status)).Inc()
	guess := min(budget.Limits[0].Per.Value(), maxGuess)
	return b.ledger.learn(ctx, provider, tenant, lessonOf(status, headers, time.Now(), guess)), nil
}

// lessonOf reads an answer. guess stands in for a time that it does not give.
func lessonOf(status int, headers Headers, now time.Time, guess time.Duration) (l lesson) {
	// By the provider's own clock, a time that it names is right even if that clock is not.
	if date, err := http.ParseTime(headers["date"]); err == nil {
		now = date
	}
	retryAfter, told := parseWait(headers["retry-after"], now)
	// On a success, Retry-After says when to poll, and nothing about the rate.
	if told = told && status >= http.StatusBadRequest; told {
		l.hold = retryAfter
	} else {
		for _, q := range headers.quotas(now, guess) {
			if q.left == 0 {
				l.hold = max(l.hold, q.reset)
			} else if q.reset > 0 && (l.lasts == 0 || q.left < l.left) {
				l.left, l.lasts = q.left, q.reset
			}
		}
	}
	switch {
	case status >= http.StatusInternalServerError:
		l.health = down
	case status != http.StatusTooManyRequests:
		l.health = up
	case !told && l.hold == 0:
		l.hold = guess
	}
	return l
}
