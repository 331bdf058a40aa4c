package budget

import (
	"strings"
	"testing"
	"time"

	"github.com/weir-limiter/weir/internal/jsonin"
)

var noon = time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC) // 1799064000

const s = time.Second

var answers = []struct {
	status  int
	headers string
	want    lesson
}{
	{429, `{"Retry-After": "120"}`, lesson{hold: 120 * s}},
	{429, `{"retry-after": "2.0", "X-Shopify-Shop-Api-Call-Limit": "40/40"}`, lesson{hold: 2 * s}},
	{429, `{"retry-after": 3}`, lesson{hold: 3 * s}},
	{429, `{"retry-after": ["4", "4"]}`, lesson{hold: 4 * s}},
	{429, `{"retry-after": "0"}`, lesson{}},
	{429, `{"retry-after": "Mon, 04 Jan 2027 12:01:00 GMT"}`, lesson{hold: 60 * s}},
	{429, `{"retry-after": "Mon, 04 Jan 2027 11:01:00 GMT", "Date": "Mon, 04 Jan 2027 11:00:30 GMT"}`, lesson{hold: 30 * s}},
	{429, `{"retry-after": "5", "ratelimit": "\"default\";r=0;t=500"}`, lesson{hold: 5 * s}},
	{429, `{"retry-after": "999999999"}`, lesson{hold: maxWait}},
	{429, `{"retry-after": "soon", "ratelimit-remaining": "NaN", "other": {"a": null}}`, lesson{hold: 7 * s}},
	{429, `null`, lesson{hold: 7 * s}},
	{503, `{"retry-after": "9"}`, lesson{health: down, hold: 9 * s}},
	{202, `{"retry-after": "9"}`, lesson{health: up}},
	{403, `{}`, lesson{health: up}},

	{200, `{"RateLimit": "\"default\";r=50;t=30"}`, lesson{health: up, left: 50, lasts: 30 * s}},
	{200, `{"RateLimit": "\"default\";a=50;w=30"}`, lesson{health: up, left: 50, lasts: 30 * s}},
	{200, `{"RateLimit": "\"day,;r=1\"; r=900; t=3600, \"burst\";r=8;t=2;pk=:YQ==:"}`, lesson{health: up, left: 8, lasts: 2 * s}},
	{200, `{"RateLimit": "limit=100, remaining=0, reset=30"}`, lesson{health: up, hold: 30 * s}},
	{200, `{"RateLimit-Remaining": "5", "RateLimit-Reset": "12"}`, lesson{health: up, left: 5, lasts: 12 * s}},

	{403, `{"x-ratelimit-remaining": "0", "x-ratelimit-reset": "1799064600"}`, lesson{health: up, hold: 600 * s}},
	{200, `{"x-ratelimit-remaining": 9, "x-ratelimit-reset": 1799064060000}`, lesson{health: up, left: 9, lasts: 60 * s}},
	{200, `{"x-ratelimit-remaining": "0", "x-ratelimit-reset": "1799060000"}`, lesson{health: up}},

	{200, `{"X-RateLimit-Max": "100", "X-RateLimit-Remaining": "60", "X-RateLimit-Interval-Milliseconds": "10000", "X-RateLimit-Daily-Remaining": "9000"}`,
		lesson{health: up, left: 60, lasts: 10 * s}},
	{429, `{"X-RateLimit-Remaining": "0", "X-RateLimit-Interval-Milliseconds": "10000", "X-RateLimit-Daily-Remaining": "0"}`, lesson{hold: 900 * s}},

	{200, `{"x-ratelimit-remaining-requests": "0", "x-ratelimit-reset-requests": "6m0s"}`, lesson{health: up, hold: 360 * s}},
	{200, `{"x-ratelimit-remaining-requests": "59", "x-ratelimit-reset-requests": "20ms"}`, lesson{health: up, left: 59, lasts: s / 50}},

	{200, `{"X-Shopify-Shop-Api-Call-Limit": "32/40"}`, lesson{health: up, left: 8, lasts: s}},
	{200, `{"X-Shopify-Shop-Api-Call-Limit": "41/40"}`, lesson{health: up, hold: s}},
}

func TestEachFormOfHeaderTeachesItsLesson(t *testing.T) {
	for _, answer := range answers {
		var headers Headers
		if err := jsonin.Read(strings.NewReader(answer.headers), &headers); err != nil {
			t.Fatalf("%s: %v", answer.headers, err)
		}
		if got := lessonOf(answer.status, headers, noon, 7*s); got != answer.want {
			t.Errorf("%d %s: want %+v, got %+v", answer.status, answer.headers, answer.want, got)
		}
	}
}

func FuzzLessonsStayInBounds(f *testing.F) {
	for _, answer := range answers {
		f.Add(answer.status, answer.headers)
	}
	f.Fuzz(func(t *testing.T, status int, text string) {
		var headers Headers
		if jsonin.Read(strings.NewReader(text), &headers) != nil {
			headers = Headers{"ratelimit": text, "ratelimit-remaining": "1", "ratelimit-reset": text, "x-ratelimit-remaining": text}
		}
		l := lessonOf(status, headers, noon, 7*s)
		if l.hold < 0 || l.hold > maxWait || l.lasts < 0 || l.lasts > maxWait || l.left < 0 || l.left > 1e12 || (l.left > 0) != (l.lasts > 0) {
			t.Errorf("%d %q taught %+v", status, text, l)
		}
	})
}
