package status

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/weir-limiter/weir/internal/buildinfo"
)

// Report is what `weir status` shows.
type Report struct {
	Healthy  bool              `json:"healthy"`
	Version  string            `json:"version"`
	Stores   map[string]string `json:"stores"`
	Sections []Section         `json:"sections"`
	Problems []string          `json:"problems"`
}

// Report asks every store and section at once, but for the sections named.
func (m *Monitor) Report(ctx context.Context, skip ...string) Report {
	ctx, cancel := context.WithTimeout(ctx, sectionTimeout)
	defer cancel()
	sections := make([]Section, len(m.sections))
	var reads sync.WaitGroup
	for i, s := range m.sections {
		if slices.Contains(skip, s.name) {
			continue
		}
		reads.Go(func() {
			var err error
			if sections[i], err = s.read(ctx); err != nil {
				m.Quiet.Warn(s.name, "a section of the status is missing", "section", s.name, "error", err)
				sections[i].Problems = append(sections[i].Problems, "the state of "+s.name+" could not be read")
			}
			sections[i].Name = s.name
		})
	}
	r := Report{Version: buildinfo.Version(), Stores: m.StoreStates(), Sections: []Section{}, Problems: []string{}}
	reads.Wait()
	for _, name := range slices.Sorted(maps.Keys(r.Stores)) {
		if r.Stores[name] != Up {
			r.Problems = append(r.Problems, name+" is down")
		}
	}
	for _, s := range sections {
		if r.Problems = append(r.Problems, s.Problems...); len(s.Lines) > 0 {
			r.Sections = append(r.Sections, s)
		}
	}
	r.Healthy = len(r.Problems) == 0
	return r
}
