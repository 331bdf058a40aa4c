package limiter

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
)

// pageSize bounds the projects in one visit to the Store.
const pageSize = 500

// loadFor loads the records that a batch of calls found missing, and sends the calls round again.
func (l *Limiter) loadFor(batch []*call) {
	var queries []Query
	seen := map[string]int{}
	for _, c := range batch {
		for i, run := range c.runs {
			if c.decisions[i].Reason != "" {
				continue
			}
			at, ok := seen[run.Project]
			if !ok {
				at = len(queries)
				seen[run.Project], queries = at, append(queries, Query{Project: run.Project})
			}
			q := &queries[at]
			q.Starting, q.Type = q.Starting || !run.CheckOnly || run.ProjectType != "", cmp.Or(q.Type, run.ProjectType)
		}
	}
	var err error
	for page := range slices.Chunk(queries, pageSize) {
		ctx, cancel := context.WithTimeout(l.ctx, l.patience())
		_, failed := l.load(ctx, page, false)
		cancel()
		err = cmp.Or(failed, err)
	}
	for _, c := range batch {
		c.loadErr = err
		if err := l.deciding.Add(c); err != nil {
			c.fail(err)
		}
	}
}

// Load puts the projects' records into Redis ahead of their runs, and returns
// how many needed it. With force it also replaces sound ones by what the Store
// holds, after saving their counts. It is safe beside traffic.
func (l *Limiter) Load(ctx context.Context, projects []string, force bool) (loaded int, err error) {
	for page := range slices.Chunk(projects, pageSize) {
		queries := make([]Query, len(page))
		for i, project := range page {
			queries[i].Project = project
		}
		n, err := l.load(ctx, queries, force)
		if loaded += n; err != nil {
			return loaded, err
		}
	}
	return loaded, nil
}

// load takes a ticket for each record that needs loading, saves all that is
// known of its earlier segments, reads the Store, and installs the result
// wherever the ticket has lasted.
func (l *Limiter) load(ctx context.Context, queries []Query, force bool) (int, error) {
	ticket := strconv.FormatUint(rand.Uint64(), 36)
	reserved, redisErr := l.readRecords(ctx, reserveScript, projectsOf(queries), ticket, int(flag(force)))
	today := l.calendar.info(l.Today())
	l.memory.catchUp()

	var wanted []Query
	var records []record
	var segments []Segment
	for i, q := range queries {
		if reserved[i].ticket != "" {
			q.Day = today.day
			wanted, records = append(wanted, q), append(records, reserved[i])
			segments = append(segments, l.memory.unsaved(q.Project, &reserved[i])...)
		}
	}
	if len(wanted) == 0 {
		return 0, redisErr
	}
	states, storeErr := l.visitStore(ctx, segments, wanted)

	var projects []string
	var args [][]any
	for i, q := range wanted {
		switch r := &records[i]; {
		case storeErr == nil:
			args = append(args, []any{r.ticket, joinNumbers(states[i].Used), states[i].Policy.forRedis()})
		case r.exists:
			args = append(args, []any{r.ticket, l.highestCount(q.Project, r), ""})
		default:
			continue
		}
		projects = append(projects, q.Project)
	}
	installed, err := l.install(context.WithoutCancel(ctx), today, projects, args)
	return installed, cmp.Or(storeErr, redisErr, err)
}

func (l *Limiter) install(ctx context.Context, today *dayInfo, projects []string, args [][]any) (installed int, err error) {
	err = l.each(ctx, installScript, projects, func(part []int) []any {
		all := []any{fmt.Sprint(today.forRedis, " ", today.ends), 1 + rand.Int64N(1e15)}
		for _, i := range part {
			all = append(all, args[i]...)
		}
		return all
	}, func(_ []int, reply fields) { installed += int(reply.number()) })
	if l.config.OnLoad != nil {
		l.config.OnLoad(installed)
	}
	return installed, err
}

// highestCount returns the most that r's live segment is known to have counted.
func (l *Limiter) highestCount(project string, r *record) int64 {
	for _, s := range l.memory.unsaved(project, r) {
		if s.Day == r.day && s.Epoch == r.epoch {
			return s.N
		}
	}
	return 0
}

// visitStore saves segments and then answers queries, unless the Store is known to be down.
func (l *Limiter) visitStore(ctx context.Context, segments []Segment, queries []Query) (states []State, err error) {
	if err = l.storeBreaker.check(); err == nil {
		if len(segments) > 0 {
			err = l.config.Store.Save(ctx, segments)
		}
		if err == nil {
			states, err = l.config.Store.Load(ctx, queries)
		}
		if ctx.Err() != context.Canceled {
			l.storeBreaker.note(err)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrStore, err)
	}
	return states, nil
}

func projectsOf(queries []Query) []string {
	projects := make([]string, len(queries))
	for i, q := range queries {
		projects[i] = q.Project
	}
	return projects
}
