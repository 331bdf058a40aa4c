package sheet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir-limiter/weir/internal/quota"
	"github.com/weir-limiter/weir/persist"
)

// Result is what an import changed, or would change.
type Result struct {
	DryRun    bool     `json:"dryRun"`
	Changes   []Change `json:"changes"`
	Unchanged int      `json:"unchanged"`
	// IgnoredColumns are the headings that mean nothing to Weir.
	IgnoredColumns []string `json:"ignoredColumns"`
	// Applied is false after a dry run, or if Redis does not have the changes yet.
	Applied bool `json:"applied"`
}

// Change is one project's limits before and after.
type Change struct {
	Line    int    `json:"line"`
	Project string `json:"projectId"`
	Name    string `json:"projectName"`
	Before  Limits `json:"before"`
	After   Limits `json:"after"`
}

// Limits is what is in force for a project.
type Limits struct {
	quota.LimitFields
	Stop    persist.Stop `json:"stopBehavior"`
	Comment *string      `json:"lastAdminComment"`
	// Inherited means that they are the default of its type.
	Inherited bool `json:"inherited"`
}

func inForce(own, fallback *persist.RateLimit) Limits {
	limits := cmp.Or(own, fallback)
	return Limits{quota.FieldsOf(limits.Limits), limits.Stop, limits.Comment, own == nil}
}

// after returns the limits of its own that a row gives a project, or nil for its default.
func (r *row) after(h quota.Holding) *persist.RateLimit {
	after := h.With(r.update)
	if !r.filled && (h.Own == nil || len(after.Limits) == 0 && len(r.update.Limits) > 0) {
		return nil
	}
	// An empty cell is the default's limit, as it was when the whole row was empty.
	for _, p := range r.blank {
		if limit, ok := h.Default.Limits[p]; ok {
			after.Limits[p] = limit
		}
	}
	return after
}

// same passes over what a trip through a file may do to a comment's white space.
func same(a, b *persist.RateLimit) bool {
	if a == nil || b == nil {
		return a == b
	}
	return maps.Equal(a.Limits, b.Limits) && a.Stop == b.Stop && slices.Equal(strings.Fields(commentOf(a)), strings.Fields(commentOf(b)))
}

// Import gives the projects in a file the limits on their rows, all or none. Projects
// and columns that it lacks stay as they are. Bad lines are reported as LineErrors.
func Import(ctx context.Context, quotas *quota.Admin, raw []byte, dryRun bool) (Result, error) {
	f, err := parse(raw)
	if err != nil {
		return Result{}, err
	}
	holdings, err := f.holdings(ctx, quotas)
	if err != nil {
		return Result{}, err
	}
	result := Result{DryRun: dryRun, Changes: []Change{}, IgnoredColumns: append([]string{}, f.ignored...), Applied: !dryRun}
	changing := map[string]*row{}
	for i := range f.rows {
		r := &f.rows[i]
		h, known := holdings[r.project]
		if !known {
			f.errors = append(f.errors, LineError{r.line, fmt.Sprintf("there is no project with the id %q", r.project)})
			continue
		}
		switch after := r.after(h); {
		case after == nil && r.update.Comment != nil:
			f.errors = append(f.errors, LineError{r.line, "it has a comment and no limits; clear the comment for the default, or write none for no limit"})
		case same(h.Own, after):
			result.Unchanged++
		default:
			changing[r.project] = r
			result.Changes = append(result.Changes, Change{r.line, h.ID, cmp.Or(h.Name, h.ID), inForce(h.Own, h.Default), inForce(after, h.Default)})
		}
	}
	if len(f.errors) > 0 {
		slices.SortFunc(f.errors, func(a, b LineError) int { return a.Line - b.Line })
		return Result{}, f.errors[:min(len(f.errors), maxErrors)]
	} else if dryRun || len(changing) == 0 {
		return result, nil
	}
	result.Applied, err = quotas.EditAll(ctx, slices.Sorted(maps.Keys(changing)), func(project string, before *persist.RateLimit) *persist.RateLimit {
		h := holdings[project]
		h.Own = before // another admin may have changed what the file leaves out
		return changing[project].after(h)
	})
	return result, err
}

func (f *file) holdings(ctx context.Context, quotas *quota.Admin) (map[string]quota.Holding, error) {
	if len(f.rows) == 0 {
		return nil, nil
	}
	projects := make([]string, len(f.rows))
	for i, r := range f.rows {
		projects[i] = r.project
	}
	found, err := quotas.Holdings(ctx, projects...)
	holdings := make(map[string]quota.Holding, len(found))
	for _, h := range found {
		holdings[h.ID] = h
	}
	return holdings, err
}
