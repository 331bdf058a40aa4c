package inbox

import (
	"cmp"
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/singleflight"

	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/source"
)

const scrapeTimeout = 3 * time.Second

var (
	oldestDesc = prometheus.NewDesc("weir_oldest_waiting_event_seconds", "Age of the oldest pending event, or 0.", []string{"class"}, nil)
	openDesc   = prometheus.NewDesc("weir_open_events", "Events that are pending or processing.", []string{"class", "status"}, nil)
	waitDesc   = prometheus.NewDesc("weir_waiting_events", "Pending events, by what they wait for.", []string{"waiting_for"}, nil)
	reviewDesc = prometheus.NewDesc("weir_review_events", "Events in the review queue.", []string{"status"}, nil)
	lateDesc   = prometheus.NewDesc("weir_escalated_events", "Events that have been in review past their source's escalateAfter.", nil, nil)
)

// backlogMetrics reads Postgres at each scrape, so every replica shows the same. While it cannot, it shows nothing.
type backlogMetrics struct {
	inbox   *Inbox
	scrapes singleflight.Group
}

func (*backlogMetrics) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{oldestDesc, openDesc, waitDesc, reviewDesc, lateDesc} {
		out <- desc
	}
}

func (m *backlogMetrics) Collect(out chan<- prometheus.Metric) {
	if len(m.inbox.Catalog.Cached().Sources) == 0 {
		return
	}
	shared, err, _ := m.scrapes.Do("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
		defer cancel()
		return m.inbox.Events.Backlog(ctx, "")
	})
	if err != nil {
		return
	}
	backlog := shared.(event.Backlog)
	count := func(desc *prometheus.Desc, n int, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(n), labels...)
	}
	for _, class := range source.Classes {
		tally := backlog.Classes[class.Name]
		out <- prometheus.MustNewConstMetric(oldestDesc, prometheus.GaugeValue, *cmp.Or(tally.OldestWaitingSeconds, new(0.0)), class.Name)
		count(openDesc, tally.Pending, class.Name, event.Pending)
		count(openDesc, tally.Processing, class.Name, event.Processing)
	}
	for _, what := range event.Waits {
		count(waitDesc, backlog.Total.WaitingFor[what], what)
	}
	count(reviewDesc, backlog.Total.Failed, event.Failed)
	count(reviewDesc, backlog.Total.Unknown, event.Unknown)
	count(reviewDesc, backlog.Total.Expired, event.Expired)
	count(lateDesc, backlog.Total.Escalated)
}
