package persist

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/weir-limiter/weir/internal/audit"
)

// ProjectTypes are the types of project that n8n has.
var ProjectTypes = []string{"personal", "team"}

func knownType(projectType string) string {
	if slices.Contains(ProjectTypes, projectType) {
		return projectType
	}
	return ""
}

// Project is an entry of the directory. An empty string stands for a value that is not known.
type Project struct {
	ID            string `json:"id"`
	Name          string `json:"name"`
	Type          string `json:"type"`
	WorkflowCount int32  `json:"workflowCount"`
	Tenant        string `json:"-"`
	Listed        bool   `json:"-"`
}

const projectColumns = ` project_id, coalesce(name, ''), coalesce(type, ''), workflow_count, coalesce(tenant_id, ''), listed `

// directoryChunk bounds a transaction, which the first run of a new project may have to wait for.
const directoryChunk = 1000

// PutDirectory makes an instance's listed projects the given ones, which must be
// distinct. It writes only what differs. If it fails part-way, the next call finishes the job.
func (s *Store) PutDirectory(ctx context.Context, instance string, projects []Project) error {
	rows, _ := s.pool.Query(ctx, `SELECT`+projectColumns+`FROM weir_projects WHERE instance = $1 AND listed`, instance)
	held, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Project])
	if err != nil {
		return fmt.Errorf("read directory: %w", err)
	}
	dropped := make(map[string]Project, len(held))
	for _, p := range held {
		dropped[p.ID] = Project{ID: p.ID, Name: p.Name, Type: p.Type, WorkflowCount: p.WorkflowCount}
	}
	var changed []Project
	for _, p := range projects {
		if dropped[p.ID] != p {
			changed = append(changed, p)
		}
		delete(dropped, p.ID)
	}
	slices.SortFunc(changed, func(a, b Project) int { return strings.Compare(a.ID, b.ID) })
	for chunk := range slices.Chunk(changed, directoryChunk) {
		if _, err := s.pool.Exec(ctx, listProjectsSQL, instance, chunk); err != nil {
			return fmt.Errorf("write directory: %w", err)
		}
	}
	ids := make([]string, 0, len(dropped))
	for id := range dropped {
		ids = append(ids, id)
	}
	_, err = s.pool.Exec(ctx, `
		UPDATE weir_projects SET listed = false, changed = DEFAULT
		WHERE project_id = ANY(ARRAY(SELECT project_id FROM weir_projects WHERE project_id = ANY($2) AND instance = $1 ORDER BY 1 FOR UPDATE))`,
		instance, ids)
	if err != nil {
		return fmt.Errorf("write directory: %w", err)
	}
	return nil
}

// A project's type picks its default, so a new type is a change of policy.
const listProjectsSQL = `
	WITH given AS (
		SELECT id, name, nullif(type, '') AS type, "workflowCount"
		FROM jsonb_to_recordset($2) AS g (id text, name text, type text, "workflowCount" integer)
	), queued AS (
		INSERT INTO weir_outbox (project_id)
		SELECT id FROM given WHERE type IS DISTINCT FROM (SELECT type FROM weir_projects WHERE project_id = id)
	)
	INSERT INTO weir_projects AS p (project_id, instance, name, type, workflow_count, version)
	SELECT id, $1, name, type, "workflowCount", weir_next_version(0) FROM given
	ON CONFLICT (project_id) DO UPDATE SET instance = excluded.instance, name = excluded.name, type = excluded.type,
		workflow_count = excluded.workflow_count, listed = true, changed = DEFAULT,
		version = CASE WHEN p.type IS DISTINCT FROM excluded.type THEN weir_next_version(p.version) ELSE p.version END`

// Cursor marks how far a reader has followed the directory. Its zero value is before the start.
type Cursor struct {
	table uint32
	since uint64
}

// DirectoryChanges returns the projects that changed after the cursor, some perhaps
// again, and moves it on. whole reports that they are all that there are.
func (s *Store) DirectoryChanges(ctx context.Context, cursor *Cursor) (projects []Project, whole bool, err error) {
	var next Cursor
	var until uint64
	// Every transaction below xmin has ended, so none can still commit a change there.
	err = s.pool.QueryRow(ctx, `SELECT 'weir_projects'::regclass::oid, pg_snapshot_xmin(s), pg_snapshot_xmax(s) FROM pg_current_snapshot() s`).
		Scan(&next.table, &next.since, &until)
	if err != nil {
		return nil, false, fmt.Errorf("read directory: %w", err)
	}
	query, args := `SELECT`+projectColumns+`FROM weir_projects`, []any{}
	// A restore makes a new table or turns transactions back.
	if whole = next.table != cursor.table || next.since < cursor.since; !whole {
		query, args = query+` WHERE changed >= $1 AND changed < $2`, []any{pgx.QueryExecModeCacheDescribe, cursor.since, until}
	}
	rows, _ := s.pool.Query(ctx, query, args...)
	if projects, err = pgx.CollectRows(rows, pgx.RowToStructByPos[Project]); err != nil {
		return nil, false, fmt.Errorf("read directory: %w", err)
	}
	*cursor = next
	return projects, whole, nil
}

// Adopt makes projects known that have a row in project_rate_limit or
// project_execution_usage: the given ones, or with none given, all of them.
func (s *Store) Adopt(ctx context.Context, projects ...string) error {
	_, err := s.pool.Exec(ctx, `
		INSERT INTO weir_projects (project_id)
		SELECT DISTINCT id COLLATE "C"
		FROM (SELECT project_id FROM project_rate_limit UNION ALL SELECT project_id FROM project_execution_usage) AS found (id)
		WHERE ($1::text[] IS NULL OR id = ANY($1)) AND NOT EXISTS (SELECT FROM weir_projects WHERE project_id = id)
		ORDER BY 1
		ON CONFLICT DO NOTHING`, pgx.QueryExecModeCacheDescribe, projects)
	if err != nil {
		return fmt.Errorf("adopt projects: %w", err)
	}
	return nil
}

// SetTenant names the tenant that a project belongs to, or with nil, none.
func (s *Store) SetTenant(ctx context.Context, project string, tenant *string) error {
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		var before *string
		err := tx.QueryRow(ctx, `SELECT tenant_id FROM weir_projects WHERE project_id = $1 FOR UPDATE`, project).Scan(&before)
		if errors.Is(err, pgx.ErrNoRows) {
			return ErrUnknownProject
		} else if err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, `UPDATE weir_projects SET tenant_id = $2, changed = DEFAULT WHERE project_id = $1`, project, tenant); err != nil {
			return err
		}
		return audit.Record(ctx, tx, audit.Change{Action: "tenant.update", Target: project, Before: before, After: tenant})
	})
}
