package scheme

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"strconv"
	"strings"
	"time"
)

// tolerance is how far a signed timestamp may be from the time of arrival.
const tolerance = 5 * time.Minute

var (
	errMismatch = errors.New("the signature matches none of the source's secrets")
	errStale    = errors.New("the signed timestamp is more than five minutes from now")
)

// Hashes and Encodings hold the values that HMAC's fields may take.
var (
	Hashes    = map[string]func() hash.Hash{"sha1": sha1.New, "sha256": sha256.New, "sha512": sha512.New}
	Encodings = map[string]func(string) ([]byte, error){"hex": hex.DecodeString, "base64": decodeBase64}
)

// HMAC describes a signature over the body alone.
type HMAC struct {
	Header   string `json:"header"`
	Hash     string `json:"hash"`
	Encoding string `json:"encoding"`
	// Prefix stands before the signature, as "sha256=" does.
	Prefix string `json:"prefix"`
}

func overBody(settings HMAC) func(*Message, *Verifier) error { return settings.verify }

func (h HMAC) verify(m *Message, v *Verifier) error {
	signature, ok := strings.CutPrefix(m.Header.Get(h.Header), h.Prefix)
	if !ok || signature == "" {
		return malformed(h.Header)
	}
	return v.match(h.Hash, h.Encoding, []string{signature}, m.Body)
}

// match looks for a key whose HMAC over the parts is among the signatures.
// It hashes once for each key, however many signatures a sender lists.
func (v *Verifier) match(hashName, encoding string, signatures []string, parts ...[]byte) error {
	for _, key := range v.keys {
		mac := hmac.New(Hashes[hashName], key)
		for _, part := range parts {
			mac.Write(part)
		}
		want := mac.Sum(nil)
		for _, signature := range signatures {
			if got, err := Encodings[encoding](signature); err == nil && hmac.Equal(got, want) {
				return nil
			}
		}
	}
	return errMismatch
}

func malformed(header string) error {
	return fmt.Errorf("the header %s is missing or malformed", header)
}

// checkTime takes a count of units since the epoch.
func checkTime(m *Message, header, stamp string, unit time.Duration) error {
	n, err := strconv.ParseInt(stamp, 10, 64)
	if err != nil {
		return malformed(header)
	}
	now, slack := m.Arrived.UnixNano()/int64(unit), int64(tolerance/unit)
	if n < now-slack || n > now+slack {
		return errStale
	}
	return nil
}

// listed returns what follows prefix in each item of a list that has it.
func listed(list, separator, prefix string) []string {
	var values []string
	for item := range strings.SplitSeq(list, separator) {
		if value, ok := strings.CutPrefix(strings.TrimSpace(item), prefix); ok {
			values = append(values, value)
		}
	}
	return values
}

// stamped reads a header of the form "t=TIME,v1=SIGNATURE", and checks its time.
func stamped(m *Message, header, timePrefix, signaturePrefix string, unit time.Duration) (stamp string, signatures []string, err error) {
	value := m.Header.Get(header)
	stamps, signatures := listed(value, ",", timePrefix), listed(value, ",", signaturePrefix)
	if len(stamps) != 1 || len(signatures) == 0 {
		return "", nil, malformed(header)
	}
	return stamps[0], signatures, checkTime(m, header, stamps[0], unit)
}

func verifyStripe(m *Message, v *Verifier) error {
	stamp, signatures, err := stamped(m, "Stripe-Signature", "t=", "v1=", time.Second)
	if err != nil {
		return err
	}
	return v.match("sha256", "hex", signatures, []byte(stamp+"."), m.Body)
}

func verifyRetell(m *Message, v *Verifier) error {
	stamp, signatures, err := stamped(m, "X-Retell-Signature", "v=", "d=", time.Millisecond)
	if err != nil {
		return err
	}
	return v.match("sha256", "hex", signatures, m.Body, []byte(stamp))
}

func verifySlack(m *Message, v *Verifier) error {
	signature, ok := strings.CutPrefix(m.Header.Get("X-Slack-Signature"), "v0=")
	if !ok {
		return malformed("X-Slack-Signature")
	}
	stamp := m.Header.Get("X-Slack-Request-Timestamp")
	if err := checkTime(m, "X-Slack-Request-Timestamp", stamp, time.Second); err != nil {
		return err
	}
	return v.match("sha256", "hex", []string{signature}, []byte("v0:"+stamp+":"), m.Body)
}

func standardHeader(m *Message, name string) string {
	if value := m.Header.Get("Webhook-" + name); value != "" {
		return value
	}
	return m.Header.Get("Svix-" + name)
}

func verifyStandard(m *Message, v *Verifier) error {
	id, stamp := standardHeader(m, "Id"), standardHeader(m, "Timestamp")
	signatures := listed(standardHeader(m, "Signature"), " ", "v1,")
	switch {
	case len(signatures) == 0:
		return malformed("webhook-signature")
	case id == "":
		return malformed("webhook-id")
	}
	if err := checkTime(m, "webhook-timestamp", stamp, time.Second); err != nil {
		return err
	}
	return v.match("sha256", "base64", signatures, []byte(id+"."+stamp+"."), m.Body)
}

func verifyHighLevel(m *Message, v *Verifier) error {
	signature, err := decodeBase64(m.Header.Get("X-Ghl-Signature"))
	if err != nil || len(signature) != ed25519.SignatureSize {
		return malformed("x-ghl-signature")
	}
	for _, key := range v.keys {
		if ed25519.Verify(key, m.Body, signature) {
			return nil
		}
	}
	return errMismatch
}

func verifyToken(m *Message, v *Verifier) error {
	kind, token, _ := strings.Cut(m.Header.Get("Authorization"), " ")
	if !strings.EqualFold(kind, "Bearer") {
		return malformed("Authorization")
	}
	// Comparing digests hides the secret's length too.
	got := sha256.Sum256([]byte(strings.TrimSpace(token)))
	for _, key := range v.keys {
		if want := sha256.Sum256(key); hmac.Equal(got[:], want[:]) {
			return nil
		}
	}
	return errors.New("the bearer token is none of the source's secrets")
}
