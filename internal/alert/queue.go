package alert

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// Queue adds an alert that is not about a quota, in the transaction that gives cause for it.
// Alerts of one type and subject are sent in order.
func Queue(ctx context.Context, tx pgx.Tx, kind, subject string, data any) error {
	_, err := tx.Exec(ctx, `INSERT INTO weir_alerts (type, project_id, period_key, data) VALUES ($1, $2, $1, $3)`, kind, subject, data)
	if err != nil {
		return fmt.Errorf("queue alert: %w", err)
	}
	return nil
}
