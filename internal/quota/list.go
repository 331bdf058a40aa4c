package quota

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/weir-limiter/weir/internal/page"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/limiter"
	"github.com/weir-limiter/weir/persist"
)

const (
	maxSearchLength = 200
	// readTimeout is how long a list waits for Postgres before it answers without it.
	readTimeout = 2 * time.Second
)

// Filter narrows the list of projects. Its zero value matches all of them.
type Filter struct {
	Search string // a substring of the name or id, in any case
	Type   string
	State  string // one of States
	Sort   string // ByName unless it is ByShare
	// Only, unless nil, is the projects that the caller may see. They then come without admins' comments.
	Only []string
}

// List is one page of projects.
type List struct {
	page.List[Item]
	// Degraded means that a store did not answer, so values may be old or missing.
	Degraded bool `json:"degraded,omitempty"`
	// RankedAt, unless it is zero, is when the projects were sorted by share or by state. Their values are live all the same.
	RankedAt time.Time `json:"rankedAt,omitzero"`
}

// List returns one page of projects, with live counts. It answers even with both stores down.
func (a *Admin) List(ctx context.Context, f Filter, p page.Request) (List, error) {
	if err := cmp.Or(problem.CheckText("search", f.Search, maxSearchLength), CheckType("type", f.Type), f.checkRanking()); err != nil {
		return List{}, err
	}
	stale := a.followBriefly(ctx)
	matches := (*a.directory.view.Load())[f.Type]
	if f.Only != nil {
		matches = nil
		for _, id := range f.Only {
			if e := a.directory.find(id); e != nil && e.Listed && (f.Type == "" || e.Type == f.Type) {
				matches = append(matches, e)
			}
		}
		slices.SortFunc(matches, compareEntries)
		matches = slices.Compact(matches)
	}
	matches, rankedAt, err := a.ranked(ctx, f, f.search(matches))
	if err != nil {
		return List{}, err
	}
	entries := page.Cut(p, matches)
	items, err := a.items(ctx, entries.Data)
	if f.Only != nil {
		for i := range items {
			items[i].LastAdminComment = nil
		}
	}
	return List{page.Of(p, items, len(matches)), a.degraded(cmp.Or(stale, err)), rankedAt}, nil
}

func (f Filter) search(entries []*entry) []*entry {
	if f.Search == "" {
		return entries
	}
	search := strings.ToLower(f.Search)
	return filter(entries, func(e *entry) bool { return strings.Contains(e.folded, search) })
}

// Get returns one project as List shows it.
func (a *Admin) Get(ctx context.Context, project string) (Item, error) {
	e, stale, err := a.find(ctx, project)
	if err != nil {
		return Item{}, err
	}
	items, err := a.items(ctx, []*entry{e})
	items[0].Degraded = a.degraded(cmp.Or(stale, err))
	return items[0], nil
}

// find looks a project up in the directory. stale is why the directory may be out of date.
func (a *Admin) find(ctx context.Context, project string) (e *entry, stale, err error) {
	err = a.onProject(ctx, project, func() error {
		stale = a.followBriefly(ctx)
		if e = a.directory.find(project); e == nil {
			return cmp.Or(stale, persist.ErrUnknownProject)
		}
		return nil
	})
	return e, stale, err
}

func (a *Admin) followBriefly(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return a.FollowDirectory(ctx)
}

func (a *Admin) degraded(err error) bool {
	if err != nil {
		a.quiet.Warn("list", "listing projects without a store", "error", err)
	}
	return err != nil
}

// items describes the projects as well as the stores that answer allow.
func (a *Admin) items(ctx context.Context, entries []*entry) ([]Item, error) {
	projects := idsOf(entries)
	standings, err := a.limiter.Standings(ctx, projects)
	var own map[string]*persist.RateLimit
	if !errors.Is(err, limiter.ErrStore) {
		ctx, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		var failed error
		own, failed = a.store.RateLimits(ctx, projects)
		err = cmp.Or(err, failed)
	}
	periods := PeriodsAt(a.limiter.Now(), a.limiter.Zone())
	items := make([]Item, len(entries))
	for i, e := range entries {
		items[i] = newItem(e, &standings[i], own[e.ID], periods)
	}
	return items, err
}
