package dispatch

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir-limiter/weir/internal/catalog"
	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/source"
)

// Hold is what keeps a source's events from being delivered.
type Hold struct {
	// For is event.ForPaused, ForRepair, ForBreaker, ForQuota or ForRate.
	For string `json:"for"`
	// Reason is the code of the failure behind a breaker or a repair. ProbeAt is the earliest time of the next try.
	Reason  string    `json:"reason,omitempty"`
	Since   time.Time `json:"since,omitzero"`
	ProbeAt time.Time `json:"probeAt,omitzero"`
}

// Holds is the state of some sources at one moment.
type Holds struct {
	snapshot *catalog.Snapshot
	gates    gates
	runsLeft map[*source.Source]int
	budgets  map[*source.Source]Hold
}

// Holds looks at the named sources.
func (d *Dispatcher) Holds(ctx context.Context, names []string) (Holds, error) {
	snapshot, err := d.opts.Catalog.Current(ctx)
	if err != nil {
		return Holds{}, err
	}
	var b pgx.Batch
	gates := loadGates(&b)
	if err := d.opts.Pool.SendBatch(ctx, &b).Close(); err != nil {
		return Holds{}, fmt.Errorf("read breakers: %w", err)
	}
	var sources []*source.Source
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if src := snapshot.Sources[name]; src != nil {
			sources = append(sources, src)
		}
	}
	return Holds{snapshot, gates, d.remaining(ctx, sources), d.budgetHolds(ctx, snapshot, sources)}, nil
}

// Of returns the hold on a source's events of a class. Its For is empty if there is none.
func (h Holds) Of(name, class string) Hold {
	src := h.snapshot.Sources[name]
	switch {
	case src == nil || src.Locked != nil:
		return Hold{For: event.ForRepair}
	case h.snapshot.Has(catalog.Paused, src, class):
		return Hold{For: event.ForPaused}
	}
	for _, g := range h.gates.closed(src) {
		if g.Successes == 0 {
			return Hold{g.Kind, g.Reason, g.Since, g.ProbeAt}
		}
	}
	if left, capped := h.runsLeft[src]; capped && left == 0 {
		return Hold{For: event.ForQuota}
	}
	return h.budgets[src]
}
