// Package problem holds the errors whose message is meant for the caller.
// Domain packages return them, and api turns each kind into an HTTP status.
// Any other error is logged, and its text is kept from the caller.
package problem

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// Kind says what the caller can do about an Error.
type Kind int

// The kinds, with the status that api gives each.
const (
	KindInvalid       Kind = iota // 400
	KindUnauthorized              // 401
	KindForbidden                 // 403
	KindNotFound                  // 404
	KindConflict                  // 409
	KindTooLarge                  // 413
	KindUnprocessable             // 422
	KindUnavailable               // 503, with Retry-After
)

// Error is a refusal that names its cause.
type Error struct {
	Kind    Kind
	Field   string // the input at fault, if it is one field
	Message string
}

func (e *Error) Error() string { return e.Message }

// New returns an Error of the given kind.
func New(kind Kind, format string, args ...any) error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// Invalid refuses one field. The message reads on from its name: "must be positive".
func Invalid(field, format string, args ...any) error {
	return &Error{Kind: KindInvalid, Field: field, Message: field + " " + fmt.Sprintf(format, args...)}
}

// NotFound says that there is no such thing: NotFound("Project").
func NotFound(thing string) error {
	return New(KindNotFound, "%s not found", thing)
}

// CheckText refuses text that is longer than maxChars or that Postgres cannot store.
func CheckText(field, text string, maxChars int) error {
	switch {
	case len(text) > maxChars && utf8.RuneCountInString(text) > maxChars:
		return Invalid(field, "must be at most %d characters", maxChars)
	case strings.IndexByte(text, 0) >= 0:
		return Invalid(field, "must not contain NUL")
	case !utf8.ValidString(text):
		return Invalid(field, "must be valid UTF-8")
	}
	return nil
}

// InItem places a refused field in one item of a list: "runs[2].cost must be positive".
func InItem(list string, index int, err error) error {
	return Within(fmt.Sprintf("%s[%d]", list, index), err)
}

// Within places a refused field in the object that holds it. Other errors, and nil, pass unchanged.
func Within(object string, err error) error {
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Field != "" {
		return &Error{Kind: refusal.Kind, Field: object + "." + refusal.Field, Message: object + "." + refusal.Message}
	}
	return err
}
