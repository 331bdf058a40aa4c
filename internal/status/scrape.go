package status

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/singleflight"
)

// Show adds one gauge to a scrape.
type Show func(desc *prometheus.Desc, value float64, labels ...string)

// Scraped returns a collector of gauges that are read from a store at each scrape, so that every replica
// shows the same. Scrapes at the same time share one read. While read fails, it shows nothing.
func Scraped[T any](timeout time.Duration, read func(context.Context) (T, error), gauges func(T, Show), descs ...*prometheus.Desc) prometheus.Collector {
	return &scraped[T]{timeout: timeout, read: read, gauges: gauges, descs: descs}
}

type scraped[T any] struct {
	timeout time.Duration
	read    func(context.Context) (T, error)
	gauges  func(T, Show)
	descs   []*prometheus.Desc
	reads   singleflight.Group
}

func (s *scraped[T]) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range s.descs {
		out <- desc
	}
}

func (s *scraped[T]) Collect(out chan<- prometheus.Metric) {
	shared, err, _ := s.reads.Do("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.Background(), s.timeout)
		defer cancel()
		return s.read(ctx)
	})
	if err == nil {
		s.gauges(shared.(T), func(desc *prometheus.Desc, value float64, labels ...string) {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
		})
	}
}
