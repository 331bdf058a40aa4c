// Package double stands in for a provider that takes orders, in tests and load tests.
//
// It is slow, rate-limited and unreliable on request, and it is not idempotent: an
// order that is sent twice is taken twice. So its counts show what really happened.
//
//	POST /orders     {"tenantId", "idempotencyKey"} takes an order: 201, 429, 503, or no answer
//	GET  /orders     ?tenantId=&idempotencyKey= looks one up: 200 or 404
//	POST /reconcile  the same look-up, in the form of Weir's reconcilers
//	GET  /stats      the counts
package double

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"
)

const maxBody = 1 << 20

// Config says how the provider behaves. The zero value takes every order at once.
type Config struct {
	// Latency passes between taking an order and answering.
	Latency time.Duration
	// Each tenant may make Requests in any span of Per. Zero means no limit.
	Requests int
	Per      time.Duration
	// ErrorShare of the requests get 503, and nothing is taken.
	ErrorShare float64
	// DropShare of the orders are taken, and the connection is then cut with no answer.
	DropShare float64
	// Taken, if set, is called with each order before it is answered. It may block.
	Taken func(Order)
}

// Order is one side effect. Two with the same tenant and key are duplicates.
type Order struct {
	ID       int       `json:"orderId"`
	TenantID string    `json:"tenantId"`
	Key      string    `json:"idempotencyKey"`
	At       time.Time `json:"at"`
}

// Stats counts what the provider has seen.
type Stats struct {
	Requests int `json:"requests"`
	// Orders includes the Duplicates, which are those after the first of their key.
	Orders     int `json:"orders"`
	Duplicates int `json:"duplicates"`
	// Violations got 429, and Errors 503. Drops are Orders that got no answer.
	Violations int `json:"violations"`
	Errors     int `json:"errors"`
	Drops      int `json:"drops"`
	LookUps    int `json:"lookUps"`
}

type identity struct{ tenant, key string }

// Provider is the double, as an http.Handler.
type Provider struct {
	http.Handler

	mu     sync.Mutex
	config Config
	chance *rand.Rand
	stats  Stats
	orders map[identity]Order
	recent map[string][]time.Time // each tenant's requests within the window
}

// New returns a provider. Its faults fall on the same requests, by number, in every run.
func New(config Config) *Provider {
	p := &Provider{config: config, chance: rand.New(rand.NewPCG(1, 2)), orders: map[identity]Order{}, recent: map[string][]time.Time{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /orders", p.order)
	mux.HandleFunc("GET /orders", p.find)
	mux.HandleFunc("POST /reconcile", p.reconcile)
	mux.HandleFunc("GET /stats", func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, p.Stats()) })
	p.Handler = mux
	return p
}

// Set changes how later requests are treated.
func (p *Provider) Set(config Config) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.config = config
}

// Stats returns the counts so far.
func (p *Provider) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stats
}

// Order returns the first order with a key.
func (p *Provider) Order(tenant, key string) (Order, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	order, found := p.orders[identity{tenant, key}]
	return order, found
}

func (p *Provider) order(w http.ResponseWriter, r *http.Request) {
	order, ok := read(w, r)
	if !ok {
		return
	}
	config, status, drop := p.decide(&order, w.Header())
	if status != http.StatusCreated {
		reply(w, status, map[string]string{"error": http.StatusText(status)})
		return
	}
	if config.Taken != nil {
		config.Taken(order)
	}
	select {
	case <-time.After(config.Latency):
	case <-r.Context().Done():
	}
	if drop {
		panic(http.ErrAbortHandler)
	}
	reply(w, status, order)
}

func (p *Provider) decide(order *Order, header http.Header) (config Config, status int, drop bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stats.Requests++
	order.At = time.Now()
	if !p.admit(order.TenantID, order.At, header) {
		p.stats.Violations++
		return p.config, http.StatusTooManyRequests, false
	}
	if p.chance.Float64() < p.config.ErrorShare {
		p.stats.Errors++
		return p.config, http.StatusServiceUnavailable, false
	}
	p.stats.Orders++
	order.ID = p.stats.Orders
	id := identity{order.TenantID, order.Key}
	if _, repeated := p.orders[id]; repeated {
		p.stats.Duplicates++
	} else {
		p.orders[id] = *order
	}
	if drop = p.chance.Float64() < p.config.DropShare; drop {
		p.stats.Drops++
	}
	return p.config, http.StatusCreated, drop
}

// admit keeps an exact log of each tenant's window, and describes it in the headers.
func (p *Provider) admit(tenant string, now time.Time, header http.Header) bool {
	if p.config.Requests == 0 {
		return true
	}
	log := p.recent[tenant]
	expired, _ := slices.BinarySearchFunc(log, now.Add(-p.config.Per), time.Time.Compare)
	log = log[expired:]
	fits := len(log) < p.config.Requests
	if fits {
		log = append(log, now)
	}
	p.recent[tenant] = log
	reset := log[0].Add(p.config.Per).Sub(now).Seconds()
	header.Set("RateLimit-Remaining", strconv.Itoa(max(0, p.config.Requests-len(log))))
	header.Set("RateLimit-Reset", strconv.FormatFloat(reset, 'f', 3, 64))
	if !fits {
		header.Set("Retry-After", strconv.Itoa(int(math.Ceil(reset))))
	}
	return fits
}

func (p *Provider) lookUp(tenant, key string) (Order, bool) {
	p.mu.Lock()
	p.stats.LookUps++
	p.mu.Unlock()
	return p.Order(tenant, key)
}

func (p *Provider) find(w http.ResponseWriter, r *http.Request) {
	if order, found := p.lookUp(r.FormValue("tenantId"), r.FormValue("idempotencyKey")); found {
		reply(w, http.StatusOK, order)
	} else {
		reply(w, http.StatusNotFound, map[string]string{"error": "no such order"})
	}
}

func (p *Provider) reconcile(w http.ResponseWriter, r *http.Request) {
	asked, ok := read(w, r)
	if !ok {
		return
	}
	if order, found := p.lookUp(asked.TenantID, asked.Key); found {
		reply(w, http.StatusOK, map[string]any{"outcome": "found", "result": order})
	} else {
		reply(w, http.StatusOK, map[string]any{"outcome": "not_found"})
	}
}

func read(w http.ResponseWriter, r *http.Request) (Order, bool) {
	var body struct{ TenantID, IdempotencyKey string }
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody)).Decode(&body); err != nil || body.IdempotencyKey == "" {
		reply(w, http.StatusBadRequest, map[string]string{"error": "the body must be JSON of at most 1 MiB, with an idempotencyKey"})
		return Order{}, false
	}
	return Order{TenantID: body.TenantID, Key: body.IdempotencyKey}, true
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the caller has gone
}
