package catalog

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir-limiter/weir/internal/audit"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/source"
)

// The types of Scope. A provider can have a control, but no limit.
const (
	ScopeGlobal   = "global"
	ScopeTenant   = "tenant"
	ScopeClass    = "class"
	ScopeSource   = "source"
	ScopeProvider = "provider"
)

// The modes of a Control.
const (
	Active    = "active"
	Paused    = "paused"
	DrainOnly = "drain_only"
)

// maxSlots bounds a limit, since every round counts the deliveries in flight.
const maxSlots = 10_000

// Scope names the events that a limit or a control covers.
type Scope struct {
	Type string `json:"scopeType"`
	Key  string `json:"scopeKey"`
}

// Global covers every event.
var Global = Scope{ScopeGlobal, "all"}

func (s Scope) String() string { return s.Type + "/" + s.Key }

// Limit caps the deliveries in flight in a scope.
type Limit struct {
	Scope
	MaxActive *int `json:"maxActive"`
	// Reserved, for a class, is the number of slots that no other class takes.
	Reserved *int `json:"reserved"`
}

// Control pauses or drains a scope.
type Control struct {
	Scope
	Mode      string    `json:"mode"`
	Reason    string    `json:"reason"`
	UpdatedBy string    `json:"updatedBy"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// Sorted lists limits or controls by scope.
func Sorted[T any](byScope map[Scope]T) []T {
	var all []T
	for _, scope := range slices.SortedFunc(maps.Keys(byScope), func(a, b Scope) int { return cmp.Compare(a.String(), b.String()) }) {
		all = append(all, byScope[scope])
	}
	return all
}

func (s Scope) check(types ...string) error {
	if err := source.OneOf("scopeType", s.Type, types...); err != nil {
		return err
	}
	switch s.Type {
	case ScopeGlobal:
		return source.OneOf("scopeKey", s.Key, Global.Key)
	case ScopeClass:
		return source.CheckClass("scopeKey", s.Key)
	case ScopeTenant:
		return source.CheckTenant("scopeKey", s.Key)
	}
	return source.CheckName("scopeKey", s.Key)
}

func (l Limit) check() error {
	switch {
	case l.Reserved != nil && l.Type != ScopeClass:
		return problem.Invalid("reserved", "is only for a class")
	case l.MaxActive == nil && l.Reserved == nil:
		return problem.Invalid("maxActive", "is required")
	case l.MaxActive != nil && (*l.MaxActive < 1 || *l.MaxActive > maxSlots):
		return problem.Invalid("maxActive", "must be between 1 and %d; to stop deliveries, pause the scope", maxSlots)
	case l.Reserved != nil && (*l.Reserved < 0 || *l.Reserved > *cmp.Or(l.MaxActive, new(maxSlots))):
		return problem.Invalid("reserved", "must be between 0 and the class's maxActive")
	}
	return nil
}

// checkReserved refuses limits under which some class could never start.
// It counts the default for live even before a live source exists, since one may be added.
func checkReserved(limits map[Scope]Limit, field string) error {
	after := Snapshot{Limits: limits, hasLive: true}
	reserved := 0
	for _, class := range source.Classes {
		reserved += after.Reserved(class.Name)
	}
	if global, _ := after.MaxActive(Global); reserved >= global {
		return problem.Invalid(field, "would leave no slot for the other classes: %d reserved, of a global limit of %d", reserved, global)
	}
	return nil
}

// Limits lists the limits that are set, and the global one in any case.
func (c *Catalog) Limits(ctx context.Context) (map[Scope]Limit, error) {
	snapshot, err := c.Current(ctx)
	if err != nil {
		return nil, err
	}
	limits := map[Scope]Limit{Global: {Scope: Global, MaxActive: new(DefaultMaxActive)}}
	maps.Copy(limits, snapshot.Limits)
	return limits, nil
}

// Controls lists the controls that are set.
func (c *Catalog) Controls(ctx context.Context) (map[Scope]Control, error) {
	snapshot, err := c.Current(ctx)
	if err != nil {
		return nil, err
	}
	return snapshot.Controls, nil
}

// PutLimit sets a scope's limit. Deliveries already in flight go on.
func (c *Catalog) PutLimit(ctx context.Context, limit Limit) error {
	if err := cmp.Or(limit.Scope.check(ScopeGlobal, ScopeTenant, ScopeClass, ScopeSource), limit.check()); err != nil {
		return err
	}
	return c.change(ctx, func(tx pgx.Tx, before *Snapshot, _ int64) (audit.Change, error) {
		change := audit.Change{Action: "dispatch-limit.update", Target: limit.String(), Before: lookUp(before.Limits, limit.Scope), After: limit}
		field := "maxActive"
		if limit.Reserved != nil {
			field = "reserved"
		}
		limits := maps.Clone(before.Limits)
		limits[limit.Scope] = limit
		if err := checkReserved(limits, field); err != nil {
			return change, err
		}
		_, err := tx.Exec(ctx, `INSERT INTO weir_dispatch_limits VALUES ($1, $2, $3, $4)
			ON CONFLICT (scope_type, scope_key) DO UPDATE SET max_active = $3, reserved = $4`,
			limit.Type, limit.Key, limit.MaxActive, limit.Reserved)
		return change, err
	})
}

// DeleteLimit returns a scope to its default.
func (c *Catalog) DeleteLimit(ctx context.Context, scope Scope) error {
	return c.change(ctx, func(tx pgx.Tx, before *Snapshot, _ int64) (audit.Change, error) {
		change := audit.Change{Action: "dispatch-limit.delete", Target: scope.String(), Before: lookUp(before.Limits, scope)}
		if change.Before == nil {
			return change, problem.NotFound("Limit")
		}
		limits := maps.Clone(before.Limits)
		delete(limits, scope)
		if err := checkReserved(limits, "The default"); err != nil {
			return change, problem.New(problem.KindConflict, "%v", err)
		}
		_, err := tx.Exec(ctx, `DELETE FROM weir_dispatch_limits WHERE scope_type = $1 AND scope_key = $2`, scope.Type, scope.Key)
		return change, err
	})
}

// PutControl sets a scope's mode. Once a pause returns, no replica claims another of its events.
func (c *Catalog) PutControl(ctx context.Context, scope Scope, mode, reason string) (Control, error) {
	control := Control{Scope: scope, Mode: mode, Reason: reason, UpdatedBy: audit.Actor(ctx)}
	if err := cmp.Or(
		scope.check(ScopeGlobal, ScopeTenant, ScopeClass, ScopeSource, ScopeProvider),
		source.OneOf("mode", mode, Active, Paused, DrainOnly),
		problem.CheckText("reason", reason, 1000),
	); err != nil {
		return Control{}, err
	}
	err := c.change(ctx, func(tx pgx.Tx, before *Snapshot, version int64) (audit.Change, error) {
		if scope.Type == ScopeSource && before.Sources[scope.Key] == nil {
			// A mistyped name would leave someone sure that their source is paused.
			return audit.Change{}, problem.NotFound("Source")
		}
		err := tx.QueryRow(ctx, `INSERT INTO weir_dispatch_controls VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (scope_type, scope_key) DO UPDATE SET mode = $3, reason = $4, updated_by = $5, updated_at = now()
			RETURNING updated_at`, scope.Type, scope.Key, mode, reason, control.UpdatedBy).Scan(&control.UpdatedAt)
		if err == nil && mode == DrainOnly {
			// This is how ingress on the other replicas finds out.
			_, err = tx.Exec(ctx, `UPDATE weir_sources SET version = $1 WHERE name = ANY ($2)`, version, before.covered(scope))
		}
		if err != nil {
			err = fmt.Errorf("store control: %w", err)
		}
		return audit.Change{Action: "dispatch-control.update", Target: scope.String(), Before: lookUp(before.Controls, scope), After: control}, err
	})
	return control, err
}

// DeleteControl makes a scope active, and forgets its reason.
func (c *Catalog) DeleteControl(ctx context.Context, scope Scope) error {
	return c.change(ctx, func(tx pgx.Tx, before *Snapshot, _ int64) (audit.Change, error) {
		change := audit.Change{Action: "dispatch-control.delete", Target: scope.String(), Before: lookUp(before.Controls, scope)}
		if change.Before == nil {
			return change, problem.NotFound("Control")
		}
		_, err := tx.Exec(ctx, `DELETE FROM weir_dispatch_controls WHERE scope_type = $1 AND scope_key = $2`, scope.Type, scope.Key)
		return change, err
	})
}

// lookUp returns nil for what is missing, as the audit trail wants it.
func lookUp[T any](byScope map[Scope]T, scope Scope) any {
	if value, ok := byScope[scope]; ok {
		return value
	}
	return nil
}
