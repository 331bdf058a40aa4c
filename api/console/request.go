package console

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"html/template"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir-limiter/weir/internal/auth"
	paging "github.com/weir-limiter/weir/internal/page"
	"github.com/weir-limiter/weir/internal/status"
)

const (
	sessionCookie = "weir_session"
	attemptCookie = "weir_sign_in"
	noticeCookie  = "weir_notice"
)

// request is one visit to a page. Templates have it as their dot, with the page's data in D.
type request struct {
	*console
	*http.Request
	w        http.ResponseWriter
	ctx      context.Context
	status   int
	answered bool
	refusal  *refusal

	Caller  auth.Caller
	Query   url.Values
	Section string
	Stores  map[string]string
	D       data
	// Made is what a form has left for the page to show, in place of a redirect.
	Made any
}

// Admin reports whether the visitor may change things.
func (r *request) Admin() bool { return r.Caller.Role == auth.Admin }

// With returns this page's address with pairs of a parameter and its value. An empty value removes one.
func (r *request) With(pairs ...any) string {
	query := maps.Clone(r.Query)
	for pair := range slices.Chunk(pairs, 2) {
		name, value := fmt.Sprint(pair[0]), fmt.Sprint(pair[1])
		if query.Set(name, value); value == "" {
			query.Del(name)
		}
	}
	return (&url.URL{Path: r.URL.Path, RawPath: r.Request.URL.RawPath, RawQuery: query.Encode()}).String()
}

// pageOf reads the number of a list's page from a parameter. What is no such number means the first.
func (r *request) pageOf(parameter string, size int) paging.Request {
	number, _ := strconv.ParseInt(r.Query.Get(parameter), 10, 32)
	return paging.Request{Number: max(1, int(number)), Size: size}
}

// known returns what read gives, or nil for the page to show as unknown. read needs Postgres.
func known[T any](r *request, read func(context.Context) (T, error)) *T {
	if r.Stores["postgres"] != status.Up {
		return nil
	}
	value, err := read(r.ctx)
	if err != nil {
		r.Explain(r.Request, err)
		return nil
	}
	return &value
}

// lapses says why limits are not being enforced. Only admins are told about n8n's hosts.
func (r *request) lapses() []string {
	if r.Stores == nil {
		return nil
	}
	lapses := r.Quotas.Lapses(r.Stores["redis"] == status.Up, r.Stores["postgres"] == status.Up)
	inN8n := known(r, r.Heartbeats.Overview)
	if inN8n != nil && r.Admin() {
		return append(lapses, inN8n.Lapses()...)
	} else if inN8n != nil && len(inN8n.Lapses()) > 0 {
		return append(lapses, "Some of n8n's processes start runs without asking Weir.")
	}
	return lapses
}

// render fills in the page before the layout, which must know whether a field has shown the refusal.
func (r *request) render(name string, shown data) error {
	r.D = shown
	var title, main, whole bytes.Buffer
	for part, into := range map[string]*bytes.Buffer{name + " title": &title, name + ".html": &main} {
		if err := r.templates().ExecuteTemplate(into, part, r); err != nil {
			return err
		}
	}
	notice, _ := base64.RawURLEncoding.DecodeString(r.cookie(noticeCookie))
	if len(notice) > 0 {
		r.setCookie(noticeCookie, "", 0)
	}
	err := r.templates().ExecuteTemplate(&whole, "layout.html", data{
		"Request": r, "Title": template.HTML(title.String()), "Main": template.HTML(main.String()), // the templates have escaped both
		"Lapses": r.lapses(), "Notice": string(notice), "Refusal": r.refusal,
	})
	if err != nil {
		return err
	}
	r.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	r.w.WriteHeader(r.status)
	_, _ = whole.WriteTo(r.w) // the visitor may have left
	return nil
}

func (r *request) redirect(to string) {
	r.answered = true
	http.Redirect(r.w, r.Request, to, http.StatusSeeOther)
}

// done ends a form. Unless err refuses it, the browser loads the page again and is shown the notice.
func (r *request) done(err error, notice string) error {
	return r.doneAt(r.URL.RequestURI(), err, notice)
}

func (r *request) doneAt(address string, err error, notice string) error {
	if err == nil {
		r.setCookie(noticeCookie, base64.RawURLEncoding.EncodeToString([]byte(notice)), time.Minute)
		r.redirect(address)
	}
	return err
}

// download starts an answer that the browser saves and never shows.
func (r *request) download(name, contentType string, size int) {
	r.w.Header().Set("Content-Type", contentType)
	r.w.Header().Set("Content-Length", strconv.Itoa(size))
	r.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
}

// origin is the scheme and host that the browser used.
func (r *request) origin() string {
	if r.console.URL != "" {
		return r.console.URL
	} else if strings.HasPrefix(r.Header.Get("X-Forwarded-Proto"), "https") {
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

func (r *request) cookie(name string) string {
	if cookie, err := r.Cookie(name); err == nil {
		return cookie.Value
	}
	return ""
}

// setCookie removes the cookie if it lasts no time. Browsers send cookies to every port of
// a host, so the path keeps them from the workflows of an n8n beside Weir, and from /in.
func (r *request) setCookie(name, value string, lasts time.Duration) {
	cookie := &http.Cookie{
		Name: name, Value: value, Path: root, MaxAge: int(lasts.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: strings.HasPrefix(r.origin(), "https:"),
	}
	if lasts == 0 {
		cookie.MaxAge = -1
	}
	http.SetCookie(r.w, cookie)
}
