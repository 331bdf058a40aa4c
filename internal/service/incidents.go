package service

import (
	"context"
	"strings"
	"time"

	"github.com/weir-limiter/weir/internal/bulk"
	"github.com/weir-limiter/weir/internal/canary"
	"github.com/weir-limiter/weir/internal/catalog"
	"github.com/weir-limiter/weir/internal/incident"
	"github.com/weir-limiter/weir/internal/source"
)

func (s *service) addBatches() error {
	s.Batches = bulk.New(s.adminPool, s.Inbox.Catalog, s.Inbox.Dispatcher.Wake)
	keep := s.env.Inbox(s.settings.Listen).Retention.IDs
	s.every(min(10*time.Minute, keep), 10*time.Minute, "prune batches", func(ctx context.Context) error { return s.Batches.Prune(ctx, keep) })
	return nil
}

func (s *service) addIncidents() error {
	s.Incidents = incident.Reporter{Pool: s.adminPool, Events: s.Inbox.Events, Actions: s.Actions}
	s.Monitor.Add("oldest with no known outcome", s.Incidents.Oldest)
	return nil
}

func (s *service) addCanary() error {
	c := &canary.Canary{Inbox: s.Inbox, Source: s.env.Text("WEIR_CANARY_SOURCE", ""), Zone: s.settings.Zone}
	if c.Source == "" {
		return nil
	}
	var err error
	if c.Schedule, err = canary.ParseSchedule(s.env.Text("WEIR_CANARY_SCHEDULE", "*/5 * * * *")); err != nil {
		s.env.Refuse("WEIR_CANARY_SCHEDULE", `must be five cron fields, or such as "@every 30s": %v`, err)
	}
	c.URL = strings.TrimRight(s.env.URL("WEIR_CANARY_URL", s.env.Inbox(s.settings.Listen).IngressURL), "/")
	s.Metrics.MustRegister(c.Metrics())
	s.Monitor.Add("canary", c.Status)
	s.every(time.Second, time.Minute, "run the canary", c.Step)
	return source.CheckName("WEIR_CANARY_SOURCE", c.Source)
}

// pauseIfAsked must end before the dispatcher starts. A restored database shows delivered events as pending.
func (s *service) pauseIfAsked(ctx context.Context) error {
	if !s.settings.StartPaused {
		return nil
	}
	_, err := s.Inbox.Catalog.PutControl(ctx, catalog.Global, catalog.Paused, "A replica started with WEIR_START_PAUSED")
	if err == nil {
		s.Log.Warn("dispatch is paused on every replica, by WEIR_START_PAUSED; `weir resume` ends that")
	}
	return err
}
