// Package heartbeat knows whether limits are still enforced: it keeps the last
// heartbeat of each n8n process and of each replica, takes the runs that a hook
// let through unchecked into history, and names what needs attention.
package heartbeat

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weir-limiter/weir/internal/history"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/limiter"
)

// Registry is one replica's way to the heartbeats, which all replicas share.
type Registry struct {
	pool    *pgxpool.Pool
	limiter *limiter.Limiter
	replica string
	refused atomic.Pointer[refusal]
}

// NewRegistry returns the Registry of the replica that decides with l.
func NewRegistry(pool *pgxpool.Pool, l *limiter.Limiter) *Registry {
	return &Registry{pool: pool, limiter: l, replica: rand.Text()}
}

// Identity is what an n8n process says of itself.
type Identity struct {
	ID             string `json:"process"` // new with every start
	Instance       string `json:"instance"`
	Role           string `json:"role"`
	Host           string `json:"host"`
	N8nVersion     string `json:"n8nVersion"`
	HookVersion    string `json:"hookVersion"`
	DurableCursors bool   `json:"durableCursors"`
	Enforcing      bool   `json:"enforcing"`
	Stopping       bool   `json:"stopping"`
}

// Unchecked is runs that a hook let through without an answer from Weir.
type Unchecked struct {
	Project  string    `json:"projectId"`
	Workflow string    `json:"workflowId"`
	Mode     string    `json:"mode"`
	At       time.Time `json:"at"`
	Runs     int64     `json:"runs"`
}

const (
	maxTextLength = 255
	maxRuns       = 1_000_000_000
)

func (id Identity) validate() error {
	if id.ID == "" {
		return problem.Invalid("process", "is required")
	}
	check := func(field, text string) error { return problem.CheckText(field, text, maxTextLength) }
	return cmp.Or(check("process", id.ID), check("instance", id.Instance), check("role", id.Role), check("host", id.Host),
		check("n8nVersion", id.N8nVersion), check("hookVersion", id.HookVersion))
}

// A process that has said it is stopping stays so, even if an earlier heartbeat arrives late.
const beatSQL = `
	INSERT INTO weir_processes AS p (process, instance, role, host, n8n_version, hook_version, durable_cursors, enforcing, stopping, unchecked)
	VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
	ON CONFLICT (process) DO UPDATE SET last_seen = now(), stopping = p.stopping OR excluded.stopping, unchecked = p.unchecked + excluded.unchecked`

// Beat stores a heartbeat. The unchecked runs count once, however often a process sends them under the same sequence.
func (r *Registry) Beat(ctx context.Context, id Identity, sequence int64, unchecked []Unchecked) error {
	tallies, total, err := r.tally(unchecked)
	if err = cmp.Or(id.validate(), err); err != nil {
		return err
	}
	err = pgx.BeginFunc(ctx, r.pool, func(tx pgx.Tx) error {
		if total > 0 {
			if added, err := history.Add(ctx, tx, "hook "+id.ID, sequence, tallies); err != nil {
				return err
			} else if !added {
				total = 0
			}
		}
		_, err := tx.Exec(ctx, beatSQL, id.ID, cmp.Or(id.Instance, "default"), id.Role, id.Host, id.N8nVersion, id.HookVersion,
			id.DurableCursors, id.Enforcing, id.Stopping, total)
		return err
	})
	if err != nil {
		return fmt.Errorf("store heartbeat: %w", err)
	}
	return nil
}

// tally leaves out the runs that would not have counted. Those of no usable project
// show only in the total: refusing them would stop the hook's heartbeats for good.
func (r *Registry) tally(unchecked []Unchecked) (tallies history.Tallies, total int64, err error) {
	tallies = history.Tallies{}
	today := r.limiter.Today()
	for i, u := range unchecked {
		switch run := (limiter.Run{Project: u.Project, Workflow: u.Workflow}); {
		case u.Runs < 1 || u.Runs > maxRuns:
			return nil, 0, problem.InItem("unchecked", i, problem.Invalid("runs", "must be between 1 and %d", maxRuns))
		case u.At.Unix() < 0:
			return nil, 0, problem.InItem("unchecked", i, problem.Invalid("at", "must be an instant such as 2027-01-04T07:00:00Z"))
		case r.limiter.IsExempt(u.Mode):
			continue
		case u.Project != "" && run.Validate() == nil:
			day := min(limiter.DayOf(u.At, r.limiter.Zone()), today)
			tallies.At(history.Key{Project: u.Project, Day: day, Workflow: u.Workflow}).FailedOpen += u.Runs
		}
		total += u.Runs
	}
	return tallies, total, nil
}
