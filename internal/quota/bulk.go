package quota

import (
	"cmp"
	"context"

	"github.com/weir-limiter/weir/limiter"
	"github.com/weir-limiter/weir/persist"
)

// Holding is a project with the limits that it has.
type Holding struct {
	*persist.Project
	// Own is nil if Default applies.
	Own     *persist.RateLimit
	Default *persist.RateLimit
}

// With returns the limits of its own that the project would have after u.
func (h Holding) With(u Update) *persist.RateLimit { return u.over(*cmp.Or(h.Own, h.Default)) }

// Holdings returns those of the projects that are known, in the order given, or with none given, every listed project by name.
func (a *Admin) Holdings(ctx context.Context, projects ...string) ([]Holding, error) {
	rules, err := a.store.Rules(ctx)
	if err = cmp.Or(err, a.FollowDirectory(ctx)); err != nil {
		return nil, err
	}
	var entries []*entry
	var own map[string]*persist.RateLimit
	if len(projects) == 0 {
		entries = (*a.directory.view.Load())[""]
		own, err = a.store.AllRateLimits(ctx)
	} else {
		for _, project := range projects {
			if e := a.directory.find(project); e != nil {
				entries = append(entries, e)
			}
		}
		own, err = a.store.RateLimits(ctx, projects)
	}
	if err != nil {
		return nil, err
	}
	policies, defaults := rules.ForLimiter().Defaults, map[string]*persist.RateLimit{"": inherited(limiter.Policy{})}
	for _, projectType := range persist.ProjectTypes {
		defaults[projectType] = inherited(policies[projectType])
	}
	holdings := make([]Holding, len(entries))
	for i, e := range entries {
		holdings[i] = Holding{&e.Project, own[e.ID], defaults[e.Type]}
	}
	return holdings, nil
}

// EditAll gives distinct, known projects the limits that edit returns, all or none.
// Nil, in or out, stands for no limits of its own. applied reports whether Redis has them yet.
func (a *Admin) EditAll(ctx context.Context, projects []string, edit func(project string, before *persist.RateLimit) *persist.RateLimit,
) (applied bool, err error) {
	_, err = a.store.EditRateLimits(ctx, projects, edit)
	return err == nil && a.push(ctx, projects...), err
}

func idsOf(entries []*entry) []string {
	ids := make([]string, len(entries))
	for i, e := range entries {
		ids[i] = e.ID
	}
	return ids
}
