package catalog

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/weir-limiter/weir/internal/source"
)

// DefaultMaxActive is the global limit until one is set.
const DefaultMaxActive = 32

// Snapshot is the catalog at one version. Nothing changes it once it is loaded.
type Snapshot struct {
	Version  int64
	Sources  map[string]*source.Source
	Limits   map[Scope]Limit
	Controls map[Scope]Control
	// Providers holds those that have a budget.
	Providers map[string]*Provider

	hasLive bool
}

// Names lists the sources in order.
func (s *Snapshot) Names() []string { return slices.Sorted(maps.Keys(s.Sources)) }

// MaxActive returns a scope's limit, if it has one. Global always has.
func (s *Snapshot) MaxActive(scope Scope) (int, bool) {
	if limit := s.Limits[scope].MaxActive; limit != nil {
		return *limit, true
	}
	return DefaultMaxActive, scope == Global
}

// Reserved returns the number of slots that only this class may take.
func (s *Snapshot) Reserved(class string) int {
	scope := Scope{ScopeClass, class}
	if reserved := s.Limits[scope].Reserved; reserved != nil {
		return *reserved
	}
	if class != source.Live || !s.hasLive {
		return 0
	}
	global, _ := s.MaxActive(Global)
	if own, limited := s.MaxActive(scope); limited {
		return min(own, global/8)
	}
	return global / 8
}

// Has reports whether a control in this mode covers the source's events of a class.
func (s *Snapshot) Has(mode string, src *source.Source, class string) bool {
	if len(s.Controls) == 0 {
		return false
	}
	if src.Provider != nil && s.Controls[Scope{ScopeProvider, *src.Provider}].Mode == mode {
		return true
	}
	scopes := Scopes(src, class)
	return slices.ContainsFunc(scopes[:], func(scope Scope) bool { return s.Controls[scope].Mode == mode })
}

// Scopes lists the scopes whose limits cover the source's events of a class.
func Scopes(src *source.Source, class string) [4]Scope {
	return [...]Scope{Global, {ScopeClass, class}, {ScopeTenant, src.TenantID}, {ScopeSource, src.Name}}
}

// load reads the version first. If a change lands in between, the snapshot is newer than it says, and is loaded again.
func (c *Catalog) load(ctx context.Context, conn Conn) (*Snapshot, error) {
	s := &Snapshot{Sources: map[string]*source.Source{}, Limits: map[Scope]Limit{}, Controls: map[Scope]Control{}}
	var b pgx.Batch
	b.Queue(`SELECT version FROM weir_catalog`).QueryRow(func(row pgx.Row) error { return row.Scan(&s.Version) })
	b.Queue(`SELECT name, spec, sealed, version, learned_project, learned_workflow, unconfirmed, created_at, updated_at
		FROM weir_sources`).Query(func(rows pgx.Rows) error {
		for rows.Next() {
			src, err := c.scanSource(rows)
			if err != nil {
				return err
			}
			s.Sources[src.Name] = src
			s.hasLive = s.hasLive || src.Class == source.Live
		}
		return rows.Err()
	})
	b.Queue(`SELECT scope_type, scope_key, max_active, reserved FROM weir_dispatch_limits`).Query(func(rows pgx.Rows) error {
		limits, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Limit])
		for _, limit := range limits {
			s.Limits[limit.Scope] = limit
		}
		return err
	})
	b.Queue(`SELECT scope_type, scope_key, mode, reason, updated_by, updated_at FROM weir_dispatch_controls`).Query(func(rows pgx.Rows) error {
		controls, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Control])
		for _, control := range controls {
			s.Controls[control.Scope] = control
		}
		return err
	})
	s.Providers = loadBudgets(&b)
	if err := conn.SendBatch(ctx, &b).Close(); err != nil {
		return nil, fmt.Errorf("load the catalog: %w", err)
	}
	return s, nil
}

func (c *Catalog) scanSource(row pgx.Row) (*source.Source, error) {
	src := new(source.Source)
	var spec, sealed []byte
	err := row.Scan(&src.Name, &spec, &sealed, &src.Version,
		&src.Learned.Project, &src.Learned.Workflow, &src.Learned.Unconfirmed, &src.CreatedAt, &src.UpdatedAt)
	if err != nil {
		return nil, err
	}
	if known := c.Cached().Sources[src.Name]; known != nil && known.Version == src.Version && known.Learned == src.Learned {
		return known, nil
	}
	if err := json.Unmarshal(spec, &src.Spec); err != nil {
		return nil, fmt.Errorf("source %s: %w", src.Name, err)
	}
	var plain []byte
	if plain, _, src.Locked = c.keys.Open(src.Name, sealed); src.Locked == nil {
		src.Hidden, src.Locked = source.DecodeHidden(plain)
	}
	if err := src.Build(); err != nil {
		return nil, fmt.Errorf("source %s: %w", src.Name, err)
	}
	return src, nil
}
