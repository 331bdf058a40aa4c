package actions

import (
	"math/big"
	"time"

	"github.com/weir-limiter/weir/internal/audit"
	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/occurrence"
)

// maxHistory bounds the evidence that an action keeps.
const maxHistory = 20

// name is an action's key, a target's key or a provider, within its tenant.
type name struct{ tenant, key string }

// Entry is one thing that happened to an action.
type Entry struct {
	At      time.Time `json:"at"`
	Attempt int       `json:"attempt"`
	Status  string    `json:"status"`
	Reason  string    `json:"reason"`
	// Detail is a person's note, or what was wrong with a reconciler's answer.
	Detail string `json:"detail,omitempty"`
}

// record is a row of weir_actions.
type record struct {
	name
	id, token                         event.ID
	action, provider, eventID, target string
	version                           string // a number, or empty
	status, reason, reported, owner   string
	attempt, failures, asks           int
	changedAt                         time.Time
	dueAt                             *time.Time
	history                           []Entry
	fingerprint, result               []byte
	// payload is only there while the record is not stored.
	payload         []byte
	stored, changed bool
}

// ledger is the rows that one transaction is about.
type ledger struct {
	Policy
	now     time.Time
	records map[name]*record
	// versions has the highest version that each target has taken, or may have.
	versions map[name]*big.Rat
	// budgets has the time at which each retry budget is full again, and spent those that have moved.
	budgets, spent map[name]time.Time
	occurred       occurrence.Counts
	audits         []audit.Change
}

func newLedger(policy Policy) *ledger {
	return &ledger{
		Policy: policy, records: map[name]*record{}, versions: map[name]*big.Rat{},
		budgets: map[name]time.Time{}, spent: map[name]time.Time{}, occurred: occurrence.Counts{},
	}
}

// find returns an action as it stands now, or nil. An expired lease makes it unknown, never free.
func (l *ledger) find(n name) *record {
	r := l.records[n]
	if r != nil && r.status == Processing && !l.now.Before(*r.dueAt) {
		l.lose(r, LeaseExpired)
	}
	return r
}

// move gives an action a status, with nothing due.
func (l *ledger) move(r *record, status, reason, detail string) {
	r.status, r.reason, r.changedAt, r.dueAt = status, reason, l.now, nil
	l.note(r, reason, detail)
}

func (l *ledger) note(r *record, reason, detail string) {
	r.history = append(r.history[max(0, len(r.history)-maxHistory+1):], Entry{l.now.UTC(), r.attempt, r.status, reason, detail})
	r.changed = true
}

func (l *ledger) due(r *record, wait time.Duration) { r.dueAt, r.changed = new(l.now.Add(wait)), true }

// lose makes an attempt's outcome unknown.
func (l *ledger) lose(r *record, reason string) {
	l.move(r, Unknown, reason, "")
	l.due(r, 0)
	l.count(r, occurrence.UnknownAction)
}

// free lets an action be claimed again after an attempt that did nothing, unless that was its last.
func (l *ledger) free(r *record, reason string, wait time.Duration) {
	if r.failures++; r.failures >= l.Attempts {
		l.move(r, Failed, AttemptsSpent, reason)
		return
	}
	l.move(r, Pending, reason, "")
	l.due(r, wait)
}

func (l *ledger) count(r *record, kind string) {
	l.occurred[occurrence.Of{Tenant: r.tenant, Kind: kind}]++
}

// spend takes one retry from an action's budget, or returns how long it is until there is one.
func (l *ledger) spend(r *record) time.Duration {
	budget := name{r.tenant, r.provider}
	ahead := max(0, l.budgets[budget].Sub(l.now)) + time.Minute/time.Duration(l.RetriesPerMinute)
	if ahead > time.Minute {
		return ahead - time.Minute
	}
	l.budgets[budget] = l.now.Add(ahead)
	l.spent[budget] = l.budgets[budget]
	return 0
}

// isStale reports whether an action's target has taken a higher version than the action's.
func (l *ledger) isStale(r *record) bool {
	highest := l.versions[name{r.tenant, r.target}]
	return r.version != "" && highest != nil && highest.Cmp(number(r.version)) > 0
}

// take notes that an action's target takes, or may take, its version.
func (l *ledger) take(r *record) {
	if r.version != "" && !l.isStale(r) {
		l.versions[name{r.tenant, r.target}] = number(r.version)
	}
}

// number reads a version that source.ParseVersion or Postgres wrote.
func number(version string) *big.Rat {
	n, _ := new(big.Rat).SetString(version)
	return n
}
