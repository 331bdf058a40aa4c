// Package incident answers an operator's two questions about events and actions together:
// what has been without a known outcome for longest, and what happened between two times.
package incident

import (
	"context"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weir-limiter/weir/internal/actions"
	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/occurrence"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/source"
)

// idSlack bounds how far the time in an id is from its row's: replicas' clocks differ, and a batch's ids are made while it is uploaded.
const idSlack = time.Hour

// Reporter reads what the inbox and the actions have stored.
type Reporter struct {
	Pool    *pgxpool.Pool
	Events  event.Store
	Actions *actions.Service
}

// Window is what a Report covers: From and on, until just before To.
type Window struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// TenantID, if set, leaves out other tenants.
	TenantID string `json:"tenantId,omitempty"`
	// DelayedAfter is the wait past which an event counts as delayed.
	DelayedAfter source.Duration `json:"delayedAfter"`
}

// Report is an incident's figures.
type Report struct {
	Window
	Events  Events  `json:"events"`
	Actions Actions `json:"actions"`
}

// Events is about those that arrived in the window. An event's wait ends with the start of its latest delivery.
type Events struct {
	Received           int            `json:"received"`
	Deduplicated       int            `json:"deduplicated"`
	Delayed            int            `json:"delayed"`
	LongestWaitSeconds float64        `json:"longestWaitSeconds"`
	UnknownOutcomes    int            `json:"unknownOutcomes"`
	ByStatus           map[string]int `json:"byStatus"`
}

// Actions counts what happened in the window. ByStatus is how those first claimed in it stand now.
type Actions struct {
	Claimed           int            `json:"claimed"`
	DuplicatesBlocked int            `json:"duplicatesBlocked"`
	StaleRefused      int            `json:"staleRefused"`
	UnknownOutcomes   int            `json:"unknownOutcomes"`
	ByStatus          map[string]int `json:"byStatus"`
}

// Each statement takes the window as $1 to $3, and the ids that bound it as $4 and $5.
const (
	eventsSQL = `SELECT status, count(*), count(*) FILTER (WHERE wait > $6::interval), extract(epoch FROM max(wait))::float,
			count(*) FILTER (WHERE EXISTS (SELECT FROM unnest(evidence) part WHERE part::json ->> 'reason' = ANY ($7::text[])))
		FROM weir_event_states, LATERAL (SELECT CASE status WHEN 'pending' THEN now() ELSE coalesce(started_at, ended_at) END - received_at AS wait) w
		WHERE received_at >= $1 AND received_at < $2 AND $3 IN ('', tenant_id) AND id BETWEEN $4 AND $5 GROUP BY status`
	actionsSQL = `SELECT status, count(*) FROM weir_actions
		WHERE created_at >= $1 AND created_at < $2 AND $3 IN ('', tenant_id) AND id BETWEEN $4 AND $5 GROUP BY status`
	occurrencesSQL = `SELECT kind, sum(count) FROM weir_occurrences WHERE at >= $1 AND at < $2 AND $3 IN ('', tenant_id) GROUP BY kind`
)

// Report counts what is still kept of a window.
func (r Reporter) Report(ctx context.Context, w Window) (Report, error) {
	if !w.From.Before(w.To) {
		return Report{}, problem.Invalid("from", "must be before to")
	}
	if err := w.DelayedAfter.Check("delayedAfter", 365*24*time.Hour); err != nil {
		return Report{}, err
	}
	report := Report{Window: w, Events: Events{ByStatus: map[string]int{}}}
	args := []any{pgx.QueryExecModeExec, w.From, w.To, w.TenantID, idAt(w.From.Add(-idSlack)), idAt(w.To.Add(idSlack))}

	var status string
	var n, delayed, unknown int
	var longest float64
	rows, _ := r.Pool.Query(ctx, eventsSQL, append(args, w.DelayedAfter.Value(), event.MayHaveRun)...)
	_, err := pgx.ForEachRow(rows, []any{&status, &n, &delayed, &longest, &unknown}, func() error {
		e := &report.Events
		e.ByStatus[status], e.LongestWaitSeconds = n, max(e.LongestWaitSeconds, longest)
		e.Received, e.Delayed, e.UnknownOutcomes = e.Received+n, e.Delayed+delayed, e.UnknownOutcomes+unknown
		return nil
	})
	if err != nil {
		return Report{}, fmt.Errorf("count events: %w", err)
	}
	occurred, err := r.counts(ctx, occurrencesSQL, args[:4])
	if err != nil {
		return Report{}, err
	}
	report.Events.Deduplicated = occurred[occurrence.RepeatedEvent]
	report.Actions = Actions{
		DuplicatesBlocked: occurred[occurrence.BlockedClaim], StaleRefused: occurred[occurrence.StaleClaim], UnknownOutcomes: occurred[occurrence.UnknownAction],
	}
	report.Actions.ByStatus, err = r.counts(ctx, actionsSQL, args)
	for _, n := range report.Actions.ByStatus {
		report.Actions.Claimed += n
	}
	return report, err
}

func (r Reporter) counts(ctx context.Context, sql string, args []any) (map[string]int, error) {
	counts := map[string]int{}
	var name string
	var n int
	rows, _ := r.Pool.Query(ctx, sql, args...)
	if _, err := pgx.ForEachRow(rows, []any{&name, &n}, func() error { counts[name] = n; return nil }); err != nil {
		return nil, fmt.Errorf("count for the report: %w", err)
	}
	return counts, nil
}

// idAt returns the lowest id of an instant. Ids sort by time, so the primary key finds a window.
func idAt(at time.Time) (id event.ID) {
	binary.BigEndian.PutUint64(id[:], uint64(max(0, at.UnixMilli()))<<16)
	return id
}
