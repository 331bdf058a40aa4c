package signin

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/time/rate"

	"github.com/weir-limiter/weir/internal/auth"
	"github.com/weir-limiter/weir/internal/logs"
	"github.com/weir-limiter/weir/internal/problem"
)

const issuerTimeout = 5 * time.Second

var errIssuer = problem.New(problem.KindUnavailable, "The sign-in provider is unavailable; try again shortly")

// Issuer is an OpenID Connect provider. It is first contacted when a token needs it.
type Issuer struct {
	url, clientID string
	users         Users
	client        *http.Client
	quiet         logs.Quiet
	provider      atomic.Pointer[oidc.Provider]
}

// NewIssuer returns the Issuer at url, whose tokens for clientID stand for users.
func NewIssuer(url, clientID string, users Users, log *slog.Logger) *Issuer {
	i := &Issuer{url: url, clientID: clientID, users: users}
	i.client = &http.Client{Timeout: issuerTimeout, Transport: paced{rate.NewLimiter(1, 10)}}
	i.quiet.Logger = log
	return i
}

// paced spares the provider, whose keys are fetched again for every token that none of them signed.
type paced struct{ limiter *rate.Limiter }

func (p paced) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := p.limiter.Wait(request.Context()); err != nil {
		return nil, err
	}
	return http.DefaultTransport.RoundTrip(request)
}

// Provider returns what discovery found, such as the endpoints of the code flow.
func (i *Issuer) Provider(ctx context.Context) (*oidc.Provider, error) {
	if provider := i.provider.Load(); provider != nil {
		return provider, nil
	}
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, i.client), i.url)
	if err != nil {
		i.quiet.Warn("discovery", "WEIR_OIDC_ISSUER cannot be used", "error", err)
		return nil, errIssuer
	}
	i.provider.CompareAndSwap(nil, provider)
	return i.provider.Load(), nil
}

// Verify checks an ID token, and returns it with its verified email. The log says why one was refused.
func (i *Issuer) Verify(ctx context.Context, raw string) (token *oidc.IDToken, email string, err error) {
	provider, err := i.Provider(ctx)
	if err != nil {
		return nil, "", err
	}
	var claims struct {
		Email    string `json:"email"`
		Verified any    `json:"email_verified"` // some providers send a string
	}
	if token, err = provider.Verifier(&oidc.Config{ClientID: i.clientID}).Verify(ctx, raw); err == nil {
		err = token.Claims(&claims)
	}
	if err == nil && (claims.Email == "" || claims.Verified != true && claims.Verified != "true") {
		err = errors.New("the token has no verified email")
	}
	switch {
	case err == nil:
		return token, claims.Email, nil
	case strings.Contains(err.Error(), "fetching keys"): // the library gives this no type
		i.quiet.Warn("keys", "the sign-in provider's keys cannot be fetched", "error", err)
		return nil, "", errIssuer
	}
	i.quiet.Warn(err.Error(), "refused an ID token", "cause", err)
	return nil, "", auth.ErrUnauthorized
}

// LookUp is an auth.LookUp for ID tokens.
func (i *Issuer) LookUp(ctx context.Context, raw string) (auth.Caller, error) {
	if !strings.HasPrefix(raw, "ey") || strings.Count(raw, ".") != 2 {
		return auth.Caller{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*issuerTimeout)
	defer cancel()
	_, email, err := i.Verify(ctx, raw)
	if err != nil {
		return auth.Caller{}, err
	}
	return i.users.Caller(ctx, email)
}
