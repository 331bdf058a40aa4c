// Package scheme knows how each provider signs its webhooks, and where it puts an event's id and type.
package scheme

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"maps"
	"slices"
	"strings"
)

// Scheme is one provider's way of sending webhooks.
type Scheme struct {
	// ID reads the provider's id for the event, or "" if it has none.
	ID func(*Message) string
	// Type reads the provider's event type. It is nil where the provider has none.
	Type func(*Message) string
	// Challenge, if set, reads what a provider that is testing the URL wants echoed.
	Challenge func(*Message) string
	// TwiML says that the provider expects TwiML in reply to a form.
	TwiML bool

	verify func(m *Message, v *Verifier) error
	// key turns a secret into its key. If it is nil, the secret's bytes are the key.
	key func(secret string) ([]byte, error)
}

var schemes = map[string]*Scheme{
	"stripe":    {verify: verifyStripe, ID: path("id"), Type: path("type")},
	"shopify":   {verify: overBody(HMAC{Header: "X-Shopify-Hmac-Sha256", Hash: "sha256", Encoding: "base64"}), ID: header("X-Shopify-Webhook-Id"), Type: header("X-Shopify-Topic")},
	"github":    {verify: overBody(HMAC{Header: "X-Hub-Signature-256", Hash: "sha256", Encoding: "hex", Prefix: "sha256="}), ID: header("X-Github-Delivery"), Type: header("X-Github-Event")},
	"slack":     {verify: verifySlack, ID: path("event_id"), Type: slackType, Challenge: slackChallenge},
	"standard":  {verify: verifyStandard, key: StandardKey, ID: func(m *Message) string { return standardHeader(m, "Id") }, Type: path("type")},
	"highlevel": {verify: verifyHighLevel, key: publicKey, ID: path("webhookId"), Type: path("type")},
	"retell":    {verify: verifyRetell, ID: retellID, Type: path("event")},
	"twilio":    {verify: verifyTwilio, ID: header("I-Twilio-Idempotency-Token"), TwiML: true},
	"hmac":      {verify: func(m *Message, v *Verifier) error { return v.hmac.verify(m, v) }, ID: header("Idempotency-Key")},
	"token":     {verify: verifyToken, ID: header("Idempotency-Key")},
}

// Names lists the schemes in alphabetical order.
func Names() []string { return slices.Sorted(maps.Keys(schemes)) }

// Named returns a scheme, or nil if there is none of that name.
func Named(name string) *Scheme { return schemes[name] }

// Verifier checks messages against one source's secrets.
type Verifier struct {
	scheme *Scheme
	keys   [][]byte
	hmac   HMAC
}

// Verifier binds the scheme to its secrets. Only the scheme "hmac" reads settings.
// An error says what is wrong with a secret, and never quotes it.
func (s *Scheme) Verifier(secrets []string, settings HMAC) (*Verifier, error) {
	v := &Verifier{scheme: s, hmac: settings}
	for _, secret := range secrets {
		key := []byte(secret)
		if s.key != nil {
			var err error
			if key, err = s.key(secret); err != nil {
				return nil, err
			}
		}
		v.keys = append(v.keys, key)
	}
	return v, nil
}

// Verify returns nil if one of the secrets signed the message. Its error may be shown to the sender.
func (v *Verifier) Verify(m *Message) error { return v.scheme.verify(m, v) }

func header(name string) func(*Message) string {
	return func(m *Message) string { return m.Header.Get(name) }
}

func path(p string) func(*Message) string {
	return func(m *Message) string { return m.at(p) }
}

// StandardKey returns the key that a Standard Webhooks secret holds.
func StandardKey(secret string) ([]byte, error) {
	key, err := decodeBase64(strings.TrimPrefix(secret, "whsec_"))
	if err != nil || len(key) == 0 {
		return nil, errors.New("must be base64, with or without the prefix whsec_")
	}
	return key, nil
}

// publicKey reads an Ed25519 key as HighLevel publishes it (PEM), as the PEM's base64 alone, or as its 32 bytes in base64.
func publicKey(secret string) ([]byte, error) {
	der, err := decodeBase64(secret)
	if block, _ := pem.Decode([]byte(secret)); block != nil {
		der, err = block.Bytes, nil
	}
	if err == nil && len(der) == ed25519.PublicKeySize {
		return der, nil
	}
	parsed, _ := x509.ParsePKIXPublicKey(der)
	if key, ok := parsed.(ed25519.PublicKey); ok {
		return key, nil
	}
	return nil, errors.New("must be an Ed25519 public key, in PEM or base64")
}

func decodeBase64(text string) ([]byte, error) {
	return base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "="))
}

// slackType prefers the inner event, since every Events API message is an "event_callback".
func slackType(m *Message) string {
	if inner := m.at("event.type"); inner != "" {
		return inner
	}
	return m.at("type")
}

func slackChallenge(m *Message) string {
	if m.at("type") != "url_verification" {
		return ""
	}
	return m.at("challenge")
}

// retellID builds an id, since Retell sends none. Most of its events happen once in a call or chat.
func retellID(m *Message) string {
	event, id := m.at("event"), m.at("call.call_id")
	if id == "" {
		id = m.at("chat.chat_id")
	}
	switch {
	case event == "" || id == "" || event == "transcript_updated":
		return ""
	case strings.HasPrefix(event, "transfer_"):
		// A call can be transferred more than once.
		for _, p := range []string{"start_timestamp", "call.start_timestamp"} {
			if started := m.at(p); started != "" {
				return event + ":" + id + ":" + started
			}
		}
		return ""
	}
	return event + ":" + id
}

// LocationID reads which of HighLevel's accounts an event is for.
func LocationID(m *Message) string { return m.at("locationId") }
