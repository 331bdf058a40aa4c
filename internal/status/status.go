// Package status answers "is Weir well?": for a load balancer, as readiness,
// and for a person, as a report that each subsystem adds a section to.
package status

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/weir-limiter/weir/internal/logs"
)

const (
	pingTimeout    = time.Second
	sectionTimeout = 3 * time.Second
)

// The states of a store.
const (
	Up   = "up"
	Down = "down"
)

// Monitor knows how the service is. Set Stores and add every section before it is used.
type Monitor struct {
	// Stores has a ping for each store, by name.
	Stores map[string]func(context.Context) error
	// Started is set once the first attempt to migrate and rehydrate has ended, and Draining on shutdown.
	Started, Draining atomic.Bool
	Quiet             logs.Quiet

	sections []section
	pings    singleflight.Group
}

type section struct {
	name string
	read func(context.Context) (Section, error)
}

// Section is one subsystem's part of a Report.
type Section struct {
	Name string `json:"name"`
	// Lines are for a person to read. A section with none shows only its problems.
	Lines []string `json:"lines"`
	// Problems are what someone should act on. Any of them makes the Report unhealthy.
	Problems []string `json:"-"`
	// Data is the same facts for programs.
	Data any `json:"data,omitempty"`
}

// Add appends a section to the report. read need not set its Name.
func (m *Monitor) Add(name string, read func(context.Context) (Section, error)) {
	m.sections = append(m.sections, section{name, read})
}

// StoreStates pings every store, and returns Up or Down for each. Callers at the same time share the pings.
func (m *Monitor) StoreStates() map[string]string {
	shared, _, _ := m.pings.Do("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.Background(), pingTimeout)
		defer cancel()
		var mu sync.Mutex
		var pings sync.WaitGroup
		states := map[string]string{}
		for name, ping := range m.Stores {
			pings.Go(func() {
				state := Up
				if err := ping(ctx); err != nil {
					state = Down
					m.Quiet.Warn(name, "store is down", "store", name, "error", err)
				}
				mu.Lock()
				defer mu.Unlock()
				states[name] = state
			})
		}
		pings.Wait()
		return states, nil
	})
	return maps.Clone(shared.(map[string]string))
}

// Readiness says whether this replica should be sent traffic.
type Readiness struct {
	Ready  bool              `json:"ready"`
	State  string            `json:"state"`
	Stores map[string]string `json:"stores"`
}

// Readiness is ready once started, while a store answers and the process is not draining.
func (m *Monitor) Readiness() Readiness {
	r := Readiness{State: "no store answers", Stores: m.StoreStates()}
	for _, state := range r.Stores {
		if state == Up {
			r.State = "ready"
		}
	}
	if m.Draining.Load() {
		r.State = "draining"
	} else if !m.Started.Load() {
		r.State = "starting"
	}
	r.Ready = r.State == "ready"
	return r
}
