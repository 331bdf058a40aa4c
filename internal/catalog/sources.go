package catalog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/weir-limiter/weir/internal/audit"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/secret"
	"github.com/weir-limiter/weir/internal/source"
)

// Shown is a source's settings as the API and the audit trail show them.
type Shown struct {
	source.Spec
	SecretCount int      `json:"secretCount"`
	HeaderNames []string `json:"targetHeaderNames"`
}

// Show keeps of the hidden part only what is safe to show.
func Show(spec source.Spec, hidden source.Hidden) Shown {
	names := slices.AppendSeq([]string{}, maps.Keys(hidden.Headers))
	slices.Sort(names)
	return Shown{spec, len(hidden.Secrets), names}
}

// PutSource creates or replaces a source. Since they cannot be read back, secrets that are
// left out stay as they are; so do target headers, while the target stays on its host.
// The source is then taken to be repaired: its holds are lifted and its retries are due.
func (c *Catalog) PutSource(ctx context.Context, name string, given source.Spec) error {
	return c.putSource(ctx, name, given, true)
}

// CreateSource is PutSource for a name that no source has.
func (c *Catalog) CreateSource(ctx context.Context, name string, given source.Spec) error {
	return c.putSource(ctx, name, given, false)
}

func (c *Catalog) putSource(ctx context.Context, name string, given source.Spec, replace bool) error {
	if err := source.CheckName("name", name); err != nil {
		return err
	}
	return c.change(ctx, func(tx pgx.Tx, before *Snapshot, version int64) (audit.Change, error) {
		change := audit.Change{Action: "source.update", Target: name}
		old, spec := before.Sources[name], given.WithDefaults()
		if old != nil && !replace {
			return change, problem.Invalid("name", "is taken by another source")
		} else if old != nil {
			spec, change.Before = keepHidden(spec, old), Show(old.Spec, old.Hidden)
		}
		if err := spec.Check(); err != nil {
			return change, err
		}
		if spec.Provider != nil && before.Providers[*spec.Provider] != nil {
			if err := before.BudgetFor(*spec.Provider, spec.TenantID).CheckCost("providerCost", *spec.ProviderCost); err != nil {
				return change, err
			}
		}
		if old != nil && old.TenantID != spec.TenantID {
			if err := checkNoneOpen(ctx, tx, name, "move to another tenant"); err != nil {
				return change, err
			}
		}
		if old == nil {
			if err := checkNameIsFree(ctx, tx, name, spec.TenantID); err != nil {
				return change, err
			}
		}
		spec, hidden := spec.Split()
		change.After = Show(spec, hidden)
		sealed, err := c.keys.Seal(name, hidden.Encode())
		if errors.Is(err, secret.ErrNoKey) {
			return change, problem.New(problem.KindInvalid,
				"Set WEIR_ENCRYPTION_KEY (%d characters or more) on every replica first: it encrypts the source's secrets", secret.MinKeyLength)
		}
		built := source.Source{Spec: spec, Hidden: hidden}
		if err := errors.Join(err, built.Build()); err != nil {
			return change, err
		}
		var b pgx.Batch
		b.Queue(`INSERT INTO weir_sources (name, spec, sealed, version) VALUES ($1, $2, $3, $4)
			ON CONFLICT (name) DO UPDATE SET spec = $2, sealed = $3, version = $4, updated_at = now()`, name, spec, sealed, version)
		if old != nil && old.Endpoint != built.Endpoint {
			Learn(&b, name, source.Learned{}) // it was about another workflow
		}
		if old != nil {
			b.Queue(`DELETE FROM weir_gates WHERE (kind, key) IN (('repair', $1), ('breaker', $2))`, name, built.Endpoint)
			b.Queue(`UPDATE weir_event_states SET line = 'turn', due_at = NULL WHERE status = 'pending' AND line = 'retry' AND source = $1`, name)
		}
		return change, tx.SendBatch(ctx, &b).Close()
	})
}

func keepHidden(spec source.Spec, old *source.Source) source.Spec {
	if spec.Secrets == nil && spec.Scheme == old.Scheme {
		spec.Secrets = old.Hidden.Secrets
	}
	address, err := url.Parse(spec.Target.URL)
	if spec.Target.Headers == nil && err == nil && address.Scheme == old.Address.Scheme && address.Host == old.Address.Host {
		spec.Target.Headers = old.Hidden.Headers
	}
	return spec
}

// DeleteSource removes a source that has no open event, with its limit and its control.
// Its closed events stay until they are pruned.
func (c *Catalog) DeleteSource(ctx context.Context, name string) error {
	return c.change(ctx, func(tx pgx.Tx, before *Snapshot, _ int64) (audit.Change, error) {
		old := before.Sources[name]
		if old == nil {
			return audit.Change{}, problem.NotFound("Source")
		}
		change := audit.Change{Action: "source.delete", Target: name, Before: Show(old.Spec, old.Hidden)}
		if err := checkNoneOpen(ctx, tx, name, "be deleted"); err != nil {
			return change, err
		}
		var b pgx.Batch
		b.Queue(`DELETE FROM weir_sources WHERE name = $1`, name)
		b.Queue(`INSERT INTO weir_deleted_sources VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET tenant_id = $2`, name, old.TenantID)
		b.Queue(`DELETE FROM weir_gates WHERE kind = 'repair' AND key = $1`, name)
		b.Queue(`DELETE FROM weir_dispatch_limits WHERE scope_type = 'source' AND scope_key = $1`, name)
		b.Queue(`DELETE FROM weir_dispatch_controls WHERE scope_type = 'source' AND scope_key = $1`, name)
		return change, tx.SendBatch(ctx, &b).Close()
	})
}

// checkNameIsFree refuses a name under which another tenant's events are kept. Their ids and versions would
// drop the new tenant's events as repeats or as stale, and a repeat is answered with the first one's status URL.
// No index lists a source's closed events, so it looks for them only where there may be some.
func checkNameIsFree(ctx context.Context, tx pgx.Tx, name, tenant string) error {
	var taken bool
	err := tx.QueryRow(ctx, `SELECT CASE WHEN EXISTS (SELECT FROM weir_deleted_sources WHERE name = $1 AND tenant_id <> $2)
		THEN EXISTS (SELECT FROM weir_event_states WHERE source = $1 AND tenant_id <> $2) ELSE false END`, name, tenant).Scan(&taken)
	if err != nil {
		return fmt.Errorf("look for a deleted source's events: %w", err)
	}
	if taken {
		return problem.New(problem.KindConflict, "Another tenant's events are still kept under the name %s; choose another name", name)
	}
	return nil
}

func checkNoneOpen(ctx context.Context, tx pgx.Tx, name, wish string) error {
	var open bool
	err := tx.QueryRow(ctx, `SELECT
		EXISTS (SELECT FROM weir_event_states WHERE source = $1 AND status = 'pending' AND line IN ('turn', 'retry', 'order')) OR
		EXISTS (SELECT FROM weir_event_states WHERE source = $1 AND status = 'processing' AND NOT parked) OR
		EXISTS (SELECT FROM weir_event_states WHERE source = $1 AND status = 'processing' AND parked) OR
		EXISTS (SELECT FROM weir_event_states WHERE source = $1 AND status IN ('failed', 'unknown', 'expired'))`, name).Scan(&open)
	if err != nil {
		return fmt.Errorf("look for open events: %w", err)
	}
	if open {
		return problem.New(problem.KindConflict,
			"The source cannot %s while it has events that are pending, processing or in the review queue; drain it, or discard them", wish)
	}
	return nil
}
