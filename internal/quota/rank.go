package quota

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/limiter"
)

// The orders of a list.
const (
	ByName  = "name"
	ByShare = "share" // the largest share of a limit used comes first
)

const (
	// rankedLive is the most projects that are ranked for each caller, on live counts.
	rankedLive = 250
	rankChunk  = 2000
)

// ranking holds a list of projects for each Filter that sets Sort, and at most Type and State besides.
type ranking map[rankKey][]*entry

type rankKey struct{ sort, projectType, state string }

func (f Filter) checkRanking() error {
	if f.Sort != "" && f.Sort != ByName && f.Sort != ByShare {
		return problem.Invalid("sort", "must be name or share")
	} else if f.State != "" && !slices.Contains(States, f.State) {
		return problem.Invalid("state", "must be blocked, over, on_course, within or unlimited")
	}
	return nil
}

// ranked narrows the projects that match f otherwise to f.State, and sorts them. asOf is zero if that went by live counts.
func (a *Admin) ranked(ctx context.Context, f Filter, matches []*entry) (_ []*entry, asOf time.Time, err error) {
	key := rankKey{cmp.Or(f.Sort, ByName), f.Type, f.State}
	if key.sort == ByName && key.state == "" {
		return matches, asOf, nil
	} else if len(matches) <= rankedLive || f.Only != nil {
		r, err := a.rank(ctx, matches, a.limiter.Standings)
		return r[key], asOf, err
	}
	r, asOf, err := a.ranking.Get(ctx)
	return f.search(r[key]), asOf, err
}

// Census counts the listed projects in each state.
type Census struct {
	Projects map[string]int
	// RankedAt is as in List.
	RankedAt time.Time
}

// Census counts the listed projects in each state.
func (a *Admin) Census(ctx context.Context) (Census, error) {
	if err := a.followBriefly(ctx); err != nil {
		return Census{}, err
	}
	r, asOf, err := a.ranking.Get(ctx)
	census := Census{map[string]int{}, asOf}
	for _, state := range States {
		census.Projects[state] = len(r[rankKey{ByName, "", state}])
	}
	return census, err
}

// Rerank renews the ranking of all projects, if that is due.
func (a *Admin) Rerank(ctx context.Context) error { return a.ranking.Renew(ctx) }

func (a *Admin) rankAll(ctx context.Context) (r ranking, large bool, err error) {
	entries, read := (*a.directory.view.Load())[""], a.limiter.Standings
	if large = len(entries) > rankedLive; large {
		read = a.flushedStandings
	}
	r, err = a.rank(ctx, entries, read)
	return r, large, err
}

// flushedStandings leaves Redis, and the connections that decisions use, alone.
func (a *Admin) flushedStandings(ctx context.Context, projects []string) ([]limiter.Standing, error) {
	today, queries := a.limiter.Today(), make([]limiter.Query, len(projects))
	for i, project := range projects {
		queries[i] = limiter.Query{Project: project, Day: today}
	}
	states, err := a.store.Load(ctx, queries)
	standings := make([]limiter.Standing, len(states))
	for i, s := range states {
		standings[i] = limiter.Standing{Project: projects[i], Day: today, Policy: s.Policy, Used: s.Used}
	}
	return standings, err
}

// rank ranks entries, which are in order of name.
func (a *Admin) rank(ctx context.Context, entries []*entry, read func(context.Context, []string) ([]limiter.Standing, error)) (ranking, error) {
	type judged struct {
		*entry
		state string
		share float64
		used  int64
	}
	all, spans := make([]judged, 0, len(entries)), PeriodsAt(a.limiter.Now(), a.limiter.Zone())
	for chunk := range slices.Chunk(entries, rankChunk) {
		standings, err := read(ctx, idsOf(chunk))
		// Live standings make do with the store that answers.
		if err != nil && !errors.Is(err, limiter.ErrRedis) && !errors.Is(err, limiter.ErrStore) {
			return nil, err
		}
		for i, e := range chunk {
			p := newItem(e, &standings[i], nil, spans).Pressure()
			all = append(all, judged{e, p.State, p.Share(), p.Used})
		}
	}
	r := ranking{}
	file := func(sort string) {
		for _, j := range all {
			for _, projectType := range slices.Compact([]string{"", j.Type}) {
				for _, state := range slices.Compact([]string{"", j.state}) {
					key := rankKey{sort, projectType, state}
					r[key] = append(r[key], j.entry)
				}
			}
		}
	}
	file(ByName)
	slices.SortFunc(all, func(x, y judged) int {
		if order := cmp.Or(cmp.Compare(y.share, x.share), cmp.Compare(y.used, x.used)); order != 0 {
			return order
		}
		return compareEntries(x.entry, y.entry)
	})
	file(ByShare)
	return r, nil
}
