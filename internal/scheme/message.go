package scheme

import (
	"bytes"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"golang.org/x/net/http/httpguts"
)

// Message is a webhook as it arrived.
type Message struct {
	// URL is the address that the sender used, with its query.
	URL     string
	Header  http.Header
	Body    []byte
	Arrived time.Time
	// Decode, if set, returns the body without its content encoding.
	// It is called at most once, and only when a value is read from the body.
	Decode func() []byte

	parsed bool
	json   []byte
	form   url.Values
}

// IsForm reports whether the message says that its body is a form.
func (m *Message) IsForm() bool {
	return strings.HasPrefix(strings.ToLower(m.Header.Get("Content-Type")), "application/x-www-form-urlencoded")
}

func (m *Message) parse() {
	m.parsed, m.json = true, m.Body
	if m.Decode != nil {
		m.json = m.Decode()
	}
	// curl, for one, calls JSON a form unless told otherwise.
	if start := bytes.TrimSpace(m.json); m.IsForm() && len(start) > 0 && start[0] != '{' && start[0] != '[' {
		m.form, _ = url.ParseQuery(string(m.json))
		// Slack and GitHub put their JSON in this field.
		m.json = []byte(m.form.Get("payload"))
	}
}

// at returns the value at a gjson path, or "". Numbers keep their digits.
func (m *Message) at(path string) string {
	if !m.parsed {
		m.parse()
	}
	value := gjson.GetBytes(m.json, path)
	switch {
	case value.Type == gjson.Null:
		return ""
	// Decoding turns every broken escape into the same character, which would make different ids equal.
	case value.Type == gjson.String && !strings.ContainsRune(value.Str, utf8.RuneError):
		return value.Str
	}
	return value.Raw
}

// Selector names one value of a message: a header, or a path into its body.
type Selector struct {
	Header string `json:"header,omitempty"`
	// Path is keys and indexes joined by dots, as in "items.0.id", or the name of a form field.
	Path string `json:"path,omitempty"`
}

// Reader returns the function that reads the value, which is "" in a message that lacks it.
func (s Selector) Reader() (func(*Message) string, error) {
	switch {
	case (s.Header == "") == (s.Path == ""):
		return nil, errors.New("must have either a header or a path")
	case s.Header != "" && !httpguts.ValidHeaderFieldName(s.Header):
		return nil, errors.New("has an invalid header name")
	case s.Header != "":
		return header(http.CanonicalHeaderKey(s.Header)), nil
	}
	// JSONPath's "$.items[0].id" means the same.
	dotted := strings.NewReplacer("[", ".", "]", "").Replace(strings.TrimPrefix(s.Path, "$."))
	steps := strings.Split(strings.TrimPrefix(dotted, "."), ".")
	for i, step := range steps {
		if step == "" {
			return nil, errors.New("has an empty step in its path")
		}
		steps[i] = gjson.Escape(step)
	}
	escaped := strings.Join(steps, ".")
	return func(m *Message) string {
		if value := m.at(escaped); value != "" {
			return value
		}
		return m.form.Get(s.Path)
	}, nil
}
