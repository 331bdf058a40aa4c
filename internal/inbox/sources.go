package inbox

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/weir-limiter/weir/internal/catalog"
	"github.com/weir-limiter/weir/internal/dispatch"
	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/page"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/source"
)

// Source is a source as admins see it: without its secrets, and with how it is doing.
type Source struct {
	Name string `json:"name"`
	// URL is what to give the sender.
	URL string `json:"url"`
	catalog.Shown
	Status    SourceStatus `json:"status"`
	CreatedAt time.Time    `json:"createdAt"`
	UpdatedAt time.Time    `json:"updatedAt"`
}

// SourceStatus says whether a source's events flow, and what to do if not.
type SourceStatus struct {
	// State is ok, locked, draining, or what its events wait for: paused, repair, breaker or quota.
	State  string `json:"state"`
	Advice string `json:"advice,omitempty"`
	// Reason is the code of the failure behind a repair or a breaker.
	Reason  string    `json:"reason,omitempty"`
	Since   time.Time `json:"since,omitzero"`
	ProbeAt time.Time `json:"probeAt,omitzero"`
	// ProjectID is the project whose quota its events wait for, as set or as the hook has told.
	ProjectID string `json:"projectId,omitempty"`
	// Unconfirmed says that n8n answers before the workflow runs, and that no hook follows the run.
	Unconfirmed bool `json:"unconfirmed"`
}

// The states of a source that are not something that an event waits for.
const (
	StateOK       = "ok"
	StateLocked   = "locked"
	StateDraining = "draining"
)

var advice = map[string]string{
	event.ForRate:    "Its events are released as fast as its provider's budget allows.",
	StateLocked:      "Its secrets cannot be decrypted. Add the key that encrypted them to WEIR_ENCRYPTION_KEY, or set the source again with its secrets.",
	event.ForRepair:  "Its target refuses deliveries or redirects them. Check target.url and target.headers against the workflow's Webhook node.",
	event.ForBreaker: "Its target is failing. Check that n8n is up and that the workflow is published; deliveries resume by themselves.",
	event.ForQuota:   "Its project has reached a hard limit. Its events flow when the limit resets or is raised.",
}

// budgetAdvice goes by a hold's reason.
var budgetAdvice = map[string]string{
	dispatch.ProviderThrottled: "Its provider has told this tenant to wait. Events flow again when that time is over.",
	dispatch.ProviderFailing:   "Its provider keeps answering 5xx. One event is let through now and then, and all once the provider is well.",
	dispatch.RedisAway:         "Redis is away, so its provider's budget cannot be kept. Events wait until Redis is back.",
}

const unconfirmedAdvice = "n8n answers before the workflow runs, so failures are hidden and limits do not hold. " +
	"Set the Webhook node to respond when the last node finishes, or install Weir's hook."

// PutSource creates or replaces a source, and returns it.
func (in *Inbox) PutSource(ctx context.Context, name string, spec source.Spec) (Source, error) {
	if err := in.Catalog.PutSource(ctx, name, spec); err != nil {
		return Source{}, err
	}
	return in.Source(ctx, name)
}

// Source returns one source.
func (in *Inbox) Source(ctx context.Context, name string) (Source, error) {
	snapshot, err := in.Catalog.Current(ctx)
	if err != nil {
		return Source{}, err
	}
	if snapshot.Sources[name] == nil {
		return Source{}, problem.NotFound("Source")
	}
	shown, err := in.show(ctx, snapshot, []string{name})
	if err != nil {
		return Source{}, err
	}
	return shown[0], nil
}

// Sources returns one page of sources by name. An empty tenant means every tenant.
func (in *Inbox) Sources(ctx context.Context, tenant string, p page.Request) (page.List[Source], error) {
	snapshot, err := in.Catalog.Current(ctx)
	if err != nil {
		return page.List[Source]{}, err
	}
	names := slices.DeleteFunc(snapshot.Names(), func(name string) bool { return tenant != "" && snapshot.Sources[name].TenantID != tenant })
	shown, err := in.show(ctx, snapshot, page.Cut(p, names).Data)
	return page.Of(p, shown, len(names)), err
}

func (in *Inbox) show(ctx context.Context, snapshot *catalog.Snapshot, names []string) ([]Source, error) {
	holds, err := in.Dispatcher.Holds(ctx, names)
	if err != nil {
		return nil, err
	}
	shown := make([]Source, len(names))
	for i, name := range names {
		src := snapshot.Sources[name]
		shown[i] = Source{
			Name: name, URL: cmp.Or(in.opts.PublicURL, in.opts.IngressURL) + "/in/" + name, Shown: catalog.Show(src.Spec, src.Hidden),
			Status: statusOf(snapshot, src, holds.Of(name, src.Class)), CreatedAt: src.CreatedAt, UpdatedAt: src.UpdatedAt,
		}
	}
	return shown, nil
}

func statusOf(snapshot *catalog.Snapshot, src *source.Source, hold dispatch.Hold) SourceStatus {
	s := SourceStatus{
		State: hold.For, Reason: hold.Reason, Since: hold.Since, ProbeAt: hold.ProbeAt,
		ProjectID: src.Project(), Unconfirmed: src.Learned.Unconfirmed,
	}
	switch {
	case src.Locked != nil:
		s.State = StateLocked
	case s.State != "":
	case snapshot.Has(catalog.DrainOnly, src, src.Class):
		s.State = StateDraining
	default:
		s.State = StateOK
	}
	if s.Advice = cmp.Or(budgetAdvice[s.Reason], advice[s.State]); s.Advice == "" && s.Unconfirmed {
		s.Advice = unconfirmedAdvice
	}
	return s
}
