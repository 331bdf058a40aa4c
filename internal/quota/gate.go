package quota

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/weir-limiter/weir/internal/logs"
	"github.com/weir-limiter/weir/limiter"
)

// Gate decides the runs that n8n asks about, and keeps their metrics and log lines.
type Gate struct {
	// Observe, if set before the first decision, is shown each one. It must not wait.
	// It takes values, since pointers would move every run to the heap.
	Observe func(limiter.Run, limiter.Decision)

	limiter   *limiter.Limiter
	log       *slog.Logger
	decisions map[limiter.Reason]prometheus.Counter
	latency   prometheus.Observer
	// Blocked projects have a budget of lines of their own, so that they cannot crowd out a dead store.
	breaches, failures logs.Quiet
}

// NewGate returns a Gate, and registers its metrics.
func NewGate(l *limiter.Limiter, metrics prometheus.Registerer, log *slog.Logger) *Gate {
	g := &Gate{limiter: l, log: log, decisions: map[limiter.Reason]prometheus.Counter{}}
	decisions := promauto.With(metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "weir_decisions_total", Help: "Runs decided, by reason.",
	}, []string{"reason"})
	for _, reason := range limiter.Reasons {
		g.decisions[reason] = decisions.WithLabelValues(string(reason))
	}
	g.latency = promauto.With(metrics).NewHistogram(prometheus.HistogramOpts{
		Name: "weir_decision_seconds", Help: "Time to decide the runs of one request.",
		Buckets: []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1},
	})
	return g
}

// Admit decides one run.
func (g *Gate) Admit(ctx context.Context, run limiter.Run) limiter.Decision {
	began := time.Now()
	decision := g.limiter.Admit(ctx, run)
	g.latency.Observe(time.Since(began).Seconds())
	g.note(&run, &decision)
	return decision
}

// AdmitAll decides runs, in order.
func (g *Gate) AdmitAll(ctx context.Context, runs []limiter.Run) []limiter.Decision {
	began := time.Now()
	decisions := g.limiter.AdmitAll(ctx, runs)
	g.latency.Observe(time.Since(began).Seconds())
	for i := range decisions {
		g.note(&runs[i], &decisions[i])
	}
	return decisions
}

// Now returns the time by the clock that decisions follow.
func (g *Gate) Now() time.Time { return g.limiter.Now() }

func (g *Gate) note(run *limiter.Run, d *limiter.Decision) {
	g.decisions[d.Reason].Inc()
	if g.Observe != nil {
		g.Observe(*run, *d)
	}
	switch {
	case d.Reason == limiter.FailOpen && g.failures.Due("fail open"):
		g.log.Warn("allowing runs unchecked", "error", d.Err)
	case (d.Reason == limiter.LimitReached || d.Reason == limiter.SoftLimit) && !run.CheckOnly && g.breaches.Due(run.Project):
		g.log.Warn("limit reached", "project", run.Project, "workflow", run.Workflow, "allowed", d.Allowed, "detail", d.Message())
	}
}
