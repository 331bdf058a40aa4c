package catalog

import (
	"maps"
	"slices"

	"github.com/weir-limiter/weir/internal/source"
)

// DefaultMaxActive is the global limit until one is set.
const DefaultMaxActive = 32

// Snapshot is the catalog at one version. Nothing changes it once it is loaded.
type Snapshot struct {
	Version  int64
	Sources  map[string]*source.Source
	Limits   map[Scope]Limit
	Controls map[Scope]Control
	// Providers holds those that have a budget.
	Providers map[string]*Provider

	hasLive bool
}

// Names lists the sources in order.
func (s *Snapshot) Names() []string { return slices.Sorted(maps.Keys(s.Sources)) }

// MaxActive returns a scope's limit, if it has one. Global always has.
func (s *Snapshot) MaxActive(scope Scope) (int, bool) {
	if limit := s.Limits[scope].MaxActive; limit != nil {
		return *limit, true
	}
	return DefaultMaxActive, scope == Global
}

// Reserved returns the number of slots that only this class may take.
func (s *Snapshot) Reserved(class string) int {
	scope := Scope{ScopeClass, class}
	if reserved := s.Limits[scope].Reserved; reserved != nil {
		return *reserved
	}
	if class != source.Live || !s.hasLive {
		return 0
	}
	global, _ := s.MaxActive(Global)
	if own, limited := s.MaxActive(scope); limited {
		return min(own, global/8)
	}
	return global / 8
}

// Has reports whether a control in this mode covers the source's events of a class.
func (s *Snapshot) Has(mode string, src *source.Source, class string) bool {
	if len(s.Controls) == 0 {
		return false
	}
	if src.Provider != nil && s.Controls[Scope{ScopeProvider, *src.Provider}].Mode == mode {
		return true
	}
	scopes := Scopes(src, class)
	return slices.ContainsFunc(scopes[:], func(scope Scope) bool { return s.Controls[scope].Mode == mode })
}

// covered lists the sources whose events a scope may cover. A batch's class is not its source's, so a class covers them all.
func (s *Snapshot) covered(scope Scope) []string {
	only := Snapshot{Controls: map[Scope]Control{scope: {Mode: Paused}}}
	return slices.DeleteFunc(s.Names(), func(name string) bool { return !only.Has(Paused, s.Sources[name], scope.Key) })
}

// Scopes lists the scopes whose limits cover the source's events of a class.
func Scopes(src *source.Source, class string) [4]Scope {
	return [...]Scope{Global, {ScopeClass, class}, {ScopeTenant, src.TenantID}, {ScopeSource, src.Name}}
}
