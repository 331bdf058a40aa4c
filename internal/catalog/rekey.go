package catalog

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/weir-limiter/weir/internal/audit"
)

// ReconcilerOwner goes before an action's name to make the owner of its reconciler's sealed headers. No source's name starts so.
const ReconcilerOwner = "reconciler "

// Rekeyed is what Rekey did.
type Rekeyed struct {
	Moved   int      `json:"moved"`
	Current int      `json:"current"`
	Locked  []string `json:"locked"` // what no key opens, left as it was
}

// Rekey encrypts every source and reconciler that it can open with the newest key.
func (c *Catalog) Rekey(ctx context.Context) (Rekeyed, error) {
	result := Rekeyed{Locked: []string{}}
	err := c.change(ctx, func(tx pgx.Tx, _ *Snapshot, version int64) (audit.Change, error) {
		var b pgx.Batch
		var kind, name string
		var sealed []byte
		rows, _ := tx.Query(ctx, `SELECT '', name, sealed FROM weir_sources
			UNION ALL SELECT $1, action, sealed FROM weir_reconcilers WHERE sealed IS NOT NULL ORDER BY 1, 2`, ReconcilerOwner)
		_, err := pgx.ForEachRow(rows, []any{&kind, &name, &sealed}, func() error {
			plain, newest, openErr := c.keys.Open(kind+name, sealed)
			switch {
			case openErr != nil:
				result.Locked = append(result.Locked, kind+name)
			case newest:
				result.Current++
			default:
				resealed, err := c.keys.Seal(kind+name, plain)
				if kind == ReconcilerOwner {
					b.Queue(`UPDATE weir_reconcilers SET sealed = $2 WHERE action = $1`, name, resealed)
				} else {
					b.Queue(`UPDATE weir_sources SET sealed = $2, version = $3 WHERE name = $1`, name, resealed, version)
				}
				result.Moved++
				return err
			}
			return nil
		})
		if err == nil {
			err = tx.SendBatch(ctx, &b).Close()
		}
		return audit.Change{Action: "source.rekey", Target: "all", After: result}, err
	})
	return result, err
}
