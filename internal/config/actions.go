package config

import (
	"time"

	"github.com/weir-limiter/weir/internal/actions"
)

// Actions reads the settings of action claims.
func (e *Env) Actions() actions.Policy {
	fallback := actions.DefaultPolicy
	return actions.Policy{
		Attempts:         e.Int("WEIR_ACTION_ATTEMPTS", fallback.Attempts, 1, 1000),
		RetriesPerMinute: e.Int("WEIR_ACTION_RETRIES_PER_MINUTE", fallback.RetriesPerMinute, 1, 1_000_000),
		EscalateAfter:    e.Duration("WEIR_ACTION_ESCALATE_AFTER", fallback.EscalateAfter, time.Second),
		Keep:             e.Duration("WEIR_KEEP_ACTIONS", fallback.Keep, time.Second),
	}
}
