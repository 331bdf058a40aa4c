package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/inboxtest"
	"github.com/weir-limiter/weir/internal/postgres"
	"github.com/weir-limiter/weir/internal/scheme"
)

// plainInboxSQL is the usual inbox: one table, with an index for its dispatcher.
const plainInboxSQL = `
	CREATE TABLE plain_inbox (
		id uuid PRIMARY KEY, source text NOT NULL, event_id text NOT NULL, tenant_id text NOT NULL, body bytea NOT NULL,
		status text NOT NULL DEFAULT 'pending', received_at timestamptz NOT NULL DEFAULT now(), UNIQUE (source, event_id));
	CREATE INDEX ON plain_inbox (received_at) WHERE status = 'pending'`

type webhookJob struct {
	EventID string          `json:"eventId" river:"unique"`
	Body    json.RawMessage `json:"body"`
}

func (webhookJob) Kind() string { return "webhook" }

func migrateRiver(s *stores) {
	migrator, err := rivermigrate.New(riverpgxv5.New(s.pool), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	must(s.b, err)
	_, err = migrator.Migrate(context.Background(), rivermigrate.DirectionUp, nil)
	must(s.b, err)
}

// routeIngressBaselines puts two other stores behind Weir's router and signature check.
func routeIngressBaselines(engine *gin.Engine, pool *pgxpool.Pool) {
	stripe := scheme.Named("stripe")
	verifier, _ := stripe.Verifier([]string{inboxtest.Secret}, scheme.HMAC{})
	route := func(path string, store func(ctx context.Context, id string, body []byte) (duplicate bool, err error)) {
		engine.POST(path, func(c *gin.Context) {
			m := &scheme.Message{Header: c.Request.Header, Body: make([]byte, c.Request.ContentLength), Arrived: time.Now()}
			if _, err := io.ReadFull(c.Request.Body, m.Body); err != nil || verifier.Verify(m) != nil {
				c.Status(http.StatusUnauthorized)
			} else if duplicate, err := store(c.Request.Context(), stripe.ID(m), m.Body); err != nil {
				c.String(http.StatusServiceUnavailable, "%v", err)
			} else {
				c.JSON(http.StatusOK, gin.H{"duplicate": duplicate})
			}
		})
	}
	route("/in/insert", func(ctx context.Context, id string, body []byte) (bool, error) {
		tag, err := pool.Exec(ctx, `INSERT INTO plain_inbox (id, source, event_id, tenant_id, body) VALUES ($1, 'stripe', $2, 'acme', $3)
			ON CONFLICT (source, event_id) DO NOTHING`, event.NewID(), id, body)
		return tag.RowsAffected() == 0, err
	})
	client, err := river.NewClient(riverpgxv5.New(pool), &river.Config{})
	if err != nil {
		log.Fatal(err)
	}
	route("/in/river", func(ctx context.Context, id string, body []byte) (bool, error) {
		result, err := client.Insert(ctx, webhookJob{id, body}, &river.InsertOpts{UniqueOpts: river.UniqueOpts{ByArgs: true}})
		return err == nil && result.UniqueSkippedAsDuplicate, err
	})
}

// workWithRiver stores n jobs, and has 256 workers post them to the sink. It returns their rate.
func workWithRiver(s *stores, sink *sink, n int) float64 {
	ctx := context.Background()
	pool, err := postgres.Open(s.postgres.URL, 16)
	must(s.b, err)
	defer pool.Close()
	transport := &http.Transport{MaxIdleConnsPerHost: 1024}
	defer transport.CloseIdleConnections()
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[webhookJob]) error {
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, sink.url, bytes.NewReader(job.Args.Body))
		request.Header.Set("X-Job-Id", fmt.Sprint(job.ID))
		response, err := transport.RoundTrip(request)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}))
	client, err := river.NewClient(riverpgxv5.New(pool), &river.Config{
		Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: slots}}, Workers: workers, Logger: slog.New(slog.DiscardHandler),
		// At its default of 100 ms, River could start only 2,560 jobs a second.
		FetchCooldown: river.FetchCooldownMin, FetchPollInterval: 5 * time.Millisecond,
	})
	must(s.b, err)
	jobs := make([]river.InsertManyParams, n)
	for i := range jobs {
		jobs[i].Args = webhookJob{Body: appendEvent(nil, int64(i))}
	}
	_, err = client.InsertManyFast(ctx, jobs)
	must(s.b, err)
	s.rest()
	rate := sink.rate(n, func() { must(s.b, client.Start(ctx)) })
	must(s.b, client.Stop(ctx))
	return rate
}
