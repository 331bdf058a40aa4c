package admintest

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/alicebob/miniredis/v2"

	"github.com/weir-limiter/weir/internal/inboxtest"
	"github.com/weir-limiter/weir/internal/testenv"
)

// Every secret is used, and then what it opens is broken, so that it has its chance to turn up in an error.
func TestNoSecretShowsInALogAnErrorTheAuditTrailOrAMetric(t *testing.T) {
	t.Parallel()
	database, _ := url.Parse(testenv.Database(t))
	databasePassword, _ := database.User.Password()
	postgres, redis, receiver := testenv.NewProxy(t, database.Host), miniredis.RunT(t), testenv.FreeAddr(t)
	database.Host = postgres.Addr
	redis.RequireAuth("redis-password")
	alertKey := base64.StdEncoding.EncodeToString([]byte("the key that signs alerts"))
	in := inboxtest.Start(t, map[string]string{
		"CUSTOM_DATABASE_URL": database.String(), "REDIS_URL": "redis://:redis-password@" + redis.Addr(), "WEIR_DECISION_TIMEOUT": "2s",
		"WEIR_ALERT_URL": "http://" + receiver + "/alert-path-secret", "WEIR_ALERT_SECRET": "whsec_" + alertKey,
	})
	w, workflowToken := weir{Server: in.Server, t: t}, in.Token("acme")
	secrets := []string{
		databasePassword, "redis-password", alertKey, "alert-path-secret", testenv.HookToken, testenv.AdminToken,
		inboxtest.Key, inboxtest.Secret, "target-header-secret", "sender-cookie", "mistyped-token", workflowToken,
	}

	var shown strings.Builder
	// The target answers with all that it was sent, as a debugging workflow does.
	in.Target.Answer(func(w http.ResponseWriter, r *http.Request, _ inboxtest.Delivery) {
		w.WriteHeader(http.StatusInternalServerError)
		_, _ = fmt.Fprint(w, r.Header)
	})
	shown.Write(in.Source("orders", `{"target": {"headers": {"X-Key": "target-header-secret"}}}`).Body)
	shown.Write(in.Admin("PUT", "/sources/bad", inboxtest.Spec(t, "http://me:target-header-secret@"+receiver, "")).Want(400).Body)
	shown.Write(in.Admin("PUT", "/sources/bad", inboxtest.Spec(t, in.Target.URL, `{"scheme": "highlevel"}`)).Want(400).Body)
	shown.Write(in.Event(in.Send("orders", "{}", "Cookie", "sender-cookie"), "failed").Body)
	w.Hook("PUT", "/directory", directory).Want(204)
	w.limit("ann", object{"weeklyRateLimit": 1})
	w.run("ann", 1)
	testenv.Eventually(t, func() error {
		if !strings.Contains(w.Logs(), "alerts") {
			return fmt.Errorf("want a failed alert in the log, got %s", w.Logs())
		}
		return nil
	})

	routes := w.routes()
	readAll := func() {
		shown.Write(w.run("bob", 1).Body)
		for _, r := range routes {
			if r.method == http.MethodGet {
				shown.Write(w.Call(testenv.AdminToken, r.method, r.url(), nil).Body)
			}
		}
		for _, token := range []string{"mistyped-token", workflowToken, inboxtest.Secret} {
			shown.Write(w.Call(token, "POST", "/v1/heartbeat", "{}").Body)
			shown.Write(w.Call(token, "POST", "/in/orders", "{}").Body)
		}
	}
	readAll()
	postgres.Refuse()
	redis.Close()
	readAll()
	postgres.Pass()

	all := shown.String() + w.Logs()
	for _, secret := range secrets {
		if at := strings.Index(all, secret); at >= 0 {
			t.Errorf("%q shows, in %s", secret, all[max(at-200, 0):at+len(secret)])
		}
	}
}
