package actions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir-limiter/weir/internal/audit"
	"github.com/weir-limiter/weir/internal/catalog"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/secret"
	"github.com/weir-limiter/weir/internal/source"
)

const longestAsk = time.Minute

var errNoReconciler = problem.NotFound("Reconciler")

// ReconcilerSpec is a reconciler's settings. Headers are write-only.
type ReconcilerSpec struct {
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers,omitzero"`
	// Delay is the wait before the first question. A provider whose search lags would else deny what it has just done.
	Delay   source.Duration `json:"delay,omitempty"`
	Timeout source.Duration `json:"timeout,omitempty"`
}

// Reconciler is the look-up that says whether an action of one name was done.
type Reconciler struct {
	Action      string          `json:"action"`
	URL         string          `json:"url"`
	HeaderNames []string        `json:"headerNames"`
	Delay       source.Duration `json:"delay"`
	Timeout     source.Duration `json:"timeout"`
	UpdatedAt   time.Time       `json:"updatedAt"`
	// Locked says that no key decrypts its headers, so that it is not asked.
	Locked bool `json:"locked"`

	hidden source.Hidden
}

type querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

// Reconcilers lists them all by action.
func (s *Service) Reconcilers(ctx context.Context) ([]Reconciler, error) {
	return s.reconcilers(ctx, s.opts.Pool, "true")
}

// Reconciler returns an action's.
func (s *Service) Reconciler(ctx context.Context, action string) (Reconciler, error) {
	found, err := s.reconcilers(ctx, s.opts.Pool, "action = $1", action)
	if len(found) == 0 {
		return Reconciler{}, cmp.Or(err, errNoReconciler)
	}
	return found[0], nil
}

func (s *Service) reconcilers(ctx context.Context, from querier, where string, args ...any) ([]Reconciler, error) {
	rows, _ := from.Query(ctx, `SELECT action, url, header_names, delay, timeout, updated_at, sealed FROM weir_reconcilers r WHERE `+where+` ORDER BY action`, args...)
	found, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (r Reconciler, err error) {
		var sealed []byte
		if err := row.Scan(&r.Action, &r.URL, &r.HeaderNames, &r.Delay, &r.Timeout, &r.UpdatedAt, &sealed); err != nil || sealed == nil {
			return r, err
		}
		plain, _, openErr := s.opts.Keys.Open(catalog.ReconcilerOwner+r.Action, sealed)
		if r.Locked = openErr != nil; !r.Locked {
			r.hidden, err = source.DecodeHidden(plain)
		}
		return r, err
	})
	if err != nil {
		return nil, fmt.Errorf("read reconcilers: %w", err)
	}
	return found, nil
}

// PutReconciler creates or replaces an action's reconciler, which is then asked about each of its unknown actions afresh.
// Since they cannot be read back, headers that are left out stay as they are while the URL stays on its host.
func (s *Service) PutReconciler(ctx context.Context, action string, spec ReconcilerSpec) (Reconciler, error) {
	r := Reconciler{Action: action, URL: spec.URL, Delay: cmp.Or(spec.Delay, "1m"), Timeout: cmp.Or(spec.Timeout, "30s")}
	if err := cmp.Or(source.CheckLabel("action", action, maxLabel), source.CheckEndpoint("", spec.URL, spec.Headers),
		r.Delay.Check("delay", 24*time.Hour), r.Timeout.Check("timeout", longestAsk)); err != nil {
		return Reconciler{}, err
	}
	err := s.changeReconciler(ctx, action, "reconciler.update", func(tx pgx.Tx, old *Reconciler) (any, error) {
		if spec.Headers == nil && old != nil && origin(old.URL) == origin(r.URL) {
			if old.Locked {
				return nil, problem.Invalid("headers", "must be given, since the stored ones cannot be decrypted")
			}
			spec.Headers = old.hidden.Headers
		}
		sealed, err := s.seal(action, spec.Headers)
		if err != nil {
			return nil, err
		}
		r.HeaderNames = append([]string{}, slices.Sorted(maps.Keys(spec.Headers))...)
		err = tx.QueryRow(ctx, `INSERT INTO weir_reconcilers VALUES ($1, $2, $3, $4, $5, $6)
			ON CONFLICT (action) DO UPDATE SET url = $2, header_names = $3, sealed = $4, delay = $5, timeout = $6, updated_at = now()
			RETURNING updated_at`, action, r.URL, r.HeaderNames, sealed, r.Delay, r.Timeout).Scan(&r.UpdatedAt)
		return r, err
	})
	if err != nil {
		return Reconciler{}, err
	}
	return r, s.askAfresh(ctx, action)
}

// askAfresh takes no tenant's lock, since it changes nothing that decides a claim, and waits for no row.
func (s *Service) askAfresh(ctx context.Context, action string) error {
	_, err := s.opts.Pool.Exec(ctx, `UPDATE weir_actions SET asks = 0, due_at = now() WHERE id = ANY (ARRAY(
		SELECT id FROM weir_actions WHERE status = 'unknown' AND action = $1 AND asks > 0 FOR UPDATE SKIP LOCKED))`, action)
	if err != nil {
		return fmt.Errorf("reopen unknown actions: %w", err)
	}
	return nil
}

// DeleteReconciler leaves an action's unknown outcomes to people.
func (s *Service) DeleteReconciler(ctx context.Context, action string) error {
	return s.changeReconciler(ctx, action, "reconciler.delete", func(tx pgx.Tx, old *Reconciler) (any, error) {
		if old == nil {
			return nil, errNoReconciler
		}
		_, err := tx.Exec(ctx, `DELETE FROM weir_reconcilers WHERE action = $1`, action)
		return nil, err
	})
}

// changeReconciler audits what apply returns. It takes the catalog's lock, as a change of keys does.
func (s *Service) changeReconciler(ctx context.Context, action, verb string, apply func(tx pgx.Tx, old *Reconciler) (after any, err error)) error {
	return catalog.Locked(ctx, s.opts.Pool, func(tx pgx.Tx) error {
		found, err := s.reconcilers(ctx, tx, "action = $1", action)
		if err != nil {
			return err
		}
		var old *Reconciler
		change := audit.Change{Action: verb, Target: action}
		if len(found) > 0 {
			old, change.Before = &found[0], found[0]
		}
		if change.After, err = apply(tx, old); err != nil {
			return err
		}
		return audit.Record(ctx, tx, change)
	})
}

func (s *Service) seal(action string, headers map[string]string) ([]byte, error) {
	if len(headers) == 0 {
		return nil, nil
	}
	sealed, err := s.opts.Keys.Seal(catalog.ReconcilerOwner+action, source.Hidden{Headers: headers}.Encode())
	if errors.Is(err, secret.ErrNoKey) {
		return nil, problem.Invalid("headers", "are stored encrypted: set WEIR_ENCRYPTION_KEY (%d characters or more) on every replica first", secret.MinKeyLength)
	}
	return sealed, err
}

// origin takes a URL that has been checked.
func origin(rawURL string) string {
	address, _ := url.Parse(rawURL)
	return address.Scheme + "://" + address.Host
}
