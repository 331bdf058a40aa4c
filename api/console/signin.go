package console

import (
	"errors"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/weir-limiter/weir/internal/auth"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/session"
	"github.com/weir-limiter/weir/internal/signin"
)

const (
	callbackPath = "/sign-in/callback"
	// attemptLifetime is how long a person may take at the provider.
	attemptLifetime = 15 * time.Minute
)

// Link returns an address on the Weir at origin that signs one browser in, in an admin token's name.
func Link(origin, adminToken string) string {
	return origin + root + "/sign-in/link?code=" + session.Link(adminToken)
}

func (c *console) routeSignIn() {
	c.route("/sign-in", page{template: "sign-in", open: true, show: showSignIn, forms: forms{"token": signInWithToken, "sign-out": signOut}})
	steps := map[string]func(*request) error{"/sign-in/link": signInWithLink}
	if c.Sessions.Flow != nil {
		steps["/sign-in/provider"], steps[callbackPath] = leaveForProvider, returnFromProvider
	}
	for at, step := range steps {
		c.route(at, page{template: "sign-in", open: true, show: func(r *request) (data, error) {
			if err := step(r); err != nil {
				r.refuse(err)
				return showSignIn(r)
			}
			return nil, nil
		}})
	}
}

func showSignIn(r *request) (data, error) {
	r.PostForm.Del("token") // the one thing that is never written back
	return data{"Provider": r.Sessions.Flow != nil, "Next": within(r.Query.Get("next"))}, nil
}

// within returns an address if it is one of the console's pages, and otherwise the first page.
func within(address string) string {
	u, err := url.Parse(address)
	if err != nil || !strings.HasPrefix(address, root+"/") || !strings.HasPrefix(path.Clean(u.Path), root+"/") || strings.Contains(address, `\`) {
		return root + "/"
	}
	return address
}

func (r *request) enter(pass, next string) {
	r.setCookie(sessionCookie, pass, session.Lifetime)
	r.redirect(within(next))
}

func signInWithToken(r *request) error {
	pass, err := r.Sessions.WithToken(r.ctx, r.text("token"))
	if err != nil {
		return &problem.Error{Kind: problem.KindForbidden, Field: "token", Message: "That is not the admin token"}
	}
	r.enter(pass, r.Query.Get("next"))
	return nil
}

func signInWithLink(r *request) error {
	if _, err := r.Sessions.Caller(r.ctx, r.cookie(sessionCookie), true); err == nil {
		r.redirect(root + "/")
		return nil
	}
	pass, err := r.Sessions.WithLink(r.ctx, r.Query.Get("code"))
	if errors.Is(err, auth.ErrUnauthorized) {
		return problem.New(problem.KindForbidden, "This link has been used or has expired. Sign in with the admin token, or start weir dev again")
	} else if err == nil {
		r.enter(pass, "")
	}
	return err
}

func leaveForProvider(r *request) error {
	address, a, err := r.Sessions.Flow.Begin(r.ctx, r.origin()+root+callbackPath)
	if err == nil {
		kept := url.Values{"state": {a.State}, "nonce": {a.Nonce}, "verifier": {a.Verifier}, "next": {within(r.Query.Get("next"))}}
		r.setCookie(attemptCookie, kept.Encode(), attemptLifetime)
		r.redirect(address)
	}
	return err
}

func returnFromProvider(r *request) error {
	kept, _ := url.ParseQuery(r.cookie(attemptCookie))
	r.setCookie(attemptCookie, "", 0)
	attempt := signin.Attempt{State: kept.Get("state"), Nonce: kept.Get("nonce"), Verifier: kept.Get("verifier")}
	email, err := r.Sessions.Flow.Finish(r.ctx, r.origin()+root+callbackPath, attempt, r.Query.Get("state"), r.Query.Get("code"))
	if errors.Is(err, auth.ErrUnauthorized) {
		return problem.New(problem.KindForbidden, "The sign-in did not finish, or the provider gave no verified email. Try again")
	} else if err != nil {
		return err
	}
	pass, err := r.Sessions.WithEmail(r.ctx, email)
	if errors.Is(err, auth.ErrForbidden) {
		return problem.New(problem.KindForbidden, "No active user of n8n has the email %s. Ask an admin of n8n to invite you", email)
	} else if err == nil {
		r.enter(pass, kept.Get("next"))
	}
	return err
}

func signOut(r *request) error {
	notice := "You are signed out."
	if err := r.Sessions.End(r.ctx, r.cookie(sessionCookie)); err != nil && !errors.Is(err, auth.ErrUnauthorized) {
		notice = "You are signed out in this browser. Postgres could not record it, so a copy of the session would still work."
	}
	r.setCookie(sessionCookie, "", 0)
	return r.doneAt(root+"/sign-in", nil, notice)
}
