package event

import (
	"context"
	"crypto/subtle"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir-limiter/weir/internal/problem"
)

// sliceSize is how much of a payload is in memory at once while it is read out.
const sliceSize = 1 << 20

// ErrPruned means that an event's payload is no longer kept.
var ErrPruned = problem.New(problem.KindNotFound, "The event's payload has been pruned")

// AppendHeader adds a header to the stored form: a line each, with a colon after the name.
func AppendHeader(stored []byte, name, value string) []byte {
	return append(append(append(append(stored, name...), ':'), value...), '\n')
}

// ParseHeaders reads what AppendHeader wrote.
func ParseHeaders(stored []byte) http.Header {
	header := make(http.Header, 12)
	for line := range strings.Lines(string(stored)) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		header[name] = append(header[name], value)
	}
	return header
}

// Payload is an event's body, as it was sent.
type Payload struct {
	Header http.Header
	Size   int
	// WriteTo fetches the body in slices, and holds no connection while w is slow.
	WriteTo func(w io.Writer) error
}

// Payload opens an event's body. A tenant, unless it is empty, reaches only its own.
func (s Store) Payload(ctx context.Context, id ID, tenant string) (Payload, error) {
	var p Payload
	var headers, slice []byte
	var pruned bool
	err := s.Pool.QueryRow(ctx, `SELECT e.headers, e.size, s.pruned, substring(e.body FOR $3)
		FROM weir_events e JOIN weir_event_states s USING (id) WHERE id = $1 AND $2 IN ('', s.tenant_id)`,
		id, tenant, sliceSize).Scan(&headers, &p.Size, &pruned, &slice)
	switch {
	case err != nil:
		return p, notFoundOr(err)
	case pruned:
		return p, ErrPruned
	}
	p.Header = ParseHeaders(headers)
	p.WriteTo = func(w io.Writer) error {
		for sent := len(slice); ; sent += len(slice) {
			if _, err := w.Write(slice); err != nil || sent >= p.Size {
				return err
			}
			err := s.Pool.QueryRow(ctx, `SELECT substring(body FROM $2::integer FOR $3) FROM weir_events WHERE id = $1 AND body IS NOT NULL`,
				id, sent+1, sliceSize).Scan(&slice)
			if err != nil {
				return fmt.Errorf("read payload: %w", err)
			}
		}
	}
	return p, nil
}

// Progress is what an event's sender may know about it.
type Progress struct {
	ID         ID              `json:"id"`
	Status     string          `json:"status"`
	Confirmed  *bool           `json:"confirmed,omitempty"`
	Result     json.RawMessage `json:"result"`
	ReceivedAt time.Time       `json:"receivedAt"`
	EndedAt    *time.Time      `json:"endedAt"`
}

// Receipt returns the last part of an event's status URL.
func Receipt(id, secret ID) string {
	return base64.RawURLEncoding.EncodeToString(append(id[:], secret[:]...))
}

// Progress answers the holder of a receipt.
func (s Store) Progress(ctx context.Context, source, receipt string) (Progress, error) {
	raw, err := base64.RawURLEncoding.Strict().DecodeString(receipt)
	if err != nil || len(raw) != 32 {
		return Progress{}, ErrNotFound
	}
	p := Progress{ID: ID(raw[:16])}
	var secret ID
	var storedSource string
	var unconfirmed bool
	err = s.Pool.QueryRow(ctx, `SELECT e.receipt, e.source, s.status, s.reason IS NOT DISTINCT FROM $2, s.result, s.received_at, s.ended_at
		FROM weir_events e JOIN weir_event_states s USING (id) WHERE id = $1`, p.ID, Unconfirmed).
		Scan(&secret, &storedSource, &p.Status, &unconfirmed, (*[]byte)(&p.Result), &p.ReceivedAt, &p.EndedAt)
	if err != nil {
		return Progress{}, notFoundOr(err)
	}
	if subtle.ConstantTimeCompare(secret[:], raw[16:]) != 1 || storedSource != source {
		return Progress{}, ErrNotFound
	}
	if p.Status == Completed {
		p.Confirmed = new(!unconfirmed)
	}
	return p, nil
}

func notFoundOr(err error) error {
	if errors.Is(err, pgx.ErrNoRows) {
		return ErrNotFound
	}
	return fmt.Errorf("read event: %w", err)
}
