package console

import (
	"context"
	"time"

	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/history"
	paging "github.com/weir-limiter/weir/internal/page"
	"github.com/weir-limiter/weir/internal/quota"
)

// pressingRows is how many projects of each pressing state the overview names.
const pressingRows = 4

func (c *console) routeOverview() {
	c.route("/{$}", page{template: "overview", section: "overview", members: true, show: showOverview})
}

func showOverview(r *request) (data, error) {
	if !r.Admin() {
		r.redirect(root + "/projects")
		return nil, nil
	}
	shown := data{
		// These two sections would count the whole backlog, which the gauge has already.
		"Report":     r.Monitor.Report(r.ctx, "inbox", "oldest with no known outcome"),
		"Stuck":      known(r, r.Inbox.StuckSources),
		"Heartbeats": known(r, r.Heartbeats.Overview),
		"Backlog":    known(r, r.backlog),
		"Actions":    known(r, r.Actions.Tally),
		"Census":     known(r, r.Quotas.Census),
		"Pressing":   known(r, r.pressing),
	}
	if days := known(r, func(ctx context.Context) ([]history.Usage, error) { return r.History.Totals(ctx, history.Range{}) }); days != nil {
		shown["Chart"], shown["Today"] = draw(columnsOf(*days), nil), (*days)[len(*days)-1]
	}
	return shown, nil
}

func (r *request) pressing(ctx context.Context) (list quota.List, err error) {
	for _, state := range []string{quota.Blocked, quota.Over, quota.OnCourse} {
		some, err := r.Quotas.List(ctx, quota.Filter{State: state, Sort: quota.ByShare}, paging.Request{Number: 1, Size: pressingRows})
		if err != nil {
			return list, err
		}
		list.Data, list.RankedAt = append(list.Data, some.Data...), some.RankedAt
	}
	return list, nil
}

type gauged struct {
	event.Backlog
	// AsOf is zero unless the counts are from an earlier time.
	AsOf time.Time
}

func (r *request) backlog(ctx context.Context) (g gauged, err error) {
	g.Backlog, g.AsOf, err = r.Inbox.Gauge.Backlog(ctx)
	return g, err
}
