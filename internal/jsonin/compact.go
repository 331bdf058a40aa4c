package jsonin

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"

	"github.com/weir-limiter/weir/internal/problem"
)

// Compact returns JSON without its spaces, or nil for null.
func Compact(field string, value json.RawMessage, most int) ([]byte, error) {
	var out bytes.Buffer
	switch {
	case len(value) == 0 || string(value) == "null":
		return nil, nil
	case json.Compact(&out, value) != nil || !utf8.Valid(value):
		return nil, problem.Invalid(field, "must be JSON, in UTF-8")
	case out.Len() > most:
		return nil, problem.Invalid(field, "must be at most %d bytes of JSON", most)
	}
	return out.Bytes(), nil
}
