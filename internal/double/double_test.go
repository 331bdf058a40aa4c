package double_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/weir-limiter/weir/internal/double"
)

func TestItCountsWhatReallyHappened(t *testing.T) {
	provider := double.New(double.Config{Requests: 2, Per: time.Hour})
	server := httptest.NewServer(provider)
	defer server.Close()
	want := func(path, tenant, key string, status int, text string) {
		t.Helper()
		got, body := 0, []byte{}
		if response, err := http.Post(server.URL+path, "", strings.NewReader(`{"tenantId": "`+tenant+`", "idempotencyKey": "`+key+`"}`)); err == nil {
			defer response.Body.Close()
			got = response.StatusCode
			body, _ = io.ReadAll(response.Body)
		}
		if got != status || !strings.Contains(string(body), text) {
			t.Errorf("%s for %s/%s: want %d with %q, got %d %s", path, tenant, key, status, text, got, body)
		}
	}
	want("/orders", "a", "", 400, "idempotencyKey")
	want("/orders", "a", "1", 201, `"orderId":1`)
	want("/orders", "a", "1", 201, `"orderId":2`)
	want("/orders", "a", "2", 429, "")
	want("/orders", "b", "1", 201, "")
	provider.Set(double.Config{ErrorShare: 1})
	want("/orders", "a", "3", 503, "")
	want("/reconcile", "a", "3", 200, `"not_found"`)
	provider.Set(double.Config{DropShare: 1})
	want("/orders", "a", "4", 0, "")
	want("/reconcile", "a", "4", 200, `"found"`)
	if got, want := provider.Stats(), (double.Stats{Requests: 6, Orders: 4, Duplicates: 1, Violations: 1, Errors: 1, Drops: 1, LookUps: 2}); got != want {
		t.Errorf("want %+v, got %+v", want, got)
	}
}
