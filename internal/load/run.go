package load

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-limiter/weir/internal/client"
	"github.com/weir-limiter/weir/internal/double"
)

const (
	pollEvery     = 500 * time.Millisecond
	progressEvery = 2 * time.Second
	cleanUpLasts  = 2 * time.Minute
)

// Options says where a run takes place.
type Options struct {
	// Admin reaches Weir with an admin's token, and IngressURL its /in.
	Admin      client.Client
	IngressURL string
	// Target is a workflow's webhook. If it is empty, the built-in stand-in does the workflow's job.
	Target string
	// Listen is the address of the double and the stand-in. Advertise is the URL at which Weir reaches it, if that differs.
	Listen, Advertise string
	// Senders bounds the webhooks in flight.
	Senders int
	// Keep leaves the run's sources, events and actions as they are.
	Keep bool
	// Notes go into the report as they are.
	Notes    map[string]string
	Progress io.Writer
}

// tenant is one of a group. Its id is also its source's name.
type tenant struct {
	id    string
	group int
	// offset spreads the tenants of a group over the time between two events.
	offset         time.Duration
	token, tokenID string
}

// run is one go at a scenario.
type run struct {
	Options
	scenario *Scenario
	// name is that of its provider and its action, and starts those of its tenants.
	// secret guards its sources, and starts each path that it serves.
	name, secret string
	tenants      []*tenant
	byID         map[string]*tenant
	http         *http.Client
	double       *double.Provider
	local        string // the double's URL on this machine
	began        time.Time

	sent, repeats, sendFailures atomic.Int64

	mu             sync.Mutex
	acks, endToEnd [][]time.Duration // by group
	service        []time.Duration
	trouble        map[string]int
}

// Run plays a scenario. If ctx ends first, the report covers what happened until then, and does not pass.
func Run(ctx context.Context, scenario *Scenario, opts Options) (report *Report, err error) {
	r := newRun(scenario, opts)
	defer r.http.CloseIdleConnections()
	listener, err := net.Listen("tcp", opts.Listen)
	if err != nil {
		return nil, fmt.Errorf("listen for the provider double: %w", err)
	}
	r.local = "http://" + listener.Addr().String()
	r.Advertise = cmp.Or(r.Advertise, r.local)
	mux := http.NewServeMux()
	mux.Handle("/", r.double)
	mux.HandleFunc("POST /workflow", r.standIn)
	server := &http.Server{Handler: http.StripPrefix("/"+r.secret, mux), ReadHeaderTimeout: 10 * time.Second}
	var serving sync.WaitGroup
	defer serving.Wait()
	defer server.Close()

	if report, err = r.describe(ctx); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	afterwards := func() (context.Context, context.CancelFunc) {
		return context.WithTimeout(context.WithoutCancel(ctx), cleanUpLasts)
	}
	defer func() {
		ctx, cancel := afterwards()
		defer cancel()
		if left := r.cleanUp(ctx); left != nil {
			fmt.Fprintf(r.Progress, "Some of what starts with %s is left in Weir: %v\n", r.name, left)
		}
	}()
	err = r.setUp(ctx)
	r.began = time.Now()
	serving.Go(func() { _ = server.Serve(listener) }) // ends with Close
	if err != nil {
		return nil, fmt.Errorf("set up: %w", err)
	}
	if report.Ended, err = r.play(ctx); err != nil {
		return nil, err
	}
	report.Seconds = time.Since(r.began).Round(100 * time.Millisecond).Seconds()
	measuring, cancel := afterwards()
	defer cancel()
	if err := r.measure(measuring, report); err != nil {
		return nil, fmt.Errorf("read the results: %w", err)
	}
	return report, nil
}

