package service

import (
	"context"
	"time"

	"github.com/weir-limiter/weir/api"
	"github.com/weir-limiter/weir/internal/inbox"
	"github.com/weir-limiter/weir/internal/review"
	"github.com/weir-limiter/weir/internal/token"
)

func (s *service) addInbox() (err error) {
	settings := s.env.Inbox(s.settings.Listen)
	if err := s.env.Err(); err != nil {
		return err
	}
	opts := settings.Options
	opts.DatabaseURL, opts.Quota, opts.Ready = s.settings.DatabaseURL, s.stores.Limiter.AdmitAll, s.isMigrated
	opts.Redis, opts.RedisTimeout = s.stores.Redis, s.settings.DecisionTimeout
	opts.Metrics, opts.Log = s.Metrics, s.Log
	if s.Inbox, err = inbox.Open(opts); err != nil {
		return err
	}
	s.closers = append(s.closers, s.Inbox.Close)
	s.drainers = append(s.drainers, func() {
		ctx, cancel := context.WithTimeout(context.Background(), settings.DrainTimeout)
		defer cancel()
		s.Inbox.Dispatcher.Drain(ctx)
	})
	s.Tokens.Others = append(s.Tokens.Others, (&token.Cache{Store: s.Inbox.Tokens, Catalog: s.Inbox.Catalog}).Identify)
	s.Monitor.Add("inbox", s.Inbox.Status)
	s.Budgets = s.Inbox.Budgets
	s.Monitor.Add("providers", s.Budgets.Status)
	s.every(min(time.Minute, opts.Retention.Payloads), 10*time.Minute, "prune events", s.Inbox.Prune)
	escalator := &review.Escalator{Queue: s.Inbox.Review, Alerts: s.env.URL("WEIR_ALERT_URL", "") != "", Log: s.Log}
	s.every(5*time.Second, time.Minute, "escalate events", escalator.Run)
	s.every(time.Second, time.Minute, "count the backlog", s.Inbox.Gauge.Recount)
	if s.IngressApart = settings.IngressListen != ""; s.IngressApart {
		return s.listen("WEIR_INGRESS_LISTEN", settings.IngressListen, api.NewIngress(s.Services))
	}
	return nil
}
