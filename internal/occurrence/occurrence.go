// Package occurrence counts, in Postgres, what happens without changing an event or an action. Incident reports read it.
package occurrence

import "github.com/jackc/pgx/v5"

// The kinds.
const (
	// RepeatedEvent is a webhook that was acknowledged as a duplicate.
	RepeatedEvent = "repeated_event"
	// BlockedClaim is a claim of an action that had been done, was being done, or may have been.
	BlockedClaim = "blocked_claim"
	// StaleClaim is a claim that the version guard refused.
	StaleClaim = "stale_claim"
	// UnknownAction is an attempt whose outcome became unknown.
	UnknownAction = "unknown_action"
)

// Of names one tenant's occurrences of one kind.
type Of struct{ Tenant, Kind string }

// Counts is some occurrences on their way to Postgres.
type Counts map[Of]int

// Queue adds the statements that store them.
func (c Counts) Queue(b *pgx.Batch) {
	for of, count := range c {
		b.Queue(`INSERT INTO weir_occurrences (tenant_id, kind, count) VALUES ($1, $2, $3)`, of.Tenant, of.Kind, count)
	}
}
