package console

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/weir-limiter/weir/internal/problem"
)

// refusal is why the posted form changed nothing.
type refusal struct {
	Message string
	field   string
	// Placed is set once a field has shown the message.
	Placed bool
}

func (r *request) refuse(err error) {
	r.refusal = &refusal{}
	r.status, r.refusal.Message = r.Explain(r.Request, err)
	if p, ok := errors.AsType[*problem.Error](err); ok {
		r.refusal.field = p.Field
	}
}

// text returns a posted field without the space around it, and with a browser's line ends undone.
func (r *request) text(name string) string {
	return strings.ReplaceAll(strings.TrimSpace(r.PostForm.Get(name)), "\r\n", "\n")
}

// optional returns a posted field, or nil if it is empty.
func (r *request) optional(name string) *string {
	if text := r.text(name); text != "" {
		return &text
	}
	return nil
}

// number returns a posted whole number, or nil if its field is empty.
func number[T int | int64](r *request, name string) (*T, error) {
	if r.text(name) == "" {
		return nil, nil
	}
	n, err := strconv.ParseInt(r.text(name), 10, 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) { // one that is out of range is refused with its bounds
		return nil, problem.Invalid(name, "must be a whole number, in digits only")
	}
	return new(T(n)), nil
}

// form makes the fields of one form. After a refusal they hold what was typed.
type form struct {
	r    *request
	Name string
}

// Form returns the page's form of that name.
func (r *request) Form(name string) form { return form{r, name} }

// Refused reports whether this is the form that was just refused.
func (f form) Refused() bool { return f.r.refusal != nil && f.r.PostForm.Get("do") == f.Name }

// field is what the template "field" draws.
type field struct {
	ID, Name, Label, Value, Error string
	// Kind is text, number, password, file, area, select or radio.
	Kind              string
	Hint, Placeholder string
	Options           []option
}

type option struct{ Value, Label, Hint string }

// Field returns a field. Its name is the one that refusals use, which is the API's.
func (f form) Field(kind, name, label string, value any) field {
	made := field{ID: f.Name + "-" + name, Kind: kind, Name: name, Label: label}
	if v := reflect.Indirect(reflect.ValueOf(value)); v.IsValid() {
		made.Value = fmt.Sprint(v)
	}
	if !f.Refused() {
		return made
	}
	if made.Value = f.r.PostForm.Get(name); f.r.refusal.field == name {
		f.r.refusal.Placed = true
		message := strings.TrimPrefix(f.r.refusal.Message, name+" ")
		made.Error = sentence(strings.Replace(message, ", or null", ", or empty", 1))
	}
	return made
}

func withHint(hint string, f field) field {
	f.Hint = hint
	return f
}

func withPlaceholder(text string, f field) field {
	f.Placeholder = text
	return f
}

func withOption(value, label, hint string, f field) field {
	f.Options = append(slices.Clip(f.Options), option{value, label, hint})
	return f
}

// withCodes adds an option for each code, under the code's usual label.
func withCodes(codes []string, f field) field {
	for _, code := range codes {
		f = withOption(code, label(code), "", f)
	}
	return f
}

// asked returns a parameter of the address, without the space around it.
func (r *request) asked(name string) string { return strings.TrimSpace(r.Query.Get(name)) }
