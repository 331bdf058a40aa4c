// Package zones loads time zones from rules that the binary carries.
//
// The time package prefers the host's files, which are often older than the last change of law. Replicas on
// different hosts would then disagree on when a period ends.
package zones

import (
	"archive/zip"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"
)

// Default is the zone of period boundaries unless a setting names another.
const Default = "America/Vancouver"

//go:embed zoneinfo.zip
var archive string

var embedded = sync.OnceValue(func() *zip.Reader {
	rules, err := zip.NewReader(strings.NewReader(archive), int64(len(archive)))
	if err != nil {
		panic(fmt.Sprintf("read embedded zone rules: %v", err))
	}
	return rules
})

// Version names the release of the embedded rules, such as "2026f".
func Version() string { return embedded().Comment }

// Load returns the zone with an IANA name such as "Europe/Berlin". The directory or zip file named by ZONEINFO
// comes first, then the embedded rules. "Local" and the empty name are errors, since they name no place.
func Load(name string) (*time.Location, error) {
	unknown := fmt.Errorf("unknown time zone %q: use an IANA name such as %s", name, Default)
	if name == "Local" || name == "." || !fs.ValidPath(name) {
		return nil, unknown
	}
	if path := os.Getenv("ZONEINFO"); path != "" {
		zone, err := override(path, name)
		if err != nil {
			return nil, fmt.Errorf("load time zone %q from ZONEINFO: %w", name, err)
		}
		if zone != nil {
			return zone, nil
		}
	}
	zone, err := read(embedded(), name)
	if err != nil {
		return nil, unknown
	}
	return zone, nil
}

// override returns nil when the rules at path lack the zone.
func override(path, name string) (*time.Location, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	rules := os.DirFS(path)
	if !info.IsDir() {
		zipped, err := zip.OpenReader(path)
		if err != nil {
			return nil, err
		}
		defer func() { _ = zipped.Close() }()
		rules = zipped
	}
	zone, err := read(rules, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return zone, err
}

func read(rules fs.FS, name string) (*time.Location, error) {
	data, err := fs.ReadFile(rules, name)
	if err != nil {
		return nil, err
	}
	return time.LoadLocationFromTZData(name, data)
}
