// Package token issues the tokens that workflows use. Each is bound to one
// tenant, shown once, and stored as a hash.
package token

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weir-limiter/weir/internal/audit"
	"github.com/weir-limiter/weir/internal/auth"
	"github.com/weir-limiter/weir/internal/catalog"
	"github.com/weir-limiter/weir/internal/page"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/source"
)

// Prefix starts every token, so that other bearer tokens need no look-up, and scanners can spot a leaked one.
const Prefix = "weir_wf_"

const columns = `id::text, name, tenant_id, created_at`

// Token is what is kept of a token.
type Token struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	TenantID  string    `json:"tenantId"`
	CreatedAt time.Time `json:"createdAt"`
}

// Issued is a new token, with the secret that is never shown again.
type Issued struct {
	Token
	Secret string `json:"token"`
}

// Store keeps tokens in Postgres. Once Revoke returns, no replica takes the token.
type Store struct {
	Pool *pgxpool.Pool
}

// Issue makes a token for a tenant.
func (s Store) Issue(ctx context.Context, name, tenant string) (Issued, error) {
	if err := cmp.Or(source.CheckLabel("name", name, 200), source.CheckTenant("tenantId", tenant)); err != nil {
		return Issued{}, err
	}
	issued := Issued{Secret: Prefix + rand.Text()}
	err := pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) (err error) {
		issued.Token, err = one(tx.Query(ctx, `INSERT INTO weir_tokens (name, tenant_id, hash) VALUES ($1, $2, $3) RETURNING `+columns,
			name, tenant, hash(issued.Secret)))
		if err != nil {
			return err
		}
		return audit.Record(ctx, tx, audit.Change{Action: "token.create", Target: issued.ID, After: issued.Token})
	})
	return issued, err
}

// find returns the token that has this secret, and false if none has.
func (s Store) find(ctx context.Context, secret string) (Token, bool, error) {
	if !strings.HasPrefix(secret, Prefix) {
		return Token{}, false, nil
	}
	token, err := one(s.Pool.Query(ctx, `SELECT `+columns+` FROM weir_tokens WHERE hash = $1`, hash(secret)))
	if errors.Is(err, errNotFound) {
		return Token{}, false, nil
	}
	return token, err == nil, err
}

// Identify is an auth.LookUp.
func (s Store) Identify(ctx context.Context, secret string) (auth.Caller, error) {
	token, found, err := s.find(ctx, secret)
	if !found {
		return auth.Caller{}, err
	}
	return auth.Caller{Role: auth.Workflow, Name: "token " + token.Name, Tenant: token.TenantID}, nil
}

// Get returns a token by its id.
func (s Store) Get(ctx context.Context, id string) (Token, error) {
	parsed, err := uuid.Parse(id)
	if err != nil {
		return Token{}, errNotFound
	}
	return one(s.Pool.Query(ctx, `SELECT `+columns+` FROM weir_tokens WHERE id = $1`, parsed))
}

// List returns one page of tokens by name. An empty tenant means every tenant.
func (s Store) List(ctx context.Context, tenant string, p page.Request) (page.List[Token], error) {
	if err := problem.CheckText("tenantId", tenant, 200); err != nil {
		return page.List[Token]{}, err
	}
	rows, _ := s.Pool.Query(ctx, `SELECT `+columns+` FROM weir_tokens WHERE $1 IN ('', tenant_id) ORDER BY name, id`, tenant)
	tokens, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Token])
	if err != nil {
		return page.List[Token]{}, fmt.Errorf("list tokens: %w", err)
	}
	return page.Cut(p, tokens), nil
}

// Revoke deletes a token.
func (s Store) Revoke(ctx context.Context, id string) error {
	parsed, err := uuid.Parse(id)
	if err != nil {
		return errNotFound
	}
	err = pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error {
		token, err := one(tx.Query(ctx, `DELETE FROM weir_tokens WHERE id = $1 RETURNING `+columns, parsed))
		if err != nil {
			return err
		}
		if err := catalog.Touch(ctx, tx); err != nil { // which empties every Cache
			return err
		}
		return audit.Record(ctx, tx, audit.Change{Action: "token.revoke", Target: token.ID, Before: token})
	})
	if err == nil {
		catalog.AwaitRecent()
	}
	return err
}

var errNotFound = problem.NotFound("Token")

func one(rows pgx.Rows, _ error) (Token, error) {
	token, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[Token])
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return Token{}, errNotFound
	case err != nil:
		return Token{}, fmt.Errorf("query token: %w", err)
	}
	return token, nil
}

// hash needs no salt and no stretching: a token has 128 random bits.
func hash(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}
