package budget

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/weir-limiter/weir/internal/catalog"
	"github.com/weir-limiter/weir/internal/status"
)

// No metric is by tenant, and only a provider with a budget becomes a label.
type metrics struct {
	takes, responses *prometheus.CounterVec
}

func newMetrics(registry prometheus.Registerer) metrics {
	with := promauto.With(registry)
	return metrics{
		takes: with.NewCounterVec(prometheus.CounterOpts{
			Name: "weir_provider_takes_total", Help: "Takes from providers' budgets by workflows, and the dispatcher's that were granted, by reason.",
		}, []string{"provider", "reason"}),
		responses: with.NewCounterVec(prometheus.CounterOpts{
			Name: "weir_provider_responses_total", Help: "Providers' answers that workflows reported, by HTTP status.",
		}, []string{"provider", "status"}),
	}
}

// count adds each run of like grants at once.
func (m metrics) count(asks []Ask, grants []Grant, refusalsToo bool) {
	for start, i := 0, 1; start < len(asks); i++ {
		provider, reason := asks[start].Budget.Provider, grants[start].Reason
		if i < len(asks) && asks[i].Budget.Provider == provider && grants[i].Reason == reason {
			continue
		}
		if refusalsToo || reason == Granted {
			m.takes.WithLabelValues(provider, string(reason)).Add(float64(i - start))
		}
		start = i
	}
}

var (
	breakerMetric = prometheus.NewDesc("weir_provider_breaker_open", "1 while a provider's breaker is open.", []string{"provider"}, nil)
	pacedMetric   = prometheus.NewDesc("weir_provider_paced", "1 while a provider's budgets are paced, after Redis lost data.", []string{"provider"}, nil)
)

// collector reads the providers' states from Redis at each scrape. While Redis is away it has none.
type collector struct{ *Budgets }

func (collector) Describe(descs chan<- *prometheus.Desc) {
	descs <- breakerMetric
	descs <- pacedMetric
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	for _, p := range c.all(ctx, c.catalog.Cached()) {
		if p.Breaker != Unknown {
			out <- prometheus.MustNewConstMetric(breakerMetric, prometheus.GaugeValue, status.Gauge(p.Breaker == Open), p.Provider)
			out <- prometheus.MustNewConstMetric(pacedMetric, prometheus.GaugeValue, status.Gauge(p.PacedForMs > 0), p.Provider)
		}
	}
}

func (b *Budgets) all(ctx context.Context, snapshot *catalog.Snapshot) []Provider {
	return b.describe(ctx, snapshot, slices.Sorted(maps.Keys(snapshot.Providers))...)
}

// Status is the providers' part of `weir status`. It says nothing while all are well.
func (b *Budgets) Status(ctx context.Context) (section status.Section, _ error) {
	for _, p := range b.all(ctx, b.catalog.Recent()) {
		if p.Breaker == Open {
			section.Problems = append(section.Problems, fmt.Sprintf("The provider %s keeps answering 5xx, so its breaker is open", p.Provider))
		}
		if p.PacedForMs > 0 {
			left := (time.Duration(p.PacedForMs) * time.Millisecond).Round(time.Second)
			section.Lines = append(section.Lines, fmt.Sprintf("%s is paced evenly for another %v, since Redis lost data", p.Provider, left))
		}
	}
	return section, nil
}
