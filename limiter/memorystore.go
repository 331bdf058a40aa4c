package limiter

import (
	"context"
	"sync"
)

// MemoryStore is a Store that lasts as long as the process. Its zero value is empty and ready.
type MemoryStore struct {
	mu       sync.Mutex
	policies map[string]Policy
	segments map[string][]Segment
}

// SetPolicy replaces a project's policy and gives it the next Version. Call [Limiter.Push] after it.
func (s *MemoryStore) SetPolicy(project string, policy Policy) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.policies == nil {
		s.policies = map[string]Policy{}
	}
	policy.Version = s.policies[project].Version + 1
	s.policies[project] = policy
}

// Save implements Store.
func (s *MemoryStore) Save(_ context.Context, segments []Segment) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.segments == nil {
		s.segments = map[string][]Segment{}
	}
	for _, segment := range segments {
		s.segments[segment.Project] = raise(s.segments[segment.Project], segment)
	}
	return nil
}

// Load implements Store.
func (s *MemoryStore) Load(_ context.Context, queries []Query) ([]State, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	states := make([]State, len(queries))
	for i, q := range queries {
		states[i].Policy = s.policies[q.Project]
		for _, segment := range s.segments[q.Project] {
			if segment.Day == q.Day && segment.Epoch == q.Epoch {
				states[i].Live = segment.N
			}
			for _, p := range Periods {
				if p.First(segment.Day) == p.First(q.Day) {
					states[i].Used[p] += segment.N
				}
			}
		}
	}
	return states, nil
}
