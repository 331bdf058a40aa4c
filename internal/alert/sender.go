package alert

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

const (
	// atOnce bounds one replica's requests to the receiver.
	atOnce        = 8
	sendTimeout   = 10 * time.Second
	settleTimeout = 3 * time.Second
	// lease is how long a claimed alert is left to a replica that may have died.
	lease        = 2 * sendTimeout
	longestRetry = time.Minute
	minKeyLength = 16
)

// Sender posts queued alerts. Any number may run at once.
type Sender struct {
	pool   *pgxpool.Pool
	url    string
	signer *webhooks.Webhook
	client *http.Client
}

// NewSender returns a Sender to address. Its error is about the secret, and reads on from that setting's name.
func NewSender(pool *pgxpool.Pool, address, secret string) (*Sender, error) {
	encoded, prefixed := strings.CutPrefix(secret, "whsec_")
	key, err := base64.StdEncoding.DecodeString(encoded)
	if !prefixed || err != nil || len(key) < minKeyLength {
		return nil, fmt.Errorf("must be whsec_ and then a key of %d bytes or more in base64, such as whsec_$(openssl rand -base64 32)", minKeyLength)
	}
	signer, err := webhooks.NewWebhookRaw(key)
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = atOnce
	// A redirect would turn the POST into a GET, whose 200 would pass for the alert being taken.
	client := &http.Client{Transport: transport, Timeout: sendTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return &Sender{pool, address, signer, client}, err
}

// Close drops the connections that are kept open.
func (s *Sender) Close() { s.client.CloseIdleConnections() }

type queued struct {
	ID        int64
	MessageID string
	Type      string
	CreatedAt time.Time
	Data      json.RawMessage
}

// The alerts of one project's period go in order.
const claimSQL = `
	UPDATE weir_alerts SET due_at = now() + $2::interval, attempts = attempts + 1
	WHERE id = ANY(ARRAY(
		SELECT id FROM weir_alerts a WHERE due_at <= now()
		AND NOT EXISTS (SELECT FROM weir_alerts b WHERE (b.project_id, b.period_key) = (a.project_id, a.period_key) AND b.id < a.id OFFSET 0)
		ORDER BY due_at LIMIT $1 FOR UPDATE SKIP LOCKED))
	RETURNING id, message_id::text, type, created_at, data`

// Send posts the alerts that are due, until none is left or the receiver takes none of a round.
// A round that has begun is finished even if ctx ends, so that a shutdown repeats no alert.
func (s *Sender) Send(ctx context.Context) error {
	for ctx.Err() == nil {
		if more, err := s.round(context.WithoutCancel(ctx)); !more {
			return err
		}
	}
	return nil
}

func (s *Sender) round(ctx context.Context) (more bool, err error) {
	claimCtx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	rows, _ := s.pool.Query(claimCtx, claimSQL, atOnce, lease)
	alerts, err := pgx.CollectRows(rows, pgx.RowToStructByPos[queued])
	if err != nil {
		return false, fmt.Errorf("claim alerts: %w", err)
	}
	failures := make([]error, len(alerts))
	var posts sync.WaitGroup
	for i, a := range alerts {
		posts.Go(func() { failures[i] = s.settle(ctx, a.ID, s.post(ctx, a)) })
	}
	posts.Wait()
	return slices.Contains(failures, nil), cmp.Or(failures...)
}

// No error repeats the URL, which may hold a secret.
func (s *Sender) post(ctx context.Context, a queued) error {
	// The body is as JSON.stringify would write it, since the n8n workflow checks the signature against that.
	var text bytes.Buffer
	if err := json.Compact(&text, a.Data); err != nil {
		return err
	}
	body := fmt.Appendf(nil, `{"type":%q,"timestamp":%q,"data":%s}`, a.Type, a.CreatedAt.UTC().Format(time.RFC3339), &text)
	id, now := "msg_"+a.MessageID, time.Now()
	signature, err := s.signer.Sign(id, now, body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, bytes.NewReader(body))
	if err != nil {
		return errors.New("WEIR_ALERT_URL is not a URL")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(webhooks.HeaderWebhookID, id)
	request.Header.Set(webhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(webhooks.HeaderWebhookSignature, signature)
	response, err := s.client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("the receiver did not answer: %w", failure.Err)
	} else if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	_, _ = io.CopyN(io.Discard, response.Body, 4<<10) // so that the connection can be used again
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the receiver answered %d", response.StatusCode)
	}
	return nil
}

// settle removes an alert that was taken, or sets the next attempt. It passes the failure on.
func (s *Sender) settle(ctx context.Context, id int64, failure error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	if failure == nil {
		_, err = s.pool.Exec(ctx, `DELETE FROM weir_alerts WHERE id = $1`, id)
	} else {
		_, err = s.pool.Exec(ctx, `
			UPDATE weir_alerts SET last_error = $2, due_at = now() + least(interval '0.5 second' * 2 ^ least(attempts, 10), $3::interval) WHERE id = $1`,
			id, fmt.Sprintf("%.300s", strings.ToValidUTF8(failure.Error(), "?")), longestRetry)
	}
	return errors.Join(failure, err)
}