func newRun(scenario *Scenario, opts Options) *run {
	r := &run{
		Options: opts, scenario: scenario, name: "load-" + strings.ToLower(rand.Text()[:6]), secret: rand.Text(),
		byID: map[string]*tenant{}, trouble: map[string]int{},
		acks: make([][]time.Duration, len(scenario.Groups)), endToEnd: make([][]time.Duration, len(scenario.Groups)),
		http: &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 1024}},
	}
	for i, g := range scenario.Groups {
		for n := range g.Count {
			t := &tenant{id: fmt.Sprintf("%s-%s-%d", r.name, g.Name, n+1), group: i}
			if g.Rate > 0 {
				t.offset = time.Duration(float64(n) / float64(g.Count) / g.Rate * float64(time.Second))
			}
			r.tenants, r.byID[t.id] = append(r.tenants, t), t
		}
	}
	r.double = double.New(r.behavior(0))
	return r
}

// behavior is the double's at some time into the run.
func (r *run) behavior(at time.Duration) double.Config {
	p := r.scenario.Provider
	config := double.Config{Latency: p.Latency, Requests: p.Requests, Per: p.Per, ErrorShare: p.Errors, DropShare: p.Drops, Taken: r.ordered}
	for _, o := range p.Outages {
		if at >= o.Start && at < o.Start+o.Duration {
			config.ErrorShare = 1
		}
	}
	return config
}

// ordered times an event's first order. Its key says when it was due to be sent.
func (r *run) ordered(order double.Order) {
	id, number, _ := strings.Cut(order.Key, "/")
	n, err := strconv.Atoi(number)
	first, _ := r.double.Order(order.TenantID, order.Key)
	r.mu.Lock()
	defer r.mu.Unlock()
	if t := r.byID[id]; t != nil && err == nil && first.ID == order.ID {
		r.endToEnd[t.group] = append(r.endToEnd[t.group], order.At.Sub(r.began)-r.scenario.Groups[t.group].due(n)-t.offset)
	}
}

// note keeps what went wrong along the way, for the report.
func (r *run) note(what string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if line := fmt.Sprintf("%s: %.200v", what, err); r.trouble[line] > 0 || len(r.trouble) < 10 {
		r.trouble[line]++
	}
}

// How a run can end.
const (
	Settled     = "settled"
	TimedOut    = "timed out"
	Interrupted = "interrupted"
)

// play sends the events, and waits until each has ended.
func (r *run) play(parent context.Context) (ended string, err error) {
	for _, o := range r.scenario.Provider.Outages {
		for _, at := range []time.Duration{o.Start, o.Start + o.Duration} {
			defer time.AfterFunc(at, func() { r.double.Set(r.behavior(at)) }).Stop()
		}
	}
	var sender sync.WaitGroup
	defer sender.Wait()
	ctx, cancel := context.WithCancelCause(parent)
	defer cancel(nil)
	var giveUpAt atomic.Pointer[time.Time]
	sender.Go(func() {
		if err := r.sendAll(ctx); err != nil {
			cancel(err)
		}
		giveUpAt.Store(new(time.Now().Add(r.scenario.Settle)))
	})
	for shown := time.Duration(0); sleep(ctx, pollEvery); {
		deadline := giveUpAt.Load()
		if due := time.Since(r.began)-shown >= max(progressEvery, shown/60); deadline != nil || due {
			open, err := r.open(ctx)
			if err != nil {
				r.note("reading the backlog", err)
			} else if due {
				shown = time.Since(r.began)
				fmt.Fprintf(r.Progress, "%6s  sent %d of %d, side effects %d, %s\n", shown.Round(time.Second), r.sent.Load(), r.total(), r.sideEffects(), open)
			}
			if deadline != nil && err == nil && open.none() {
				return Settled, nil
			} else if deadline != nil && time.Now().After(*deadline) {
				return TimedOut, nil
			}
		}
	}
	if parent.Err() != nil {
		return Interrupted, nil
	}
	return "", context.Cause(ctx)
}

func (r *run) total() (events int) {
	for _, g := range r.scenario.Groups {
		events += g.Count * g.events()
	}
	return events
}

func (r *run) sideEffects() int {
	stats := r.double.Stats()
	return stats.Orders - stats.Duplicates
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
