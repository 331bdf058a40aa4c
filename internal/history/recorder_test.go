package history

import (
	"context"
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/weir-limiter/weir/internal/testenv"
	"github.com/weir-limiter/weir/limiter"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// lossy runs each statement, and loses every other reply.
type lossy struct {
	Querier
	calls int
}

func (l *lossy) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	if l.calls++; l.calls%2 == 1 {
		_ = l.Querier.QueryRow(ctx, sql, args...).Scan(new(bool))
		sql, args = "SELECT 1/0", nil
	}
	return l.Querier.QueryRow(ctx, sql, args...)
}

func TestATallyIsAddedOnceThoughRepliesAreLost(t *testing.T) {
	pool := testenv.Pool(t)
	r := NewRecorder(&lossy{Querier: pool}, func() limiter.Day { return 1 })
	for range 5 {
		r.Note(limiter.Run{Project: "p"}, limiter.Decision{Reason: limiter.FailOpen})
		r.Note(limiter.Run{Project: "p"}, limiter.Decision{Reason: limiter.FailOpen, Err: context.Canceled})
		if r.Save(t.Context()) == nil {
			t.Error("a lost reply was not reported")
		}
	}
	var total int
	if err := r.Save(t.Context()); err != nil {
		t.Fatal(err)
	} else if err := pool.QueryRow(t.Context(), `SELECT sum(failed_open) FROM weir_tallies`).Scan(&total); err != nil || total != 5 {
		t.Errorf("want 5, got %d, %v", total, err)
	}
}

func TestAFullRecorderGivesUpDetailBeforeItDropsRuns(t *testing.T) {
	r := NewRecorder(nil, nil)
	for i := range detailedKeys + 10 {
		r.add(Key{Project: "p", Workflow: strconv.Itoa(i)}, Counts{Runs: 1})
	}
	open := r.shardOf("p").open
	if rest := open.At(Key{Project: "p"}).Runs; rest != 10 || r.Dropped() != 0 {
		t.Errorf("want 10 runs of no workflow and none dropped, got %d and %d", rest, r.Dropped())
	}
	for day := range limiter.Day(maxKeys) {
		r.add(Key{Project: "p", Day: day}, Counts{Runs: 1})
	}
	if len(open) != maxKeys || r.Dropped() != detailedKeys {
		t.Errorf("want %d keys and %d dropped, got %d and %d", maxKeys, detailedKeys, len(open), r.Dropped())
	}
}
