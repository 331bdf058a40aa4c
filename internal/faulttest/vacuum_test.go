//go:build soak

package faulttest

import (
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir-limiter/weir/internal/inboxtest"
	"github.com/weir-limiter/weir/internal/testenv"
)

// It counts the pages that Postgres touches, which unlike a rate does not depend on the machine.
func TestDispatchRecoversWhenALongTransactionEnds(t *testing.T) {
	const events = 20_000
	in, ctx := inboxtest.Start(t, nil), t.Context()
	in.Source("s", "")
	delivered := 0
	deliver := func(when string) {
		inboxtest.Fill(t, in.DB(), inboxtest.Backlog{Sources: "s", Events: events})
		began := time.Now()
		delivered += events
		in.Target.Await(delivered)
		t.Logf("%s: %.0f events a second", when, events/time.Since(began).Seconds())
		in.Count("status=completed", delivered)
	}
	// countCost is the number of pages that a round touches to count the slots in use.
	countCost := func() int {
		var plan []struct{ Plan map[string]any }
		err := pgx.BeginFunc(ctx, in.DB(), func(tx pgx.Tx) error {
			_, _ = tx.Exec(ctx, `SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off`)
			return tx.QueryRow(ctx, `EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON)
				SELECT count(*) FROM weir_event_states WHERE status = 'processing' AND NOT parked`).Scan(&plan)
		})
		if err != nil {
			t.Fatal(err)
		}
		return int(plan[0].Plan["Shared Hit Blocks"].(float64) + plan[0].Plan["Shared Read Blocks"].(float64))
	}
	deliver("before")
	long, err := in.DB().BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.RepeatableRead})
	if err == nil {
		defer func() { _ = long.Rollback(ctx) }()
		_, err = long.Exec(ctx, `SELECT pg_current_xact_id()`)
	}
	if err != nil {
		t.Fatal(err)
	}
	deliver("with vacuum held back")
	held := countCost()
	if err := long.Rollback(ctx); err != nil {
		t.Fatal(err)
	}
	deliver("after")
	testenv.Eventually(t, func() error {
		if now := countCost(); now > held/4 {
			return fmt.Errorf("a round touches %d pages, against %d while vacuum was held back", now, held)
		}
		return nil
	})
	in.Target.WantCount(delivered)
}
