package console

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/weir-limiter/weir/internal/history"
	"github.com/weir-limiter/weir/internal/quota"
	"github.com/weir-limiter/weir/limiter"
)

// The series of a chart, from the bottom of a bar up.
const (
	runs = iota
	forecast
	excess // the part of a forecast that is past the limit
	unchecked
	rejected
	numSeries
)

var series = [numSeries]legend{{"runs", "Runs"}, {"forecast", "Forecast"}, {"excess", "Forecast past the limit"}, {"unchecked", "Unchecked"}, {"rejected", "Rejected"}}

type legend struct{ Class, Name string }

// column is one day of a chart.
type column struct {
	day    time.Time
	values [numSeries]int64
}

// expect adds a forecast that takes the column's runs up to total.
func (c *column) expect(from, total int64, limit *int64) {
	c.values[forecast] = total - from
	if limit != nil && total > *limit {
		c.values[excess] = total - max(from, *limit)
		c.values[forecast] -= c.values[excess]
	}
}

// chart is stacked bars. Its positions are percentages, so that it stretches and its text does not.
type chart struct {
	Bars   []bar
	Ticks  []mark
	Days   []mark
	Limit  *mark
	Legend []legend
	Empty  bool
}

type mark struct{ At, Text string }

type bar struct {
	X, Width, Text string
	Parts          []part
}

type part struct{ Class, Y, Height string }

const maxDayMarks = 7

func draw(columns []column, limit *int64) *chart {
	var highest int64
	for _, c := range columns {
		var total int64
		for _, v := range c.values {
			total += v
		}
		highest = max(highest, total)
	}
	made := &chart{Empty: highest == 0}
	if limit != nil {
		highest = max(highest, *limit)
	}
	step := tickStep(highest)
	top := max(1, (highest+step-1)/step) * step
	position := func(share float64) string { return fmt.Sprintf("%.2f%%", 100*share) }
	height := func(n int64) string { return position(float64(n) / float64(top)) }
	for n := int64(0); n <= top; n += step {
		made.Ticks = append(made.Ticks, mark{height(top - n), short(n)})
	}
	if limit != nil {
		made.Limit = &mark{height(top - *limit), "Limit " + count(*limit)}
	}
	var used [numSeries]bool
	width, every, dayFormat := 1/float64(len(columns)), 7*((len(columns)+34)/35), "2 Jan"
	if len(columns) <= maxDayMarks {
		every, dayFormat = 1, "Mon"
	}
	for i, c := range columns {
		b := bar{X: position((float64(i) + 0.14) * width), Width: position(0.72 * width)}
		var texts []string
		var below int64
		for s, v := range c.values {
			if v > 0 {
				below, used[s] = below+v, true
				b.Parts = append(b.Parts, part{series[s].Class, height(top - below), height(v)})
				texts = append(texts, strings.ToLower(series[s].Name)+" "+count(v))
			}
		}
		if len(texts) == 0 {
			texts = []string{"no runs"}
		}
		b.Text = c.day.Format("Mon 2 Jan") + ": " + strings.Join(texts, ", ")
		if made.Bars = append(made.Bars, b); (len(columns)-1-i)%every == 0 {
			made.Days = append(made.Days, mark{position((float64(i) + 0.5) * width), c.day.Format(dayFormat)})
		}
	}
	for s := range series {
		if used[s] {
			made.Legend = append(made.Legend, series[s])
		}
	}
	return made
}

// tickStep returns a round step that reaches highest in at most six.
func tickStep(highest int64) int64 {
	for power := int64(1); ; power *= 10 {
		steps := []int64{power, 2 * power, 5 * power}
		if i := slices.IndexFunc(steps, func(step int64) bool { return step >= (highest+5)/6 }); i >= 0 {
			return steps[i]
		}
	}
}

func short(n int64) string {
	for i, unit := range []string{"G", "M", "k"} {
		if scale := math.Pow(1000, float64(3-i)); float64(n) >= scale {
			return fmt.Sprintf("%g%s", float64(n)/scale, unit)
		}
	}
	return fmt.Sprint(n)
}

func columnsOf(days []history.Usage) []column {
	columns := make([]column, len(days))
	for i, u := range days {
		columns[i].day, _ = time.Parse(time.DateOnly, u.Period)
		columns[i].values = [numSeries]int64{runs: u.Used, unchecked: u.FailedOpen, rejected: u.Rejected}
	}
	return columns
}

// dailyChart draws days that end today. With a daily limit it has that, and today's forecast.
func dailyChart(days []history.Usage, today quota.Usage, now time.Time) *chart {
	columns := columnsOf(days)
	if today.Limit != nil && today.Share() < 1 {
		span := quota.PeriodsAt(now, now.Location())[limiter.Daily]
		columns[len(columns)-1].expect(today.Used, span.Forecast(today.Used, span.ResetsAt), today.Limit)
	}
	return draw(columns, today.Limit)
}

// periodChart draws the running total of a period on each of its days: so far from days, and from now on as forecast.
func periodChart(p limiter.Period, days []history.Usage, u quota.Usage, now time.Time) *chart {
	span, today := quota.PeriodsAt(now, now.Location())[p], limiter.DayOf(now, now.Location())
	first := p.First(today)
	columns := make([]column, p.Next(today)-first)
	total := u.Used // counted back from today, since a period's total may go back to before its days were kept
	for day := p.Next(today) - 1; day >= first; day-- {
		c := &columns[day-first]
		c.day = day.Date()
		if day <= today {
			c.values[runs] = max(0, total)
			if i := int(day - first); i < len(days) {
				total -= days[i].Used
			}
		}
		if day >= today {
			c.expect(c.values[runs], span.Forecast(u.Used, (day+1).Start(now.Location())), u.Limit)
		}
	}
	return draw(columns, u.Limit)
}
