package limiter

// Limits holds the most runs allowed per period. A period that is absent has no limit.
type Limits map[Period]int64

// Policy is what holds for one project. Its zero value limits nothing.
type Policy struct {
	Limits Limits
	// Soft lets runs go on past a limit. They are counted, and reported as SoftLimit.
	Soft   bool
	TopUps []TopUp
	// Version must grow with every change, since Redis ignores an older one.
	Version int64

	// Inherits is the project's type, if Limits and Soft are that type's default
	// (or empty for want of one) as of RulesVersion. Newer Rules then replace them.
	Inherits     string
	RulesVersion int64
}

// TopUp is extra runs for one period. From that period's first day, it raises
// the period's limit and that of each longer period that it overlaps.
type TopUp struct {
	Period Period
	First  Day
	Runs   int64
}

// Until returns the first day on which the top-up no longer raises p's limit.
func (t TopUp) Until(p Period) Day {
	if p < t.Period {
		return t.First
	}
	return p.Next(t.Period.Next(t.First) - 1)
}

// LimitOn returns p's limit on day d with its top-ups, and whether there is one.
func (policy Policy) LimitOn(p Period, d Day) (int64, bool) {
	limit, ok := policy.Limits[p]
	if !ok {
		return 0, false
	}
	for _, t := range policy.TopUps {
		if t.First <= d && d < t.Until(p) {
			limit += t.Runs
		}
	}
	return limit, true
}

// Mode says how far limits are enforced.
type Mode string

// The modes. The empty Mode is Enforce.
const (
	Enforce Mode = "enforce"
	Monitor Mode = "monitor" // every stop is soft
	Off     Mode = "off"     // nothing is enforced or counted
)

// Rules hold for all projects. Unlike policies they are not kept in Redis: give
// each Limiter the current ones with [Limiter.SetRules].
type Rules struct {
	Mode Mode
	// Protected lists the workflows whose runs are counted but never rejected.
	Protected []string
	// Defaults are by project type, a word of letters. Only Limits and Soft are read.
	Defaults map[string]Policy
	// Version must grow with every change to Defaults.
	Version int64
}
