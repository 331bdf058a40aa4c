package console

import (
	"context"

	"github.com/weir-limiter/weir/internal/actions"
	paging "github.com/weir-limiter/weir/internal/page"
)

func (c *console) routeActions() {
	c.route("/actions/{id}", page{template: "action", section: "review", show: showAction, forms: forms{
		"resolve": func(r *request) error {
			_, err := r.Actions.Resolve(r.ctx, r.PathValue("id"), actions.Resolution{Outcome: r.text("outcome"), Note: r.text("note")})
			return r.done(err, "Action resolved.")
		},
		"assign": func(r *request) error {
			_, err := r.Actions.Assign(r.ctx, r.PathValue("id"), r.text("owner"))
			return r.done(err, "Owner saved.")
		},
	}})
}

func showAction(r *request) (data, error) {
	a, err := r.Actions.Get(r.ctx, r.PathValue("id"))
	return data{"Action": a}, err
}

// actions returns the page of actions that the template "actions" shows.
func (r *request) actions(f actions.Filter) *paging.List[actions.Action] {
	return known(r, func(ctx context.Context) (paging.List[actions.Action], error) {
		return r.Actions.List(ctx, f, r.pageOf("actions", shortList))
	})
}
