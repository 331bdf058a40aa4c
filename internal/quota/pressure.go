package quota

import (
	"time"

	"github.com/weir-limiter/weir/limiter"
	"github.com/weir-limiter/weir/persist"
)

// The states of a project.
const (
	Blocked   = "blocked"   // it has used up a limit, and has a hard stop
	Over      = "over"      // it has used up a limit, and has a soft stop
	OnCourse  = "on_course" // at its pace so far, it will use one up before that resets
	Within    = "within"
	Unlimited = "unlimited"
)

// States lists the states, the most pressing first.
var States = []string{Blocked, Over, OnCourse, Within, Unlimited}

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
	case tightest.Share() >= 1 && *i.StopBehavior == persist.SoftStop:
		tightest.State = Over
	case tightest.Share() >= 1:
		tightest.State = Blocked
	case i.ProjectedExhaustionAt != nil:
		tightest.State = OnCourse
	default:
		tightest.State = Within
	}
	return tightest
}

// Forecast returns how many runs the period will hold at a later instant, if its pace so far goes on and nothing stops them.
func (s Span) Forecast(used int64, at time.Time) int64 {
	return used + int64(float64(used)*float64(at.Sub(s.start)-s.elapsed)/float64(s.paced()))
}

// Now returns the time by the clock that decisions follow, in the zone of period boundaries.
func (a *Admin) Now() time.Time { return a.limiter.Now().In(a.limiter.Zone()) }

// Mode returns how far this replica enforces limits. It needs no store.
func (a *Admin) Mode() limiter.Mode { return a.limiter.Mode() }

// Lapses says, in a sentence each, why this replica lets runs past their limits.
func (a *Admin) Lapses(redisUp, postgresUp bool) (lapses []string) {
	switch {
	case a.killed:
		return []string{"Weir was started with RATE_LIMIT_ENFORCEMENT_ENABLED=false, so runs are neither checked nor counted."}
	case a.Mode() == limiter.Off:
		return []string{"Enforcement is switched off, so runs are neither checked nor counted."}
	case a.Mode() == limiter.Monitor:
		lapses = append(lapses, "Enforcement is set to monitor, so runs are counted and none is rejected.")
	}
	if !redisUp {
		return append(lapses, "Redis does not answer, so runs go ahead unchecked.")
	} else if !postgresUp {
		return append(lapses, "Postgres does not answer, so projects that Redis does not hold run unchecked.")
	}
	return lapses
}
