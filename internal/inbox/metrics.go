package inbox

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/source"
	"github.com/weir-limiter/weir/internal/status"
)

const scrapeTimeout = 3 * time.Second

var (
	oldestDesc = prometheus.NewDesc("weir_oldest_waiting_event_seconds", "Age of the oldest pending event, or 0.", []string{"class"}, nil)
	openDesc   = prometheus.NewDesc("weir_open_events", "Events that are pending or processing.", []string{"class", "status"}, nil)
	waitDesc   = prometheus.NewDesc("weir_waiting_events", "Pending events, by what they wait for.", []string{"waiting_for"}, nil)
	reviewDesc = prometheus.NewDesc("weir_review_events", "Events in the review queue.", []string{"status"}, nil)
	lateDesc   = prometheus.NewDesc("weir_escalated_events", "Events that have been in review past their source's escalateAfter.", nil, nil)
)

var errNoSources = errors.New("there are no sources")

// backlogMetrics shows nothing until there is a source.
func (in *Inbox) backlogMetrics() prometheus.Collector {
	return status.Scraped(scrapeTimeout, func(ctx context.Context) (event.Backlog, error) {
		if len(in.Catalog.Cached().Sources) == 0 {
			return event.Backlog{}, errNoSources
		}
		return in.Events.Backlog(ctx, "")
	}, showBacklog, oldestDesc, openDesc, waitDesc, reviewDesc, lateDesc)
}

func showBacklog(backlog event.Backlog, show status.Show) {
	count := func(desc *prometheus.Desc, n int, labels ...string) {
		show(desc, float64(n), labels...)
	}
	for _, class := range source.Classes {
		tally := backlog.Classes[class.Name]
		show(oldestDesc, *cmp.Or(tally.OldestWaitingSeconds, new(0.0)), class.Name)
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
