package console

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weir-limiter/weir/internal/catalog"
	"github.com/weir-limiter/weir/internal/event"
	paging "github.com/weir-limiter/weir/internal/page"
)

func (c *console) routeDispatch() {
	c.route("/backlog", page{template: "backlog", section: "backlog", show: showBacklog, forms: forms{"control": putControl, "resume": resume}})
	c.route("/controls", page{template: "controls", section: "controls", show: showControls, forms: forms{
		"control": putControl, "resume": resume, "limit": putLimit,
		"remove-limit": func(r *request) error { return r.done(r.Inbox.Catalog.DeleteLimit(r.ctx, r.scope()), "Limit removed.") },
	}})
}

type tenantBacklog struct {
	ID string
	event.Tally
	Lanes   []event.Lane
	Control catalog.Control
}

func showBacklog(r *request) (data, error) {
	backlog, err := r.backlog(r.ctx)
	if err != nil {
		return nil, err
	}
	snapshot, err := r.Inbox.Catalog.Current(r.ctx)
	if err != nil {
		return nil, err
	}
	// A tenant with nothing open is listed too, so that it can be paused.
	tenants := map[string]tenantBacklog{}
	add := func(id string, lanes ...event.Lane) {
		control := snapshot.Controls[catalog.Scope{Type: catalog.ScopeTenant, Key: id}]
		tenants[id] = tenantBacklog{id, backlog.Tenants[id], append(tenants[id].Lanes, lanes...), control}
	}
	for _, src := range snapshot.Sources {
		add(src.TenantID)
	}
	for _, lane := range backlog.Lanes {
		add(lane.TenantID, lane)
	}
	sorted := slices.SortedFunc(maps.Values(tenants), func(a, b tenantBacklog) int {
		return cmp.Or(b.Pending-a.Pending, b.InReview()-a.InReview(), cmp.Compare(a.ID, b.ID))
	})
	return data{"Backlog": backlog, "Classes": classNames(), "Tenants": paging.Cut(r.pageOf("page", paging.DefaultSize), sorted)}, nil
}

func showControls(r *request) (data, error) {
	limits, err := r.Inbox.Catalog.Limits(r.ctx)
	if err != nil {
		return nil, err
	}
	controls, err := r.Inbox.Catalog.Controls(r.ctx)
	return data{
		"Limits":   paging.Cut(r.pageOf("limits", paging.DefaultSize), catalog.Sorted(limits)),
		"Controls": paging.Cut(r.pageOf("controls", paging.DefaultSize), catalog.Sorted(controls)),
	}, err
}

func (r *request) scope() catalog.Scope {
	scope := catalog.Scope{Type: r.text("scopeType"), Key: r.text("scopeKey")}
	if scope.Type == catalog.ScopeGlobal {
		scope.Key = cmp.Or(scope.Key, catalog.Global.Key)
	}
	return scope
}

func nameOf(scope catalog.Scope) string {
	if scope == catalog.Global {
		return "The whole inbox"
	}
	return capital(scope.Type) + " " + scope.Key
}

func putControl(r *request) error {
	control, err := r.Inbox.Catalog.PutControl(r.ctx, r.scope(), r.text("mode"), r.text("reason"))
	if control.Mode == catalog.DrainOnly {
		return r.done(err, nameOf(control.Scope)+" is draining: it takes no new events.")
	}
	return r.done(err, nameOf(control.Scope)+" is "+control.Mode+".")
}

func resume(r *request) error {
	return r.done(r.Inbox.Catalog.DeleteControl(r.ctx, r.scope()), nameOf(r.scope())+" is active again.")
}

func putLimit(r *request) error {
	maxActive, maxErr := number[int](r, "maxActive")
	reserved, err := number[int](r, "reserved")
	if err = cmp.Or(maxErr, err); err == nil {
		err = r.Inbox.Catalog.PutLimit(r.ctx, catalog.Limit{Scope: r.scope(), MaxActive: maxActive, Reserved: reserved})
	}
	return r.done(err, "Limit saved.")
}
