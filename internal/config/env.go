// Package config reads Weir's settings from the environment.
package config

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// Env reads settings, and remembers the first that is bad. One that is empty counts as unset.
// No error repeats a value, which may be a secret.
type Env struct {
	// Get returns a variable's value, as os.Getenv does.
	Get func(name string) string

	err error
}

// Err returns the first bad setting, as one line that starts with its name.
func (e *Env) Err() error { return e.err }

// Refuse notes a bad setting. The message reads on from its name.
func (e *Env) Refuse(name, format string, args ...any) {
	e.err = cmp.Or(e.err, fmt.Errorf("%s %s", name, fmt.Sprintf(format, args...)))
}

// Text returns a setting, or fallback if it is unset.
func (e *Env) Text(name, fallback string) string {
	return cmp.Or(strings.TrimSpace(e.Get(name)), fallback)
}

// Secret returns a setting, or the contents of the file that NAME_FILE names, or "".
func (e *Env) Secret(name string) string {
	path := e.Text(name+"_FILE", "")
	if value := e.Text(name, ""); value != "" || path == "" {
		return value
	}
	contents, err := os.ReadFile(path)
	if err != nil {
		e.Refuse(name+"_FILE", "cannot be read: %v", err)
	}
	return strings.TrimSpace(string(contents))
}

// Required is Secret for a setting that must be set.
func (e *Env) Required(name string) string {
	value := e.Secret(name)
	if value == "" {
		e.Refuse(name, "is required")
	}
	return value
}

// Duration returns a setting such as 5s, which must be at least least.
func (e *Env) Duration(name string, fallback, least time.Duration) time.Duration {
	d, err := time.ParseDuration(e.Text(name, fallback.String()))
	if err != nil || d < least {
		e.Refuse(name, "must be a duration with its unit, such as %s, and at least %s", fallback, least)
	}
	return d
}

// Int returns a whole number within bounds.
func (e *Env) Int(name string, fallback, least, most int) int {
	n, err := strconv.Atoi(e.Text(name, strconv.Itoa(fallback)))
	if err != nil || n < least || n > most {
		e.Refuse(name, "must be a whole number between %d and %d", least, most)
	}
	return n
}

// Bool returns a setting that is false unless it is set.
func (e *Env) Bool(name string) bool {
	value, err := strconv.ParseBool(e.Text(name, "false"))
	if err != nil {
		e.Refuse(name, "must be true or false")
	}
	return value
}

// List splits a comma-separated value, and drops empty items.
func List(value string) (items []string) {
	for item := range strings.SplitSeq(value, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
