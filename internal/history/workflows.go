package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/weir-limiter/weir/internal/page"
	"github.com/weir-limiter/weir/internal/postgres"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/limiter"
)

// WorkflowUsage is what became of one workflow's runs. ID is nil for runs whose workflow is not known.
type WorkflowUsage struct {
	ID   *string `json:"workflowId"`
	Name *string `json:"workflowName"`
	Counts
}

const workflowsSQL = `
	SELECT nullif(workflow_id, ''), (SELECT name FROM weir_workflows w WHERE project_id = $1 AND w.workflow_id = t.workflow_id),
		sum(runs)::bigint, sum(rejected)::bigint, sum(failed_open)::bigint
	FROM weir_tallies t WHERE project_id = $1 AND day BETWEEN $2 AND $3
	GROUP BY workflow_id ORDER BY sum(runs + rejected + failed_open) DESC, workflow_id`

// Workflows returns one page of the workflows that asked to run on the range's days, the busiest first.
func (h *History) Workflows(ctx context.Context, project string, r Range, p page.Request) (list page.List[WorkflowUsage], err error) {
	first, last, err := r.days(limiter.Daily, h.Recorder.today())
	if err != nil {
		return list, err
	}
	if _, err := h.current(ctx, project); err != nil {
		return list, err
	}
	rows, _ := h.Pool.Query(ctx, workflowsSQL, project, first.Date(), last.Date())
	all, err := pgx.CollectRows(rows, pgx.RowToStructByPos[WorkflowUsage])
	if err != nil {
		return list, fmt.Errorf("read workflows: %w", err)
	}
	return page.Cut(p, all), nil
}

// Workflow is an entry of n8n's directory.
type Workflow struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Project string `json:"projectId"`
}

const (
	maxNameLength = 1000
	namesChunk    = 5000
)

// CheckWorkflows refuses a directory's workflows if any could not be stored.
func CheckWorkflows(workflows []Workflow) error {
	for i, w := range workflows {
		err := cmp.Or(problem.CheckText("id", w.ID, limiter.MaxFieldLength), problem.CheckText("name", w.Name, maxNameLength),
			problem.CheckText("projectId", w.Project, limiter.MaxProjectLength))
		if w.ID == "" {
			err = problem.Invalid("id", "is required")
		}
		if err != nil {
			return problem.InItem("workflows", i, err)
		}
	}
	return nil
}

// NOT EXISTS spares the rows that are unchanged, which an upsert would lock.
const nameSQL = `
	INSERT INTO weir_workflows (project_id, workflow_id, name)
	SELECT * FROM unnest($1::text[], $2::text[], $3::text[]) AS g (project, workflow, name)
	WHERE NOT EXISTS (SELECT FROM weir_workflows w WHERE project_id = g.project AND workflow_id = g.workflow AND w.name = g.name OFFSET 0)
	ON CONFLICT (project_id, workflow_id) DO UPDATE SET name = excluded.name`

// NameWorkflows stores the names of workflows that have passed CheckWorkflows. It reorders them.
func (h *History) NameWorkflows(ctx context.Context, workflows []Workflow) error {
	order := func(a, b Workflow) int {
		return cmp.Or(strings.Compare(a.Project, b.Project), strings.Compare(a.ID, b.ID))
	}
	slices.SortFunc(workflows, order)
	workflows = slices.CompactFunc(workflows, func(a, b Workflow) bool { return order(a, b) == 0 })
	for chunk := range slices.Chunk(workflows, namesChunk) {
		var projects, ids, names []string
		for _, w := range chunk {
			projects, ids, names = append(projects, w.Project), append(ids, w.ID), append(names, w.Name)
		}
		var batch pgx.Batch
		batch.Queue(postgres.UseIndexes)
		batch.Queue(nameSQL, projects, ids, names)
		if err := h.Pool.SendBatch(ctx, &batch).Close(); err != nil {
			return fmt.Errorf("name workflows: %w", err)
		}
	}
	return nil
}
