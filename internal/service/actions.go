package service

import (
	"time"

	"github.com/weir-limiter/weir/internal/actions"
)

func (s *service) addActions() error {
	policy := s.env.Actions()
	ledgers, err := s.openPool(actions.Connections)
	if err != nil {
		return err
	}
	s.Actions = actions.New(actions.Options{
		Policy: policy, Ledgers: ledgers, Pool: s.adminPool, Keys: s.env.Inbox(s.settings.Listen).Keys,
		Alerts: s.env.URL("WEIR_ALERT_URL", "") != "", Metrics: s.Metrics, Log: s.Log,
	})
	s.closers = append(s.closers, s.Actions.Close)
	s.Monitor.Add("actions", s.Actions.Status)
	s.every(time.Second, time.Minute, "expire actions' leases", s.Actions.ExpireLeases)
	s.every(time.Second, 10*time.Minute, "reconcile actions", s.Actions.Reconcile)
	s.every(min(5*time.Second, policy.EscalateAfter), time.Minute, "escalate actions", s.Actions.Escalate)
	s.every(min(time.Minute, policy.Keep), 10*time.Minute, "prune actions", s.Actions.Prune)
	return nil
}
