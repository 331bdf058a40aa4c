package quota

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/limiter"
	"github.com/weir-limiter/weir/persist"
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
		r, err := a.rankLive(ctx, matches)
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

// rankAll ranks many projects as of the last flush. It reads only the active ones: the rest stand as their type's default leaves them.
func (a *Admin) rankAll(ctx context.Context) (r ranking, large bool, err error) {
	entries, today := (*a.directory.view.Load())[""], a.limiter.Today()
	if len(entries) <= rankedLive {
		r, err = a.rankLive(ctx, entries)
		return r, false, err
	}
	rules, rulesErr := a.store.Rules(ctx)
	active, err := a.store.Active(ctx, today)
	if err = cmp.Or(rulesErr, err); err != nil {
		return nil, true, err
	}
	read, err := a.judge(ctx, filter(entries, func(e *entry) bool { return active[e.ID] }), a.flushedStandings)
	if err != nil {
		return nil, true, err
	}
	idle, spans := map[string]verdict{}, PeriodsAt(a.limiter.Now(), a.limiter.Zone())
	for _, projectType := range append([]string{""}, persist.ProjectTypes...) {
		idle[projectType] = verdictOn(&entry{}, &limiter.Standing{Day: today, Policy: rules.ForLimiter().Defaults[projectType]}, spans)
	}
	verdicts := make([]verdict, len(entries))
	for i, e := range entries {
		if verdicts[i] = idle[e.Type]; active[e.ID] {
			verdicts[i], read = read[0], read[1:]
		}
	}
	return rank(entries, verdicts), true, nil
}

func (a *Admin) rankLive(ctx context.Context, entries []*entry) (ranking, error) {
	verdicts, err := a.judge(ctx, entries, a.limiter.Standings)
	if err != nil {
		return nil, err
	}
	return rank(entries, verdicts), nil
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

// verdict is what a project is ranked by.
type verdict struct {
	state string
	share float64
	used  int64
}

func verdictOn(e *entry, s *limiter.Standing, spans map[limiter.Period]Span) verdict {
	p := newItem(e, s, nil, spans).Pressure()
	return verdict{p.State, p.Share(), p.Used}
}

func (a *Admin) judge(ctx context.Context, entries []*entry, read func(context.Context, []string) ([]limiter.Standing, error)) ([]verdict, error) {
	verdicts, spans := make([]verdict, 0, len(entries)), PeriodsAt(a.limiter.Now(), a.limiter.Zone())
	for chunk := range slices.Chunk(entries, rankChunk) {
		standings, err := read(ctx, idsOf(chunk))
		// Live standings make do with the store that answers.
		if err != nil && !errors.Is(err, limiter.ErrRedis) && !errors.Is(err, limiter.ErrStore) {
			return nil, err
		}
		for i, e := range chunk {
			verdicts = append(verdicts, verdictOn(e, &standings[i], spans))
		}
	}
	return verdicts, nil
}

// rank ranks entries, which are in order of name.
func rank(entries []*entry, verdicts []verdict) ranking {
	r, order := ranking{}, make([]int, len(entries))
	for i := range order {
		order[i] = i
	}
	file := func(sort string) {
		for _, i := range order {
			for _, projectType := range slices.Compact([]string{"", entries[i].Type}) {
				for _, state := range slices.Compact([]string{"", verdicts[i].state}) {
					key := rankKey{sort, projectType, state}
					r[key] = append(r[key], entries[i])
				}
			}
		}
	}
	file(ByName)
	slices.SortFunc(order, func(i, j int) int {
		x, y := &verdicts[i], &verdicts[j]
		return cmp.Or(cmp.Compare(y.share, x.share), cmp.Compare(y.used, x.used), i-j)
	})
	file(ByShare)
	return r
}
