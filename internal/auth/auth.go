// Package auth says who is behind a bearer token.
package auth

import (
	"context"
	"crypto/subtle"

	"github.com/weir-limiter/weir/internal/problem"
)

// Role is what a caller may do. Roles combine with |, to name all that a route lets in.
type Role uint8

// The roles.
const (
	Hook     Role = 1 << iota // n8n's hook
	Admin                     // the admin token, or an n8n owner or admin who signed in
	Member                    // any other n8n user who signed in
	Workflow                  // a token that is bound to one tenant
)

// The refusals.
var (
	ErrUnauthorized = problem.New(problem.KindUnauthorized, "Unauthorized")
	ErrForbidden    = problem.New(problem.KindForbidden, "Forbidden")
)

// Caller is who sent a request.
type Caller struct {
	Role Role
	// Name is what the audit log shows.
	Name string
	// Tenant is all that a Workflow may reach.
	Tenant string
	// Projects are those that a person belongs to.
	Projects []string
}

// LookUp knows one kind of token. It answers any other with the zero Caller.
type LookUp func(ctx context.Context, token string) (Caller, error)

// Tokens knows every token that the service takes.
type Tokens struct {
	Hook, Admin []string
	// Others are asked in turn about a token that is in neither list.
	Others []LookUp
}

// Identify returns the token's Caller, or ErrUnauthorized.
func (t *Tokens) Identify(ctx context.Context, token string) (Caller, error) {
	switch {
	case token == "":
		return Caller{}, ErrUnauthorized
	case holds(t.Hook, token):
		return Caller{Role: Hook, Name: "hook token"}, nil
	case holds(t.Admin, token):
		return Caller{Role: Admin, Name: "admin token"}, nil
	}
	for _, lookUp := range t.Others {
		if caller, err := lookUp(ctx, token); err != nil || caller.Role != 0 {
			return caller, err
		}
	}
	return Caller{}, ErrUnauthorized
}

func holds(tokens []string, token string) bool {
	found := 0
	for _, known := range tokens {
		found |= subtle.ConstantTimeCompare([]byte(known), []byte(token))
	}
	return found == 1
}
