package quota

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/limiter"
	"github.com/weir-limiter/weir/persist"
)

// MaxLimit is the highest limit for each period.
var MaxLimit = limiter.Limits{limiter.Daily: 1_000_000, limiter.Weekly: 1_000_000, limiter.Monthly: 10_000_000, limiter.Yearly: 100_000_000}

const maxCommentLength = 2000

// LimitField returns the name that a period's limit has in the API and in files.
func LimitField(p limiter.Period) string { return p.String() + "RateLimit" }

// LimitFields is limits as the API shows them. Nil is no limit.
type LimitFields struct {
	Daily   *int64 `json:"dailyRateLimit"`
	Weekly  *int64 `json:"weeklyRateLimit"`
	Monthly *int64 `json:"monthlyRateLimit"`
	Yearly  *int64 `json:"yearlyRateLimit"`
}

// FieldsOf returns limits as the API shows them.
func FieldsOf(limits limiter.Limits) LimitFields {
	var fields [len(limiter.Periods)]*int64
	for p, limit := range limits {
		fields[p] = &limit
	}
	return LimitFields{fields[limiter.Daily], fields[limiter.Weekly], fields[limiter.Monthly], fields[limiter.Yearly]}
}

// Of returns one period's limit.
func (f LimitFields) Of(p limiter.Period) *int64 {
	return [...]*int64{limiter.Daily: f.Daily, limiter.Weekly: f.Weekly, limiter.Monthly: f.Monthly, limiter.Yearly: f.Yearly}[p]
}

// Update is new limits for a project, or for a type's default.
type Update struct {
	// Limits has an entry for each period that changes. Nil removes its limit.
	Limits map[limiter.Period]*int64
	// Stop, if nil, stays as it is, or is a hard stop where there was none.
	Stop *persist.Stop
	// Comment replaces the project's comment, unless KeepComment is set.
	Comment     *string
	KeepComment bool
}

// Validate reports the first field that is out of bounds.
func (u Update) Validate() error {
	for _, p := range limiter.Periods {
		if limit := u.Limits[p]; limit != nil && (*limit < 0 || *limit > MaxLimit[p]) {
			return problem.Invalid(LimitField(p), "must be between 0 and %d, or null", MaxLimit[p])
		}
	}
	if u.Stop != nil && *u.Stop != persist.HardStop && *u.Stop != persist.SoftStop {
		return problem.Invalid("stopBehavior", "must be hard_stop or soft_stop")
	}
	return checkComment("lastAdminComment", u.Comment)
}

func checkComment(field string, comment *string) error {
	if comment == nil {
		return nil
	}
	return problem.CheckText(field, *comment, maxCommentLength)
}

// over returns what results when u is applied to before.
func (u Update) over(before persist.RateLimit) *persist.RateLimit {
	after := &persist.RateLimit{Limits: limiter.Limits{}, Stop: cmp.Or(*cmp.Or(u.Stop, &before.Stop), persist.HardStop), Comment: u.Comment}
	maps.Copy(after.Limits, before.Limits)
	for p, limit := range u.Limits {
		if delete(after.Limits, p); limit != nil {
			after.Limits[p] = *limit
		}
	}
	if u.KeepComment {
		after.Comment = before.Comment
	}
	return after
}

// inherited returns what holds for a project that has no limits of its own.
func inherited(policy limiter.Policy) *persist.RateLimit {
	if policy.Soft {
		return &persist.RateLimit{Limits: policy.Limits, Stop: persist.SoftStop}
	}
	return &persist.RateLimit{Limits: policy.Limits, Stop: persist.HardStop}
}

// RateLimit is a project's own limits as the API shows them.
type RateLimit struct {
	ProjectID string `json:"projectId"`
	LimitFields
	LastAdminComment *string      `json:"lastAdminComment"`
	StopBehavior     persist.Stop `json:"stopBehavior"`
	CreatedAt        string       `json:"createdAt"`
	UpdatedAt        string       `json:"updatedAt"`
}

func milliseconds(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// SetLimits gives a project limits of its own. What u leaves out stays
// as it is, also where it came from a default. applied reports whether Redis has them yet.
func (a *Admin) SetLimits(ctx context.Context, project string, u Update) (stored RateLimit, applied bool, err error) {
	if err := u.Validate(); err != nil {
		return stored, false, err
	}
	var rows map[string]*persist.RateLimit
	err = a.onProject(ctx, project, func() error {
		states, err := a.store.Load(ctx, []limiter.Query{{Project: project, Day: a.limiter.Today()}})
		if err != nil {
			return err
		}
		rows, err = a.store.EditRateLimits(ctx, []string{project}, func(_ string, before *persist.RateLimit) *persist.RateLimit {
			return u.over(*cmp.Or(before, inherited(states[0].Policy)))
		})
		return err
	})
	if err != nil {
		return stored, false, err
	}
	row := rows[project]
	stored = RateLimit{project, FieldsOf(row.Limits), row.Comment, row.Stop, milliseconds(row.CreatedAt), milliseconds(row.UpdatedAt)}
	return stored, a.push(ctx, project), nil
}

// ClearLimits returns a project to the default of its type.
func (a *Admin) ClearLimits(ctx context.Context, project string) (applied bool, err error) {
	err = a.onProject(ctx, project, func() error {
		_, err := a.store.EditRateLimits(ctx, []string{project}, func(string, *persist.RateLimit) *persist.RateLimit { return nil })
		return err
	})
	return err == nil && a.push(ctx, project), err
}
