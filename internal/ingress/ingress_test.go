package ingress_test

import (
	"bytes"
	"compress/gzip"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/weir-limiter/weir/internal/apitest"
	"github.com/weir-limiter/weir/internal/inboxtest"
	"github.com/weir-limiter/weir/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func mac(text string) string {
	h := hmac.New(sha256.New, []byte(inboxtest.Secret))
	h.Write([]byte(text))
	return fmt.Sprintf("%x", h.Sum(nil))
}

func signed(in *inboxtest.Inbox, body string, headers ...string) apitest.Answer {
	return in.Post("s", body, append(headers, "X-Signature", mac(body))...)
}

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func TestBodiesAreVerifiedAndDeliveredByteForByte(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Source("s", `{"scheme": "hmac", "eventId": {"path": "id"}}`)
	for i, c := range []struct{ body, kind, encoding, id string }{
		{`{"id": "a", "x": "\u0000"}`, "application/json", "", "a"},
		{"\xff\xfe\x00", "application/octet-stream", "", ""},
		{"id=b&text=a+b%26c", "application/x-www-form-urlencoded", "", "b"},
		{zipped(`{"id": "c"}`), "application/json", "gzip", "c"},
		{"", "text/plain", "", ""},
		{strings.Repeat("x", 1<<20), "text/plain", "", ""},
	} {
		signed(in, c.body, "Content-Type", c.kind, "Content-Encoding", c.encoding).Want(200)
		d := in.Target.Await(i + 1)[i]
		got := [4]string{d.Body, d.Header.Get("Content-Type"), d.Header.Get("Content-Encoding"), d.Header.Get("X-Weir-Source-Event-Id")}
		if want := [4]string{c.body, c.kind, c.encoding, c.id}; got != want {
			t.Errorf("want %.80q, got %.80q", want, got)
		}
	}
}

func TestARefusedWebhookLeavesNoRow(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Source("s", `{"scheme": "hmac", "eventId": {"path": "id"}, "maxBytes": 50000}`)
	in.Post("s", "{}").Want(401)
	in.Post("s", "{}", "X-Signature", mac("{ }")).Want(401)
	in.Post("nobody", "{}").Want(404)
	in.Post("%00", "{}").Want(404)
	signed(in, strings.Repeat("x", 50_001)).Want(413)
	signed(in, strings.Repeat("x", 8<<20)).Want(413)
	signed(in, zipped(strings.Repeat(" ", 20<<20)), "Content-Encoding", "gzip").Want(413)
	signed(in, "plain", "Content-Encoding", "gzip").Want(400)
	signed(in, "{}", "X-Padding", strings.Repeat("x", 20_000)).Want(413)
	chunked, _ := http.NewRequest(http.MethodPost, in.URL+"/in/s", io.MultiReader(strings.NewReader(strings.Repeat("x", 50_001))))
	in.Do(chunked).Want(413)
	in.Admin("GET", "/events", nil).Has("pagination.totalItems", "0")
	signed(in, strings.Repeat("x", 50_000)).Want(200)
}

func TestARepeatGetsTheFirstID(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Source("s", `{"eventId": {"path": "id"}}`)
	in.Source("other", `{"eventId": {"path": "id"}}`)
	long := strings.Repeat("é", 5000)
	ids := []string{`9007199254740992`, `9007199254740993`, `"a\u0000"`, `"a\u0001"`, `"\ud800"`, `"\ud801"`, `"` + long + `1"`, `"` + long + `2"`}
	for _, id := range ids {
		first := in.Post("s", `{"id": `+id+`}`).Has("duplicate", "false")
		in.Post("s", `{"more": 1, "id": `+id+`}`).Has("duplicate", "true", "id", first.Get("id").Str, "statusUrl", first.Get("statusUrl").Str)
	}
	in.Post("other", `{"id": 9007199254740992}`).Has("duplicate", "false")
	for range 2 {
		in.Post("s", `{"id": null}`).Has("duplicate", "false")
	}
	in.Count("status=completed", len(ids)+3)
	in.Target.WantCount(len(ids) + 3)
}

func TestADeliveryCarriesTheSendersDescriptionButNotItsCredentials(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Source("s", `{"target": {"url": "`+in.Target.URL+`/s?mode=live"}}`)
	id := in.Send("s?page=2&mode=test&key="+inboxtest.Secret, "{}", "Idempotency-Key", "k1", "X-GitHub-Event", "push",
		"Cookie", "a=b", "X-Hub-Signature", "abc", "X-Api-Key", "abc", "X-Weir-Tenant-Id", "forged", "X-Forwarded-For", "192.0.2.1")
	d := in.Target.Await(1)[0]
	for name, want := range map[string]string{
		"X-Weir-Event-Id": id, "X-Weir-Source-Event-Id": "k1", "X-Weir-Tenant-Id": "acme", "X-Weir-Attempt": "1", "X-GitHub-Event": "push", "Idempotency-Key": "k1",
		"Authorization": "", "Cookie": "", "X-Hub-Signature": "", "X-Api-Key": "", "X-Forwarded-For": "",
	} {
		if got := strings.Join(d.Header.Values(name), ","); got != want {
			t.Errorf("want %s to be %q, got %q", name, want, got)
		}
	}
	if want := "mode=live&page=2"; d.URL.RawQuery != want {
		t.Errorf("want the query %s, got %s", want, d.URL.RawQuery)
	}
}

