package api

import (
	"cmp"
	"context"

	"github.com/gin-gonic/gin"
	"golang.org/x/sync/semaphore"

	"github.com/weir-limiter/weir/internal/history"
	"github.com/weir-limiter/weir/internal/jsonin"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/signin"
	"github.com/weir-limiter/weir/persist"
)

const (
	maxDirectoryBody  = 128 << 20
	maxDirectoryItems = 2_000_000
)

func (s *server) routeDirectory(r routes) {
	// Snapshots wait their turn, so that together they hold no more memory than one of the largest.
	room := semaphore.NewWeighted(maxDirectoryBody)
	r.hook.PUT("/directory", s.handleWithin(longTimeout, func(ctx context.Context, c *gin.Context) (any, error) {
		size := c.Request.ContentLength
		if size < 0 || size > maxDirectoryBody {
			size = maxDirectoryBody
		}
		if room.Acquire(ctx, size) != nil {
			return nil, problem.New(problem.KindUnavailable, "Other directories are being stored; try again shortly")
		}
		defer room.Release(size)
		return nil, s.putDirectory(ctx, c)
	}))
}

func (s *server) putDirectory(ctx context.Context, c *gin.Context) error {
	var snapshot struct {
		Instance  string                        `json:"instance"`
		Projects  jsonin.List[persist.Project]  `json:"projects"`
		Workflows jsonin.List[history.Workflow] `json:"workflows"`
		Users     jsonin.List[signin.User]      `json:"users"`
	}
	snapshot.Projects.Max, snapshot.Workflows.Max, snapshot.Users.Max = maxDirectoryItems, maxDirectoryItems, maxDirectoryItems
	if err := decodeUpTo(c, maxDirectoryBody, &snapshot); err != nil {
		return err
	} else if snapshot.Projects.Items == nil {
		return problem.Invalid("projects", "is required")
	}
	instance, workflows, users := cmp.Or(snapshot.Instance, "default"), snapshot.Workflows.Items, snapshot.Users.Items
	err := cmp.Or(history.CheckWorkflows(workflows), signin.CheckUsers(users))
	if err == nil {
		err = s.Quotas.PutDirectory(ctx, instance, snapshot.Projects.Items)
	}
	if err == nil && users != nil {
		err = s.Users.Put(ctx, instance, users)
	}
	if err != nil {
		return err
	}
	return s.History.NameWorkflows(ctx, workflows)
}
