package source

import (
	"cmp"
	"fmt"
	"net/url"
	"time"

	"github.com/weir-limiter/weir/internal/scheme"
)

// Source is a stored Spec, ready for use. Nothing changes it once it is built.
type Source struct {
	Name string
	Spec // without its hidden part
	// Version moves with anything that decides whether ingress takes an event.
	Version int64
	// Changed moves with Version, and with Learned.
	Changed              int64
	Learned              Learned
	CreatedAt, UpdatedAt time.Time

	// Locked says why the hidden part could not be read. While it is set, Hidden and Verifier are empty.
	Locked   error
	Hidden   Hidden
	Verifier *scheme.Verifier

	// Format is the scheme. The readers below have its defaults applied, and return "" for what a source does not read.
	Format                                 *scheme.Scheme
	ReadID, ReadType, ReadKey, ReadVersion func(*scheme.Message) string
	// Address is Target.URL. Endpoint is the same without its query, and names the target's breaker.
	Address  *url.URL
	Endpoint string
}

// Learned is what a source's deliveries have shown.
type Learned struct {
	// Project and Workflow come from the hook's mark on a response.
	Project, Workflow string
	// Unconfirmed says that n8n answers before the workflow runs, and no hook follows the run.
	Unconfirmed bool
}

// Build fills in the fields that follow from Spec and Hidden.
func (s *Source) Build() (err error) {
	if s.Format = scheme.Named(s.Scheme); s.Format == nil {
		return fmt.Errorf("unknown scheme %q", s.Scheme)
	}
	if s.Address, err = url.Parse(s.Target.URL); err != nil {
		return fmt.Errorf("parse target: %w", err)
	}
	s.Endpoint = s.Address.Scheme + "://" + s.Address.Host + s.Address.EscapedPath()
	reader := func(selector *scheme.Selector, fallback func(*scheme.Message) string) func(*scheme.Message) string {
		switch {
		case selector != nil:
			read, readErr := selector.Reader()
			err = cmp.Or(err, readErr)
			return read
		case fallback != nil:
			return fallback
		}
		return func(*scheme.Message) string { return "" }
	}
	s.ReadID, s.ReadType = reader(s.EventID, s.Format.ID), reader(s.EventType, s.Format.Type)
	s.ReadKey, s.ReadVersion = reader(s.OrderBy, nil), reader(s.VersionBy, nil)
	if err == nil && s.Locked == nil {
		s.Verifier, err = s.Format.Verifier(s.Hidden.Secrets, *cmp.Or(s.HMAC, &scheme.HMAC{}))
	}
	return err
}

// Project returns the n8n project whose quota the source's events wait for, or "".
func (s *Source) Project() string {
	if s.ProjectID != nil {
		return *s.ProjectID
	}
	return s.Learned.Project
}
