package status

import "github.com/prometheus/client_golang/prometheus"

var storeUp = prometheus.NewDesc("weir_store_up", "1 if the store answers.", []string{"store"}, nil)

// Describe implements prometheus.Collector.
func (m *Monitor) Describe(descriptions chan<- *prometheus.Desc) { descriptions <- storeUp }

// Collect implements prometheus.Collector, by pinging the stores.
func (m *Monitor) Collect(metrics chan<- prometheus.Metric) {
	for name, state := range m.StoreStates() {
		metrics <- prometheus.MustNewConstMetric(storeUp, prometheus.GaugeValue, Gauge(state == Up), name)
	}
}

// Gauge returns a condition as a metric shows it.
func Gauge(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
