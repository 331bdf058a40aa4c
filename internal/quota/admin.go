// Package quota is the quota service that the API and the commands use: the Gate
// decides runs and keeps their metrics, and Admin lists projects and changes
// their limits in Postgres and then in Redis.
package quota

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/weir-limiter/weir/internal/logs"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/recent"
	"github.com/weir-limiter/weir/limiter"
	"github.com/weir-limiter/weir/persist"
)

// Admin reads and changes quota data.
type Admin struct {
	store   *persist.Store
	flusher *persist.Flusher
	limiter *limiter.Limiter
	// killed is the kill switch of the environment, which outranks the stored mode.
	killed bool
	quiet  logs.Quiet

	directory directory
	ranking   *recent.Value[ranking]
	// following is held from reading the rules until the limiter has them, so that older ones cannot replace newer.
	following sync.Mutex
}

// NewAdmin returns an Admin on store, which may have another pool than the flusher's.
// With killed set, nothing is enforced or counted whatever mode is stored.
func NewAdmin(store *persist.Store, flusher *persist.Flusher, killed bool, log *slog.Logger) *Admin {
	a := &Admin{store: store, flusher: flusher, limiter: flusher.Limiter, killed: killed}
	a.quiet.Logger = log
	a.directory.turn = make(chan struct{}, 1)
	a.directory.view.Store(&view{})
	a.ranking = recent.New(a.rankAll)
	a.obey(persist.Rules{})
	return a
}

// pushTimeout bounds the push of a change that is already stored.
const pushTimeout = time.Minute

// push takes stored policies to Redis, and reports whether they got there. If not, the flusher follows up.
func (a *Admin) push(ctx context.Context, projects ...string) (applied bool) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pushTimeout)
	defer cancel()
	err := a.limiter.Push(ctx, projects, a.flusher.Review)
	if err != nil {
		a.quiet.Warn("push", "a stored change has not reached Redis yet", "error", err)
	}
	return !errors.Is(err, limiter.ErrRedis) && !errors.Is(err, limiter.ErrStore)
}

// onProject runs do, which fails with persist.ErrUnknownProject for a project that is
// not in the directory. Such a project may have a count that is not flushed yet,
// or a row that other software wrote; then it is taken in, and do runs again.
func (a *Admin) onProject(ctx context.Context, project string, do func() error) error {
	if err := problem.CheckText("projectId", project, limiter.MaxProjectLength); err != nil {
		return err
	}
	if err := do(); !errors.Is(err, persist.ErrUnknownProject) {
		return err
	}
	a.push(ctx, project)
	if err := a.store.Adopt(ctx, project); err != nil {
		return err
	}
	return do()
}
