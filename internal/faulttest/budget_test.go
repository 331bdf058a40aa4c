package faulttest

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/weir-limiter/weir/internal/testenv"
)

// The cluster's nodes know only the runbook's ACL user, so this also shows that its commands are enough.
func TestBudgetsOnAClusterWithAnACLUser(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	s := newSite(t, setup{redisURL: c.url()})
	var issued struct{ Token string }
	s.call(http.MethodPost, "/ui-api/admin/tokens", object{"name": "test", "tenantId": "{acme}"}, &issued)
	for i := range 6 {
		path := fmt.Sprint("/providers/p", i)
		s.call(http.MethodPut, "/ui-api/admin"+path, object{"limits": []object{{"requests": 2, "per": "1h"}}}, nil)
		post := func(replica int, route string, body object) string {
			var answer struct{ Reason, Breaker string }
			testenv.Call(t, http.MethodPost, s.replicas[replica].URL+"/v1"+path+route, issued.Token, body, &answer)
			return answer.Reason + answer.Breaker
		}
		for n, want := range []string{"ok", "ok", "rate"} {
			equal(t, "a take from "+path, post(n%2, "/take", object{}), want)
		}
		equal(t, "the breaker", post(0, "/report", object{"status": 429}), "closed")
		equal(t, "a take after a 429", post(1, "/take", object{}), "held")
		equal(t, "reading the usage", s.call(http.MethodGet, "/ui-api/admin"+path+"/tenants/x/usage", nil, nil), http.StatusOK)
	}
	s.call(http.MethodDelete, "/ui-api/admin/providers/p0", nil, nil)
	for _, node := range c.nodes {
		equal(t, node.Addr+" holds a budget", len(node.Client.Keys(t.Context(), "weir:budget:*").Val()) > 0, true)
		nothingRefused(t, node)
	}
}
