// Package jsonin reads the JSON that callers send. It ignores unknown fields,
// takes 5000.0 for an integer, and refuses anything else that is off with a
// problem.Error that names the field. Nesting is bounded at 10,000 levels.
package jsonin

import (
	"errors"
	"io"
	"math"
	"reflect"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir-limiter/weir/internal/problem"
)

var options = json.WithUnmarshalers(json.JoinUnmarshalers(
	json.UnmarshalFromFunc(readInteger[int]), json.UnmarshalFromFunc(readInteger[int32]), json.UnmarshalFromFunc(readInteger[int64]),
))

// Read decodes the one JSON value that r holds. A failure of r stays in the error's chain.
func Read(r io.Reader, into any) error {
	err := json.UnmarshalRead(r, into, options)
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*problem.Error](err); ok {
		return refusal
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return problem.New(problem.KindInvalid, "The body is not valid JSON: %.100s, at byte %d", syntax.Err, syntax.ByteOffset)
	}
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok && (wrong.Err == nil || wrong.JSONValue != nil) {
		return problem.Invalid(fieldAt(wrong.JSONPointer), "must be %s", describe(wrong.GoType))
	}
	return errors.Join(problem.New(problem.KindInvalid, "The body could not be read: %.200s", err), err)
}

func readInteger[T int | int32 | int64](dec *jsontext.Decoder, into *T) error {
	if dec.PeekKind() != '0' {
		return errors.ErrUnsupported // left to the library
	}
	digits, err := dec.ReadValue()
	if err != nil {
		return err
	}
	n, err := strconv.ParseInt(string(digits), 10, 64)
	if err != nil {
		f, _ := strconv.ParseFloat(string(digits), 64)
		if f != math.Trunc(f) {
			return problem.Invalid(fieldAt(dec.StackPointer()), "must be an integer")
		} else if math.Abs(f) < 1<<53 {
			n, err = int64(f), nil
		}
	}
	if *into = T(n); err != nil || int64(*into) != n {
		return problem.Invalid(fieldAt(dec.StackPointer()), "is out of range")
	}
	return nil
}

// fieldAt writes /runs/2/cost as runs[2].cost.
func fieldAt(pointer jsontext.Pointer) string {
	var field strings.Builder
	for token := range pointer.Tokens() {
		if _, err := strconv.Atoi(token); err == nil {
			field.WriteString("[" + token + "]")
		} else {
			field.WriteString("." + token)
		}
	}
	if field.Len() == 0 {
		return "The body"
	}
	return strings.TrimPrefix(field.String(), ".")
}

func describe(t reflect.Type) string {
	switch value := reflect.Zero(t); {
	case value.CanInt() || value.CanUint():
		return "an integer"
	case value.CanFloat():
		return "a number"
	case t.Kind() == reflect.String:
		return "a string"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.Slice:
		return "an array"
	}
	return "an object"
}

// Optional tells a field that is missing from one that is null.
type Optional[T any] struct {
	Given bool
	Value *T // nil if missing or null
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (o *Optional[T]) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	o.Given = true
	return json.UnmarshalDecode(dec, &o.Value)
}

// Require refuses a field that is missing.
func (o Optional[T]) Require(field string) error {
	if !o.Given {
		return problem.Invalid(field, "is required; null clears it")
	}
	return nil
}

// List is an array that is refused as soon as it passes Max items, so that a
// body of empty objects cannot fill the memory. Items is nil if it was missing or null.
type List[T any] struct {
	Max   int
	Items []T
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (l *List[T]) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '[' {
		return json.UnmarshalDecode(dec, &l.Items)
	}
	if _, err := dec.ReadToken(); err != nil {
		return err
	}
	field := dec.StackPointer()
	for l.Items = []T{}; dec.PeekKind() != ']'; {
		if len(l.Items) == l.Max {
			return problem.Invalid(fieldAt(field), "must have at most %d items", l.Max)
		}
		l.Items = append(l.Items, *new(T))
		if err := json.UnmarshalDecode(dec, &l.Items[len(l.Items)-1]); err != nil {
			return err
		}
	}
	_, err := dec.ReadToken()
	return err
}
