// Package dispatch decides which stored events are delivered now, and keeps what became of each.
//
// Each replica runs rounds. A round is one transaction under the dispatch lock: it stores the
// outcomes that have come in, counts the leases of all replicas, shares the free slots among
// the lanes, and leases their oldest events. An event is sent only after that commit, so a
// crash can leave its outcome unknown, but cannot make it be sent twice.
package dispatch

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/weir-limiter/weir/internal/budget"
	"github.com/weir-limiter/weir/internal/catalog"
	"github.com/weir-limiter/weir/internal/delivery"
	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/fair"
	"github.com/weir-limiter/weir/internal/logs"
	"github.com/weir-limiter/weir/limiter"
)

const (
	// poll finds what no wake-up announces: raised quotas, ended leases, and the work of a replica that died.
	poll = 500 * time.Millisecond
	// afterError is the pause before a failed round is tried again.
	afterError   = 250 * time.Millisecond
	roundTimeout = 15 * time.Second
	// lastRound is how long Stop goes on trying to store the last outcomes.
	lastRound = 2 * time.Second
)

// Options configures a Dispatcher.
type Options struct {
	// Rounds must always have a connection to spare. Pool serves reports and large bodies.
	Rounds, Pool *pgxpool.Pool
	Catalog      *catalog.Catalog
	// Quota decides runs, as (*limiter.Limiter).AdmitAll does. If it is nil, no event waits for quota.
	Quota func(context.Context, []limiter.Run) []limiter.Decision
	// Budgets releases the events of sources that are bound to a provider.
	Budgets *budget.Budgets
	// APIURL is the address at which workflows reach Weir.
	APIURL string
	// Ready reports whether the schema is in place.
	Ready   func() bool
	Metrics prometheus.Registerer
	Log     *slog.Logger
}

// Dispatcher delivers events, together with those of other replicas.
type Dispatcher struct {
	opts    Options
	sender  *delivery.Sender
	metrics metrics
	quiet   logs.Quiet
	wake    chan struct{}

	// sending ends the deliveries in flight, and running the round.
	// drained ends once Drain has been called and nothing is in flight.
	sending, running, drained         context.Context
	interrupt, terminate, noteDrained context.CancelFunc
	loop, deliveries                  sync.WaitGroup

	mu       sync.Mutex
	outcomes []*change // of deliveries: kept until they are stored
	reports  []*change // from callers, who wait for the next round
	inFlight int
	draining bool
	stopped  bool

	// Only the loop uses these.
	shares      fair.Shares
	sharesRound event.ID
	fronts      map[lane]time.Time
	refused     map[account]time.Time // budgets that are not worth asking before then
	listed      []lane
	listedUntil time.Time
	sweptAt     time.Time
}

// Start begins to dispatch.
func Start(opts Options) *Dispatcher {
	d := &Dispatcher{
		opts: opts, sender: delivery.NewSender(opts.APIURL), metrics: newMetrics(opts.Metrics),
		wake: make(chan struct{}, 1), fronts: map[lane]time.Time{}, refused: map[account]time.Time{},
	}
	d.quiet.Logger = opts.Log
	d.sending, d.interrupt = context.WithCancel(context.Background())
	d.running, d.terminate = context.WithCancel(context.Background())
	d.drained, d.noteDrained = context.WithCancel(context.Background())
	d.loop.Go(d.run)
	return d
}

// Wake asks for a round now. It never blocks.
func (d *Dispatcher) Wake() {
	select {
	case d.wake <- struct{}{}:
	default:
	}
}

// Drain stops new deliveries, and waits for those in flight. When ctx ends it cuts them off,
// which makes them unknown. Reports are still taken.
func (d *Dispatcher) Drain(ctx context.Context) {
	d.mu.Lock()
	d.draining = true
	d.mu.Unlock()
	d.Wake()
	select {
	case <-d.drained.Done():
	case <-ctx.Done():
		d.interrupt()
	}
}

// Stop cuts off the deliveries that Drain has left, and stores the last outcomes.
func (d *Dispatcher) Stop() {
	d.mu.Lock()
	d.draining, d.stopped = true, true
	d.mu.Unlock()
	d.interrupt()
	d.Wake()
	defer time.AfterFunc(lastRound, d.terminate).Stop()
	d.loop.Wait()
	d.deliveries.Wait()
	d.sender.Close()
}

func (d *Dispatcher) run() {
	timer := time.NewTimer(poll)
	defer timer.Stop()
	for {
		wake := d.wake
		pause, err := d.turn()
		if err != nil {
			d.quiet.Warn("round", "events are not being dispatched", "error", err)
			pause, wake = afterError, nil
		}
		if d.finished() {
			return
		}
		timer.Reset(pause)
		select {
		case <-wake:
		case <-timer.C:
		case <-d.running.Done():
		}
	}
}

// finished reports whether Stop was called and nothing is left to store, or no time to store it.
func (d *Dispatcher) finished() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.draining && d.inFlight == 0 {
		d.noteDrained()
	}
	if d.running.Err() != nil || d.stopped && !d.opts.Ready() {
		answer(d.reports, errStopping)
		return true
	}
	return d.stopped && d.inFlight+len(d.outcomes)+len(d.reports) == 0
}

// turn runs a round, and a sweep if one is due. It returns how long the next may wait.
func (d *Dispatcher) turn() (time.Duration, error) {
	ctx, cancel := context.WithTimeout(d.running, roundTimeout)
	defer cancel()
	if !d.opts.Ready() {
		return afterError, nil
	}
	r := d.newRound()
	if len(r.outcomes)+len(r.reports) == 0 {
		if r.draining {
			return poll, nil
		}
		if len(d.opts.Catalog.Cached().Sources) == 0 {
			if snapshot, err := d.opts.Catalog.Current(ctx); err != nil || len(snapshot.Sources) == 0 {
				return 2 * poll, err
			}
		}
	}
	err := r.run(ctx)
	d.endRound(r, err)
	if err != nil || r.draining || time.Since(d.sweptAt) < r.stretch(poll) {
		return r.pause, err
	}
	// The sweep comes second, so that an outcome which waited out an outage is stored before its lease is judged.
	d.sweptAt = time.Now()
	clear(d.fronts)
	moved, err := d.sweep(ctx, r.snapshot)
	if moved {
		d.sweptAt, r.pause = time.Time{}, 0
	}
	return r.pause, err
}

func (d *Dispatcher) newRound() *round {
	d.mu.Lock()
	defer d.mu.Unlock()
	r := &round{Dispatcher: d, id: event.NewSecret(), pause: poll, draining: d.draining, outcomes: d.outcomes, reports: d.reports}
	d.outcomes, d.reports = nil, nil
	return r
}

// endRound starts what a round claimed, or puts back what a failed one took.
func (d *Dispatcher) endRound(r *round, err error) {
	answer(r.reports, err)
	d.mu.Lock()
	if err == nil {
		d.inFlight += len(r.claimed)
	} else {
		d.outcomes = append(r.outcomes, d.outcomes...)
		// Its commit may have gone through, with only the reply lost.
		for _, c := range r.claimed {
			d.outcomes = append(d.outcomes, c.ended(delivery.Result{Status: event.Pending, Reason: event.NotSent}))
		}
	}
	d.mu.Unlock()
	if err != nil {
		return
	}
	for _, c := range r.claimed {
		d.deliveries.Go(func() { d.deliver(c) })
	}
	for _, c := range r.outcomes {
		d.note(c)
	}
}
