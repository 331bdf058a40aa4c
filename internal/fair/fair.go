// Package fair decides which lanes get the free slots. It knows no store and no clock.
//
// Classes share by weight, tenants share a class equally, and sources share a
// tenant equally. Each of those groups runs start-time fair queuing: a member's
// next start is due at a virtual time, the earliest goes first, and a start
// moves that time on by the inverse of the member's weight. A member that was
// idle or held back joins at the group's clock, so it has earned no credit.
package fair

import "maps"

// unit is the virtual time that a start takes at weight 1. Every class's weight divides it.
const unit = 400

// Lane is the waiting events of one source in one class.
type Lane struct {
	Class, Tenant, Source string
	// Weight is the class's.
	Weight int
	// Caps count the starts that are left under each limit on the lane. Lanes under one limit share its counter.
	Caps []*int
	// Reserved counts the free slots that are kept for the class, and Shared those that any class may take.
	Reserved, Shared *int
}

// Shares is what one round leaves for the next, by group.
type Shares map[string]Group

// Group holds a virtual clock, and the due times that it has not passed yet.
type Group struct {
	Clock int            `json:"c"`
	Due   map[string]int `json:"d"`
}

// node is a member of its parent's group, and itself a group unless it is a lane.
type node struct {
	name, path string
	parent     *node
	members    []*node
	lane       int
	cost       int
	due, clock int
	spent      int // 1 once nothing below it can start
}

// Round hands out slots among some lanes. Among equals, the lane listed first goes first.
type Round struct {
	lanes  []Lane
	before Shares
	root   *node
	groups map[string]*node
	leaves []*node
	undo   []change
}

type change struct {
	at  *int
	was int
}

// NewRound goes on from shares, which it does not change.
func NewRound(shares Shares, lanes []Lane) *Round {
	r := &Round{lanes: lanes, before: shares, root: &node{clock: shares[""].Clock}}
	r.groups = map[string]*node{"": r.root}
	for i, lane := range lanes {
		class := r.group(r.root, lane.Class, unit/lane.Weight)
		leaf := r.join(r.group(class, lane.Tenant, 1), lane.Source, 1)
		leaf.lane = i
		r.leaves = append(r.leaves, leaf)
	}
	return r
}

func (r *Round) group(parent *node, name string, cost int) *node {
	path := parent.path + "/" + name
	n := r.groups[path]
	if n == nil {
		n = r.join(parent, name, cost)
		n.path, n.clock = path, r.before[path].Clock
		r.groups[path] = n
	}
	return n
}

func (r *Round) join(parent *node, name string, cost int) *node {
	n := &node{name: name, parent: parent, cost: cost, due: r.before[parent.path].Due[name]}
	parent.members = append(parent.members, n)
	return n
}

// Plan returns the lanes of the next starts, in order, as if no lane could run out of events.
// It changes nothing: tell Start which of them happened, and Exhaust which lanes ran out.
func (r *Round) Plan(most int) []int {
	var picks []int
	r.undo = r.undo[:0]
	for len(picks) < most {
		leaf := r.next(r.root)
		if leaf == nil {
			break
		}
		r.Start(leaf.lane)
		picks = append(picks, leaf.lane)
	}
	for i := len(r.undo) - 1; i >= 0; i-- {
		*r.undo[i].at = r.undo[i].was
	}
	return picks
}

// next finds the lane below n whose start is due first, among those that have room.
func (r *Round) next(n *node) *node {
	var best, leaf *node
	for _, member := range n.members {
		if member.spent == 1 || best != nil && member.due >= best.due {
			continue
		}
		found := member
		if member.members != nil {
			found = r.next(member)
		} else if !r.lanes[member.lane].hasRoom() {
			found = nil
		}
		if found == nil {
			r.set(&member.spent, 1)
			continue
		}
		best, leaf = member, found
	}
	return leaf
}

func (l *Lane) hasRoom() bool {
	for _, left := range l.Caps {
		if *left <= 0 {
			return false
		}
	}
	return *l.Reserved > 0 || *l.Shared > 0
}

// Start charges one start to a lane, its groups and its caps.
func (r *Round) Start(lane int) {
	l := &r.lanes[lane]
	for _, left := range l.Caps {
		r.set(left, *left-1)
	}
	if *l.Reserved > 0 {
		r.set(l.Reserved, *l.Reserved-1)
	} else {
		r.set(l.Shared, *l.Shared-1)
	}
	for n := r.leaves[lane]; n != r.root; n = n.parent {
		r.set(&n.parent.clock, max(n.due, n.parent.clock))
		r.set(&n.due, n.parent.clock+n.cost)
	}
}

// Exhaust leaves a lane out of later plans.
func (r *Round) Exhaust(lane int) { r.leaves[lane].spent = 1 }

func (r *Round) set(at *int, value int) {
	r.undo = append(r.undo, change{at, *at})
	*at = value
}

// Shares returns the state after the starts. Its size follows the lanes that were busy lately.
func (r *Round) Shares() Shares {
	after := Shares{}
	for path, n := range r.groups {
		old, known := r.before[path]
		if isTenant := n.parent != nil && n.parent != r.root; isTenant && !known && len(n.members) == 1 {
			continue // its one source has nobody to share with
		}
		due := make(map[string]int, len(n.members))
		maps.Copy(due, old.Due)
		for _, member := range n.members {
			due[member.name] = member.due
		}
		maps.DeleteFunc(due, func(_ string, at int) bool { return at == 0 || at < n.clock })
		after[path] = Group{n.clock, due}
	}
	return after
}
