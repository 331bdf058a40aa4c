// Package actions makes a workflow's side effects happen once. A workflow claims an action by its key,
// acts only if told to, and reports how that ended. An attempt that nobody reports becomes unknown, and
// stays closed to claims until its holder, a reconciler or a person says what happened.
//
// Every change is a step on a ledger: the rows that some requests are about, read and written back in one
// transaction under their tenants' locks. The rules are plain Go on that ledger, and concurrent requests share a commit.
package actions

import (
	"log/slog"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/weir-limiter/weir/internal/batch"
	"github.com/weir-limiter/weir/internal/secret"
)

// The statuses.
const (
	// Pending means that nothing has been done, and that the action may be claimed once it is due.
	Pending    = "pending"
	Processing = "processing"
	Succeeded  = "succeeded"
	Failed     = "failed"
	Conflict   = "conflict"
	Unknown    = "unknown"
	Superseded = "superseded"
)

// Statuses lists every status.
var Statuses = []string{Pending, Processing, Succeeded, Failed, Conflict, Unknown, Superseded}

// The reason codes, which say why an action has its status, or why a claim was refused.
const (
	Claimed      = "claimed"
	Reported     = "reported"
	LeaseExpired = "lease_expired"
	Resolved     = "resolved"

	// The classes of failure.
	Validation = "validation"
	Auth       = "auth"
	RateLimit  = "rate_limit"
	Transient  = "transient"

	// What a reconciler answers.
	Found        = "found"
	NotFound     = "not_found"
	Inconclusive = "inconclusive"

	AttemptsSpent = "attempts_spent"
	RetryBudget   = "retry_budget"
	NewerVersion  = "newer_version"
)

// Policy is what an operator can set.
type Policy struct {
	// Attempts is how many of an action's attempts may come to nothing before it fails for good.
	Attempts int
	// RetriesPerMinute bounds the retries of one tenant with one provider.
	RetriesPerMinute int
	// EscalateAfter is how long an action may be in the review queue before an alert.
	EscalateAfter time.Duration
	// Keep is how long a finished action is kept, and so how long its key blocks a repeat.
	Keep time.Duration
}

// DefaultPolicy keeps actions as long as events, so that a replayed event finds what it did.
var DefaultPolicy = Policy{Attempts: 10, RetriesPerMinute: 300, EscalateAfter: time.Hour, Keep: 45 * 24 * time.Hour}

// Connections is the size of Options.Ledgers: one for claims, and one for reconcilers and people.
const Connections = 2

// Options configures a Service.
type Options struct {
	Policy
	// Ledgers serves changes and nothing else, so that no reader can make a claim wait. Pool serves the rest.
	Ledgers, Pool *pgxpool.Pool
	Keys          secret.Keyring
	// Alerts says that there is a receiver of alerts.
	Alerts  bool
	Metrics prometheus.Registerer
	Log     *slog.Logger
}

// Service is one replica's access to the actions.
type Service struct {
	opts      Options
	queue     *batch.Queue[*request]
	metrics   metrics
	transport *http.Transport
	// raisedAt is the time of this replica's last escalation. Only Escalate uses it.
	raisedAt time.Time
}

// New touches no store.
func New(opts Options) *Service {
	s := &Service{opts: opts, transport: &http.Transport{IdleConnTimeout: 2 * time.Second, MaxResponseHeaderBytes: maxResult}}
	s.metrics = newMetrics(s)
	s.queue = batch.New(batch.Options{Workers: 1, MaxSize: 128, Capacity: 2048}, s.serve)
	return s
}

// Close answers the requests that are queued.
func (s *Service) Close() {
	s.queue.Close()
	s.transport.CloseIdleConnections()
}
