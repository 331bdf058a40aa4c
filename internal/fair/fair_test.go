package fair_test

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/weir-limiter/weir/internal/fair"
	"github.com/weir-limiter/weir/internal/source"
)

func lane(class, tenant string) fair.Lane {
	return fair.Lane{Class: class, Tenant: tenant, Source: tenant, Weight: source.Weight(class), Reserved: new(0), Shared: new(1 << 30)}
}

// run plays one round in which every planned start happens.
func run(shares *fair.Shares, lanes []fair.Lane, slots int) []int {
	round := fair.NewRound(*shares, lanes)
	picks := round.Plan(slots)
	for _, i := range picks {
		round.Start(i)
	}
	*shares = round.Shares()
	return picks
}

func anyLanes(t *rapid.T) (lanes []fair.Lane) {
	for i := range rapid.IntRange(1, 12).Draw(t, "lanes") {
		lanes = append(lanes, lane(rapid.SampledFrom(source.Classes).Draw(t, "class").Name, fmt.Sprint(i)))
	}
	return lanes
}

func TestEachLaneGetsItsShareWhateverWentBefore(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lanes, shares := anyLanes(t), fair.Shares{}
		for range rapid.IntRange(0, 5).Draw(t, "earlier rounds") {
			busy := slices.DeleteFunc(slices.Clone(lanes), func(fair.Lane) bool { return rapid.Bool().Draw(t, "idle") })
			run(&shares, busy, rapid.IntRange(1, 500).Draw(t, "slots"))
		}
		got, total := make([]float64, len(lanes)), 0.0
		for _, slots := range rapid.SliceOfN(rapid.IntRange(1, 30), 1, 40).Draw(t, "rounds") {
			for _, i := range run(&shares, lanes, slots) {
				got[i]++
				total++
			}
		}
		tenants, weights := map[string]float64{}, 0.0
		for _, l := range lanes {
			if tenants[l.Class]++; tenants[l.Class] == 1 {
				weights += float64(l.Weight)
			}
		}
		for i, l := range lanes {
			if want := total * float64(l.Weight) / weights / tenants[l.Class]; got[i] < want-6 || got[i] > want+6 {
				t.Fatalf("want about %.1f of %.0f starts for lane %d, got %.0f", want, total, i, got[i])
			}
		}
	})
}

func TestAPlanFillsTheRoomAndNeverPassesACap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lanes, small := anyLanes(t), rapid.IntRange(0, 8)
		caps, shared, reserved := rapid.SliceOfN(small, 4, 4).Draw(t, "caps"), small.Draw(t, "shared"), map[string]*int{}
		for i := range lanes {
			if reserved[lanes[i].Class] == nil {
				reserved[lanes[i].Class] = new(small.Draw(t, "reserved"))
			}
			lanes[i].Shared, lanes[i].Reserved = &shared, reserved[lanes[i].Class]
			for c := range caps {
				if rapid.Bool().Draw(t, "capped") {
					lanes[i].Caps = append(lanes[i].Caps, &caps[c])
				}
			}
		}
		run(&fair.Shares{}, lanes, 1000)
		for i, l := range lanes {
			room := *l.Reserved + shared
			for _, left := range l.Caps {
				room = min(room, *left)
			}
			if room != 0 || *l.Reserved < 0 || shared < 0 {
				t.Fatalf("want lane %d left with no room, got %d (%d reserved, %d shared)", i, room, *l.Reserved, shared)
			}
		}
	})
}

func TestOneEventAfterAThousandOfAnotherTenantGoesNext(t *testing.T) {
	shares, lanes := fair.Shares{}, []fair.Lane{lane("event", "busy"), lane("event", "new")}
	run(&shares, lanes[:1], 1000)
	if got := run(&shares, lanes, 1); got[0] != 1 {
		t.Errorf("want the new tenant first, got lane %d", got[0])
	}
}
