package limiter

import (
	"maps"
	"slices"
	"sync"
)

// memory is what this process has been told by Redis and has not yet seen saved.
// It is all that is left of those counts if Redis loses them.
type memory struct {
	mu       sync.Mutex
	segments map[string][]Segment // by project
	calls    map[chan struct{}]struct{}
}

// raise puts s among one project's segments, keeping the greater count of the same segment.
func raise(segments []Segment, s Segment) []Segment {
	for i := range segments {
		if held := &segments[i]; held.Day == s.Day && held.Epoch == s.Epoch {
			held.N = max(held.N, s.N)
			return segments
		}
	}
	return append(segments, s)
}

// expect notes that a script call is under way. Pass its result to remember.
func (m *memory) expect() chan struct{} {
	ended := make(chan struct{})
	m.mu.Lock()
	defer m.mu.Unlock()
	m.calls[ended] = struct{}{}
	return ended
}

// remember ends a call, with the segments that it counted on.
func (m *memory) remember(call chan struct{}, segments []Segment) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range segments {
		held := m.segments[s.Project]
		if raised := raise(held, s); len(raised) > len(held) {
			m.segments[s.Project] = raised
		}
	}
	delete(m.calls, call)
	close(call)
}

// catchUp waits for the calls that are now under way, so that their counts are remembered.
func (m *memory) catchUp() {
	m.mu.Lock()
	calls := slices.Collect(maps.Keys(m.calls))
	m.mu.Unlock()
	for _, ended := range calls {
		<-ended
	}
}

func (m *memory) projects() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.AppendSeq(make([]string, 0, len(m.segments)), maps.Keys(m.segments))
}

// unsaved merges what is remembered of a project with what its record holds.
func (m *memory) unsaved(project string, r *record) []Segment {
	m.mu.Lock()
	segments := slices.Clone(m.segments[project])
	m.mu.Unlock()
	for _, s := range r.segments(project) {
		segments = raise(segments, s)
	}
	return segments
}

// forget drops what has been saved, unless it has grown since.
func (m *memory) forget(saved []Segment) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range saved {
		rest := slices.DeleteFunc(m.segments[s.Project], func(held Segment) bool {
			return held.Day == s.Day && held.Epoch == s.Epoch && held.N <= s.N
		})
		if len(rest) == 0 {
			delete(m.segments, s.Project)
		} else {
			m.segments[s.Project] = rest
		}
	}
}
