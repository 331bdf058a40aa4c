// Package signin lets people in with an OpenID Connect ID token. The token's
// verified email picks an n8n user, and that user's role in n8n decides what they may do.
package signin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weir-limiter/weir/internal/auth"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/limiter"
)

// User is an entry of n8n's directory.
type User struct {
	Email    string   `json:"email"`
	Role     string   `json:"role"`
	Disabled bool     `json:"disabled"`
	Projects []string `json:"projectIds"`
}

// adminRoles are the roles in n8n that may administer Weir.
var adminRoles = []string{"global:owner", "global:admin"}

const maxTextLength = 320

// Users is the users of every n8n instance.
type Users struct {
	Pool *pgxpool.Pool
}

// fold lowers ASCII letters only. Unicode's folding would let one address pass for another.
func fold(email string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, email)
}

// CheckUsers refuses a directory's users if any could not be stored.
func CheckUsers(users []User) error {
	for i, u := range users {
		err := cmp.Or(problem.CheckText("email", u.Email, maxTextLength), problem.CheckText("role", u.Role, maxTextLength))
		for _, project := range u.Projects {
			err = cmp.Or(err, problem.CheckText("projectIds", project, limiter.MaxProjectLength))
		}
		if u.Email == "" {
			err = problem.Invalid("email", "is required")
		}
		if err != nil {
			return problem.InItem("users", i, err)
		}
	}
	return nil
}

// It writes only the rows that differ. Of two users whose emails differ in case alone, a disabled one decides.
const putSQL = `
	WITH given AS (
		SELECT DISTINCT ON (email) email, role, disabled, coalesce("projectIds", '{}') AS projects
		FROM jsonb_to_recordset($2) AS g (email text, role text, disabled boolean, "projectIds" text[]) ORDER BY email, disabled DESC
	), removed AS (
		DELETE FROM weir_users WHERE instance = $1
		AND email = ANY(ARRAY(SELECT email FROM weir_users WHERE instance = $1 EXCEPT SELECT email FROM given))
	)
	INSERT INTO weir_users (instance, email, role, disabled, project_ids)
	SELECT $1, * FROM (TABLE given EXCEPT SELECT email, role, disabled, project_ids FROM weir_users WHERE instance = $1) AS changed
	ON CONFLICT (email, instance) DO UPDATE SET role = excluded.role, disabled = excluded.disabled, project_ids = excluded.project_ids`

// Put makes an instance's users the given ones, which have passed CheckUsers. It changes their emails to lower case.
func (s Users) Put(ctx context.Context, instance string, users []User) error {
	for i := range users {
		users[i].Email = fold(users[i].Email)
		slices.Sort(users[i].Projects)
	}
	var batch pgx.Batch // one transaction, and one at a time for an instance
	batch.Queue(`SELECT pg_advisory_xact_lock(hashtext('weir_users'), hashtext($1))`, instance)
	batch.Queue(putSQL, instance, users)
	if err := s.Pool.SendBatch(ctx, &batch).Close(); err != nil {
		return fmt.Errorf("store users: %w", err)
	}
	return nil
}

// Caller returns what the owner of a verified email may do, or auth.ErrForbidden if they are no active user of any n8n.
func (s Users) Caller(ctx context.Context, email string) (auth.Caller, error) {
	if problem.CheckText("email", email, maxTextLength) != nil {
		return auth.Caller{}, auth.ErrForbidden
	}
	rows, _ := s.Pool.Query(ctx, `SELECT email, role, disabled, project_ids FROM weir_users WHERE email = $1 AND NOT disabled`, fold(email))
	users, err := pgx.CollectRows(rows, pgx.RowToStructByPos[User])
	if err != nil {
		return auth.Caller{}, fmt.Errorf("find user: %w", err)
	} else if len(users) == 0 {
		return auth.Caller{}, auth.ErrForbidden
	}
	caller := auth.Caller{Role: auth.Member, Name: users[0].Email}
	for _, u := range users {
		if caller.Projects = append(caller.Projects, u.Projects...); slices.Contains(adminRoles, u.Role) {
			caller.Role = auth.Admin
		}
	}
	return caller, nil
}
