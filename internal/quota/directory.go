package quota

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/limiter"
	"github.com/weir-limiter/weir/persist"
)

// directory is this replica's copy of the known projects. Lists are cut from it,
// so a page costs the same however many there are, and outlives Postgres.
type directory struct {
	turn   chan struct{} // held while following Postgres
	cursor persist.Cursor
	view   atomic.Pointer[view]

	mu   sync.RWMutex
	byID map[string]*entry
}

// view is the listed projects by name, for each type and for "", which is all of them. It never changes.
type view map[string][]*entry

type entry struct {
	persist.Project
	// folded is the name and the id in lower case, with NUL between them.
	folded string
}

func (e *entry) name() string { return cmp.Or(e.Name, e.ID) }

func compareEntries(a, b *entry) int {
	if order := strings.Compare(a.folded, b.folded); order != 0 {
		return order
	}
	return strings.Compare(a.ID, b.ID)
}

// FollowDirectory brings this replica's copy of the directory up to date.
func (a *Admin) FollowDirectory(ctx context.Context) error {
	d := &a.directory
	select {
	case d.turn <- struct{}{}:
		defer func() { <-d.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	projects, whole, err := a.store.DirectoryChanges(ctx, &d.cursor)
	if err == nil {
		d.apply(projects, whole)
	}
	return err
}

func (d *directory) apply(projects []persist.Project, whole bool) {
	old := (*d.view.Load())[""]
	var added []*entry
	replaced := map[*entry]bool{}
	d.mu.Lock()
	if whole {
		d.byID, old = make(map[string]*entry, len(projects)), nil
	}
	for _, p := range projects {
		if held, ok := d.byID[p.ID]; ok && held.Project == p {
			continue
		} else if ok {
			replaced[held] = true
		}
		e := &entry{Project: p}
		e.folded = strings.ToLower(e.name() + "\x00" + p.ID)
		if d.byID[p.ID] = e; p.Listed {
			added = append(added, e)
		}
	}
	d.mu.Unlock()
	if !whole && len(added)+len(replaced) == 0 {
		return
	}

	slices.SortFunc(added, compareEntries)
	all := make([]*entry, 0, len(old)+len(added))
	for _, e := range added {
		at, _ := slices.BinarySearchFunc(old, e, compareEntries)
		all, old = append(append(all, old[:at]...), e), old[at:]
	}
	all = slices.DeleteFunc(append(all, old...), func(e *entry) bool { return replaced[e] })
	next := view{"": all}
	for _, projectType := range persist.ProjectTypes {
		next[projectType] = filter(all, func(e *entry) bool { return e.Type == projectType })
	}
	d.view.Store(&next)
}

func filter(entries []*entry, keep func(*entry) bool) (kept []*entry) {
	for _, e := range entries {
		if keep(e) {
			kept = append(kept, e)
		}
	}
	return kept
}

func (d *directory) find(id string) *entry {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.byID[id]
}

// The bounds of a directory's text, in characters.
const (
	maxInstanceLength = 100
	maxNameLength     = 1000
	maxTenantLength   = 100
)

// PutDirectory replaces what is known of one n8n instance's projects.
func (a *Admin) PutDirectory(ctx context.Context, instance string, projects []persist.Project) error {
	if err := problem.CheckText("instance", instance, maxInstanceLength); err != nil {
		return err
	}
	seen := make(map[string]bool, len(projects))
	for i, p := range projects {
		err := cmp.Or(problem.CheckText("id", p.ID, limiter.MaxProjectLength), problem.CheckText("name", p.Name, maxNameLength), CheckType("type", p.Type))
		switch {
		case p.ID == "":
			err = problem.Invalid("id", "is required")
		case seen[p.ID]:
			err = problem.Invalid("id", "is listed twice")
		case p.WorkflowCount < 0:
			err = problem.Invalid("workflowCount", "must not be negative")
		}
		if seen[p.ID] = true; err != nil {
			return problem.InItem("projects", i, err)
		}
	}
	return a.store.PutDirectory(ctx, instance, projects)
}

// CheckType refuses a project type that is neither empty nor one of n8n's.
func CheckType(field, projectType string) error {
	if projectType != "" && !slices.Contains(persist.ProjectTypes, projectType) {
		return problem.Invalid(field, "must be personal or team")
	}
	return nil
}

// SetTenant names the tenant that a project belongs to, or with nil, none.
func (a *Admin) SetTenant(ctx context.Context, project string, tenant *string) error {
	if tenant != nil && *tenant == "" {
		return problem.Invalid("tenantId", "must not be empty; null clears it")
	} else if tenant != nil {
		if err := problem.CheckText("tenantId", *tenant, maxTenantLength); err != nil {
			return err
		}
	}
	return a.onProject(ctx, project, func() error { return a.store.SetTenant(ctx, project, tenant) })
}
