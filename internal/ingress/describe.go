package ingress

import (
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/scheme"
	"github.com/weir-limiter/weir/internal/source"
)

// maxEnvelope bounds the headers and query that are kept. Node takes 16 KiB in all, with those that Weir adds.
const maxEnvelope = 12 << 10

func describe(src *source.Source, m *scheme.Message) *arrival {
	return &arrival{
		source:        src,
		body:          m.Body,
		sourceEventID: label(src.ReadID(m)),
		eventType:     label(src.ReadType(m)),
		key:           label(src.ReadKey(m)),
		version:       source.ParseVersion(src.ReadVersion(m)),
	}
}

// label returns a sender's value as text that fits an index and a header.
// One that does not is replaced by its hash, which is just as unique.
func label(value string) string {
	if value == "" || source.CheckLabel("", value, 200) == nil {
		return value
	}
	sum := sha256.Sum256([]byte(value))
	return "sha256:" + hex.EncodeToString(sum[:])
}

// forwarded returns the sender's headers and query, less its credentials and what described its connection.
func forwarded(src *source.Source, r *http.Request) (headers, query []byte, err error) {
	headers = make([]byte, 0, 256)
	for name, values := range r.Header {
		if !isDescriptive(name) || src.HMAC != nil && strings.EqualFold(name, src.HMAC.Header) {
			continue
		}
		for _, value := range values {
			if !holdsSecret(src, value) {
				headers = event.AppendHeader(headers, name, value)
			}
		}
	}
	query = []byte{}
	for pair := range strings.SplitSeq(r.URL.RawQuery, "&") {
		plain, _ := url.QueryUnescape(pair)
		if pair == "" || holdsSecret(src, pair) || holdsSecret(src, plain) {
			continue
		}
		if len(query) > 0 {
			query = append(query, '&')
		}
		query = append(query, pair...)
	}
	if len(headers)+len(query) > maxEnvelope {
		return nil, nil, tooLarge("The sum of the headers and the query", maxEnvelope)
	}
	return headers, query, nil
}

// holdsSecret looks inside a value only for a secret that is too long to be there by chance.
func holdsSecret(src *source.Source, value string) bool {
	return slices.ContainsFunc(src.Hidden.Secrets, func(secret string) bool {
		return value == secret || len(secret) >= 8 && strings.Contains(value, secret)
	})
}

var credentialWords = []string{"authorization", "authenticat", "cookie", "signature", "hmac", "token", "secret", "passw", "credential", "apikey", "api-key", "api_key", "access-key", "jwt"}

// isDescriptive keeps any header that it does not suspect, since a workflow may depend on it.
func isDescriptive(name string) bool {
	name = strings.ToLower(name)
	switch {
	case source.IsTransportHeader(name), name == "forwarded", name == "x-real-ip", strings.HasPrefix(name, "x-forwarded-"):
		// n8n would take these for the word of its own proxy.
		return false
	case strings.Contains(name, "idempotency"):
		return true
	}
	for word := range strings.SplitSeq(name, "-") {
		if word == "auth" || word == "sig" {
			return false
		}
	}
	return name != "x-key" && !slices.ContainsFunc(credentialWords, func(word string) bool { return strings.Contains(name, word) })
}
