package limiter

import "context"

// Store is the durable record of policies and counts.
type Store interface {
	// Save raises each segment's stored count to N, if that is higher, and adds
	// the growth to the project's totals in the same transaction. No segment is named twice.
	Save(ctx context.Context, segments []Segment) error
	// Load returns one State per query, in order. Each is as of one moment.
	// With no queries, it reports whether the Store can be reached.
	Load(ctx context.Context, queries []Query) ([]State, error)
}

// Segment is what one load of a project's record counted on one local day.
type Segment struct {
	Project string
	Day     Day
	Epoch   int64 // random, and new with every load
	N       int64
}

// Query asks for a project's State on a day.
type Query struct {
	Project string
	Day     Day
	// Epoch names the segment of that day whose count is wanted as State.Live. Zero names none.
	Epoch int64
	// Starting is set when a run of the project waits to be counted, or names the
	// project's Type, which picks its default. A Store may take note of a project that it has not met.
	Starting bool
	Type     string
}

// State is what a Store holds on a project. An unknown project has the zero State.
type State struct {
	Policy Policy
	// Used is, by Period, the total of the period that holds the day.
	Used [numPeriods]int64
	// Live is the part of each total that came from the segment named in the Query.
	Live int64
	// Pruned is set if the Store no longer keeps that day's segments, so that Live is unknown.
	Pruned bool
}

// Standing is where a project stands on a day.
type Standing struct {
	Project string
	Day     Day
	Policy  Policy
	Used    [numPeriods]int64
	// Unknown is set if the Store failed and Redis had nothing, so that Policy and Used say nothing.
	Unknown bool
}
