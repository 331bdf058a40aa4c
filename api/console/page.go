package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/weir-limiter/weir/internal/audit"
	"github.com/weir-limiter/weir/internal/auth"
	"github.com/weir-limiter/weir/internal/problem"
)

const (
	pageTimeout = 10 * time.Second
	fileTimeout = 2 * time.Minute
	maxForm     = 64 << 10
	maxURLText  = 2000
)

// data is what a template shows.
type data = map[string]any

// page is one address. Its forms post to that address, and name themselves in the field "do".
type page struct {
	template string
	// section is the entry of the menu that the page belongs to.
	section string
	// A page is for admins, unless members may read it too or it is open to anyone.
	members, open bool
	// files allows the time and the size that a whole file takes.
	files bool
	// show returns nil data if it has answered by itself.
	show  func(*request) (data, error)
	forms forms
}

// forms has a function for each form. It ends with request.done, or else the page is shown in answer.
type forms map[string]func(*request) error

func (c *console) route(path string, p page) {
	c.mux.Handle(root+path, c.serve(p, func(r *request) error {
		var refusal error
		switch {
		case r.reads():
		case r.Method == http.MethodPost && p.forms != nil:
			if refusal = r.post(p); r.answered {
				return nil
			} else if refusal != nil {
				r.refuse(refusal)
			}
		default:
			return problem.NotFound("Page")
		}
		shown, err := p.show(r)
		if err != nil {
			return cmp.Or(refusal, err)
		} else if shown == nil {
			return nil
		}
		return r.render(p.template, shown)
	}))
}

// serve lets in those whom the page is for, and shows an error as a page.
func (c *console) serve(p page, answer func(*request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, raw *http.Request) {
		timeout := pageTimeout
		if p.files {
			timeout = fileTimeout
		}
		ctx, cancel := context.WithTimeout(raw.Context(), timeout)
		defer cancel()
		r := &request{console: c, Request: raw, w: w, ctx: ctx, status: http.StatusOK, Section: p.section}
		err := r.admit(p)
		if errors.Is(err, auth.ErrUnauthorized) {
			r.redirect(root + "/sign-in?" + url.Values{"next": {raw.URL.RequestURI()}}.Encode())
			return
		}
		if err = cmp.Or(err, r.readURL()); err == nil {
			if p.files {
				connection, until := http.NewResponseController(w), time.Now().Add(timeout)
				_, _ = connection.SetReadDeadline(until), connection.SetWriteDeadline(until.Add(pageTimeout))
			}
			err = answer(r)
		}
		if err != nil {
			var message string
			r.refusal = nil
			r.status, message = c.Explain(raw, err)
			if r.render("error", data{"Status": r.status, "Message": message}) != nil {
				http.Error(w, message, r.status)
			}
		}
	})
}

func (r *request) reads() bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

func (r *request) admit(p page) (err error) {
	if p.open {
		return nil
	}
	if r.Caller, err = r.Sessions.Caller(r.ctx, r.cookie(sessionCookie), r.reads()); errors.Is(err, auth.ErrForbidden) {
		return auth.ErrUnauthorized // they are no longer a user
	} else if err != nil {
		return err
	}
	r.ctx, r.Stores = audit.WithActor(r.ctx, r.Caller.Name), r.Monitor.StoreStates()
	if !r.Admin() && (!p.members || !r.reads()) {
		return problem.New(problem.KindForbidden, "This is for owners and admins of n8n. You can look at your own projects")
	}
	return nil
}

// readURL refuses an address that holds what Postgres could not take.
func (r *request) readURL() (err error) {
	if r.Query, err = url.ParseQuery(r.URL.RawQuery); err != nil {
		return problem.New(problem.KindInvalid, "The query is malformed: %v", err)
	}
	err = problem.CheckText("The path", r.URL.Path, maxURLText)
	for name, values := range r.Query {
		err = cmp.Or(err, problem.CheckText(name, values[0], maxURLText))
	}
	return err
}

func (r *request) post(p page) error {
	most, parse, tooLarge := int64(maxForm), r.ParseForm, problem.New(problem.KindTooLarge, "A form must be at most %d KiB", maxForm>>10)
	if p.files {
		most, parse, tooLarge = maxUpload, func() error { return r.ParseMultipartForm(maxUpload) }, errLargeFile
	}
	if r.ContentLength > most {
		return tooLarge
	}
	r.Body = http.MaxBytesReader(r.w, r.Body, most)
	err := parse()
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return tooLarge
	}
	do := p.forms[r.PostForm.Get("do")]
	if err != nil || do == nil {
		return problem.New(problem.KindInvalid, "The form could not be read; load the page again")
	}
	return do(r)
}
