package console

import (
	"cmp"
	"fmt"
	"html/template"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/weir-limiter/weir/internal/quota"
	"github.com/weir-limiter/weir/limiter"
)

func (c *console) functions() template.FuncMap {
	return template.FuncMap{
		"count": count, "plural": plural, "percent": percent, "size": size, "label": label, "sentence": sentence,
		"tone": func(code string) string { return words[code].tone },
		"time": c.clock, "exact": func(t time.Time) string { return t.In(c.Quotas.Now().Location()).Format("2 Jan 2006, 15:04:05 MST") },
		"zone":         func() string { return c.Quotas.Now().Location().String() },
		"since":        func(t time.Time) string { return length(time.Since(t)) },
		"seconds":      func(s float64) string { return length(time.Duration(s * float64(time.Second))) },
		"milliseconds": func(ms int64) string { return length(time.Duration(ms) * time.Millisecond) },
		"state":        c.stateOf, "changes": changes, "readable": readable,
		"hint": withHint, "placeholder": withPlaceholder, "option": withOption, "codes": withCodes,
		"segment": url.PathEscape,
		"periods": func() []limiter.Period { return limiter.Periods[:] },
		"this":    func(p limiter.Period) string { return thisPeriod[p] },
		"add":     func(a, b int) int { return a + b },
		"list":    func(codes ...string) []string { return codes },
		"args": func(pairs ...any) data {
			named := data{}
			for pair := range slices.Chunk(pairs, 2) {
				named[pair[0].(string)] = pair[1]
			}
			return named
		},
	}
}

var thisPeriod = map[limiter.Period]string{limiter.Daily: "today", limiter.Weekly: "this week", limiter.Monthly: "this month", limiter.Yearly: "this year"}

// words has the label and the color of each code that needs more than its underscores taken out.
var words = map[string]struct{ label, tone string }{
	"blocked": {"", "bad"}, "would_be_blocked": {"", "warn"}, "over": {"Over soft limit", "warn"}, "on_course": {"On course to run out", "warn"},
	"within": {"Within limits", "good"}, "unlimited": {"No limit", ""}, "not_known": {"Unknown", "unsure"},
	"up": {"", "good"}, "down": {"", "bad"}, "ok": {"Flowing", "good"}, "active": {"", "good"},

	"pending": {"Waiting", ""}, "processing": {"", "busy"}, "completed": {"", "good"}, "succeeded": {"", "good"},
	"failed": {"", "bad"}, "conflict": {"", "bad"}, "unknown": {"Outcome unknown", "unsure"}, "expired": {"", "warn"},

	"turn": {"Its turn", ""}, "retry": {"A retry", ""}, "order": {"An earlier event", ""}, "paused": {"", "warn"},
	"quota": {"Project at its limit", "warn"}, "breaker": {"Target failing", "bad"}, "repair": {"Needs repair", "bad"},
	"locked": {"Secrets locked", "bad"}, "draining": {"", "warn"}, "drain_only": {"Draining", "warn"},

	"rate": {"Provider's budget", "warn"}, "breaker_closed": {"No outage reported", "good"}, "breaker_open": {"Failing", "bad"}, "breaker_unknown": {"Unknown", "unsure"},
	"holder": {"Its workflow", ""}, "reconciler": {"Its reconciler", ""}, "person": {"A person", ""},

	"github": {"GitHub", ""}, "hmac": {"HMAC", ""}, "highlevel": {"HighLevel", ""}, "max_age": {"Waited too long", ""},

	"rate-limit.update": {"Changed the limits", ""}, "top-up.create": {"Added a top-up", ""}, "top-up.delete": {"Removed a top-up", ""},
	"tenant.update": {"Changed the tenant", ""}, "event.replay": {"Replayed", ""}, "event.resolve": {"Resolved", ""},
	"event.discard": {"Discarded", ""}, "event.assign": {"Assigned", ""},
}

func label(code any) string {
	text := fmt.Sprint(reflect.Indirect(reflect.ValueOf(code)))
	return cmp.Or(words[text].label, capital(strings.ReplaceAll(text, "_", " ")))
}

func capital(text string) string {
	if text != "" && 'a' <= text[0] && text[0] <= 'z' {
		return strings.ToUpper(text[:1]) + text[1:]
	}
	return text
}

func sentence(text string) string { return strings.TrimSuffix(capital(text), ".") + "." }

// stateOf returns the code that a project's badge shows.
func (c *console) stateOf(p quota.Pressure) string {
	if p.State == quota.Blocked && c.Quotas.Mode() != limiter.Enforce {
		return "would_be_blocked"
	}
	return cmp.Or(p.State, "not_known")
}

var english = message.NewPrinter(language.English)

// count writes a whole number in groups of three. A nil pointer is unknown.
func count(n any) string {
	if v := reflect.Indirect(reflect.ValueOf(n)); v.IsValid() {
		return english.Sprintf("%d", v.Int())
	}
	return "unknown"
}

func plural(n any, noun string) string {
	if count(n) != "1" {
		noun += "s"
	}
	return count(n) + " " + noun
}

// percent rounds down, so that only a limit that is reached shows 100%.
func percent(share float64) string { return count(int(share*100+1e-9)) + "%" }

func size(bytes int) string {
	switch {
	case bytes < 1<<10:
		return plural(bytes, "byte")
	case bytes < 1<<20:
		return fmt.Sprintf("%.1f KiB", float64(bytes)/(1<<10))
	}
	return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
}

func length(d time.Duration) string {
	switch s := int(max(0, d).Seconds()); {
	case s < 60:
		return fmt.Sprintf("%d s", s)
	case s < 3600:
		return fmt.Sprintf("%d min", s/60)
	case s < 48*3600:
		return strings.TrimSuffix(fmt.Sprintf("%d h %d min", s/3600, s%3600/60), " 0 min")
	default:
		return plural(s/(24*3600), "day")
	}
}

// clock writes a time in the configured zone, with the year only if it is another.
func (c *console) clock(t time.Time) string {
	now := c.Quotas.Now()
	if t = t.In(now.Location()); t.Year() != now.Year() {
		return t.Format("2 Jan 2006, 15:04 MST")
	}
	return t.Format("Mon 2 Jan, 15:04 MST")
}
