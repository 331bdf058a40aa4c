package actions

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/weir-limiter/weir/internal/status"
)

const scrapeTimeout = 3 * time.Second

// Tally sums up the actions that are not finished.
type Tally struct {
	Processing int `json:"processing"`
	Unknown    int `json:"unknown"`
	// Spent counts those that failed for want of attempts. With the unknown ones, they are the review queue.
	Spent     int `json:"spent"`
	Escalated int `json:"escalated"`
	// OldestUnknownSeconds is how long the oldest unknown outcome has been so, or 0.
	OldestUnknownSeconds float64 `json:"oldestUnknownSeconds"`
}

// Tally reads only the actions that are held or in review.
func (s *Service) Tally(ctx context.Context) (Tally, error) {
	rows, _ := s.opts.Pool.Query(ctx, `SELECT count(*) FILTER (WHERE status = 'processing'), count(*) FILTER (WHERE status = 'unknown'),
			count(*) FILTER (WHERE status = 'failed'), count(*) FILTER (WHERE escalated),
			coalesce(extract(epoch FROM now() - min(changed_at) FILTER (WHERE status = 'unknown')), 0)::float
		FROM weir_actions WHERE status = 'processing' OR `+reviewSQL, pgx.QueryExecModeExec)
	tally, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[Tally])
	if err != nil {
		return Tally{}, fmt.Errorf("sum up actions: %w", err)
	}
	return tally, nil
}

// Status is the actions' section of the status report. It is empty while none is held or in review.
func (s *Service) Status(ctx context.Context) (section status.Section, err error) {
	reconcilers, err := s.Reconcilers(ctx)
	if err != nil {
		return section, err
	}
	for _, r := range reconcilers {
		if r.Locked {
			section.Problems = append(section.Problems, fmt.Sprintf("no key in WEIR_ENCRYPTION_KEY decrypts the headers of the reconciler of %q", r.Action))
		}
	}
	tally, err := s.Tally(ctx)
	if tally.Escalated > 0 {
		section.Problems = append(section.Problems, fmt.Sprintf("%d actions have been in the review queue for too long; see `weir actions --status review`", tally.Escalated))
	}
	if tally != (Tally{}) {
		section.Data = tally
		section.Lines = []string{fmt.Sprintf("actions: %d processing, %d unknown, %d out of attempts", tally.Processing, tally.Unknown, tally.Spent)}
	}
	return section, err
}

type metrics struct{ claims, reports, findings *prometheus.CounterVec }

func newMetrics(s *Service) metrics {
	with := promauto.With(s.opts.Metrics)
	m := metrics{
		claims: with.NewCounterVec(prometheus.CounterOpts{
			Name: "weir_action_claims_total", Help: "Claims, by decision.",
		}, []string{"decision"}),
		reports: with.NewCounterVec(prometheus.CounterOpts{
			Name: "weir_action_reports_total", Help: "Holders' reports, by outcome and class of failure.",
		}, []string{"outcome", "failure"}),
		findings: with.NewCounterVec(prometheus.CounterOpts{
			Name: "weir_reconciliations_total", Help: "Questions to reconcilers, by their answer.",
		}, []string{"outcome"}),
	}
	for _, decision := range []string{Execute, Done, Wait, Reconcile, Refused} {
		m.claims.WithLabelValues(decision)
	}
	for _, outcome := range []string{Found, NotFound, Inconclusive, "error"} {
		m.findings.WithLabelValues(outcome)
	}
	m.reports.WithLabelValues(Succeeded, "")
	m.reports.WithLabelValues(Failed, Auth)
	s.opts.Metrics.MustRegister(status.Scraped(scrapeTimeout, s.Tally, showTally, openDesc, lateDesc, ageDesc))
	return m
}

var (
	openDesc = prometheus.NewDesc("weir_open_actions", "Actions that are held, unknown, or failed for want of attempts.", []string{"status"}, nil)
	lateDesc = prometheus.NewDesc("weir_escalated_actions", "Actions that have been in review past WEIR_ACTION_ESCALATE_AFTER.", nil, nil)
	ageDesc  = prometheus.NewDesc("weir_reconciliation_age_seconds", "How long the oldest unknown action has been so, or 0.", nil, nil)
)

func showTally(tally Tally, show status.Show) {
	for label, n := range map[string]int{Processing: tally.Processing, Unknown: tally.Unknown, Failed: tally.Spent} {
		show(openDesc, float64(n), label)
	}
	show(lateDesc, float64(tally.Escalated))
	show(ageDesc, tally.OldestUnknownSeconds)
}
