package alert

import (
	"context"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weir-limiter/weir/internal/status"
)

// overdueAfter is how long an alert may wait before the status calls it a problem.
const overdueAfter = 5 * time.Minute

type backlog struct {
	Waiting       int     `json:"waiting"`
	OldestSeconds float64 `json:"oldestSeconds"`
	LastError     string  `json:"lastError,omitempty"`
}

func (s *Sender) backlog(ctx context.Context) (b backlog, err error) {
	err = s.pool.QueryRow(ctx, `
		SELECT count(*), coalesce(extract(epoch FROM now() - min(created_at)), 0)::float8,
			coalesce((SELECT last_error FROM weir_alerts WHERE last_error IS NOT NULL ORDER BY due_at DESC LIMIT 1), '')
		FROM weir_alerts`).Scan(&b.Waiting, &b.OldestSeconds, &b.LastError)
	return b, err
}

// Status is the section of `weir status` on alerts.
func (s *Sender) Status(ctx context.Context) (status.Section, error) {
	b, err := s.backlog(ctx)
	if err != nil {
		return status.Section{}, err
	}
	section := status.Section{Data: b, Lines: []string{fmt.Sprintf("Waiting for the receiver: %d", b.Waiting)}}
	if b.LastError != "" {
		section.Lines = append(section.Lines, "Last failure: "+b.LastError)
	}
	if oldest := time.Duration(b.OldestSeconds) * time.Second; oldest >= overdueAfter {
		section.Problems = []string{fmt.Sprintf("an alert has waited %s for WEIR_ALERT_URL to take it", oldest)}
	}
	return section, nil
}

var (
	waitingMetric = prometheus.NewDesc("weir_alerts_waiting", "Alerts that the receiver has not taken yet.", nil, nil)
	oldestMetric  = prometheus.NewDesc("weir_alerts_oldest_seconds", "How long the oldest of them has waited.", nil, nil)
)

// Metrics returns the gauges of the alerts that wait.
func (s *Sender) Metrics() prometheus.Collector {
	return status.Scraped(time.Second, s.backlog, func(b backlog, show status.Show) {
		show(waitingMetric, float64(b.Waiting))
		show(oldestMetric, b.OldestSeconds)
	}, waitingMetric, oldestMetric)
}
