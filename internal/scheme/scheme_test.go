package scheme_test

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"hash"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/weir-limiter/weir/internal/scheme"
)

const body = `{"id":"e1","event_id":"e1","webhookId":"e1","event":"call_ended","call":{"call_id":"c1"}}`

var (
	now      = time.Unix(1_800_000_000, 0)
	b64      = base64.StdEncoding.EncodeToString
	settings = scheme.HMAC{Header: "X-Mac", Hash: "sha512", Encoding: "base64", Prefix: "s="}
)

func mac(h func() hash.Hash, key, text string) []byte {
	m := hmac.New(h, []byte(key))
	m.Write([]byte(text))
	return m.Sum(nil)
}

// sign returns a message as the provider would send it, and the secret that goes with key.
func sign(name, key string) (*scheme.Message, string) {
	m := &scheme.Message{URL: "https://weir.example/in/s", Header: http.Header{}, Body: []byte(body), Arrived: now}
	at, set, secret := fmt.Sprint(now.Unix()), m.Header.Set, key
	sum := func(text string) string { return hex.EncodeToString(mac(sha256.New, key, text)) }
	for _, id := range []string{"X-Shopify-Webhook-Id", "X-GitHub-Delivery", "svix-id", "I-Twilio-Idempotency-Token", "Idempotency-Key"} {
		set(id, "e1")
	}
	switch name {
	case "stripe":
		set("Stripe-Signature", "t="+at+",v1=00,v1="+sum(at+"."+body)+",v0=00")
	case "shopify":
		set("X-Shopify-Hmac-SHA256", b64(mac(sha256.New, key, body)))
	case "github":
		set("X-Hub-Signature-256", "sha256="+sum(body))
	case "slack":
		set("X-Slack-Request-Timestamp", at)
		set("X-Slack-Signature", "v0="+sum("v0:"+at+":"+body))
	case "standard":
		set("svix-timestamp", at)
		set("svix-signature", "v1,AAAA v1,"+b64(mac(sha256.New, key, "e1."+at+"."+body)))
		secret = "whsec_" + b64([]byte(key))
	case "highlevel":
		private := ed25519.NewKeyFromSeed(mac(sha256.New, key, ""))
		set("x-ghl-signature", b64(ed25519.Sign(private, m.Body)))
		der, _ := x509.MarshalPKIXPublicKey(private.Public())
		secret = string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
	case "retell":
		set("X-Retell-Signature", "v="+at+"000,d="+sum(body+at+"000"))
	case "twilio":
		query := fmt.Sprintf("?bodySHA256=%x", sha256.Sum256(m.Body))
		m.URL += query
		set("X-Twilio-Signature", b64(mac(sha1.New, key, "https://weir.example:443/in/s"+query)))
	case "hmac":
		set("X-Mac", "s="+b64(mac(sha512.New, key, body)))
	case "token":
		set("Authorization", "bearer "+key)
	}
	return m, secret
}

func verifier(t testing.TB, name string) *scheme.Verifier {
	_, newer := sign(name, "newer")
	_, older := sign(name, "older")
	v, err := scheme.Named(name).Verifier([]string{newer, older}, settings)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestEachSchemeTakesWhatItsSecretsSignedAndNothingElse(t *testing.T) {
	for _, name := range scheme.Names() {
		stamped := slices.Contains([]string{"stripe", "slack", "standard", "retell"}, name)
		for _, c := range []struct {
			what, key string
			change    func(*scheme.Message)
			valid     bool
		}{
			{"the newer secret", "newer", func(*scheme.Message) {}, true},
			{"the older secret, 299 s late", "older", func(m *scheme.Message) { m.Arrived = now.Add(299 * time.Second) }, true},
			{"another secret", "other", func(*scheme.Message) {}, false},
			{"no signature", "newer", func(m *scheme.Message) { clear(m.Header) }, false},
			{"a changed body", "newer", func(m *scheme.Message) { m.Body = append(m.Body, ' ') }, name == "token"},
			{"301 s late", "newer", func(m *scheme.Message) { m.Arrived = now.Add(301 * time.Second) }, !stamped},
			{"301 s early", "newer", func(m *scheme.Message) { m.Arrived = now.Add(-301 * time.Second) }, !stamped},
		} {
			m, _ := sign(name, c.key)
			c.change(m)
			if err := verifier(t, name).Verify(m); (err == nil) != c.valid {
				t.Errorf("%s, %s: want valid to be %t, got %v", name, c.what, c.valid, err)
			}
		}
		m, _ := sign(name, "newer")
		if id := scheme.Named(name).ID(m); id != "e1" && name != "retell" {
			t.Errorf("%s: want the id e1, got %q", name, id)
		}
	}
}

func TestRetellEventsThatRepeatWithinACallAreNoDuplicates(t *testing.T) {
	for text, want := range map[string]string{
		body: "call_ended:c1",
		`{"event":"transcript_updated","call":{"call_id":"c1"}}`:                   "",
		`{"event":"transfer_started","call":{"call_id":"c1"},"start_timestamp":5}`: "transfer_started:c1:5",
	} {
		if got := scheme.Named("retell").ID(&scheme.Message{Body: []byte(text)}); got != want {
			t.Errorf("%s: want %q, got %q", text, want, got)
		}
	}
}

func TestAPathReadsKeysAndIndexesAndNothingElse(t *testing.T) {
	for path, want := range map[string]string{"a.0.id": "1.50", "$.a[0].id": "1.50", "a.#": "", "*": "star", "b": "", "a.1": ""} {
		read, err := scheme.Selector{Path: path}.Reader()
		if err != nil {
			t.Fatal(err)
		}
		if got := read(&scheme.Message{Body: []byte(`{"a": [{"id": 1.50}], "b": null, "*": "star"}`)}); got != want {
			t.Errorf("%s: want %q, got %q", path, want, got)
		}
	}
}

func FuzzNoMadeUpSignaturePasses(f *testing.F) {
	f.Add("t=1800000000,v1=,v=1800000000000,d=", "a=%zz&payload={", "a[0]")
	f.Add("v1, sha256= v0=", body, "call..id")
	f.Fuzz(func(t *testing.T, signature, text, path string) {
		for _, name := range scheme.Names() {
			m, _ := sign(name, "other")
			for header := range m.Header {
				m.Header.Set(header, signature)
			}
			m.Header.Set("Content-Type", "application/x-www-form-urlencoded")
			m.Body = []byte(text)
			if verifier(t, name).Verify(m) == nil {
				t.Errorf("%s took %q", name, signature)
			}
			scheme.Named(name).ID(m)
			if read, err := (scheme.Selector{Path: path}).Reader(); err == nil {
				read(m)
			}
		}
	})
}
