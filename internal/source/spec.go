// Package source says what a source is: how its events are verified, named and ordered, and where they go.
package source

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir-limiter/weir/internal/scheme"
)

// Class is a kind of work. Busy classes share the slots by weight.
type Class struct {
	Name   string
	Weight int
}

// Live is the class that has slots reserved by default.
const Live = "live"

// Classes lists every class, heaviest first.
var Classes = []Class{{Live, 100}, {"event", 80}, {"scheduled", 50}, {"bulk", 20}}

// Weight returns the weight of a class, or 0 if there is none of that name.
func Weight(class string) int {
	if i := slices.IndexFunc(Classes, func(c Class) bool { return c.Name == class }); i >= 0 {
		return Classes[i].Weight
	}
	return 0
}

// The values of Target.Payload and Target.Completion.
const (
	Inline    = "inline"
	Reference = "reference"
	Response  = "response"
	Callback  = "callback"
)

// Spec is a source's settings. Secrets and Target.Headers are write-only: see Split.
type Spec struct {
	Scheme    string   `json:"scheme"`
	Secrets   []string `json:"secrets,omitempty"`
	TenantID  string   `json:"tenantId"`
	Target    Target   `json:"target"`
	Class     string   `json:"class"`
	ProjectID *string  `json:"projectId"`
	Provider  *string  `json:"provider"`
	// ProviderCost is what each delivery takes from the Provider's budget.
	ProviderCost *int             `json:"providerCost"`
	EventID      *scheme.Selector `json:"eventId"`
	EventType    *scheme.Selector `json:"eventType"`
	OrderBy      *scheme.Selector `json:"orderBy"`
	VersionBy    *scheme.Selector `json:"versionBy"`
	EventTypes   []string         `json:"eventTypes"`
	MaxAge       Duration         `json:"maxAge"`
	MaxBytes     *int             `json:"maxBytes"`
	// HMAC is for the scheme "hmac", and LocationID for "highlevel".
	HMAC       *scheme.HMAC `json:"hmac,omitempty"`
	LocationID string       `json:"locationId,omitempty"`
	// Owner answers for the source's events in the review queue. If it is empty, the tenant does.
	Owner string `json:"owner,omitempty"`
	// EscalateAfter is how long an event may sit in the review queue before an alert.
	EscalateAfter Duration `json:"escalateAfter"`
}

// Target is where a source's events are delivered.
type Target struct {
	URL             string            `json:"url"`
	Headers         map[string]string `json:"headers,omitempty"`
	Timeout         Duration          `json:"timeout"`
	Payload         string            `json:"payload"`
	Completion      string            `json:"completion"`
	CallbackTimeout Duration          `json:"callbackTimeout"`
	Idempotent      bool              `json:"idempotent"`
	// MaxRetries bounds how often an idempotent target is given an event again after it failed, or may have run.
	MaxRetries *int `json:"maxRetries"`
}

// Hidden is the part of a Spec that is stored encrypted and never shown.
type Hidden struct {
	Secrets []string          `json:"secrets"`
	Headers map[string]string `json:"headers"`
}

// Split separates what may be shown from what may not.
func (s Spec) Split() (Spec, Hidden) {
	hidden := Hidden{s.Secrets, s.Target.Headers}
	s.Secrets, s.Target.Headers = nil, nil
	return s, hidden
}

// WithDefaults fills in what was left out.
func (s Spec) WithDefaults() Spec {
	s.Class = cmp.Or(s.Class, "event")
	s.MaxAge = cmp.Or(s.MaxAge, "192h")
	s.MaxBytes = cmp.Or(s.MaxBytes, new(16<<20))
	s.ProviderCost = cmp.Or(s.ProviderCost, new(1))
	s.EscalateAfter = cmp.Or(s.EscalateAfter, "1h")
	s.Target.Timeout = cmp.Or(s.Target.Timeout, "60s")
	s.Target.Payload = cmp.Or(s.Target.Payload, Inline)
	s.Target.Completion = cmp.Or(s.Target.Completion, Response)
	s.Target.CallbackTimeout = cmp.Or(s.Target.CallbackTimeout, "15m")
	s.Target.MaxRetries = cmp.Or(s.Target.MaxRetries, new(10))
	if s.Scheme == "hmac" {
		given := *cmp.Or(s.HMAC, &scheme.HMAC{})
		s.HMAC = &scheme.HMAC{
			Header:   cmp.Or(given.Header, "X-Signature"),
			Hash:     strings.ToLower(cmp.Or(given.Hash, "sha256")),
			Encoding: strings.ToLower(cmp.Or(given.Encoding, "hex")),
			Prefix:   given.Prefix,
		}
	}
	// A secret read from a file often ends in a newline.
	s.Secrets = slices.Clone(s.Secrets)
	for i, secret := range s.Secrets {
		s.Secrets[i] = strings.TrimSpace(secret)
	}
	return s
}

// Duration is a length of time as people write it, such as "90s" or "192h".
type Duration string

// Value returns the length, or 0 if the text is not one.
func (d Duration) Value() time.Duration {
	value, _ := time.ParseDuration(string(d))
	return value
}

// Encode returns the bytes that are encrypted.
func (h Hidden) Encode() []byte {
	encoded, _ := json.Marshal(h)
	return encoded
}

// DecodeHidden is the reverse of Encode.
func DecodeHidden(encoded []byte) (Hidden, error) {
	var h Hidden
	if err := json.Unmarshal(encoded, &h); err != nil {
		return Hidden{}, fmt.Errorf("decode secrets: %w", err)
	}
	return h, nil
}
