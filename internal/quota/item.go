package quota

import (
	"time"

	"github.com/weir-limiter/weir/limiter"
	"github.com/weir-limiter/weir/persist"
)

// Item is a project as admins see it.
type Item struct {
	ProjectID     string  `json:"projectId"`
	ProjectName   string  `json:"projectName"`
	ProjectType   *string `json:"projectType"`
	TenantID      *string `json:"tenantId"`
	WorkflowCount int32   `json:"workflowCount"`

	LimitFields
	StopBehavior     *persist.Stop `json:"stopBehavior"`
	LastAdminComment *string       `json:"lastAdminComment"`
	LimitSource      *string       `json:"limitSource"` // "project" or "default"

	DailyCount   int64 `json:"dailyExecutionCount"`
	WeeklyCount  int64 `json:"weeklyExecutionCount"`
	MonthlyCount int64 `json:"monthlyExecutionCount"`
	YearlyCount  int64 `json:"yearlyExecutionCount"`

	Usage                 map[limiter.Period]Usage `json:"usage"`
	ProjectedExhaustionAt *time.Time               `json:"projectedExhaustionAt"`
	Degraded              bool                     `json:"degraded,omitempty"`
	// Unknown means that no store could give its limits and counts.
	Unknown bool `json:"-"`
}

// Usage is how much of one period a project has used. Limit includes top-ups.
type Usage struct {
	Period   string    `json:"period"`
	Used     int64     `json:"used"`
	Limit    *int64    `json:"limit"`
	ResetsAt time.Time `json:"resetsAt"`
}

// Span is one of the periods around an instant.
type Span struct {
	Period   string    `json:"period"`
	ResetsAt time.Time `json:"resetsAt"`

	elapsed time.Duration
	start   time.Time
}

// PeriodsAt returns the periods that hold an instant.
func PeriodsAt(at time.Time, zone *time.Location) map[limiter.Period]Span {
	day := limiter.DayOf(at, zone)
	spans := map[limiter.Period]Span{}
	for _, p := range limiter.Periods {
		start := p.First(day).Start(zone)
		spans[p] = Span{p.Key(day), p.Next(day).Start(zone), at.Sub(start), start}
	}
	return spans
}

// paced is the time that a pace is taken over. One taken from a period's first minutes would be wild.
func (s Span) paced() time.Duration { return max(s.elapsed, time.Hour) }

// exhaustion returns when a limit runs out if the period's pace so far goes on,
// or nil if the period resets first. A limit that is reached has run out now.
func (s Span) exhaustion(used, limit int64) *time.Time {
	left := time.Duration(0)
	if used < limit {
		wait := float64(s.paced()) * float64(limit-used) / float64(used)
		if wait >= float64(s.ResetsAt.Sub(s.start)-s.elapsed) {
			return nil
		}
		left = time.Duration(wait)
	}
	return new(s.start.Add(s.elapsed + left).Truncate(time.Second))
}

func orNil(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

func newItem(e *entry, s *limiter.Standing, own *persist.RateLimit, spans map[limiter.Period]Span) Item {
	item := Item{
		ProjectID: e.ID, ProjectName: e.name(), ProjectType: orNil(e.Type), TenantID: orNil(e.Tenant), WorkflowCount: e.WorkflowCount,
		LimitFields: FieldsOf(s.Policy.Limits), Usage: map[limiter.Period]Usage{}, Unknown: s.Unknown,
		DailyCount: s.Used[limiter.Daily], WeeklyCount: s.Used[limiter.Weekly],
		MonthlyCount: s.Used[limiter.Monthly], YearlyCount: s.Used[limiter.Yearly],
	}
	if own != nil || len(s.Policy.Limits) > 0 {
		item.LimitSource, item.StopBehavior = new("project"), new(persist.HardStop)
		if s.Policy.Inherits != "" {
			item.LimitSource = new("default")
		}
		if s.Policy.Soft {
			item.StopBehavior = new(persist.SoftStop)
		}
	}
	if own != nil {
		item.LastAdminComment = own.Comment
	}
	for p, span := range spans {
		usage := Usage{Period: span.Period, Used: s.Used[p], ResetsAt: span.ResetsAt}
		if limit, ok := s.Policy.LimitOn(p, s.Day); ok {
			usage.Limit = &limit
			if at := span.exhaustion(usage.Used, limit); at != nil && (item.ProjectedExhaustionAt == nil || at.Before(*item.ProjectedExhaustionAt)) {
				item.ProjectedExhaustionAt = at
			}
		}
		item.Usage[p] = usage
	}
	return item
}
