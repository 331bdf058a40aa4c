package dispatch

import (
	"context"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/weir-limiter/weir/internal/event"
)

type metrics struct {
	outcomes *prometheus.CounterVec
	wait     *prometheus.HistogramVec
	duration prometheus.Histogram
}

func newMetrics(registry prometheus.Registerer) metrics {
	with := promauto.With(registry)
	return metrics{
		outcomes: with.NewCounterVec(prometheus.CounterOpts{
			Name: "weir_delivery_outcomes_total", Help: "Answers, reports and ended leases, by the status that they call for and its reason.",
		}, []string{"status", "reason"}),
		wait: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "weir_event_wait_seconds", Help: "Time from an event's arrival to its first delivery.",
			Buckets: []float64{.005, .025, .1, .5, 2, 10, 60, 300, 1800, 10800, 86400},
		}, []string{"class"}),
		duration: with.NewHistogram(prometheus.HistogramOpts{
			Name: "weir_delivery_seconds", Help: "Time that targets take to answer.",
			Buckets: []float64{.005, .025, .1, .25, 1, 2.5, 10, 30, 60},
		}),
	}
}

// note counts and logs a change that has been stored.
func (d *Dispatcher) note(c *change) {
	d.metrics.outcomes.WithLabelValues(c.status, c.Reason).Inc()
	level := slog.LevelDebug
	if event.InReview(c.status) {
		level = slog.LevelWarn
	}
	if ctx := context.Background(); d.opts.Log.Enabled(ctx, level) {
		d.opts.Log.Log(ctx, level, "delivery "+c.status, "event", c.ID.String(), "source", c.Source.Name, "attempt", c.Number, "reason", c.Reason)
	}
}
