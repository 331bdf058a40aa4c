package actions

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/jsonin"
	"github.com/weir-limiter/weir/internal/occurrence"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/source"
)

// The decisions.
const (
	Execute   = "execute"
	Done      = "done"
	Wait      = "wait"
	Reconcile = "reconcile"
	Refused   = "refused"
)

// The bounds of what a workflow sends.
const (
	maxKey     = 400
	maxLabel   = 200
	maxPayload = 256 << 10
	maxResult  = 64 << 10
	maxDepth   = 100
	maxLease   = 24 * time.Hour
)

// holderPoll is the longest that a claim is told to wait for another holder, who usually ends long before its lease.
const holderPoll = 5 * time.Second

// Claim is a workflow's wish to cause a side effect. An empty text counts as left out.
type Claim struct {
	Key       string          `json:"idempotencyKey"`
	Action    string          `json:"action"`
	TargetKey string          `json:"targetKey"`
	EventID   string          `json:"eventId"`
	Provider  string          `json:"provider"`
	Payload   json.RawMessage `json:"payload"`
	Version   json.RawMessage `json:"version"`
	Lease     source.Duration `json:"lease"`
}

// Answer is the decision on a Claim.
type Answer struct {
	Decision     string          `json:"decision"`
	ID           event.ID        `json:"id"`
	Attempt      int             `json:"attempt"`
	ClaimToken   event.ID        `json:"claimToken,omitzero"`
	Result       json.RawMessage `json:"result,omitempty"`
	RetryAfterMs int64           `json:"retryAfterMs,omitempty"`
	Reason       string          `json:"reason,omitempty"`
}

// Claim decides whether a tenant's workflow may act. Its answer has been committed.
func (s *Service) Claim(ctx context.Context, tenant string, c Claim) (Answer, error) {
	c.Lease = cmp.Or(c.Lease, "5m")
	wish, err := c.record(tenant)
	if err != nil {
		return Answer{}, err
	}
	var answer Answer
	err = s.submit(ctx, step{name: wish.name, wish: wish, apply: func(l *ledger) (err error) {
		answer, err = l.claim(wish, c.Lease.Value())
		return err
	}})
	if err != nil {
		return Answer{}, err
	}
	s.metrics.claims.WithLabelValues(answer.Decision).Inc()
	return answer, nil
}

// record checks a claim, and returns the action that it would create.
func (c Claim) record(tenant string) (*record, error) {
	payload, payloadErr := readValue("payload", c.Payload, maxPayload)
	given := strings.Trim(string(c.Version), `"`)
	r := &record{
		name: name{tenant, c.Key}, action: c.Action, provider: c.Provider, eventID: c.EventID, target: c.TargetKey,
		version: source.ParseVersion(given), payload: payload, status: Pending,
	}
	err := cmp.Or(
		source.CheckLabel("idempotencyKey", c.Key, maxKey), source.CheckLabel("action", c.Action, maxLabel),
		problem.CheckText("targetKey", c.TargetKey, maxKey), problem.CheckText("eventId", c.EventID, maxLabel),
		source.CheckName("provider", cmp.Or(c.Provider, "none")), c.Lease.Check("lease", maxLease), payloadErr,
	)
	switch {
	case err != nil:
		return nil, err
	case r.version == "" && given != "" && given != "null":
		return nil, problem.Invalid("version", "must be a number, or a time such as 2027-01-04T12:00:00Z")
	case r.version != "" && r.target == "":
		return nil, problem.Invalid("version", "needs targetKey, which names the thing that has versions")
	}
	r.fingerprint, err = fingerprint(payload)
	return r, err
}

// readValue returns a workflow's JSON without its spaces, or nil for null.
func readValue(field string, given json.RawMessage, most int) ([]byte, error) {
	value, err := jsonin.Compact(field, given, most)
	if len(value) <= 2*maxDepth {
		return value, err
	}
	for decoder := jsontext.NewDecoder(bytes.NewBuffer(value)); decoder.StackDepth() <= maxDepth; {
		if _, end := decoder.ReadToken(); end != nil {
			return value, err
		}
	}
	return nil, problem.Invalid(field, "must be nested at most %d deep", maxDepth)
}

// fingerprint is the same for JSON of the same value. Integers keep all of their digits, since large ones are ids.
func fingerprint(payload []byte) ([]byte, error) {
	value := jsontext.Value(bytes.Clone(payload))
	if payload != nil {
		if err := value.Canonicalize(jsontext.CanonicalizeRawInts(false)); err != nil {
			return nil, problem.Invalid("payload", "must be JSON: %.100v", err)
		}
	}
	sum := sha256.Sum256(value)
	return sum[:], nil
}

func (l *ledger) claim(wish *record, lease time.Duration) (Answer, error) {
	r := l.find(wish.name)
	switch {
	case r == nil:
		r, wish.id, l.records[wish.name] = wish, event.NewID(), wish
	case r.action != wish.action:
		return Answer{}, problem.New(problem.KindUnprocessable, "This idempotencyKey was first claimed for the action %q", r.action)
	case !bytes.Equal(r.fingerprint, wish.fingerprint):
		return Answer{}, problem.New(problem.KindUnprocessable, "This idempotencyKey was first claimed with another payload")
	}
	answer := l.decide(r, lease)
	answer.ID, answer.Attempt = r.id, r.attempt
	return answer, nil
}

func (l *ledger) decide(r *record, lease time.Duration) Answer {
	switch r.status {
	case Succeeded:
		l.count(r, occurrence.BlockedClaim)
		if r.result == nil {
			return Answer{Decision: Done, Result: json.RawMessage("null")}
		}
		return Answer{Decision: Done, Result: r.result}
	case Processing:
		l.count(r, occurrence.BlockedClaim)
		return Answer{Decision: Wait, RetryAfterMs: milliseconds(min(r.dueAt.Sub(l.now), holderPoll))}
	case Unknown:
		l.count(r, occurrence.BlockedClaim)
		return Answer{Decision: Reconcile}
	case Failed:
		return Answer{Decision: Refused, Reason: r.reason}
	case Conflict:
		return Answer{Decision: Refused, Reason: Conflict}
	}
	// A superseded action is judged again, since the higher version may have come to nothing.
	if l.isStale(r) {
		if l.count(r, occurrence.StaleClaim); r.status != Superseded {
			l.move(r, Superseded, NewerVersion, "")
		}
		return Answer{Decision: Refused, Reason: NewerVersion}
	}
	if r.dueAt != nil && l.now.Before(*r.dueAt) {
		return Answer{Decision: Wait, RetryAfterMs: milliseconds(r.dueAt.Sub(l.now))}
	}
	if r.failures > 0 {
		if wait := l.spend(r); wait > 0 {
			return Answer{Decision: Refused, Reason: RetryBudget, RetryAfterMs: milliseconds(wait)}
		}
	}
	r.attempt, r.token, r.reported, r.asks, r.result = r.attempt+1, event.NewSecret(), "", 0, nil
	l.move(r, Processing, Claimed, "")
	l.due(r, lease)
	l.take(r)
	return Answer{Decision: Execute, ClaimToken: r.token}
}

// milliseconds rounds up, so that a caller who waits that long is not early.
func milliseconds(d time.Duration) int64 { return (d + time.Millisecond - 1).Milliseconds() }
