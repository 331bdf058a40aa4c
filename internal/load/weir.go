package load

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir-limiter/weir/internal/client"
	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/page"
)

// This file has all that a run asks of Weir's admin API.

func (r *run) admin(ctx context.Context, method, path string, body, into any) error {
	answer, err := r.Admin.Call(ctx, method, "/ui-api/admin"+path, body)
	if err == nil && into != nil {
		err = json.Unmarshal(answer, into)
	}
	return err
}

func (r *run) eachTenant(do func(t *tenant) error) error {
	var group errgroup.Group
	group.SetLimit(4)
	for _, t := range r.tenants {
		group.Go(func() error { return do(t) })
	}
	return group.Wait()
}

func (r *run) setUp(ctx context.Context) error {
	p, own := r.scenario.Provider, r.Advertise+"/"+r.secret
	if err := r.admin(ctx, http.MethodPut, "/providers/"+r.name, object{"limits": []object{{"requests": p.Requests, "per": p.Per.String()}}}, nil); err != nil {
		return err
	}
	if err := r.admin(ctx, http.MethodPut, "/reconcilers/"+r.name, object{"url": own + "/reconcile", "delay": "1s"}, nil); err != nil {
		return err
	}
	return r.eachTenant(func(t *tenant) error {
		var issued struct{ ID, Token string }
		if err := r.admin(ctx, http.MethodPost, "/tokens", object{"name": r.name, "tenantId": t.id}, &issued); err != nil {
			return err
		}
		t.token, t.tokenID = issued.Token, issued.ID
		g := r.scenario.Groups[t.group]
		spec := object{"scheme": "token", "secrets": []string{r.secret}, "tenantId": t.id, "class": g.Class, "target": object{
			"url": cmp.Or(r.Target, own+"/workflow"), "headers": object{tokenHeader: t.token},
			"completion": "callback", "callbackTimeout": lease, "idempotent": true, "maxRetries": 100,
		}}
		if r.scenario.PacedBy == ByDispatcher {
			spec["provider"] = r.name
		}
		err := r.admin(ctx, http.MethodPut, "/sources/"+t.id, spec, nil)
		if err == nil && g.MaxActive > 0 {
			err = r.admin(ctx, http.MethodPut, "/dispatch/limits/source/"+t.id, object{"maxActive": g.MaxActive}, nil)
		}
		return err
	})
}

// cleanUp removes what setUp made, as far as it came, and closes what would otherwise raise alerts.
func (r *run) cleanUp(ctx context.Context) error {
	if r.Keep {
		fmt.Fprintf(r.Progress, "What starts with %s is kept in Weir.\n", r.name)
		return nil
	}
	remove := func(path string) error {
		err := r.admin(ctx, http.MethodDelete, path, nil, nil)
		if refusal, ok := errors.AsType[*client.Refusal](err); ok && refusal.Status == http.StatusNotFound {
			return nil
		}
		return err
	}
	err := r.eachTenant(func(t *tenant) (err error) {
		if t.tokenID == "" {
			return nil
		}
		revoked := remove("/tokens/" + t.tokenID)
		// An event can slip from one status to another while they are being discarded.
		for range 3 {
			open := object{"source": t.id, "status": "pending,processing,failed,unknown,expired", "force": true, "note": "The load test has ended"}
			if err = cmp.Or(r.admin(ctx, http.MethodPost, "/events/discard", open, nil), remove("/sources/"+t.id)); err == nil {
				break
			}
		}
		return cmp.Or(revoked, err)
	})
	return cmp.Or(err, r.closeActions(ctx), remove("/reconcilers/"+r.name), remove("/providers/"+r.name))
}

func (r *run) closeActions(ctx context.Context) error {
	for {
		var list page.List[struct{ ID string }]
		err := r.admin(ctx, http.MethodGet, "/actions?pageSize=100&status=review,processing,pending&action="+r.name, nil, &list)
		if err != nil || len(list.Data) == 0 {
			return err
		}
		for _, action := range list.Data {
			resolution := object{"outcome": "failed", "force": true, "note": "The load test has ended"}
			if err := r.admin(ctx, http.MethodPost, "/actions/"+action.ID+"/resolve", resolution, nil); err != nil {
				return err
			}
		}
	}
}

func (r *run) count(ctx context.Context, query string) (int, error) {
	var list page.List[struct{}]
	err := r.admin(ctx, http.MethodGet, query+"&pageSize=1", nil, &list)
	return list.Pagination.TotalItems, err
}

// open is the run's work that has not ended well.
type open struct {
	event.Tally
	unknownActions int
}

// none reports whether nothing is left that could still end by itself.
func (o open) none() bool { return o.Pending+o.Processing+o.unknownActions == 0 }

func (o open) String() string {
	var reasons []string
	for _, reason := range slices.Sorted(maps.Keys(o.WaitingFor)) {
		if n := o.WaitingFor[reason]; n > 0 {
			reasons = append(reasons, fmt.Sprintf("%d for %s", n, reason))
		}
	}
	return fmt.Sprintf("processing %d, in review %d, unknown actions %d, waiting %s",
		o.Processing, o.InReview(), o.unknownActions, cmp.Or(strings.Join(reasons, ", "), "0"))
}

func (r *run) open(ctx context.Context) (o open, err error) {
	var backlog event.Backlog
	if err := r.admin(ctx, http.MethodGet, "/dispatch/backlog", nil, &backlog); err != nil {
		return o, err
	}
	o.WaitingFor = map[string]int{}
	for _, t := range r.tenants {
		own := backlog.Tenants[t.id]
		o.Pending, o.Processing, o.Failed = o.Pending+own.Pending, o.Processing+own.Processing, o.Failed+own.Failed+own.Expired
		o.Unknown += own.Unknown
		for reason, n := range own.WaitingFor {
			o.WaitingFor[reason] += n
		}
	}
	o.unknownActions, err = r.count(ctx, "/actions?status=unknown&action="+r.name)
	return o, err
}

// sample returns the newest of the first and the last tenant's events in some statuses, with their attempts.
func (r *run) sample(ctx context.Context, statuses string, each int) (events []event.Event, err error) {
	for _, t := range slices.Compact([]*tenant{r.tenants[0], r.tenants[len(r.tenants)-1]}) {
		var list page.List[event.Event]
		if err := r.admin(ctx, http.MethodGet, fmt.Sprintf("/events?pageSize=%d&status=%s&source=%s", each, statuses, t.id), nil, &list); err != nil {
			return nil, err
		}
		for _, e := range list.Data {
			if err := r.admin(ctx, http.MethodGet, "/events/"+e.ID.String(), nil, &e); err != nil {
				return nil, err
			} else if len(e.Attempts) > 0 {
				events = append(events, e)
			}
		}
	}
	return events, nil
}

// serviceTimes is how long a workflow held its slot: by the stand-in's own clock, or else for a sample of events by Weir's.
func (r *run) serviceTimes(ctx context.Context) ([]time.Duration, error) {
	if r.Target == "" {
		r.mu.Lock()
		defer r.mu.Unlock()
		return slices.Clone(r.service), nil
	}
	events, err := r.sample(ctx, event.Completed, page.MaxSize)
	var times []time.Duration
	for _, e := range events {
		if e.EndedAt != nil {
			times = append(times, e.EndedAt.Sub(e.Attempts[len(e.Attempts)-1].StartedAt))
		}
	}
	return times, err
}
