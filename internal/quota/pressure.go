package quota

import (
	"time"

	"github.com/weir-limiter/weir/limiter"
)

// The states of a project.
const (
	Reached   = "reached"   // it has used up a limit
	OnCourse  = "on_course" // at its pace so far, it will before that limit resets
	Within    = "within"
	Unlimited = "unlimited"
)

// States lists the states, the most pressing first.
var States = []string{Reached, OnCourse, Within, Unlimited}

// Pressure is how near a project is to its limits.
type Pressure struct {
	// State is empty if no store could say.
	State string
	// Period is the one with the largest share used, or of those used up, the last to reset.
	Period limiter.Period
	Usage
}

// Share returns the part of the limit that is used: 1 once it is reached, also for a limit of 0, and -1 without a limit.
func (u Usage) Share() float64 {
	switch {
	case u.Limit == nil:
		return -1
	case *u.Limit == 0:
		return 1
	}
	return float64(u.Used) / float64(*u.Limit)
}

// Pressure returns how near the project is to its limits. Without any, its Usage is the week's.
func (i Item) Pressure() Pressure {
	tightest := Pressure{Period: limiter.Weekly, Usage: i.Usage[limiter.Weekly]}
	for _, p := range limiter.Periods {
		u := i.Usage[p]
		if bothUsedUp := min(u.Share(), tightest.Share()) >= 1; bothUsedUp && u.ResetsAt.After(tightest.ResetsAt) || !bothUsedUp && u.Share() > tightest.Share() {
			tightest = Pressure{Period: p, Usage: u}
		}
	}
	switch {
	case i.Unknown:
	case tightest.Limit == nil:
		tightest.State = Unlimited
	case tightest.Share() >= 1:
		tightest.State = Reached
	case i.ProjectedExhaustionAt != nil:
		tightest.State = OnCourse
	default:
		tightest.State = Within
	}
	return tightest
}

// Forecast is where a period's pace so far leads: to Used at the time At, which is when
// the limit runs out or else when the period resets.
type Forecast struct {
	At      time.Time
	Used    int64
	RunsOut bool
}

// Forecast returns where a usage of this period leads. It must have a limit.
func (s Span) Forecast(u Usage) Forecast {
	if at := s.exhaustion(u.Used, *u.Limit); at != nil {
		return Forecast{*at, max(u.Used, *u.Limit), true}
	}
	left := s.ResetsAt.Sub(s.start) - s.elapsed
	return Forecast{At: s.ResetsAt, Used: u.Used + int64(float64(u.Used)*float64(left)/float64(s.paced()))}
}

// Now returns the time by the clock that decisions follow, in the zone of period boundaries.
func (a *Admin) Now() time.Time { return a.limiter.Now().In(a.limiter.Zone()) }

// Mode returns how far this replica enforces limits. It needs no store.
func (a *Admin) Mode() limiter.Mode { return a.limiter.Mode() }
