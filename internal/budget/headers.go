package budget

import (
	"cmp"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// maxWait bounds what a header can do, whatever it says.
	maxWait = 24 * time.Hour
	// A number this large is a point in time, not a length of it.
	epochSeconds, epochMillis = 1e9, 1e12
)

// Headers is a provider's response headers, by their names in lower case.
type Headers map[string]string

// UnmarshalJSONFrom takes names in any case, and values as HTTP clients give them: strings, numbers or lists.
func (h *Headers) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	var given map[string]any
	if err := json.UnmarshalDecode(dec, &given); err != nil {
		return err
	}
	*h = Headers{}
	for name, value := range given {
		values, isList := value.([]any)
		if !isList {
			values = []any{value}
		}
		var texts []string
		for _, value := range values {
			switch value := value.(type) {
			case string:
				texts = append(texts, value)
			case float64:
				texts = append(texts, strconv.FormatFloat(value, 'g', -1, 64))
			}
		}
		(*h)[strings.ToLower(name)] = strings.Join(texts, ", ")
	}
	return nil
}

// quota is a provider's word that so much is left until it resets.
type quota struct {
	left  int64
	reset time.Duration
}

// pairs lists the forms that have one header for what is left, and perhaps one for when it resets.
var pairs = []struct {
	left, reset string
	// interval names a header with the window's length in milliseconds, and assumed is the reset if nothing gives it.
	interval string
	assumed  time.Duration
}{
	{left: "ratelimit-remaining", reset: "ratelimit-reset"},                                                    // older IETF drafts
	{left: "x-ratelimit-remaining", reset: "x-ratelimit-reset", interval: "x-ratelimit-interval-milliseconds"}, // GitHub, HighLevel
	{left: "x-ratelimit-daily-remaining", assumed: 15 * time.Minute},                                           // HighLevel, which does not say when its day ends
	{left: "x-ratelimit-remaining-requests", reset: "x-ratelimit-reset-requests"},                              // OpenAI
}

// quotas returns all that the headers give. What cannot be read is passed over.
func (h Headers) quotas(now time.Time, guess time.Duration) (all []quota) {
	for _, pair := range pairs {
		if left, ok := parseCount(h[pair.left]); ok {
			reset, given := parseWait(h[pair.reset], now)
			if pair.reset == "" || !given {
				reset = cmp.Or(pair.assumed, guess)
				if ms, ok := parseCount(h[pair.interval]); ok && pair.interval != "" {
					reset = min(time.Duration(ms)*time.Millisecond, maxWait)
				}
			}
			all = append(all, quota{left, reset})
		}
	}
	// Shopify's bucket, as "used/capacity", leaks a little every second.
	usedText, capacityText, _ := strings.Cut(h["x-shopify-shop-api-call-limit"], "/")
	used, usedOK := parseCount(usedText)
	if capacity, ok := parseCount(capacityText); ok && usedOK {
		all = append(all, quota{max(0, capacity-used), time.Second})
	}
	return append(all, parsePolicies(h["ratelimit"], now, guess)...)
}

// parsePolicies reads the IETF's RateLimit: `"default";r=50;t=30`, `"default";a=50;w=30`, a list
// of those, or the earlier `limit=100, remaining=50, reset=30`.
func parsePolicies(field string, now time.Time, guess time.Duration) (all []quota) {
	items := splitOutsideQuotes(field, ',')
	if !strings.Contains(field, ";") {
		items = []string{strings.Join(items, ";")}
	}
	for _, item := range items {
		parameters := map[string]string{}
		for _, parameter := range splitOutsideQuotes(item, ';') {
			name, value, _ := strings.Cut(parameter, "=")
			parameters[strings.TrimSpace(name)] = value
		}
		if left, ok := parseCount(cmp.Or(parameters["r"], parameters["a"], parameters["remaining"])); ok {
			reset, given := parseWait(cmp.Or(parameters["t"], parameters["w"], parameters["reset"]), now)
			if !given {
				reset = guess
			}
			all = append(all, quota{left, reset})
		}
	}
	return all
}

func splitOutsideQuotes(text string, separator byte) (parts []string) {
	start, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case c == separator && !quoted:
			parts, start = append(parts, text[start:i]), i+1
		}
	}
	return append(parts, text[start:])
}

// parseNumber reads the first value of a header, which a proxy may have repeated.
func parseNumber(text string) (float64, bool) {
	first, _, _ := strings.Cut(text, ",")
	n, err := strconv.ParseFloat(strings.TrimSpace(first), 64)
	return n, err == nil && n >= 0 && !math.IsInf(n, 0)
}

func parseCount(text string) (int64, bool) {
	n, ok := parseNumber(text)
	if !ok {
		return 0, false
	}
	return int64(min(n, 1e12)), true
}

// parseWait reads seconds, a duration such as 6m0s, a Unix time in seconds or milliseconds, or a date.
func parseWait(text string, now time.Time) (time.Duration, bool) {
	text = strings.TrimSpace(text)
	seconds, isNumber := parseNumber(text)
	if !isNumber {
		if length, err := time.ParseDuration(text); err == nil && length >= 0 {
			seconds = length.Seconds()
		} else if at, err := http.ParseTime(text); err == nil {
			seconds = at.Sub(now).Seconds()
		} else if at, err := time.Parse(time.RFC3339, text); err == nil {
			seconds = at.Sub(now).Seconds()
		} else {
			return 0, false
		}
	} else if seconds >= epochMillis {
		seconds = (seconds - float64(now.UnixMilli())) / 1000
	} else if seconds >= epochSeconds {
		seconds -= float64(now.UnixMilli()) / 1000
	}
	return time.Duration(math.Round(max(0, min(seconds, maxWait.Seconds()))*1000)) * time.Millisecond, true
}
