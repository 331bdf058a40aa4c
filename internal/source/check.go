package source

import (
	"cmp"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/net/http/httpguts"

	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/scheme"
)

// MaxBytes is the most that a source's maxBytes may be. GitHub, the largest sender, stops at 25 MB.
const MaxBytes = 32 << 20

const (
	maxSecrets = 10
	maxHeaders = 32
	maxRetries = 1000
	maxTypes   = 1000
	maxCost    = 1_000_000
	year       = 365 * 24 * time.Hour
)

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$`)

// CheckName refuses a name that would need escaping in a URL.
func CheckName(field, name string) error {
	if !namePattern.MatchString(name) {
		return problem.Invalid(field, "must be 1 to 100 letters, digits, dots, dashes or underscores, starting with a letter or digit")
	}
	return nil
}

// CheckLabel refuses text that is empty, long, or unfit for a header.
func CheckLabel(field, text string, maxChars int) error {
	switch {
	case text == "":
		return problem.Invalid(field, "is required")
	case strings.ContainsFunc(text, unicode.IsControl) || strings.TrimSpace(text) != text:
		return problem.Invalid(field, "must not contain control characters, or start or end with a space")
	}
	return problem.CheckText(field, text, maxChars)
}

// CheckTenant refuses what cannot be a tenant's id.
func CheckTenant(field, tenant string) error { return CheckLabel(field, tenant, 200) }

// CheckCost refuses what cannot be taken from a provider's budget in one go.
func CheckCost(field string, cost int) error {
	if cost < 1 || cost > maxCost {
		return problem.Invalid(field, "must be between 1 and %d", maxCost)
	}
	return nil
}

// CheckClass refuses an unknown class.
func CheckClass(field, class string) error {
	var names []string
	for _, c := range Classes {
		names = append(names, c.Name)
	}
	return OneOf(field, class, names...)
}

// OneOf refuses a value that is not among those allowed.
func OneOf(field, value string, allowed ...string) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	return problem.Invalid(field, "must be one of %s", strings.Join(allowed, ", "))
}

// Check refuses a Spec, with its defaults filled in, that could not work.
func (s Spec) Check() error {
	if err := OneOf("scheme", s.Scheme, scheme.Names()...); err != nil {
		return err
	}
	return cmp.Or(
		s.checkSecrets(),
		CheckTenant("tenantId", s.TenantID),
		s.Target.check(),
		CheckClass("class", s.Class),
		s.checkOptions(),
		s.checkSelectors(),
		s.checkTypes(),
		s.checkHMAC(),
		s.MaxAge.Check("maxAge", year),
		s.EscalateAfter.Check("escalateAfter", year),
	)
}

func (s Spec) checkSecrets() error {
	if len(s.Secrets) == 0 || len(s.Secrets) > maxSecrets {
		return problem.Invalid("secrets", "must list 1 to %d secrets", maxSecrets)
	}
	if slices.ContainsFunc(s.Secrets, func(secret string) bool { return secret == "" || len(secret) > 4096 }) {
		return problem.Invalid("secrets", "must each be 1 to 4096 bytes")
	}
	if _, err := scheme.Named(s.Scheme).Verifier(s.Secrets, scheme.HMAC{}); err != nil {
		return problem.Invalid("secrets", "%v", err)
	}
	return nil
}

func (s Spec) checkOptions() error {
	var errs []error
	if *s.MaxBytes < 1 || *s.MaxBytes > MaxBytes {
		errs = append(errs, problem.Invalid("maxBytes", "must be between 1 and %d", MaxBytes))
	}
	if s.ProjectID != nil {
		errs = append(errs, CheckLabel("projectId", *s.ProjectID, 50))
	}
	if s.Provider != nil {
		errs = append(errs, CheckName("provider", *s.Provider))
	}
	errs = append(errs, CheckCost("providerCost", *s.ProviderCost))
	if s.Owner != "" {
		errs = append(errs, CheckLabel("owner", s.Owner, 200))
	}
	switch {
	case s.Scheme == "highlevel":
		// One key signs for the whole platform, so without it any customer's events would pass.
		errs = append(errs, CheckLabel("locationId", s.LocationID, 200))
	case s.LocationID != "":
		errs = append(errs, problem.Invalid("locationId", "is only for the scheme highlevel"))
	}
	return cmp.Or(errs...)
}

func (s Spec) checkSelectors() error {
	selectors := map[string]*scheme.Selector{"eventId": s.EventID, "eventType": s.EventType, "orderBy": s.OrderBy, "versionBy": s.VersionBy}
	for _, field := range slices.Sorted(maps.Keys(selectors)) {
		selector := selectors[field]
		if selector == nil {
			continue
		}
		if _, err := selector.Reader(); err != nil {
			return problem.Invalid(field, "%v", err)
		}
		if err := problem.CheckText(field, selector.Header+selector.Path, 200); err != nil {
			return err
		}
		if selector.Header != "" && s.signsWith(selector.Header) {
			return problem.Invalid(field, "must not read a credential, since its value is stored and shown")
		}
	}
	if s.VersionBy != nil && s.OrderBy == nil {
		return problem.Invalid("versionBy", "needs orderBy, which names the key that has versions")
	}
	return nil
}

func (s Spec) signsWith(header string) bool {
	return strings.EqualFold(header, "Authorization") || s.HMAC != nil && strings.EqualFold(header, s.HMAC.Header)
}

func (s Spec) checkTypes() error {
	switch {
	case s.EventTypes == nil:
		return nil
	case len(s.EventTypes) == 0 || len(s.EventTypes) > maxTypes:
		return problem.Invalid("eventTypes", "must list 1 to %d types, or be null to keep every event", maxTypes)
	case s.EventType == nil && scheme.Named(s.Scheme).Type == nil:
		return problem.Invalid("eventTypes", "needs eventType, since the scheme %s does not say where the type is", s.Scheme)
	}
	for _, name := range s.EventTypes {
		if err := CheckLabel("eventTypes", name, 200); err != nil {
			return err
		}
		if strings.Contains(name, "*") {
			return problem.Invalid("eventTypes", "must list whole names, without *")
		}
	}
	return nil
}

func (s Spec) checkHMAC() error {
	switch {
	case s.HMAC == nil:
		return nil
	case s.Scheme != "hmac":
		return problem.Invalid("hmac", "is only for the scheme hmac")
	case !httpguts.ValidHeaderFieldName(s.HMAC.Header):
		return problem.Invalid("hmac.header", "must be a header name")
	}
	return cmp.Or(
		OneOf("hmac.hash", s.HMAC.Hash, slices.Sorted(maps.Keys(scheme.Hashes))...),
		OneOf("hmac.encoding", s.HMAC.Encoding, slices.Sorted(maps.Keys(scheme.Encodings))...),
		problem.CheckText("hmac.prefix", s.HMAC.Prefix, 50),
	)
}

// CheckEndpoint refuses a url and headers that Weir could not post with. The fields' names start with prefix.
func CheckEndpoint(prefix, rawURL string, headers map[string]string) error {
	address, err := url.Parse(rawURL)
	switch {
	case err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https" || strings.Contains(address.RawQuery, " "):
		return problem.Invalid(prefix+"url", "must be an http or https URL")
	case address.User != nil:
		return problem.Invalid(prefix+"url", "must not hold credentials; put them in %sheaders, which are encrypted", prefix)
	case len(headers) > maxHeaders:
		return problem.Invalid(prefix+"headers", "must be at most %d headers", maxHeaders)
	}
	for name, value := range headers {
		switch {
		case !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) || len(name)+len(value) > 8192:
			return problem.Invalid(prefix+"headers", "has an invalid name or value")
		case IsTransportHeader(name):
			return problem.Invalid(prefix+"headers", "must not set %s", name)
		}
	}
	return problem.CheckText(prefix+"url", rawURL, 2000)
}

func (t Target) check() error {
	if *t.MaxRetries < 0 || *t.MaxRetries > maxRetries {
		return problem.Invalid("target.maxRetries", "must be between 0 and %d", maxRetries)
	}
	return cmp.Or(
		CheckEndpoint("target.", t.URL, t.Headers),
		t.Timeout.Check("target.timeout", time.Hour),
		OneOf("target.payload", t.Payload, Inline, Reference),
		OneOf("target.completion", t.Completion, Response, Callback),
		t.CallbackTimeout.Check("target.callbackTimeout", year),
	)
}

// IsTransportHeader reports whether a header belongs to one connection, or to Weir.
// Neither a sender nor a source may set it on a delivery.
func IsTransportHeader(name string) bool {
	name = strings.ToLower(name)
	switch name {
	case "host", "connection", "keep-alive", "content-length", "transfer-encoding", "te", "trailer", "upgrade", "expect", "accept-encoding":
		return true
	}
	return strings.HasPrefix(name, "x-weir-") || strings.HasPrefix(name, "proxy-")
}

// Check refuses what is not a duration, or is longer than most.
func (d Duration) Check(field string, most time.Duration) error {
	if value := d.Value(); value < time.Millisecond || value > most {
		return problem.Invalid(field, `must be a duration such as "90s" or "24h", above zero and at most %.0fh`, most.Hours())
	}
	return nil
}
