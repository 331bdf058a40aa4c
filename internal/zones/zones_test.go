package zones

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func wantClock(t *testing.T, name, want string) {
	t.Helper()
	zone, err := Load(name)
	if err != nil {
		t.Fatal(err)
	}
	if got := time.Date(2027, 1, 4, 7, 0, 0, 0, time.UTC).In(zone).Format(time.DateTime); got != want {
		t.Errorf("2027-01-04T07:00:00Z in %s: want %s, got %s", name, want, got)
	}
}

func TestDefaultZoneStaysOnSummerTime(t *testing.T) {
	t.Setenv("ZONEINFO", "")
	wantClock(t, Default, "2027-01-04 00:00:00")
	if Version() < "2026f" {
		t.Errorf("want release 2026f or later, got %q", Version())
	}
}

func TestEveryEmbeddedZoneLoads(t *testing.T) {
	t.Setenv("ZONEINFO", "")
	for _, file := range embedded().File {
		if _, err := Load(file.Name); err != nil {
			t.Error(err)
		}
	}
	wantClock(t, "UTC", "2027-01-04 07:00:00")
	wantClock(t, "Asia/Calcutta", "2027-01-04 12:30:00")
}

func TestNamesOfNoZoneAreRefused(t *testing.T) {
	t.Setenv("ZONEINFO", "")
	for _, name := range []string{"", "Local", "localtime", ".", "America", "Mars/Olympus", "../UTC", "/UTC", "UTC\x00"} {
		if _, err := Load(name); err == nil || !strings.Contains(err.Error(), "unknown time zone") {
			t.Errorf("Load(%q): want an unknown time zone, got %v", name, err)
		}
	}
}

func TestZoneinfoOverridesTheZonesItHas(t *testing.T) {
	tokyo, err := fs.ReadFile(embedded(), "Asia/Tokyo")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "UTC"), tokyo, 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("ZONEINFO", dir)
	wantClock(t, "UTC", "2027-01-04 16:00:00")
	wantClock(t, Default, "2027-01-04 00:00:00")
}

func TestZoneinfoMayBeAZipFile(t *testing.T) {
	if zone, err := override("zoneinfo.zip", "Asia/Tokyo"); zone == nil {
		t.Fatalf("want the zone from the zip file, got none: %v", err)
	}
}

func TestUnreadableZoneinfoIsAnError(t *testing.T) {
	for _, path := range []string{"missing", "zones.go"} {
		t.Setenv("ZONEINFO", path)
		if _, err := Load(Default); err == nil || !strings.Contains(err.Error(), "ZONEINFO") {
			t.Errorf("ZONEINFO=%s: want an error that names it, got %v", path, err)
		}
	}
}
