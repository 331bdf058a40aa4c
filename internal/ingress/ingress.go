// Package ingress takes webhooks in: it checks the size, verifies the raw bytes,
// stores the event once, and answers only after the commit.
//
// It works from the replica's copy of the catalog. An event is stored only if its
// source is still at the copy's version, and any other answer is given only after
// the copy has been found current.
package ingress

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/weir-limiter/weir/internal/batch"
	"github.com/weir-limiter/weir/internal/catalog"
	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/logs"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/scheme"
	"github.com/weir-limiter/weir/internal/source"
)

// Options configures an Ingress.
type Options struct {
	Pool    *pgxpool.Pool
	Catalog *catalog.Catalog
	// PublicURL is the address that senders use, without a final slash. If it is empty, a request's Host is.
	PublicURL string
	// Memory bounds the bytes of the requests in flight. Past it, senders get 503.
	Memory int64
	// Stored is called after each commit that gives the dispatcher something to do.
	Stored func()
	Log    *slog.Logger
}

// The bounds of Options.Memory. The least lets the largest body through, also inflated.
const (
	DefaultMemory = 128 << 20
	MinMemory     = 3 * source.MaxBytes
)

// Connections is the most of the pool's connections that an Ingress uses at once.
const Connections = smallWorkers + 1

// Ack is the answer to a sender.
type Ack struct {
	ID        event.ID
	Duplicate bool
	StatusURL string
	// Ignored says that the source does not keep this type of event. Nothing was stored.
	Ignored bool
	// Challenge, if set, is all that the sender wants back. Nothing was stored.
	Challenge string
	// TwiML says that the sender cannot read JSON.
	TwiML bool
}

// Ingress accepts events.
type Ingress struct {
	// Requests counts by result.
	Requests *prometheus.CounterVec

	opts         Options
	memory       *memory
	small, large *batch.Queue[*arrival]
	log          logs.Quiet
}

var (
	errUnknownSource = problem.NotFound("Source")
	errDraining      = problem.New(problem.KindUnavailable, "The source is draining, and takes no new events")
	errLocked        = problem.New(problem.KindUnavailable, "The source's secrets cannot be decrypted")
	errNotStored     = problem.New(problem.KindUnavailable, "The event could not be stored; send it again")
	errStale         = errors.New("the source kept changing")
)

var resultsByKind = map[problem.Kind]string{
	problem.KindInvalid: "invalid", problem.KindUnauthorized: "unauthorized", problem.KindNotFound: "unknown_source",
	problem.KindTooLarge: "too_large", problem.KindUnavailable: "unavailable",
}

// New starts the workers. It touches no store.
func New(opts Options) *Ingress {
	in := &Ingress{opts: opts, memory: newMemory(cmp.Or(opts.Memory, DefaultMemory))}
	in.log.Logger = opts.Log
	in.small = batch.New(batch.Options{Workers: smallWorkers, MaxSize: 512, Capacity: 32_768}, in.store)
	in.large = batch.New(batch.Options{Workers: 1, MaxSize: 64, Capacity: 32_768}, in.store)
	in.Requests = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "weir_ingress_requests_total", Help: "Webhooks received, by result.",
	}, []string{"result"})
	for _, result := range []string{"stored", "duplicate", "ignored"} {
		in.Requests.WithLabelValues(result)
	}
	for _, result := range resultsByKind {
		in.Requests.WithLabelValues(result)
	}
	return in
}

// Close stores what is queued, and refuses the rest.
func (in *Ingress) Close() {
	in.small.Close()
	in.large.Close()
}

