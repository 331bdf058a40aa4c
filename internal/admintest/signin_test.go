package admintest

import (
	"maps"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/oauth2-proxy/mockoidc"
	"golang.org/x/oauth2"

	"github.com/weir-limiter/weir/internal/inboxtest"
)

// signIn goes through the code flow, and returns the ID token.
func signIn(t *testing.T, provider *mockoidc.MockOIDC, email string, verified bool) string {
	t.Helper()
	provider.QueueUser(&mockoidc.MockUser{Subject: email, Email: email, EmailVerified: verified})
	flow := oauth2.Config{
		ClientID: provider.ClientID, ClientSecret: provider.ClientSecret, RedirectURL: "http://127.0.0.1/back", Scopes: []string{"openid", "email"},
		Endpoint: oauth2.Endpoint{AuthURL: provider.AuthorizationEndpoint(), TokenURL: provider.TokenEndpoint(), AuthStyle: oauth2.AuthStyleInParams},
	}
	browser := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := browser.Get(flow.AuthCodeURL("state"))
	if err != nil {
		t.Fatal(err)
	}
	_ = response.Body.Close()
	back, _ := url.Parse(response.Header.Get("Location"))
	token, err := flow.Exchange(t.Context(), back.Query().Get("code"))
	if err != nil {
		t.Fatal(err)
	}
	return token.Extra("id_token").(string)
}

func startWithSignIn(t *testing.T) (weir, *mockoidc.MockOIDC) {
	provider, err := mockoidc.Run()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = provider.Shutdown() })
	w := start(t, map[string]string{"WEIR_OIDC_ISSUER": provider.Issuer(), "WEIR_OIDC_CLIENT_ID": provider.ClientID, "WEIR_ENCRYPTION_KEY": inboxtest.Key})
	w.putUsers(
		object{"email": "owner@example.com", "role": "global:owner"},
		object{"email": "Kim@example.com", "role": "global:admin"},
		object{"email": "ann@example.com", "role": "global:member", "projectIds": []string{"ann", "ops"}},
		object{"email": "left@example.com", "role": "global:admin", "disabled": true})
	return w, provider
}

func (w weir) putUsers(users ...object) {
	snapshot := maps.Clone(directory)
	snapshot["users"] = users
	w.Hook("PUT", "/directory", snapshot).Want(204)
}

func TestSignInGivesEachPersonTheirRoleInN8n(t *testing.T) {
	t.Parallel()
	w, provider := startWithSignIn(t)
	w.Hook("PUT", "/directory", directory).Want(204) // one without users leaves them be
	want := func(who, token string, admin, own int) {
		t.Helper()
		a, b := w.Call(token, "GET", "/ui-api/admin/projects", nil).Status, w.Call(token, "GET", "/ui-api/projects", nil).Status
		if a != admin || b != own {
			t.Errorf("%s: want %d as an admin and %d as a member, got %d and %d", who, admin, own, a, b)
		}
	}
	owner, kim, ann := signIn(t, provider, "owner@example.com", true), signIn(t, provider, "KIM@example.com", true), signIn(t, provider, "ann@example.com", true)
	want("the owner", owner, 200, 200)
	want("an admin", kim, 200, 200)
	want("a member", ann, 403, 200)
	want("a disabled user", signIn(t, provider, "left@example.com", true), 403, 403)
	want("no user of n8n", signIn(t, provider, "guest@example.com", true), 403, 403)
	want("an email that only folds to an admin's", signIn(t, provider, "\u212aim@example.com", true), 403, 403)
	want("an unverified email", signIn(t, provider, "owner@example.com", false), 401, 401)
	want("a wrong signature", owner[:len(owner)-40]+ann[len(ann)-40:], 401, 401)
	provider.FastForward(-time.Hour)
	want("an expired token", signIn(t, provider, "owner@example.com", true), 401, 401)
	provider.FastForward(time.Hour)
	other := w.replica(map[string]string{"WEIR_OIDC_CLIENT_ID": "another application"})
	other.Call(owner, "GET", "/ui-api/admin/projects", nil).Want(401)

	w.limit("ops", object{"lastAdminComment": "for admins"})
	w.Call(ann, "GET", "/ui-api/projects", nil).Has("data.#.projectId", `["ann","ops"]`, "data.#.lastAdminComment", "[null,null]")
	w.Call(owner, "GET", "/ui-api/projects", nil).Has("data", "[]")
	w.Call(ann, "GET", "/ui-api/projects/ops/workflows", nil).Want(200)
	w.Call(ann, "GET", "/ui-api/projects/bob/usage", nil).Want(404)
	w.Call(ann, "POST", "/v1/admit", object{}).Want(403)

	w.putUsers(object{"email": "kim@example.com", "role": "global:member"})
	want("an admin who was demoted", kim, 403, 200)
	want("an owner who was removed", owner, 403, 403)
	_ = provider.Shutdown()
	w.replica(nil).Call(kim, "GET", "/ui-api/projects", nil).Want(503)
}

func TestTheAuditLogNamesWhoRaisedALimit(t *testing.T) {
	t.Parallel()
	w, provider := startWithSignIn(t)
	w.limit("ops", object{"weeklyRateLimit": 10})
	kim := signIn(t, provider, "kim@example.com", true)
	w.Call(kim, "PATCH", "/ui-api/admin/projects/ops/rate-limit", object{"weeklyRateLimit": 99}).Want(200)
	w.Call(kim, "PATCH", "/ui-api/admin/projects/ops/rate-limit", object{"weeklyRateLimit": -1}).Want(400)
	w.get("/audit?target=ops")().Has("data.#.actor", `["kim@example.com","admin token"]`,
		"data.0.action", "rate-limit.update", "data.0.before.limits.weekly", "10", "data.0.after.limits.weekly", "99")

	// A change that cannot be audited is not made.
	w.exec(`ALTER TABLE weir_audit ADD CHECK (false) NOT VALID`)
	w.Call(kim, "PATCH", "/ui-api/admin/projects/ops/rate-limit", object{"weeklyRateLimit": 5}).Want(500)
	w.get("/projects/ops")().Has("weeklyRateLimit", "99")
}
