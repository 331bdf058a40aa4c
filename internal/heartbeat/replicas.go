package heartbeat

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	// AnnounceInterval is how often a replica should call Announce.
	AnnounceInterval = 5 * time.Second
	// refusedFor is how long a refused heartbeat is named. A hook tries again every five seconds.
	refusedFor = 30 * time.Second
)

type refusal struct {
	from string
	at   time.Time
}

// NoteRefusal notes that a heartbeat from an address was refused for its token.
func (r *Registry) NoteRefusal(from string) { r.refused.Store(&refusal{from, time.Now()}) }

// Announce tells the other replicas that this one runs, in which zone, and whose token it refuses.
func (r *Registry) Announce(ctx context.Context) error {
	host, _ := os.Hostname() // only a label
	refused := cmp.Or(r.refused.Load(), &refusal{})
	_, err := r.pool.Exec(ctx, `
		INSERT INTO weir_replicas (replica, host, zone, refused_from, refused_at, expires_at)
		VALUES ($1, $2, $3, $4, now() - $5::interval, now() + $6::interval)
		ON CONFLICT (replica) DO UPDATE SET refused_from = excluded.refused_from, refused_at = excluded.refused_at, expires_at = excluded.expires_at`,
		r.replica, host, r.limiter.Zone().String(), refused.from, min(time.Since(refused.at), refusedFor), 6*AnnounceInterval)
	if err != nil {
		return fmt.Errorf("announce replica: %w", err)
	}
	return nil
}

// Leave tells the other replicas that this one has stopped.
func (r *Registry) Leave(ctx context.Context) error {
	_, err := r.pool.Exec(ctx, `DELETE FROM weir_replicas WHERE replica = $1`, r.replica)
	return err
}

// Replica is a running Weir.
type Replica struct {
	Host string `json:"host"`
	Zone string `json:"zone"`
	// RefusedFrom is the address of a hook whose token it has just refused.
	RefusedFrom string `json:"refusedFrom,omitempty"`
}

func (r *Registry) replicas(ctx context.Context) ([]Replica, error) {
	rows, _ := r.pool.Query(ctx, `
		SELECT host, zone, CASE WHEN refused_at > now() - $1::interval THEN refused_from ELSE '' END
		FROM weir_replicas WHERE expires_at > now() ORDER BY zone, host`, refusedFor)
	replicas, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Replica])
	if err != nil {
		return nil, fmt.Errorf("read replicas: %w", err)
	}
	return replicas, nil
}
