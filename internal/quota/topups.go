package quota

import (
	"context"

	"github.com/weir-limiter/weir/internal/page"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/limiter"
	"github.com/weir-limiter/weir/persist"
)

// AddTopUp gives a project extra runs for the period that key names.
func (a *Admin) AddTopUp(ctx context.Context, project, key string, runs int64, comment *string) (stored persist.TopUp, applied bool, err error) {
	period, first, err := limiter.ParseKey(key)
	switch {
	case err != nil:
		err = problem.Invalid("period", "%v", err)
	case period.Next(first) <= a.limiter.Today():
		err = problem.Invalid("period", "%s has ended; it is now %s", key, period.Key(a.limiter.Today()))
	case runs < 1 || runs > MaxLimit[period]:
		err = problem.Invalid("runs", "must be between 1 and %d", MaxLimit[period])
	default:
		err = checkComment("comment", comment)
	}
	if err != nil {
		return stored, false, err
	}
	err = a.onProject(ctx, project, func() (err error) {
		stored, err = a.store.AddTopUp(ctx, project, limiter.TopUp{Period: period, First: first, Runs: runs}, comment)
		return err
	})
	return stored, err == nil && a.push(ctx, project), err
}

// DeleteTopUp takes a top-up back.
func (a *Admin) DeleteTopUp(ctx context.Context, project string, id int64) (applied bool, err error) {
	err = a.onProject(ctx, project, func() error { return a.store.DeleteTopUp(ctx, project, id) })
	return err == nil && a.push(ctx, project), err
}

// TopUps returns one page of a project's top-ups, newest first.
func (a *Admin) TopUps(ctx context.Context, project string, p page.Request) (page.List[persist.TopUp], error) {
	if _, _, err := a.find(ctx, project); err != nil {
		return page.List[persist.TopUp]{}, err
	}
	return a.store.TopUps(ctx, project, p)
}
