// Package review carries out what people decide about events, and escalates what nobody has decided.
package review

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weir-limiter/weir/internal/audit"
	"github.com/weir-limiter/weir/internal/catalog"
	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/postgres"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/source"
)

// step bounds the events that are changed while the dispatch lock is held.
const step = 1000

// Decision is what goes with a verb.
type Decision struct {
	// Force accepts that a replayed event may run twice, or that a closed one may still be running.
	Force bool   `json:"force,omitempty"`
	Note  string `json:"note,omitempty"`
	// Owner is for the verb assign. An empty one returns the event to its source's owner.
	Owner string `json:"owner,omitempty"`
}

type verb struct {
	// from lists the statuses that the verb applies to, and forced those for which it needs force.
	from, forced []string
	risk         string
	// only, if it is set, is a further condition on an event's row s.
	set, only string
}

// inOrderSQL leaves the primary key as the only way to the rows, so that they are changed in order of arrival.
// A bitmap scan would hand out the places of replayed events in the order that their rows happen to lie in.
const inOrderSQL = postgres.UseIndexes + `, set_config('enable_bitmapscan', 'off', true)`

const closeSQL = `awaited = false, parked = false, escalated = false, due_at = NULL, ended_at = now()`

var verbs = map[string]verb{
	"replay": {
		from: []string{event.Failed, event.Expired}, forced: []string{event.Unknown, event.Completed, event.Discarded},
		risk: "may have run already",
		// An open event keeps its place behind its key, and a closed one goes to the back.
		set: `status = 'pending', reason = 'replayed', failures = 0, awaited = false, escalated = false,
			queued_at = clock_timestamp(), ended_at = NULL, result = NULL,
			cursor = CASE WHEN status <> 'completed' THEN cursor END,
			place = CASE WHEN order_key IS NOT NULL AND status IN ('completed', 'discarded') THEN nextval('weir_event_places') ELSE place END,
			line = CASE WHEN order_key IS NOT NULL AND (line = 'order' OR status IN ('completed', 'discarded')) THEN 'order' ELSE 'turn' END`,
		// A closed event outlives its source's move to another tenant, whose target must not get it.
		only: `s.tenant_id = coalesce((SELECT spec ->> 'tenantId' FROM weir_sources WHERE name = s.source), s.tenant_id)`,
	},
	"resolve": {
		from: []string{event.Failed, event.Unknown, event.Expired}, forced: []string{event.Processing},
		risk: "may still be running", set: `status = 'completed', reason = 'resolved', ` + closeSQL,
	},
	"discard": {
		from: []string{event.Failed, event.Unknown, event.Expired, event.Pending}, forced: []string{event.Processing},
		risk: "may still be running", set: `status = 'discarded', reason = 'discarded', ` + closeSQL,
	},
	"assign": {from: []string{event.Failed, event.Unknown, event.Expired}, set: `owner = nullif(given.owner, '')`},
}

// Verbs lists what can be decided.
func Verbs() []string { return slices.Sorted(maps.Keys(verbs)) }

// Queue is the review queue.
type Queue struct {
	Pool    *pgxpool.Pool
	Catalog *catalog.Catalog
	Events  event.Store
	// Changed is called after events have been changed.
	Changed func()
}

func (d Decision) check(name string) error {
	if d.Owner != "" && name != "assign" {
		return problem.Invalid("owner", "is only for assign")
	}
	return cmp.Or(source.OneOf("verb", name, Verbs()...), problem.CheckText("note", d.Note, 1000), problem.CheckText("owner", d.Owner, 200))
}

// Decide applies a verb to one event, and returns the event as it then is.
func (q Queue) Decide(ctx context.Context, name string, id event.ID, d Decision) (event.Event, error) {
	if err := d.check(name); err != nil {
		return event.Event{}, err
	}
	v := verbs[name]
	changed, err := q.apply(ctx, name, []event.ID{id}, slices.Concat(v.from, v.forced), d, audit.Change{Target: id.String()})
	if err != nil {
		return event.Event{}, err
	}
	e, err := q.Events.Get(ctx, id)
	switch {
	case err != nil || changed == 1:
		return e, err
	case e.Pruned:
		return e, problem.New(problem.KindConflict, "The event's payload has been pruned")
	case v.only != "" && q.hasMoved(e):
		return e, problem.New(problem.KindConflict, "The event is of the tenant %s, and its source now belongs to another tenant", e.TenantID)
	case slices.Contains(v.forced, e.Status):
		return e, problem.New(problem.KindConflict, "The event is %s and %s; to %s it all the same, set force", e.Status, v.risk, name)
	}
	return e, problem.New(problem.KindConflict, "The event is %s, and %s is for one that is %s", e.Status, name, strings.Join(v.from, " or "))
}

