package dispatch

import (
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir-limiter/weir/internal/delivery"
	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/source"
)

const (
	// tripAfter is the number of failures in a row that stop deliveries to a target.
	tripAfter = 5
	// trustAfter is the number of successes in a row after which they flow freely again.
	trustAfter = 16
)

// gateKey names a breaker (event.ForBreaker, by target) or a hold for repair (event.ForRepair, by source).
type gateKey struct {
	Kind, Key string
}

// gateState is a row of weir_gates.
type gateState struct {
	// Reason is that of the latest failure.
	Reason string
	// Trips counts the probes since the last success.
	Failures, Trips, Successes int
	// Credit is the number of starts that are allowed. A probe adds one, and a success two.
	Credit         int
	Since, ProbeAt time.Time
}

type gate struct {
	gateKey
	gateState
	stored  gateState
	removed bool
}

// gates holds the targets and sources whose latest deliveries went badly.
type gates map[gateKey]*gate

// loadGates returns a map that fills when the batch runs.
func loadGates(b *pgx.Batch) gates {
	all := gates{}
	b.Queue(`SELECT kind, key, reason, failures, trips, successes, credit, since, probe_at FROM weir_gates`).Query(func(rows pgx.Rows) error {
		var g gate
		_, err := pgx.ForEachRow(rows, []any{&g.Kind, &g.Key, &g.Reason, &g.Failures, &g.Trips, &g.Successes, &g.Credit, &g.Since, &g.ProbeAt}, func() error {
			g.stored = g.gateState
			all[g.gateKey] = new(g)
			return nil
		})
		return err
	})
	return all
}

func (all gates) save(b *pgx.Batch) {
	for _, g := range all {
		switch {
		case g.removed:
			b.Queue(`DELETE FROM weir_gates WHERE kind = $1 AND key = $2`, g.Kind, g.Key)
		case g.gateState != g.stored:
			b.Queue(`INSERT INTO weir_gates VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (kind, key) DO UPDATE
				SET reason = $3, failures = $4, trips = $5, successes = $6, credit = $7, since = $8, probe_at = $9`,
				g.Kind, g.Key, g.Reason, g.Failures, g.Trips, g.Successes, g.Credit, g.Since, g.ProbeAt)
		}
	}
}

func keysOf(src *source.Source) (repair, breaker gateKey) {
	return gateKey{event.ForRepair, src.Name}, gateKey{event.ForBreaker, src.Endpoint}
}

// closed returns the gates that ration a source's deliveries.
func (all gates) closed(src *source.Source) (closed []*gate) {
	if len(all) == 0 {
		return nil
	}
	repair, breaker := keysOf(src)
	for _, g := range [...]*gate{all[repair], all[breaker]} {
		if g != nil && g.tripped() {
			closed = append(closed, g)
		}
	}
	return closed
}

func (g *gate) tripped() bool {
	return !g.removed && (g.Kind == event.ForRepair || g.Failures >= tripAfter)
}

// observe takes in what a delivery showed about its target.
func (all gates) observe(c *change, now time.Time) {
	repair, breaker := keysOf(c.Source)
	switch c.Health {
	case delivery.Unwell:
		all.fail(breaker, c.Reason, now)
	case delivery.Refusing:
		all.fail(repair, c.Reason, now)
		all[breaker].succeed()
	case delivery.Well:
		all[repair].succeed()
		all[breaker].succeed()
	}
}

func (all gates) fail(key gateKey, reason string, now time.Time) {
	g := all[key]
	if g == nil || g.removed {
		g = &gate{gateKey: key, gateState: gateState{Since: now}}
		all[key] = g
	}
	g.Failures = min(g.Failures+1, tripAfter)
	g.Reason, g.Successes, g.Credit = reason, 0, 0
	g.ProbeAt = now.Add(g.probeDelay())
}

func (g *gate) succeed() {
	if g == nil {
		return
	}
	g.Successes, g.Credit, g.Trips = g.Successes+1, g.Credit+2, 0
	g.removed = !g.tripped() || g.Kind == event.ForRepair || g.Successes >= trustAfter
}

// allowance returns the counter of the starts that the gate lets through. It adds a probe when one is due.
func (g *gate) allowance(now time.Time) *int {
	if g.Credit == 0 && !now.Before(g.ProbeAt) {
		g.Credit, g.Trips = 1, g.Trips+1
		g.ProbeAt = now.Add(g.probeDelay())
	}
	return &g.Credit
}

// probeDelay grows further where each failed probe costs an event its certainty.
func (g *gate) probeDelay() time.Duration {
	switch g.Reason {
	case event.TimedOut, event.Dropped, event.GatewayError:
		return delivery.Backoff(g.Trips+2, 5*time.Minute)
	}
	return delivery.Backoff(g.Trips+2, 30*time.Second)
}
