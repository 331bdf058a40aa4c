package service

import (
	"context"
	"time"

	"github.com/weir-limiter/weir/internal/alert"
	"github.com/weir-limiter/weir/internal/retention"
	"github.com/weir-limiter/weir/internal/signin"
)

func (s *service) addAlerts() error {
	address := s.env.URL("WEIR_ALERT_URL", "")
	if address == "" {
		return nil
	}
	sender, err := alert.NewSender(s.adminPool, address, s.env.Required("WEIR_ALERT_SECRET"))
	if err != nil {
		s.env.Refuse("WEIR_ALERT_SECRET", "%v", err)
		return nil
	}
	s.closers = append(s.closers, sender.Close)
	watcher := &alert.Watcher{Pool: s.adminPool, Limiter: s.stores.Limiter}
	s.stores.Flusher.Review = watcher.Review
	s.Metrics.MustRegister(sender.Metrics())
	s.Monitor.Add("alerts", sender.Status)
	s.every(time.Second, time.Minute, "send alerts", sender.Send)
	s.every(s.settings.FlushInterval, alert.SweepTimeout, "judge projects by the defaults", watcher.Sweep)
	return nil
}

func (s *service) addSignIn() error {
	s.Users = signin.Users{Pool: s.adminPool}
	if s.env.Secret("WEIR_OIDC_ISSUER") == "" && s.env.Secret("WEIR_OIDC_CLIENT_ID") == "" {
		return nil
	}
	issuer := s.env.URL("WEIR_OIDC_ISSUER", s.env.Required("WEIR_OIDC_ISSUER"))
	s.Issuer = signin.NewIssuer(issuer, s.env.Required("WEIR_OIDC_CLIENT_ID"), s.Users, s.Log)
	s.Tokens.Others = append(s.Tokens.Others, s.Issuer.LookUp)
	return nil
}

func (s *service) addRetention() error {
	days := retention.Days(s.env)
	s.every(time.Hour, 30*time.Minute, "prune quota data", func(ctx context.Context) error {
		result, err := retention.Prune(ctx, s.adminPool, s.stores.Limiter, days)
		if result != (retention.Result{}) {
			s.Log.Info("pruned", "rows", result.Rows, "evicted", result.Evicted)
		}
		return err
	})
	return nil
}
