// Package session keeps people signed in to the console.
//
// A session is a pass, signed with a key derived from the secret that let its holder in:
// an admin token, or the OIDC client secret. So every replica can check it, also while
// Postgres is away, and it ends when that secret is withdrawn. A pass holds no role:
// a user's is looked up for each request.
package session

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weir-limiter/weir/internal/auth"
	"github.com/weir-limiter/weir/internal/signin"
)

// Lifetime is how long a session or an unused link lasts.
const Lifetime = 12 * time.Hour

// MinSecretLength is the shortest secret that may sign a pass.
const MinSecretLength = 16

const checkTimeout = 2 * time.Second

// The kinds of pass. Each has keys of its own.
const (
	tokenSession = "token"
	userSession  = "user"
	link         = "link"
)

// Sessions starts, checks and ends sessions.
type Sessions struct {
	Pool   *pgxpool.Pool
	Tokens *auth.Tokens
	Users  signin.Users
	// Flow is nil unless browsers can sign in with OIDC.
	Flow *signin.Flow
}

func key(kind, secret string) []byte {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte("weir console " + kind))
	return mac.Sum(nil)
}

func issue(kind, secret, email string) string {
	claims := jwt.RegisteredClaims{ID: rand.Text(), Subject: email, ExpiresAt: jwt.NewNumericDate(time.Now().Add(Lifetime))}
	pass, _ := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString(key(kind, secret)) // fails only for a key of another type
	return pass
}

// open returns the claims of a pass, and which of the secrets signed it. The claims are nil if none did, or it has expired.
func open(pass, kind string, secrets ...string) (*jwt.RegisteredClaims, string) {
	for _, secret := range secrets {
		var claims jwt.RegisteredClaims
		_, err := jwt.ParseWithClaims(pass, &claims, func(*jwt.Token) (any, error) { return key(kind, secret), nil },
			jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Name}), jwt.WithExpirationRequired())
		if err == nil {
			return &claims, secret
		}
	}
	return nil, ""
}

// WithToken starts a session for the holder of an admin token.
func (s *Sessions) WithToken(ctx context.Context, token string) (pass string, err error) {
	if _, err := (&auth.Tokens{Admin: s.Tokens.Admin}).Identify(ctx, token); err != nil {
		return "", err
	}
	return issue(tokenSession, token, ""), nil
}

// WithEmail starts a session for the user whose email the Flow has verified.
func (s *Sessions) WithEmail(ctx context.Context, email string) (pass string, err error) {
	if _, err := s.Users.Caller(ctx, email); err != nil {
		return "", err
	}
	return issue(userSession, s.Flow.ClientSecret, email), nil
}

// Link returns a code that starts one session in an admin token's name, and does not reveal the token.
func Link(adminToken string) string { return issue(link, adminToken, "") }

// WithLink starts a session for the first to bring a Link.
func (s *Sessions) WithLink(ctx context.Context, code string) (pass string, err error) {
	claims, token := open(code, link, s.Tokens.Admin...)
	if claims == nil {
		return "", auth.ErrUnauthorized
	}
	if err := s.spend(ctx, claims); err != nil {
		return "", err
	}
	return issue(tokenSession, token, ""), nil
}

// find returns a session's claims, or nil, and its admin token if it is not a user's.
func (s *Sessions) find(pass string) (claims *jwt.RegisteredClaims, token string) {
	if claims, token = open(pass, tokenSession, s.Tokens.Admin...); claims == nil && s.Flow != nil {
		claims, _ = open(pass, userSession, s.Flow.ClientSecret)
	}
	return claims, token
}

// Caller returns who holds a session. While Postgres cannot say whether it was signed out,
// an admin token's session may still read, since an outage is when people look.
func (s *Sessions) Caller(ctx context.Context, pass string, readOnly bool) (auth.Caller, error) {
	claims, token := s.find(pass)
	if claims == nil {
		return auth.Caller{}, auth.ErrUnauthorized
	}
	lenient, checkCtx := readOnly && token != "", ctx
	if lenient {
		var cancel context.CancelFunc
		checkCtx, cancel = context.WithTimeout(ctx, checkTimeout)
		defer cancel()
	}
	var spent bool
	err := s.Pool.QueryRow(checkCtx, `SELECT EXISTS (SELECT FROM weir_spent_passes WHERE id = $1)`, claims.ID).Scan(&spent)
	switch {
	case err != nil && !lenient:
		return auth.Caller{}, fmt.Errorf("check session: %w", err)
	case spent:
		return auth.Caller{}, auth.ErrUnauthorized
	case token != "":
		return s.Tokens.Identify(ctx, token)
	}
	return s.Users.Caller(ctx, claims.Subject)
}

// End signs a session out on every replica. It returns auth.ErrUnauthorized if there is no such session.
func (s *Sessions) End(ctx context.Context, pass string) error {
	if claims, _ := s.find(pass); claims != nil {
		return s.spend(ctx, claims)
	}
	return auth.ErrUnauthorized
}

// spend returns auth.ErrUnauthorized if the pass was spent before. A row outlives its pass by a day, in case clocks differ.
func (s *Sessions) spend(ctx context.Context, claims *jwt.RegisteredClaims) error {
	added, err := s.Pool.Exec(ctx, `
		WITH pruned AS (DELETE FROM weir_spent_passes WHERE expires_at < now() - interval '1 day')
		INSERT INTO weir_spent_passes VALUES ($1, $2) ON CONFLICT DO NOTHING`, claims.ID, claims.ExpiresAt.Time)
	if err != nil {
		return fmt.Errorf("spend pass: %w", err)
	} else if added.RowsAffected() == 0 {
		return auth.ErrUnauthorized
	}
	return nil
}
