package dispatch

import (
	"github.com/weir-limiter/weir/internal/catalog"
	"github.com/weir-limiter/weir/internal/fair"
	"github.com/weir-limiter/weir/internal/source"
)

// slots counts the starts that are left under each limit.
type slots struct {
	snapshot *catalog.Snapshot
	active   map[catalog.Scope]int
	left     map[catalog.Scope]*int
	// reserved holds the free slots that are kept for each class, and shared the rest.
	reserved map[string]*int
	shared   int
}

func newSlots(snapshot *catalog.Snapshot, active map[lane]int) *slots {
	s := &slots{snapshot: snapshot, active: map[catalog.Scope]int{}, left: map[catalog.Scope]*int{}, reserved: map[string]*int{}}
	for l, n := range active {
		src := snapshot.Sources[l.Source]
		if src == nil {
			src = &source.Source{Name: l.Source}
		}
		for _, scope := range catalog.Scopes(src, l.Class) {
			s.active[scope] += n
		}
	}
	s.shared = s.free()
	for _, class := range source.Classes {
		kept := max(0, snapshot.Reserved(class.Name)-s.active[catalog.Scope{Type: catalog.ScopeClass, Key: class.Name}])
		s.reserved[class.Name] = &kept
		s.shared -= kept
	}
	return s
}

func (s *slots) free() int { return *s.under(catalog.Global) }

// under returns the counter of a scope, or nil if it has no limit.
func (s *slots) under(scope catalog.Scope) *int {
	limit, limited := s.snapshot.MaxActive(scope)
	if limited && s.left[scope] == nil {
		s.left[scope] = new(limit - s.active[scope])
	}
	return s.left[scope]
}

// lane binds a source's events of a class to the counters that cover them.
func (s *slots) lane(src *source.Source, class string) fair.Lane {
	l := fair.Lane{
		Class: class, Tenant: src.TenantID, Source: src.Name, Weight: source.Weight(class),
		Caps: make([]*int, 0, 4), Reserved: s.reserved[class], Shared: &s.shared,
	}
	for _, scope := range catalog.Scopes(src, class) {
		if left := s.under(scope); left != nil {
			l.Caps = append(l.Caps, left)
		}
	}
	return l
}
