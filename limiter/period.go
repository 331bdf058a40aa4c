package limiter

import (
	"fmt"
	"sort"
	"time"
)

// Day is a calendar date, as days since 1970-01-01. It has no zone.
type Day int32

const secondsPerDay = 24 * 60 * 60

// DayOf returns the date that zone's clocks show at t.
func DayOf(t time.Time, zone *time.Location) Day {
	return dayOn(t.In(zone).Date())
}

func dayOn(year int, month time.Month, day int) Day {
	return Day(time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay)
}

// Date returns the day as midnight in UTC.
func (d Day) Date() time.Time { return time.Unix(int64(d)*secondsPerDay, 0).UTC() }

// Start returns the day's first instant in zone. That is not always midnight,
// which some zones skip when their clocks change.
func (d Day) Start(zone *time.Location) time.Time {
	_, offset := d.Date().In(zone).Zone()
	early := d.Date().Unix() - int64(offset) - 2*secondsPerDay
	late := sort.Search(4*secondsPerDay, func(s int) bool { return DayOf(time.Unix(early+int64(s), 0), zone) >= d })
	return time.Unix(early+int64(late), 0).UTC()
}

// Period is a length of time that a limit applies to.
type Period uint8

// The periods, shortest first. Weeks are ISO weeks, from Monday to Sunday.
const (
	Daily Period = iota
	Weekly
	Monthly
	Yearly
	numPeriods
)

// Periods lists every Period, shortest first.
var Periods = [numPeriods]Period{Daily, Weekly, Monthly, Yearly}

var periodTable = [numPeriods]struct {
	name         string
	first        func(t time.Time) time.Time
	months, days int
	key          func(t time.Time) string
	parse        func(key string) (time.Time, error)
}{
	Daily: {
		name: "daily", days: 1, key: formatAs("2006-01-02"), parse: parseAs("2006-01-02"),
		first: func(t time.Time) time.Time { return t },
	},
	Weekly: {
		name: "weekly", days: 7, key: formatWeek, parse: parseWeek,
		first: func(t time.Time) time.Time { return t.AddDate(0, 0, -(int(t.Weekday())+6)%7) },
	},
	Monthly: {
		name: "monthly", months: 1, key: formatAs("2006-01"), parse: parseAs("2006-01"),
		first: func(t time.Time) time.Time { return t.AddDate(0, 0, 1-t.Day()) },
	},
	Yearly: {
		name: "yearly", months: 12, key: formatAs("2006"), parse: parseAs("2006"),
		first: func(t time.Time) time.Time { return t.AddDate(0, 0, 1-t.YearDay()) },
	},
}

func formatAs(layout string) func(time.Time) string {
	return func(t time.Time) string { return t.Format(layout) }
}

func parseAs(layout string) func(string) (time.Time, error) {
	return func(key string) (time.Time, error) { return time.Parse(layout, key) }
}

func formatWeek(t time.Time) string {
	year, week := t.ISOWeek()
	return fmt.Sprintf("%04d-W%02d", year, week)
}

func parseWeek(key string) (time.Time, error) {
	var year, week int
	_, err := fmt.Sscanf(key, "%4d-W%2d", &year, &week)
	return time.Date(year, time.January, 4+7*(week-1), 0, 0, 0, 0, time.UTC), err // January 4 is always in week 1
}

// String returns "daily", "weekly", "monthly" or "yearly".
func (p Period) String() string { return periodTable[p].name }

// MarshalText writes the period's name, so that it can key a JSON object.
func (p Period) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads a period's name.
func (p *Period) UnmarshalText(name []byte) error {
	for _, period := range Periods {
		if period.String() == string(name) {
			*p = period
			return nil
		}
	}
	return fmt.Errorf("%q is not daily, weekly, monthly or yearly", name)
}

// Key names the period that holds d: 2027-01-04, 2027-W01, 2027-01 or 2027.
func (p Period) Key(d Day) string { return periodTable[p].key(d.Date()) }

// First returns the first day of the period that holds d.
func (p Period) First(d Day) Day { return dayOn(periodTable[p].first(d.Date()).Date()) }

// Next returns the first day after the period that holds d.
func (p Period) Next(d Day) Day {
	row := &periodTable[p]
	return dayOn(row.first(d.Date()).AddDate(0, row.months, row.days).Date())
}

// ParseKey returns the period that a key names, and its first day. It refuses
// one that does not exist, such as 2025-W53.
func ParseKey(key string) (Period, Day, error) {
	for _, p := range Periods {
		if t, err := periodTable[p].parse(key); err == nil && t.Year() >= 1971 && periodTable[p].key(t) == key {
			return p, p.First(dayOn(t.Date())), nil
		}
	}
	return 0, 0, fmt.Errorf("%.20q is not an existing period such as 2027-01-04, 2027-W01, 2027-01 or 2027", key)
}
