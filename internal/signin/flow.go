package signin

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/weir-limiter/weir/internal/auth"
)

// Flow is the authorization code flow, with PKCE, by which a browser signs in.
type Flow struct {
	Issuer       *Issuer
	ClientSecret string
}

// Attempt is what one browser must keep while it is at the provider.
type Attempt struct {
	State, Nonce, Verifier string
}

func (f *Flow) config(ctx context.Context, callback string) (*oauth2.Config, error) {
	provider, err := f.Issuer.Provider(ctx)
	if err != nil {
		return nil, err
	}
	return &oauth2.Config{
		ClientID: f.Issuer.clientID, ClientSecret: f.ClientSecret, Endpoint: provider.Endpoint(),
		RedirectURL: callback, Scopes: []string{oidc.ScopeOpenID, "email"},
	}, nil
}

// Begin returns where to send a browser, which the provider then sends to callback.
func (f *Flow) Begin(ctx context.Context, callback string) (string, Attempt, error) {
	config, err := f.config(ctx, callback)
	if err != nil {
		return "", Attempt{}, err
	}
	a := Attempt{rand.Text(), rand.Text(), oauth2.GenerateVerifier()}
	return config.AuthCodeURL(a.State, oidc.Nonce(a.Nonce), oauth2.S256ChallengeOption(a.Verifier)), a, nil
}

// Finish takes the state and code that a browser brought back, and returns its owner's verified email.
func (f *Flow) Finish(ctx context.Context, callback string, a Attempt, state, code string) (email string, err error) {
	if a.State == "" || state != a.State || code == "" {
		return "", auth.ErrUnauthorized
	}
	config, err := f.config(ctx, callback)
	if err != nil {
		return "", err
	}
	granted, err := config.Exchange(oidc.ClientContext(ctx, f.Issuer.client), code, oauth2.VerifierOption(a.Verifier))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// The rest of its answer may repeat the client secret.
		f.Issuer.quiet.Warn("exchange", "the sign-in provider refused a code", "status", refusal.Response.StatusCode, "error", refusal.ErrorCode)
		return "", auth.ErrUnauthorized
	} else if err != nil {
		f.Issuer.quiet.Warn("exchange", "the sign-in provider did not take a code", "error", err)
		return "", errIssuer
	}
	raw, _ := granted.Extra("id_token").(string)
	token, email, err := f.Issuer.Verify(ctx, raw)
	if err == nil && token.Nonce != a.Nonce {
		return "", auth.ErrUnauthorized
	}
	return email, err
}