func TestALargeOrReferencedBodyIsFetchedByTheWorkflow(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, map[string]string{"WEIR_API_URL": "http://127.0.0.1:1/weir/"})
	in.Source("large", "")
	in.Source("referenced", `{"target": {"payload": "reference"}}`)
	for i, c := range [][2]string{{"large", strings.Repeat("0123456", 400_000)}, {"referenced", "small"}} {
		id := in.Send(c[0], c[1], "Content-Type", "text/html")
		want := fmt.Sprintf(`{"id":%q,"url":"http://127.0.0.1:1/weir/v1/events/%s/payload"}`, id, id)
		if got := in.Target.Await(i + 1)[i].Body; got != want {
			t.Errorf("want %s, got %.200s", want, got)
		}
		got := in.Call(in.Token("acme"), "GET", "/v1/events/"+id+"/payload", nil).Want(200)
		if string(got.Body) != c[1] || got.Header.Get("Content-Type") != "text/html" || got.Header.Get("Content-Security-Policy") != "sandbox" {
			t.Errorf("want the %d bytes as sandboxed HTML, got %d with %v", len(c[1]), len(got.Body), got.Header)
		}
	}
}

func TestWhatIsNotAnEventIsAnsweredAndNotStored(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Source("slack", `{"scheme": "slack", "eventTypes": ["app_mention"]}`)
	slack := func(body string) apitest.Answer {
		now := fmt.Sprint(time.Now().Unix())
		return in.Post("slack", body, "X-Slack-Request-Timestamp", now, "X-Slack-Signature", "v0="+mac("v0:"+now+":"+body)).Want(200)
	}
	slack(`{"type": "url_verification", "challenge": "c1"}`).Has("challenge", "c1")
	slack(`{"type": "event_callback", "event_id": "e1", "event": {"type": "message"}}`).Has("ignored", "true")
	slack(`{"type": "event_callback", "event_id": "e2", "event": {"type": "app_mention"}}`).Has("duplicate", "false")

	public, private, _ := ed25519.GenerateKey(nil)
	in.Source("crm", `{"scheme": "highlevel", "locationId": "mine", "secrets": ["`+base64.StdEncoding.EncodeToString(public)+`"]}`)
	for body, status := range map[string]int{`{"locationId": "theirs", "webhookId": "w1"}`: 401, `{"locationId": "mine", "webhookId": "w2"}`: 200} {
		in.Post("crm", body, "X-Ghl-Signature", base64.StdEncoding.EncodeToString(ed25519.Sign(private, []byte(body)))).Want(status)
	}
	in.Admin("GET", "/events", nil).Has("data.#.sourceEventId", `["w2","e2"]`)
}

func TestAChangeToASourceHoldsAtOnceOnEveryReplica(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	other := in.Replica()
	in.Source("s", `{"secrets": ["new-secret", "`+inboxtest.Secret+`"]}`)
	other.Post("s", "{}").Want(200)
	in.Source("s", `{"secrets": ["new-secret"]}`)
	other.Post("s", "{}").Want(401)
	other.Post("s", "{}", "Authorization", "Bearer new-secret").Want(200)
	in.Count("status=completed", 2)
	in.Admin("DELETE", "/sources/s", nil).Want(200)
	other.Post("s", "{}", "Authorization", "Bearer new-secret").Want(404)
}

func TestTheStatusURLCannotBeGuessed(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, map[string]string{"WEIR_PUBLIC_URL": "https://weir.example/"})
	in.Source("s", "").Has("url", "https://weir.example/in/s")
	ack := in.Post("s", "{}")
	path := strings.TrimPrefix(ack.Get("statusUrl").Str, "https://weir.example")
	in.Call("", "GET", path, nil).Want(200)
	for _, guess := range []string{"/in/s/status/" + ack.Get("id").Str, path[:len(path)-16] + strings.Repeat("A", 16), strings.Replace(path, "/s/", "/t/", 1)} {
		in.Call("", "GET", guess, nil).Want(404)
	}
}

func TestIngressOnItsOwnPortServesNothingElse(t *testing.T) {
	t.Parallel()
	addr := testenv.FreeAddr(t)
	in := inboxtest.Start(t, map[string]string{"WEIR_INGRESS_LISTEN": addr})
	in.Source("s", "").Has("url", "http://"+addr+"/in/s")
	in.Post("s", "{}").Want(404)
	var ack struct{ StatusURL string }
	posted := testenv.Call(t, "POST", "http://"+addr+"/in/s", inboxtest.Secret, "{}", &ack)
	if read := testenv.Call(t, "GET", ack.StatusURL, "", nil, nil); posted != 200 || read != 200 {
		t.Errorf("want 200 twice, got %d and %d", posted, read)
	}
	for _, path := range []string{"/metrics", "/ui-api/admin/sources", "/openapi.json"} {
		if got := testenv.Call(t, "GET", "http://"+addr+path, testenv.AdminToken, nil, nil); got != 404 {
			t.Errorf("want 404 for %s, got %d", path, got)
		}
	}
}

func TestLargeBodiesPastTheMemoryBoundGet503AndSmallOnesPass(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Source("s", "")
	in.Post("s", "{}").Want(200)
	// Six slow senders take the 96 MiB that large bodies may have.
	for range 6 {
		body, sender := io.Pipe()
		request, _ := http.NewRequest(http.MethodPost, in.URL+"/in/s", body)
		request.ContentLength = 16 << 20
		request.Header.Set("Expect", "100-continue")
		go func() {
			if response, err := (&http.Transport{ExpectContinueTimeout: time.Hour}).RoundTrip(request); err == nil {
				_ = response.Body.Close()
			}
		}()
		defer func() { _ = sender.Close() }()
		if _, err := sender.Write([]byte("{")); err != nil {
			t.Fatal(err)
		}
	}
	if got := in.Post("s", strings.Repeat("x", 16<<20)).Want(503).Header.Get("Retry-After"); got == "" {
		t.Error("want Retry-After, got none")
	}
	in.Post("s", "{}").Want(200)
	in.Count("", 2)
}
