package source

import (
	"fmt"
	"regexp"
	"time"
)

var number = regexp.MustCompile(`^-?\d{1,60}(\.\d{1,60})?([eE][+-]?\d{1,2})?$`)

// ParseVersion returns a number, or a time as seconds since the epoch, in Postgres's syntax. Anything else is no version.
func ParseVersion(value string) string {
	if value == "" || number.MatchString(value) {
		return value
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", time.DateTime, time.RFC1123Z} {
		if at, err := time.Parse(layout, value); err == nil && at.Unix() >= 0 {
			return fmt.Sprintf("%d.%09d", at.Unix(), at.Nanosecond())
		}
	}
	return ""
}
