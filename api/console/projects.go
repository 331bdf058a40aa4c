package console

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/weir-limiter/weir/internal/audit"
	"github.com/weir-limiter/weir/internal/history"
	paging "github.com/weir-limiter/weir/internal/page"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/quota"
	"github.com/weir-limiter/weir/limiter"
	"github.com/weir-limiter/weir/persist"
)

// shortList is the size of a list that shares its page with others.
const shortList = 8

func (c *console) routeProjects() {
	c.route("/projects", page{template: "projects", section: "projects", members: true, show: showProjects})
	c.route("/projects/{id}", page{template: "project", section: "projects", members: true, show: showProject, forms: forms{
		"limits": setLimits, "clear-limits": clearLimits, "top-up": addTopUp, "remove-top-up": removeTopUp,
	}})
}

func showProjects(r *request) (data, error) {
	filter := quota.Filter{Search: r.asked("search"), Type: r.asked("type"), State: r.asked("state"), Sort: cmp.Or(r.asked("sort"), quota.ByShare)}
	if !r.Admin() {
		filter.Only = append([]string{}, r.Caller.Projects...)
	}
	list, err := r.Quotas.List(r.ctx, filter, r.pageOf("page", paging.DefaultSize))
	return data{"List": list, "Filter": filter, "States": quota.States}, err
}

func showProject(r *request) (data, error) {
	id := r.PathValue("id")
	if !r.Admin() && !slices.Contains(r.Caller.Projects, id) {
		return nil, persist.ErrUnknownProject
	}
	project, err := r.Quotas.Get(r.ctx, id)
	if err != nil {
		return nil, err
	}
	period, now := project.Pressure().Period, r.Quotas.Now()
	_ = period.UnmarshalText([]byte(r.asked("period"))) // anything else leaves the tightest
	usage := project.Usage[period]
	shown := data{"Project": project, "Period": period, "Usage": usage}
	shown["Daily"] = known(r, func(ctx context.Context) (chart, error) {
		days, err := r.History.Usage(ctx, id, limiter.Daily, history.Range{})
		if err != nil {
			return chart{}, err
		}
		return *dailyChart(days, project.Usage[limiter.Daily], now), nil
	})
	if period != limiter.Daily && usage.Limit != nil {
		shown["Running"] = known(r, func(ctx context.Context) (chart, error) {
			days, err := r.History.Usage(ctx, id, limiter.Daily, history.Range{From: usage.Period})
			return *periodChart(period, days, usage, now), err
		})
	}
	shown["Workflows"] = known(r, func(ctx context.Context) (paging.List[history.WorkflowUsage], error) {
		return r.History.Workflows(ctx, id, history.Range{}, r.pageOf("workflows", shortList))
	})
	if r.Admin() {
		shown["Audit"] = r.trail(id)
		shown["TopUps"] = known(r, func(ctx context.Context) (paging.List[persist.TopUp], error) {
			return r.Quotas.TopUps(ctx, id, r.pageOf("top-ups", shortList))
		})
	}
	return shown, nil
}

func (r *request) trail(target string) *paging.List[audit.Entry] {
	return known(r, func(ctx context.Context) (paging.List[audit.Entry], error) {
		return r.Audit.List(ctx, audit.Filter{Target: target}, r.pageOf("audit", shortList))
	})
}

// limits reads the fields of the template "limit fields", whose names start with prefix.
func (r *request) limits(prefix string) (u quota.Update, err error) {
	u = quota.Update{Limits: map[limiter.Period]*int64{}, Stop: new(persist.Stop(r.text(prefix + "stopBehavior")))}
	for _, p := range limiter.Periods {
		if u.Limits[p], err = number[int64](r, prefix+quota.LimitField(p)); err != nil {
			return u, err
		}
	}
	return u, nil
}

// inForce adds to a notice that Redis does not have the change yet.
func inForce(applied bool, notice string) string {
	if applied {
		return notice
	}
	return notice + " It takes effect once Redis answers."
}

func setLimits(r *request) error {
	update, err := r.limits("")
	if err != nil {
		return err
	}
	update.Comment = r.optional("lastAdminComment")
	_, applied, err := r.Quotas.SetLimits(r.ctx, r.PathValue("id"), update)
	return r.done(err, inForce(applied, "Limits saved."))
}

func clearLimits(r *request) error {
	applied, err := r.Quotas.ClearLimits(r.ctx, r.PathValue("id"))
	return r.done(err, inForce(applied, "The project follows the default again."))
}

func addTopUp(r *request) error {
	given, err := number[int64](r, "runs")
	if err != nil {
		return err
	}
	topUp, applied, err := r.Quotas.AddTopUp(r.ctx, r.PathValue("id"), r.text("period"), *cmp.Or(given, new(int64)), r.optional("comment"))
	return r.done(err, inForce(applied, "Added "+plural(topUp.Runs, "run")+" for "+topUp.Period+"."))
}

func removeTopUp(r *request) error {
	id, err := strconv.ParseInt(r.text("id"), 10, 64)
	if err != nil {
		return problem.NotFound("Top-up")
	}
	applied, err := r.Quotas.DeleteTopUp(r.ctx, r.PathValue("id"), id)
	return r.done(err, inForce(applied, "Top-up removed."))
}
