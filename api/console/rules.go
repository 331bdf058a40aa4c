package console

import (
	"github.com/weir-limiter/weir/internal/quota"
	"github.com/weir-limiter/weir/limiter"
	"github.com/weir-limiter/weir/persist"
)

func (c *console) routeRules() {
	all := forms{
		"mode": func(r *request) error {
			rules, err := r.Quotas.SetMode(r.ctx, limiter.Mode(r.text("mode")))
			return r.done(err, "Enforcement is set to "+string(rules.Mode)+".")
		},
		"protect": func(r *request) error {
			return r.done(r.Quotas.Protect(r.ctx, r.text("workflowId"), true), "The workflow is protected.")
		},
		"unprotect": func(r *request) error {
			return r.done(r.Quotas.Protect(r.ctx, r.PostForm.Get("id"), false), "The workflow is no longer protected.")
		},
	}
	for _, projectType := range persist.ProjectTypes {
		all[projectType] = func(r *request) error {
			update, err := r.limits(projectType + ".")
			if err == nil {
				_, err = r.Quotas.SetDefaults(r.ctx, map[string]*quota.Update{projectType: &update})
			}
			return r.done(err, "The default for "+projectType+" projects is saved.")
		}
	}
	c.route("/rules", page{template: "rules", section: "rules", show: showRules, forms: all})
}

func showRules(r *request) (data, error) {
	rules, err := r.Quotas.FollowRules(r.ctx)
	defaults := map[string]data{}
	for _, projectType := range persist.ProjectTypes {
		d := rules.Defaults[projectType]
		defaults[projectType] = data{"Limits": quota.FieldsOf(d.Limits), "Stop": d.Stop}
	}
	return data{"Rules": rules, "Defaults": defaults, "Killed": r.Quotas.Killed()}, err
}
