package limiter_test

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weir-limiter/weir/internal/zones"
	"github.com/weir-limiter/weir/limiter"
)

func zone(t rapid.TB, name string) *time.Location {
	t.Helper()
	loaded, err := zones.Load(name)
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func instant(text string) time.Time {
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		panic(err)
	}
	return at
}

func TestPeriodsFollowTheLocalCalendar(t *testing.T) {
	for _, c := range []struct{ zone, at, day, week, month, year, weekResets string }{
		{zones.Default, "2027-01-04T06:59:59Z", "2027-01-03", "2026-W53", "2027-01", "2027", "2027-01-04T07:00:00Z"},
		{zones.Default, "2027-01-04T07:00:00Z", "2027-01-04", "2027-W01", "2027-01", "2027", "2027-01-11T07:00:00Z"},
		{zones.Default, "2026-11-02T07:30:00Z", "2026-11-02", "2026-W45", "2026-11", "2026", "2026-11-09T07:00:00Z"},
		{zones.Default, "2027-01-01T07:30:00Z", "2027-01-01", "2026-W53", "2027-01", "2027", "2027-01-04T07:00:00Z"},
		{zones.Default, "2025-12-29T08:00:00Z", "2025-12-29", "2026-W01", "2025-12", "2025", "2026-01-05T08:00:00Z"},
		{"Pacific/Kiritimati", "2027-12-31T10:00:00Z", "2028-01-01", "2027-W52", "2028-01", "2028", "2028-01-02T10:00:00Z"},
		{"Asia/Kathmandu", "2028-02-29T18:14:59Z", "2028-02-29", "2028-W09", "2028-02", "2028", "2028-03-05T18:15:00Z"},
		{"Europe/Berlin", "2027-03-27T12:00:00Z", "2027-03-27", "2027-W12", "2027-03", "2027", "2027-03-28T22:00:00Z"},
	} {
		in := zone(t, c.zone)
		d := limiter.DayOf(instant(c.at), in)
		got := [...]string{limiter.Daily.Key(d), limiter.Weekly.Key(d), limiter.Monthly.Key(d), limiter.Yearly.Key(d),
			limiter.Weekly.Next(d).Start(in).Format(time.RFC3339)}
		if want := [...]string{c.day, c.week, c.month, c.year, c.weekResets}; got != want {
			t.Errorf("%s in %s: want %v, got %v", c.at, c.zone, want, got)
		}
	}
}

func TestAPeriodEndsExactlyWhenItsKeyChanges(t *testing.T) {
	// Havana, Santiago, Beirut and Cairo change their clocks at midnight.
	names := []string{zones.Default, "America/Havana", "America/Santiago", "Asia/Beirut", "Africa/Cairo", "Australia/Lord_Howe", "Pacific/Apia", "Etc/GMT+12"}
	rapid.Check(t, func(t *rapid.T) {
		in := zone(t, rapid.SampledFrom(names).Draw(t, "zone"))
		first := limiter.DayOf(instant("2020-01-01T00:00:00Z"), in) + limiter.Day(rapid.IntRange(0, 7000).Draw(t, "first"))
		for d := first; d < first+60; d++ {
			for _, p := range limiter.Periods {
				resets := p.Next(d).Start(in)
				before, after := p.Key(limiter.DayOf(resets.Add(-time.Second), in)), p.Key(limiter.DayOf(resets, in))
				if before != p.Key(d) || after == p.Key(d) {
					t.Fatalf("%s resets at %s, but the keys around that are %s and %s", p.Key(d), resets, before, after)
				}
				if period, day, err := limiter.ParseKey(p.Key(d)); period != p || day != p.First(d) || err != nil {
					t.Fatalf("%s was read as %s from %s, %v", p.Key(d), period, day.Date(), err)
				}
			}
		}
	})
}

func TestPeriodsThatDoNotExistAreRefused(t *testing.T) {
	for _, key := range []string{"", "2025-W53", "2027-W00", "2027-W1", "2027-w01", "2027-02-29", "2027-13", "2027-W01x", " 2027", "27", "0001"} {
		if p, _, err := limiter.ParseKey(key); err == nil {
			t.Errorf("%q was taken for a %s period", key, p)
		}
	}
}

func FuzzParseKey(f *testing.F) {
	for _, key := range []string{"2026-W53", "2025-W53", "2027-01-04", "2027-01", "2027", "9999-W52"} {
		f.Add(key)
	}
	f.Fuzz(func(t *testing.T, key string) {
		if p, first, err := limiter.ParseKey(key); err == nil && (p.Key(first) != key || p.First(first) != first) {
			t.Fatalf("%q was read as %s", key, p.Key(first))
		}
	})
}
