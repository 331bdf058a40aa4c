package catalog

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/jackc/pgx/v5"

	"github.com/weir-limiter/weir/internal/source"
)

// blank is the snapshot before the first load.
var blank = &Snapshot{Version: -1, Sources: map[string]*source.Source{}}

// load reads the version first. If a change lands in between, the snapshot is newer than it says, and is loaded again.
// Of the sources it reads those that changed after old. A sum shows if any was deleted or restored, and then it reads them all.
func (c *Catalog) load(ctx context.Context, conn Conn, old *Snapshot) (*Snapshot, error) {
	s := &Snapshot{Sources: maps.Clone(old.Sources), Limits: map[Scope]Limit{}, Controls: map[Scope]Control{}}
	var b pgx.Batch
	var sum int64
	b.Queue(`SELECT version, (SELECT coalesce(sum(changed), 0)::bigint FROM weir_sources) FROM weir_catalog`).
		QueryRow(func(row pgx.Row) error { return row.Scan(&s.Version, &sum) })
	b.Queue(`SELECT name, spec, sealed, version, changed, learned_project, learned_workflow, unconfirmed, created_at, updated_at
		FROM weir_sources WHERE changed > $1`, old.Version).Query(func(rows pgx.Rows) error {
		changed, err := pgx.CollectRows(rows, c.scanSource)
		for _, src := range changed {
			s.Sources[src.Name] = src
		}
		return err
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
	for _, src := range s.Sources {
		sum, s.hasLive = sum-src.Changed, s.hasLive || src.Class == source.Live
	}
	if sum != 0 && old != blank {
		return c.load(ctx, conn, blank)
	}
	return s, nil
}

func (c *Catalog) scanSource(row pgx.CollectableRow) (*source.Source, error) {
	src := new(source.Source)
	var spec, sealed []byte
	err := row.Scan(&src.Name, &spec, &sealed, &src.Version, &src.Changed,
		&src.Learned.Project, &src.Learned.Workflow, &src.Learned.Unconfirmed, &src.CreatedAt, &src.UpdatedAt)
	if err != nil {
		return nil, err
	}
	if known := c.Cached().Sources[src.Name]; known != nil && known.Changed == src.Changed {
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
