package actions

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir-limiter/weir/internal/delivery"
	"github.com/weir-limiter/weir/internal/jsonin"
	"github.com/weir-limiter/weir/internal/source"
)

const (
	// maxAsks is how often a reconciler is asked about one attempt, over about half an hour.
	maxAsks = 6
	// firstPause is the wait after the first question. Each later one is four times as long.
	firstPause = 5 * time.Second
	// asksAtOnce bounds one replica's questions to one reconciler.
	asksAtOnce = 4
	// turnLength is how long a reconciler with a backlog is asked before the others are looked at again.
	turnLength = 5 * time.Second
)

// finding is a reconciler's answer.
type finding struct {
	Outcome string          `json:"outcome"`
	Result  json.RawMessage `json:"result"`
	// fault says why there was no answer that could be used.
	fault string
}

// Reconcile asks each reconciler about its unknown actions that are due. Replicas share the work.
func (s *Service) Reconcile(ctx context.Context) error {
	due, err := s.reconcilers(ctx, s.opts.Pool, `EXISTS (SELECT FROM weir_actions a WHERE a.action = r.action AND status = 'unknown' AND due_at <= now())`)
	var group errgroup.Group
	group.SetLimit(16)
	for _, r := range due {
		if !r.Locked {
			group.Go(func() error { return s.takeTurn(ctx, r) })
		}
	}
	return cmp.Or(err, group.Wait())
}

func (s *Service) takeTurn(ctx context.Context, r Reconciler) error {
	for began := time.Now(); time.Since(began) < turnLength; {
		names, err := s.names(ctx, `SELECT tenant_id, key FROM weir_actions
			WHERE action = $1 AND status = 'unknown' AND due_at <= now() AND changed_at <= now() - $2::interval
			ORDER BY due_at LIMIT $3`, r.Action, r.Delay.Value(), asksAtOnce)
		if len(names) == 0 {
			return err
		}
		var group errgroup.Group
		for _, n := range names {
			group.Go(func() error { return s.reconcile(ctx, r, n) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}

// reconcile puts one question, unless another replica has taken it.
func (s *Service) reconcile(ctx context.Context, r Reconciler, n name) error {
	var asked *record
	_, err := s.transact(ctx, step{name: n, apply: func(l *ledger) error {
		if a := l.find(n); a != nil && a.status == Unknown && a.dueAt != nil && !l.now.Before(*a.dueAt) {
			l.due(a, r.Timeout.Value()+ledgerTimeout)
			asked = a
		}
		return nil
	}})
	if err != nil || asked == nil {
		return err
	}
	a, err := s.Get(ctx, asked.id.String())
	if err != nil {
		return err
	}
	f, err := s.ask(ctx, r, a)
	outcome := f.Outcome
	if err != nil {
		outcome, f = "error", finding{Outcome: Inconclusive, fault: delivery.Detail(&source.Source{Hidden: r.hidden}, err.Error())}
	}
	s.metrics.findings.WithLabelValues(outcome).Inc()
	_, err = s.transact(ctx, step{name: n, apply: func(l *ledger) error {
		l.learn(n, asked.attempt, f)
		return nil
	}})
	return err
}

// learn applies a finding, unless the attempt that it is about has been settled meanwhile.
func (l *ledger) learn(n name, attempt int, f finding) {
	r := l.find(n)
	if r == nil || r.status != Unknown || r.attempt != attempt {
		return
	}
	switch f.Outcome {
	case Found:
		r.result = f.Result
		l.move(r, Succeeded, Found, "")
	case NotFound:
		l.free(r, NotFound, 0)
	default:
		l.note(r, Inconclusive, f.fault)
		if r.asks, r.dueAt = r.asks+1, nil; r.asks < maxAsks {
			l.due(r, firstPause<<(2*(r.asks-1)))
		}
	}
}

func (s *Service) ask(ctx context.Context, r Reconciler, a Action) (f finding, err error) {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout.Value())
	defer cancel()
	a.Review = nil
	body, _ := json.Marshal(a)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.URL, bytes.NewReader(body))
	if err != nil {
		return f, errors.New("its URL cannot be used")
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "User-Agent": {"Weir"}, "X-Weir-Tenant-Id": {a.TenantID}}
	for header, value := range r.hidden.Headers {
		request.Header.Set(header, value)
	}
	response, err := s.transport.RoundTrip(request) // follows no redirect
	if err != nil {
		return f, fmt.Errorf("no answer: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return f, fmt.Errorf("HTTP %d", response.StatusCode)
	}
	if err := jsonin.Read(io.LimitReader(response.Body, 4*maxResult), &f); err != nil {
		return f, err
	}
	f.Result, err = readValue("result", f.Result, maxResult)
	return f, cmp.Or(source.OneOf("outcome", f.Outcome, Found, NotFound, Inconclusive), err)
}
