// Package canary sends a signed event on a schedule through ingress, the dispatcher and n8n, and judges how it ends.
// Health checks show that processes live; this shows that work gets done.
//
// Replicas share one row, so each run is sent and judged once. An event that fails, or is still open at the next
// run, is discarded: an outage leaves no canaries in the review queue.
package canary

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/inbox"
	"github.com/weir-limiter/weir/internal/jsonin"
	"github.com/weir-limiter/weir/internal/review"
	"github.com/weir-limiter/weir/internal/scheme"
)

const sendTimeout = 10 * time.Second

// ParseSchedule reads five cron fields, or a descriptor such as "@every 30s".
func ParseSchedule(text string) (cron.Schedule, error) {
	if strings.Contains(text, "TZ=") && !strings.Contains(text, " ") { // the library would panic
		return nil, errors.New("it has a zone and no fields")
	}
	schedule, err := cron.ParseStandard(text)
	if err == nil && schedule.Next(time.Now()).IsZero() {
		err = errors.New("it never comes")
	}
	return schedule, err
}

// Canary watches the way of one source, which must have the scheme standard.
type Canary struct {
	Inbox    *inbox.Inbox
	Source   string
	Schedule cron.Schedule
	// Zone is that of the schedule.
	Zone *time.Location
	// URL is where ingress is reached, without /in.
	URL string
}

// Step judges the run that is under way, and starts the next if it is due. Call it every second.
func (c *Canary) Step(ctx context.Context) error {
	var sentAt, now time.Time
	var open event.ID
	err := c.Inbox.Pool.QueryRow(ctx, `WITH first AS (INSERT INTO weir_canaries (source) VALUES ($1) ON CONFLICT DO NOTHING RETURNING sent_at, event_id)
		SELECT *, now() FROM (TABLE first UNION ALL SELECT sent_at, event_id FROM weir_canaries WHERE source = $1) c`, c.Source).Scan(&sentAt, &open, &now)
	if err != nil {
		return fmt.Errorf("read the canary: %w", err)
	}
	due := !now.Before(c.Schedule.Next(sentAt.In(c.Zone)))
	if open != (event.ID{}) {
		if err := c.judge(ctx, open, due); err != nil {
			return err
		}
	}
	if !due {
		return nil
	}
	tag, err := c.Inbox.Pool.Exec(ctx, `UPDATE weir_canaries SET sent_at = $3 WHERE source = $1 AND sent_at = $2`, c.Source, sentAt, now)
	if err != nil || tag.RowsAffected() == 0 {
		return err
	}
	if id, failure := c.send(ctx); failure != nil {
		_, err = c.Inbox.Pool.Exec(ctx, `UPDATE weir_canaries SET failure = $2 WHERE source = $1`, c.Source, "it was not taken in: "+failure.Error())
	} else {
		_, err = c.Inbox.Pool.Exec(ctx, `UPDATE weir_canaries SET event_id = $2 WHERE source = $1`, c.Source, id)
	}
	return err
}

// judge stores how a run ended. One that has not ended is left alone, unless it is late.
func (c *Canary) judge(ctx context.Context, id event.ID, late bool) error {
	e, err := c.Inbox.Events.Get(ctx, id)
	var failure string
	switch {
	case errors.Is(err, event.ErrNotFound):
		failure = "its event is no longer kept"
	case err != nil:
		return err
	case e.Status == event.Pending:
		failure = "it was still waiting at the next run, for " + e.WaitingFor
	case e.Status == event.Processing:
		failure = "it was still running at the next run"
	case e.Status != event.Completed || e.Reason == event.Unconfirmed || e.Reason == event.Resolved:
		failure = fmt.Sprintf("its event ended %s (%s)", e.Status, e.Reason)
	}
	underWay := e.Status == event.Pending || e.Status == event.Processing
	if underWay && !late {
		return nil
	}
	sql, args := `failure = $3`, []any{c.Source, id, failure}
	if failure == "" {
		sql, args = sql+`, passed_at = $4, seconds = $5`, append(args, e.EndedAt, e.EndedAt.Sub(e.ReceivedAt).Seconds())
	}
	tag, err := c.Inbox.Pool.Exec(ctx, `UPDATE weir_canaries SET event_id = NULL, `+sql+` WHERE source = $1 AND event_id = $2`, args...)
	if err == nil && tag.RowsAffected() == 1 && (underWay || event.InReview(e.Status)) {
		_, err = c.Inbox.Review.Decide(ctx, "discard", id, review.Decision{Force: true, Note: "The canary failed: " + failure})
	}
	return err
}

// send posts an event as a provider would. Its error holds no address and no secret.
func (c *Canary) send(ctx context.Context) (id event.ID, err error) {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	request, err := c.request(ctx)
	if err != nil {
		return id, err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return id, fmt.Errorf("ingress did not answer: %w", err)
	}
	defer response.Body.Close()
	var ack struct {
		ID event.ID `json:"id"`
	}
	if jsonin.Read(io.LimitReader(response.Body, 4096), &ack) != nil || ack.ID == id {
		return id, fmt.Errorf("ingress answered %d, with no event's id", response.StatusCode)
	}
	return ack.ID, nil
}

var transport = &http.Transport{DisableKeepAlives: true}

func (c *Canary) request(ctx context.Context) (*http.Request, error) {
	snapshot, err := c.Inbox.Catalog.Current(ctx)
	if err != nil {
		return nil, errors.New("the sources could not be read")
	}
	src := snapshot.Sources[c.Source]
	switch {
	case src == nil || src.Scheme != "standard":
		return nil, fmt.Errorf("create the source %s, with the scheme standard", c.Source)
	case src.Locked != nil:
		return nil, errors.New("the source's secrets cannot be decrypted")
	}
	key, _ := scheme.StandardKey(src.Hidden.Secrets[0]) // the source was built from it
	signer, _ := webhooks.NewWebhookRaw(key)
	id, now := "canary-"+event.NewID().String(), time.Now()
	body := fmt.Sprintf(`{"type":"weir.canary","timestamp":%q}`, now.UTC().Format(time.RFC3339))
	signature, _ := signer.Sign(id, now, []byte(body))
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL+"/in/"+c.Source, strings.NewReader(body))
	if err != nil {
		return nil, errors.New("WEIR_CANARY_URL cannot be used")
	}
	request.Header = http.Header{
		"Content-Type": {"application/json"}, "User-Agent": {"Weir canary"},
		"Webhook-Id": {id}, "Webhook-Timestamp": {strconv.FormatInt(now.Unix(), 10)}, "Webhook-Signature": {signature},
	}
	return request, nil
}
