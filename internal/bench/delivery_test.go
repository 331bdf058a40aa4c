package bench

import (
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/weir-limiter/weir/internal/inboxtest"
	"github.com/weir-limiter/weir/internal/testenv"
)

const (
	slots   = 256
	tenants = 100
)

// sink is a target that does nothing.
type sink struct {
	url string
	// left counts down to the delivery whose time goes to reached.
	left    atomic.Int64
	first   atomic.Pointer[time.Time]
	reached chan time.Time
}

func newSink(b *testing.B) *sink {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(b, err)
	b.Cleanup(func() { _ = listener.Close() })
	s := &sink{url: "http://" + listener.Addr().String(), reached: make(chan time.Time, 1)}
	go func() {
		_ = fasthttp.Serve(listener, func(*fasthttp.RequestCtx) {
			if s.first.Load() == nil {
				s.first.CompareAndSwap(nil, new(time.Now()))
			}
			if s.left.Add(-1) == 0 {
				s.reached <- time.Now()
			}
		})
	}()
	return s
}

// rate calls start, and returns the deliveries a second from the first to the n-th.
func (s *sink) rate(n int, start func()) float64 {
	s.first.Store(nil)
	s.left.Store(int64(n))
	start()
	return float64(n) / (<-s.reached).Sub(*s.first.Load()).Seconds()
}

// rest does the upkeep that a fill has caused, so that it does not fall into what is timed.
func (s *stores) rest() {
	s.exec(`VACUUM ANALYZE`)
	s.exec(`CHECKPOINT`)
}

// dispatching is a paused inbox with 256 slots. Each of its tenants has a cap, and two sources: one "few", one "many".
type dispatching struct {
	inbox
	sink *sink
}

func newDispatching(b *testing.B) dispatching {
	d := dispatching{newInbox(b), newSink(b)}
	d.control("global/all", "paused")
	d.put("/dispatch/limits/global/all", map[string]int{"maxActive": slots})
	for i := range tenants {
		for _, kind := range []string{"few", "many"} {
			d.put(fmt.Sprint("/sources/", kind, i), inboxtest.Spec(b, d.sink.url, fmt.Sprintf(`{"tenantId": "t%d", "provider": %q}`, i, kind)))
		}
		d.put(fmt.Sprint("/dispatch/limits/tenant/t", i), `{"maxActive": 16}`)
	}
	return d
}

func (d dispatching) fill(sources string, events int, key string) {
	inboxtest.Fill(d.b, d.pool, inboxtest.Backlog{Sources: sources, Events: events, Body: appendEvent(nil, 1), Key: key})
	d.rest()
}

// deliver lets n events go, and returns their rate.
func (d dispatching) deliver(n int) float64 {
	rate := d.sink.rate(n, func() { d.control("global/all", "active") })
	d.control("global/all", "paused")
	testenv.Eventually(d.b, func() error {
		return d.pool.QueryRow(d.b.Context(), `SELECT WHERE NOT EXISTS (SELECT FROM weir_event_states WHERE status = 'processing' AND NOT parked)`).Scan()
	})
	return rate
}

// drain stores n events for the "few" sources, and delivers as many.
func (d dispatching) drain(n int) float64 {
	d.fill("few%", n, "")
	return d.deliver(n)
}

// alternate runs two things in turn, prints their median rates, and returns the first over the second.
func alternate(times int, names [2]string, runs ...func() float64) float64 {
	var rates [2][]float64
	for range times {
		for i, run := range runs {
			rates[i] = append(rates[i], run())
		}
	}
	fmt.Println()
	for i, all := range rates {
		slices.Sort(all)
		fmt.Printf("%-44s %9.0f/s (%.0f to %.0f)\n", names[i], all[times/2], all[0], all[times-1])
	}
	return rates[0][times/2] / rates[1][times/2]
}

// BenchmarkDelivery posts 50,000 stored 1 kB events to a target that does nothing, with fsync on.
func BenchmarkDelivery(b *testing.B) {
	const events = 50_000
	d, peer := newDispatching(b), newStores(b)
	migrateRiver(peer)
	atLeast("Weir / River", alternate(max(rounds, 1), [2]string{"Weir, 100 tenants with caps", "River"},
		func() float64 { return d.drain(events) }, func() float64 { return workWithRiver(peer, d.sink, events) }), 1)
}

// BenchmarkBacklog compares the rate of 10,000 deliveries with and without a million events waiting.
func BenchmarkBacklog(b *testing.B) {
	const few, many = 10_000, 1_000_000
	against := func(small dispatching, name string, run func() float64) {
		ratio := alternate(2*rounds+1, [2]string{name, "10,000 waiting"}, run, func() float64 { return small.drain(few) })
		atLeast("Ratio", ratio, 0.8)
	}
	b.Run("spread", func(b *testing.B) {
		small, large := newDispatching(b), newDispatching(b)
		large.fill("many%", many, "")
		against(small, "1,000,000 waiting", func() float64 { return large.deliver(few) })
		large.control("provider/many", "paused")
		against(small, "1,000,000 waiting, most paused", func() float64 { return large.drain(few) })
	})
	b.Run("key", func(b *testing.B) {
		small, large := newDispatching(b), newDispatching(b)
		large.fill("many0", many, "one")
		against(small, "1,000,000 waiting, most behind one key", func() float64 { return large.drain(few) })
	})
}

// BenchmarkWake times single events through an idle inbox.
func BenchmarkWake(b *testing.B) {
	d := newDispatching(b)
	d.control("global/all", "active")
	send := poster(b, target{url: d.URL + "/in/few0", token: inboxtest.Secret, want: `"id"`, body: func(b []byte, i int) []byte { return appendEvent(b, int64(i)) }})()
	waits := make([]time.Duration, 200)
	for i := range waits {
		time.Sleep(20 * time.Millisecond)
		d.sink.left.Store(1)
		must(b, send(i))
		acknowledged := time.Now()
		waits[i] = (<-d.sink.reached).Sub(acknowledged)
	}
	slices.Sort(waits)
	fmt.Printf("\nAcknowledgement to delivery, p99: %v\n", waits[len(waits)*99/100])
	atMost("Acknowledgement to delivery, p50 in ms", waits[len(waits)/2].Seconds()*1000, 10)
}
