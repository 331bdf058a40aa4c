package canary

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/weir-limiter/weir/internal/status"
)

// standing is what the runs so far have shown.
type standing struct {
	// Failure is empty if the last run passed, and null until one has ended.
	Failure *string `json:"failure"`
	// AgeSeconds is the time since a run passed, and RoundTripSeconds how long that run took.
	AgeSeconds       float64 `json:"ageSeconds"`
	RoundTripSeconds float64 `json:"roundTripSeconds"`
}

func (c *Canary) standing(ctx context.Context) (s standing, err error) {
	err = c.Inbox.Pool.QueryRow(ctx, `SELECT failure, extract(epoch FROM now() - passed_at)::float, seconds FROM weir_canaries WHERE source = $1`, c.Source).
		Scan(&s.Failure, &s.AgeSeconds, &s.RoundTripSeconds)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return s, fmt.Errorf("read the canary: %w", err)
	}
	return s, nil
}

// Status is the canary's section of the status report.
func (c *Canary) Status(ctx context.Context) (status.Section, error) {
	s, err := c.standing(ctx)
	section := status.Section{Data: s}
	switch age := time.Duration(s.AgeSeconds) * time.Second; {
	case err != nil:
		return status.Section{}, err
	case s.Failure == nil:
		section.Lines = []string{"no run has ended yet"}
	case *s.Failure == "":
		section.Lines = []string{fmt.Sprintf("passed %s ago, in %.2fs", age, s.RoundTripSeconds)}
	default:
		section.Lines, section.Problems = []string{fmt.Sprintf("no run has passed for %s", age)}, []string{"the canary failed: " + *s.Failure}
	}
	return section, nil
}

var (
	ageDesc    = prometheus.NewDesc("weir_canary_age_seconds", "Time since the canary last passed, or else since its first run.", nil, nil)
	passedDesc = prometheus.NewDesc("weir_canary_passed", "1 if the canary's last run passed.", nil, nil)
	tripDesc   = prometheus.NewDesc("weir_canary_round_trip_seconds", "From the arrival of the last canary that passed to its completion.", nil, nil)
)

// Metrics returns the canary's gauges.
func (c *Canary) Metrics() prometheus.Collector {
	return status.Scraped(3*time.Second, c.standing, showStanding, ageDesc, passedDesc, tripDesc)
}

func showStanding(s standing, show status.Show) {
	show(ageDesc, s.AgeSeconds)
	if s.Failure != nil {
		show(passedDesc, status.Gauge(*s.Failure == ""))
		show(tripDesc, s.RoundTripSeconds)
	}
}
