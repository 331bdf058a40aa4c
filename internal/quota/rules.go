package quota

import (
	"context"
	"maps"
	"slices"

	"github.com/weir-limiter/weir/internal/audit"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/limiter"
	"github.com/weir-limiter/weir/persist"
)

// maxProtected bounds the protected workflows, which every replica reads every second.
const maxProtected = 1000

// FollowRules gives this replica's limiter the stored rules, and returns them.
func (a *Admin) FollowRules(ctx context.Context) (persist.Rules, error) {
	return a.follow(func() (persist.Rules, error) { return a.store.Rules(ctx) })
}

func (a *Admin) editRules(ctx context.Context, edit func(*persist.Rules) (audit.Change, error)) (persist.Rules, error) {
	return a.follow(func() (persist.Rules, error) { return a.store.EditRules(ctx, edit) })
}

func (a *Admin) follow(read func() (persist.Rules, error)) (persist.Rules, error) {
	a.following.Lock()
	defer a.following.Unlock()
	rules, err := read()
	if err == nil {
		a.obey(rules)
	}
	return rules, err
}

func (a *Admin) obey(rules persist.Rules) {
	if a.killed {
		rules.Mode = limiter.Off
	}
	a.limiter.SetRules(rules.ForLimiter())
}

// Killed reports whether this replica's environment has turned enforcement off, whatever mode is stored.
func (a *Admin) Killed() bool { return a.killed }

// SetMode says how far limits are enforced.
func (a *Admin) SetMode(ctx context.Context, mode limiter.Mode) (persist.Rules, error) {
	if mode != limiter.Enforce && mode != limiter.Monitor && mode != limiter.Off {
		return persist.Rules{}, problem.Invalid("mode", "must be enforce, monitor or off")
	}
	return a.editRules(ctx, func(rules *persist.Rules) (audit.Change, error) {
		change := audit.Change{Action: "enforcement.update", Target: "enforcement", Before: rules.Mode, After: mode}
		rules.Mode = mode
		return change, nil
	})
}

// SetDefaults changes the defaults of the project types that updates names. Nil removes one.
func (a *Admin) SetDefaults(ctx context.Context, updates map[string]*Update) (persist.Rules, error) {
	for _, projectType := range persist.ProjectTypes {
		if u := updates[projectType]; u != nil {
			if err := u.Validate(); err != nil {
				return persist.Rules{}, problem.Within(projectType, err)
			}
		}
	}
	return a.editRules(ctx, func(rules *persist.Rules) (audit.Change, error) {
		before := maps.Clone(rules.Defaults)
		for _, projectType := range persist.ProjectTypes {
			if u, named := updates[projectType]; u != nil {
				after := u.over(persist.RateLimit{Limits: before[projectType].Limits, Stop: before[projectType].Stop})
				rules.Defaults[projectType] = persist.Default{Limits: after.Limits, Stop: after.Stop}
			} else if named {
				delete(rules.Defaults, projectType)
			}
		}
		return audit.Change{Action: "defaults.update", Target: "defaults", Before: before, After: rules.Defaults}, nil
	})
}

// Protect says whether a workflow's runs are let through whatever its project's limits.
func (a *Admin) Protect(ctx context.Context, workflow string, protect bool) error {
	if workflow == "" {
		return problem.Invalid("workflowId", "is required")
	} else if err := problem.CheckText("workflowId", workflow, limiter.MaxFieldLength); err != nil {
		return err
	}
	_, err := a.editRules(ctx, func(rules *persist.Rules) (audit.Change, error) {
		at, was := slices.BinarySearch(rules.Protected, workflow)
		switch {
		case !protect && !was:
			return audit.Change{}, problem.NotFound("Protected workflow")
		case !protect:
			rules.Protected = slices.Delete(rules.Protected, at, at+1)
		case !was && len(rules.Protected) >= maxProtected:
			return audit.Change{}, problem.New(problem.KindConflict, "At most %d workflows can be protected", maxProtected)
		case !was:
			rules.Protected = slices.Insert(rules.Protected, at, workflow)
		}
		return audit.Change{Action: "protected-workflow.update", Target: workflow, Before: was, After: protect}, nil
	})
	return err
}