// hasMoved reports whether an event's source has gone to another tenant since it arrived.
func (q Queue) hasMoved(e event.Event) bool {
	src := q.Catalog.Cached().Sources[e.Source]
	return src != nil && src.TenantID != e.TenantID
}

// DecideAll applies a verb to the events that match a filter, and counts them. A filter
// without a status means the review queue. If it fails, what it has counted stays done.
func (q Queue) DecideAll(ctx context.Context, name string, f event.Filter, d Decision) (changed int, err error) {
	if f == (event.Filter{}) {
		return 0, problem.Invalid("filter", `must name a status, a source, a tenantId or q; the status "review" is the whole review queue`)
	}
	f.Status = cmp.Or(strings.Trim(f.Status, ", "), "review")
	where, args, err := f.Where()
	if err = cmp.Or(d.check(name), err); err != nil {
		return 0, err
	}
	statuses, _ := f.Statuses()
	args = append([]any{pgx.QueryExecModeExec}, args...)
	if err := q.checkAll(ctx, name, statuses, d, where, args); err != nil {
		return 0, err
	}
	// Events that arrive meanwhile are left alone.
	for after, last := (event.ID{}), event.NewID(); ; {
		rows, _ := q.Pool.Query(ctx, fmt.Sprintf(`SELECT id FROM weir_event_states s WHERE %s AND id > '%s' AND id < '%s' ORDER BY id LIMIT %d`,
			where, after, last, 50*step), args...)
		ids, err := pgx.CollectRows(rows, pgx.RowTo[event.ID])
		if err != nil || len(ids) == 0 {
			return changed, err
		}
		for some := range slices.Chunk(ids, step) {
			n, err := q.apply(ctx, name, some, statuses, d, audit.Change{Target: "filter", Before: f})
			if changed += n; err != nil {
				return changed, err
			}
		}
		after = ids[len(ids)-1]
	}
}

// checkAll refuses a filter that names a status which the verb is not for, or matches an event that needs force.
func (q Queue) checkAll(ctx context.Context, name string, statuses []string, d Decision, where string, args []any) error {
	v := verbs[name]
	for _, status := range statuses {
		switch {
		case !slices.Contains(v.from, status) && !slices.Contains(v.forced, status):
			return problem.Invalid("status", "must not be %s, since %s is not for such events", status, name)
		case d.Force || slices.Contains(v.from, status):
			continue
		}
		var risky int
		err := q.Pool.QueryRow(ctx, `SELECT count(*) FROM weir_event_states s WHERE status = '`+status+`' AND `+where, args...).Scan(&risky)
		if err != nil {
			return fmt.Errorf("count events: %w", err)
		}
		if risky > 0 {
			return problem.New(problem.KindConflict, "%d of these events are %s and %s; filter them out by status, or set force", risky, status, v.risk)
		}
	}
	return nil
}

// apply changes those of the events that have one of the statuses, and audits that.
func (q Queue) apply(ctx context.Context, name string, ids []event.ID, statuses []string, d Decision, change audit.Change) (changed int, err error) {
	v := verbs[name]
	statuses = slices.DeleteFunc(slices.Clone(statuses), func(status string) bool { return !d.Force && slices.Contains(v.forced, status) })
	err = catalog.Locked(ctx, q.Pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, inOrderSQL); err != nil {
			return err
		}
		tag, err := tx.Exec(ctx, `UPDATE weir_event_states s SET note = coalesce(nullif(given.note, ''), s.note), `+v.set+`
			FROM (SELECT $3::text, $4::text) given (note, owner) WHERE id = ANY ($1) AND status || '' = ANY ($2) AND NOT pruned AND `+cmp.Or(v.only, "true"),
			pgtype.FlatArray[event.ID](ids), statuses, d.Note, d.Owner)
		if changed = int(tag.RowsAffected()); err != nil || changed == 0 {
			return err
		}
		change.Action, change.After = "event."+name, struct {
			Decision
			Events int `json:"events"`
		}{d, changed}
		return audit.Record(ctx, tx, change)
	})
	if err != nil {
		return 0, fmt.Errorf("%s events: %w", name, err)
	}
	q.Changed()
	return changed, nil
}
