package load

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// sendTries is how often a webhook is sent before it counts as a failure, as real senders retry.
	sendTries = 5
	// repeatWithin bounds how long after an event its repeat comes. Some come before the event is acknowledged.
	repeatWithin = 250 * time.Millisecond
)

// job is an event's body: all that a workflow needs to do its part.
type job struct {
	Key      string `json:"idempotencyKey"`
	TenantID string `json:"tenantId"`
	// Name is the action's and the provider's. Path starts each path of the double.
	Name    string `json:"name"`
	Path    string `json:"path"`
	Claim   bool   `json:"claim"`
	Take    bool   `json:"take"`
	Padding string `json:"padding,omitempty"`
}

// sending is one delivery of an event to Weir.
type sending struct {
	tenant *tenant
	n      int
	due    time.Duration
	repeat bool
}

// sendAll keeps to the scenario's times, whatever Weir's speed, for as long as a sender is free.
func (r *run) sendAll(ctx context.Context) error {
	senders, ctx := errgroup.WithContext(ctx)
	senders.SetLimit(r.Senders)
	var schedules sync.WaitGroup
	for _, t := range r.tenants {
		g := r.scenario.Groups[t.group]
		for _, repeat := range []bool{false, true} {
			schedules.Go(func() {
				for n := range g.events() {
					s := sending{t, n, g.due(n) + t.offset, repeat}
					if repeat && math.Floor(float64(n+1)*g.Repeats) == math.Floor(float64(n)*g.Repeats) {
						continue
					} else if repeat {
						s.due += rand.N(repeatWithin)
					}
					if !sleep(ctx, s.due-time.Since(r.began)) {
						return
					}
					senders.Go(func() error { return r.send(ctx, s) })
				}
			})
		}
	}
	schedules.Wait()
	return senders.Wait()
}

// send returns an error only if no event can get through.
func (r *run) send(ctx context.Context, s sending) error {
	j := job{
		Key: fmt.Sprint(s.tenant.id, "/", s.n), TenantID: s.tenant.id, Name: r.name, Path: r.secret,
		Claim: *r.scenario.Claims, Take: r.scenario.PacedBy == ByWorkflow, Padding: strings.Repeat("x", r.scenario.Groups[s.tenant.group].PayloadBytes),
	}
	if s.repeat {
		r.repeats.Add(1)
	} else {
		r.sent.Add(1)
	}
	began := time.Now()
	for try := range sendTries {
		if !sleep(ctx, time.Duration(try)*time.Second) {
			return nil
		}
		status, _, err := r.post(ctx, r.IngressURL+"/in/"+s.tenant.id, r.secret, j, nil, "Idempotency-Key", j.Key)
		switch {
		case status == http.StatusOK:
			r.mu.Lock()
			r.acks[s.tenant.group] = append(r.acks[s.tenant.group], time.Since(began))
			r.mu.Unlock()
			return nil
		case status == http.StatusNotFound || status == http.StatusUnauthorized:
			return fmt.Errorf("%s/in/ answered %d; if Weir serves /in on another address, name it with --ingress", r.IngressURL, status)
		case ctx.Err() == nil:
			r.note("sending an event", err)
		}
	}
	r.sendFailures.Add(1)
	return nil
}

// post sends JSON, and decodes a 2xx answer. Any other is an error. The status is 0 if none came.
func (r *run) post(ctx context.Context, url, token string, body, into any, header ...string) (int, http.Header, error) {
	payload, _ := json.Marshal(body)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(payload))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	if len(header) == 2 {
		request.Header.Set(header[0], header[1])
	}
	response, err := r.http.Do(request)
	if err != nil {
		return 0, nil, cmp.Or(errors.Unwrap(err), err) // without the URL, which may hold the secret
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	if response.StatusCode/100 != 2 {
		err = fmt.Errorf("HTTP %d %s", response.StatusCode, bytes.TrimSpace(answer))
	} else if err == nil && into != nil {
		err = json.Unmarshal(answer, into)
	}
	return response.StatusCode, response.Header, err
}