// Accept takes one webhook for the named source. Every error is a *problem.Error.
func (in *Ingress) Accept(r *http.Request, name string) (Ack, error) {
	body := &body{memory: in.memory, request: r}
	defer body.release()
	ack, err := in.accept(r.Context(), name, body)
	result := "stored"
	switch refusal, ok := errors.AsType[*problem.Error](err); {
	case ok:
		if result = resultsByKind[refusal.Kind]; refusal.Kind != problem.KindNotFound {
			in.log.Warn(result+" "+name, "a webhook was refused", "source", name, "error", err)
		}
	case err != nil:
		if r.Context().Err() == nil {
			in.log.Warn("store", "webhooks are being answered 503", "error", err)
		}
		result, err = "unavailable", errNotStored
	case ack.Duplicate:
		result = "duplicate"
	case ack.StatusURL == "":
		result = "ignored"
	}
	in.Requests.WithLabelValues(result).Inc()
	return ack, err
}

func (in *Ingress) accept(ctx context.Context, name string, body *body) (Ack, error) {
	snapshot, arrived := in.opts.Catalog.Cached(), time.Now()
	for try := range 5 {
		a, ack, verdict := in.admit(snapshot, name, body, arrived)
		if a != nil {
			if verdict = in.enqueue(a); verdict == nil {
				ack.ID, ack.Duplicate = a.id, a.duplicate
				ack.StatusURL = in.baseURL(body.request) + "/in/" + name + "/status/" + event.Receipt(a.id, a.secret)
				return ack, nil
			}
			if !errors.Is(verdict, errStale) {
				return Ack{}, verdict
			}
		} else if try > 0 || body.err != nil {
			return ack, verdict
		}
		current, err := in.opts.Catalog.Current(ctx)
		if err != nil {
			return Ack{}, err
		}
		if a == nil && current.Version == snapshot.Version {
			return ack, verdict
		}
		snapshot = current
	}
	return Ack{}, errStale
}

func (in *Ingress) baseURL(r *http.Request) string {
	if in.opts.PublicURL != "" {
		return in.opts.PublicURL
	}
	return "http://" + r.Host
}

// admit decides by one snapshot. It returns the event to store, or else the answer.
func (in *Ingress) admit(snapshot *catalog.Snapshot, name string, body *body, arrived time.Time) (*arrival, Ack, error) {
	src, r := snapshot.Sources[name], body.request
	switch {
	case src == nil:
		return nil, Ack{}, errUnknownSource
	case src.Locked != nil:
		return nil, Ack{}, errLocked
	}
	raw, err := body.read(*src.MaxBytes)
	if err != nil {
		return nil, Ack{}, err
	}
	m := &scheme.Message{URL: in.baseURL(r) + r.URL.RequestURI(), Header: r.Header, Body: raw, Arrived: arrived}
	if err := src.Verifier.Verify(m); err != nil {
		return nil, Ack{}, problem.New(problem.KindUnauthorized, "Unauthorized: %v", err)
	}
	var decodeErr error
	if isGzip(r.Header) {
		m.Decode = func() (decoded []byte) {
			decoded, decodeErr = body.inflate(*src.MaxBytes)
			return decoded
		}
	}
	a := describe(src, m)
	ack := Ack{TwiML: src.Format.TwiML && m.IsForm()}
	if src.Format.Challenge != nil {
		ack.Challenge = src.Format.Challenge(m)
	}
	ack.Ignored = src.EventTypes != nil && !slices.Contains(src.EventTypes, a.eventType)
	foreign := src.LocationID != "" && scheme.LocationID(m) != src.LocationID
	switch {
	case decodeErr != nil:
		return nil, Ack{}, decodeErr
	case foreign:
		return nil, Ack{}, problem.New(problem.KindUnauthorized, "Unauthorized: the event is not for the source's locationId")
	case ack.Challenge != "" || ack.Ignored:
		return nil, ack, nil
	case snapshot.Has(catalog.DrainOnly, src, src.Class):
		return nil, Ack{}, errDraining
	}
	a.urgent = a.key != "" || !snapshot.Has(catalog.Paused, src, src.Class)
	if a.headers, a.query, err = forwarded(src, r); err != nil {
		return nil, Ack{}, err
	}
	return a, ack, nil
}
