package console

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir-limiter/weir/internal/history"
	"github.com/weir-limiter/weir/internal/quota"
	"github.com/weir-limiter/weir/limiter"
)

func TestAPeriodsChartAddsUpItsDaysAndGoesOnAtTheirPace(t *testing.T) {
	wednesdayNoon := time.Date(2030, time.March, 6, 12, 0, 0, 0, time.UTC)
	made := periodChart(limiter.Weekly, []history.Usage{{Used: 150}, {Used: 50}, {Used: 50}}, quota.Usage{Used: 250, Limit: new(int64(550))}, wednesdayNoon)
	var got []string
	for _, b := range made.Bars {
		got = append(got, b.Text)
	}
	want := []string{
		"Mon 4 Mar: runs 150", "Tue 5 Mar: runs 200", "Wed 6 Mar: runs 250, forecast 50", "Thu 7 Mar: forecast 400", "Fri 8 Mar: forecast 500",
		"Sat 9 Mar: forecast 550, forecast past the limit 50", "Sun 10 Mar: forecast 550, forecast past the limit 150",
	}
	if !slices.Equal(got, want) || *made.Limit != (mark{"31.25%", "Limit 550"}) || made.Ticks[len(made.Ticks)-1] != (mark{"0.00%", "800"}) {
		t.Errorf("want %q under 800, got %q, the limit %v and the ticks %v", want, got, made.Limit, made.Ticks)
	}
}

func FuzzReadableChangesOnlySpaceAndStaysSmall(f *testing.F) {
	for _, seed := range []string{`{"a":[1e999,"]"]}`, "<b>", `{"cut":`, strings.Repeat("[", 5000) + strings.Repeat("]", 5000)} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		squeeze := func(b []byte) []byte { return bytes.Join(bytes.Fields(b), nil) }
		if got := []byte(readable(text)); !bytes.Equal(squeeze(got), squeeze(text)) || len(got) > len(text)*(2*maxIndents+2) {
			t.Errorf("%.100q became %d bytes: %.100q", text, len(got), got)
		}
	})
}
