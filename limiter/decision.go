package limiter

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/weir-limiter/weir/internal/problem"
)

// The bounds of a Run.
const (
	MaxCost          = 1_000_000
	MaxProjectLength = 50  // characters
	MaxFieldLength   = 128 // characters in Workflow, Mode or RequestID
)

// Run is a request to start something.
type Run struct {
	// Project is whose quota the run uses. Without one it is allowed and not counted.
	Project string
	// ProjectType, if known, lets the Store apply a default to a project that it has not met.
	ProjectType string
	// Workflow is looked up in Rules.Protected.
	Workflow string
	// Mode is matched against Config.ExemptModes.
	Mode string
	// Cost, up to MaxCost, is granted whole or not at all. Zero means 1.
	Cost int64
	// CheckOnly decides without counting.
	CheckOnly bool
	// RequestID makes a retry safe: for 10 seconds, a project counts each id once.
	RequestID string
}

// Validate reports the first field that is out of bounds. Such a run fails open.
func (r *Run) Validate() error {
	if r.Cost < 0 || r.Cost > MaxCost {
		return problem.Invalid("cost", "must be between 1 and %d", MaxCost)
	}
	return cmp.Or(
		problem.CheckText("projectId", r.Project, MaxProjectLength),
		problem.CheckText("workflowId", r.Workflow, MaxFieldLength),
		problem.CheckText("mode", r.Mode, MaxFieldLength),
		problem.CheckText("requestId", r.RequestID, MaxFieldLength),
	)
}

// Reason says why a run was allowed or rejected.
type Reason string

// The reasons. Only LimitReached rejects a run.
const (
	OK           Reason = "ok"
	LimitReached Reason = "limit_reached"
	SoftLimit    Reason = "soft_limit"
	Duplicate    Reason = "duplicate"
	Exempt       Reason = "exempt"
	NoProject    Reason = "no_project"
	Disabled     Reason = "disabled"
	FailOpen     Reason = "fail_open"
)

// Reasons lists every Reason.
var Reasons = []Reason{OK, LimitReached, SoftLimit, Duplicate, Exempt, NoProject, Disabled, FailOpen}

// Decision is the answer to a Run.
type Decision struct {
	Allowed bool
	Counted bool
	Reason  Reason
	// Err is the cause of FailOpen.
	Err error

	project  string
	day      *dayInfo // nil if Redis was not asked or did not answer
	used     [numPeriods]int64
	limits   [numPeriods]int64 // unlimited if negative
	breached uint8             // a bit per period
	hard     bool
}

func allow(reason Reason) Decision { return Decision{Allowed: true, Reason: reason} }

func failOpen(err error) Decision { return Decision{Allowed: true, Reason: FailOpen, Err: err} }

// Usage is how much of one period a project has used.
type Usage struct {
	Key      string
	Used     int64
	Limit    int64 // with top-ups; meaningful only if Limited
	Limited  bool
	ResetsAt time.Time
}

// HasUsage reports whether Redis decided the run, so that usage is known.
func (d *Decision) HasUsage() bool { return d.day != nil }

// Usage returns p's usage, this run included if it was counted.
func (d *Decision) Usage(p Period) Usage {
	if d.day == nil {
		return Usage{}
	}
	return Usage{d.day.keys[p], d.used[p], max(d.limits[p], 0), d.limits[p] >= 0, d.day.resets[p]}
}

// Day returns the local day that the run fell on. It needs HasUsage.
func (d *Decision) Day() Day { return d.day.day }

// Remaining returns how many more runs a hard stop would let through, and
// whether one applies.
func (d *Decision) Remaining() (runs int64, capped bool) {
	for _, p := range Periods {
		if left := max(d.limits[p]-d.used[p], 0); d.hard && d.limits[p] >= 0 && (!capped || left < runs) {
			runs, capped = left, true
		}
	}
	return runs, capped
}

// RetryAt returns when every breached period has reset, or the zero time.
func (d *Decision) RetryAt() (at time.Time) {
	for _, p := range Periods {
		if d.breached&(1<<p) != 0 && d.day.resets[p].After(at) {
			at = d.day.resets[p]
		}
	}
	return at
}

// Message describes the shortest breached period to a person. It is empty if there is none.
func (d *Decision) Message() string {
	for _, p := range Periods {
		if d.breached&(1<<p) == 0 {
			continue
		}
		outcome := "Execution rejected; contact the platform team to adjust rate limits."
		if d.Allowed {
			outcome = "Execution continues because the limit is a soft stop."
		}
		return fmt.Sprintf("%s execution limit reached for project '%s' (limit %d, used %d in %s). %s",
			strings.ToUpper(p.String()[:1])+p.String()[1:], d.project, d.limits[p], d.used[p], d.day.keys[p], outcome)
	}
	return ""
}
