package alert

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestUnderOneLimitEachThresholdIsAnnouncedOnceInAnyOrderOfReads(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit, reads := rapid.Int64Range(0, 100).Draw(t, "limit"), rapid.SliceOfN(rapid.Int64Range(0, 120), 1, 20).Draw(t, "reads")
		var m mark
		var got, want, due []int
		for _, used := range reads {
			m, due = m.judge(mark{Used: used, Limit: limit})
			got = append(got, due...)
		}
		for _, threshold := range thresholds {
			if most := slices.Max(reads); most > 0 && float64(most) >= float64(limit*int64(threshold))/100 {
				want = append(want, threshold)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("want %v, got %v", want, got)
		}
	})
}

func TestAThresholdIsArmedAgainOnlyByARaisePastUsage(t *testing.T) {
	held := mark{Threshold: 50, Used: 50, Limit: 100, Version: 5, RulesVersion: 5}
	for name, c := range map[string]struct {
		now       mark
		threshold int
		due       []int
	}{
		"a raise that leaves usage above it": {mark{Used: 70, Limit: 120, Version: 6, RulesVersion: 5}, 50, nil},
		"a raise past usage":                 {mark{Used: 70, Limit: 200, Version: 6, RulesVersion: 5}, 0, nil},
		"a raised default, reached again":    {mark{Used: 100, Limit: 200, Version: 5, RulesVersion: 6}, 50, []int{50}},
		"a lowered limit":                    {mark{Used: 50, Limit: 50, Version: 6, RulesVersion: 5}, 100, []int{80, 100}},
		"a late read of a higher limit":      {mark{Used: 50, Limit: 900, Version: 4, RulesVersion: 5}, 50, nil},
		"a late read of a lower limit":       {mark{Used: 50, Limit: 10, Version: 5, RulesVersion: 4}, 50, nil},
	} {
		if next, due := held.judge(c.now); next.Threshold != c.threshold || !slices.Equal(due, c.due) {
			t.Errorf("%s: want %d and %v, got %d and %v", name, c.threshold, c.due, next.Threshold, due)
		}
	}
}
