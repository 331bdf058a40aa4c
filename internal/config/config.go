package config

import (
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/weir-limiter/weir/internal/zones"
	"github.com/weir-limiter/weir/limiter"
)

// DefaultListen is where the service listens, and where commands look for it, unless told otherwise.
const DefaultListen = "127.0.0.1:8080"

const minTokenLength = 16

// Stores is what it takes to work on Postgres and Redis directly.
type Stores struct {
	DatabaseURL     string
	RedisURL        string
	Zone            *time.Location
	DecisionTimeout time.Duration
	ExemptModes     []string
}

// Service is the settings of the service's core. Each further subsystem reads its own.
type Service struct {
	Stores
	Listen                  string
	HookTokens, AdminTokens []string
	FlushInterval           time.Duration
	// Killed turns enforcing and counting off, whatever mode is stored.
	Killed bool
	// StartPaused pauses dispatch, on every replica, before this one delivers anything.
	StartPaused bool
}

// Zone reads the zone of period boundaries. A bad name is logged, and the default used.
func (e *Env) Zone(log *slog.Logger) *time.Location {
	name := e.Text("RATE_LIMIT_TIMEZONE", zones.Default)
	zone, err := zones.Load(name)
	if err != nil {
		log.Error("RATE_LIMIT_TIMEZONE is not a time zone; using the default", "name", name, "default", zones.Default)
		if zone, err = zones.Load(zones.Default); err != nil {
			e.Refuse("ZONEINFO", "cannot be used: %v", err)
		}
	}
	return zone
}

// Stores reads the settings of the stores.
func (e *Env) Stores(log *slog.Logger) Stores {
	return Stores{
		DatabaseURL:     e.Required("CUSTOM_DATABASE_URL"),
		RedisURL:        e.Required("REDIS_URL"),
		Zone:            e.Zone(log),
		DecisionTimeout: e.Duration("WEIR_DECISION_TIMEOUT", limiter.DefaultTimeout, time.Millisecond),
		ExemptModes:     List(e.Text("WEIR_EXEMPT_MODES", "manual,internal,evaluation*,eval_*")),
	}
}

// Service reads the settings of the service's core.
func (e *Env) Service(log *slog.Logger) Service {
	s := Service{
		Stores:        e.Stores(log),
		Listen:        e.Text("WEIR_LISTEN", DefaultListen),
		HookTokens:    e.Tokens("WEIR_HOOK_TOKEN"),
		AdminTokens:   e.Tokens("WEIR_ADMIN_TOKEN"),
		FlushInterval: e.Duration("WEIR_FLUSH_INTERVAL", 5*time.Second, time.Second),
		Killed:        e.Get("RATE_LIMIT_ENFORCEMENT_ENABLED") == "false",
		StartPaused:   e.Bool("WEIR_START_PAUSED"),
	}
	if slices.ContainsFunc(s.HookTokens, func(token string) bool { return slices.Contains(s.AdminTokens, token) }) {
		e.Refuse("WEIR_HOOK_TOKEN", "must differ from WEIR_ADMIN_TOKEN")
	}
	return s
}

// Tokens reads a list of bearer tokens, which has at least one unless Err says otherwise.
func (e *Env) Tokens(name string) []string {
	tokens := List(e.Required(name))
	if len(tokens) == 0 || slices.ContainsFunc(tokens, func(token string) bool { return utf8.RuneCountInString(token) < minTokenLength }) {
		e.Refuse(name, "must be one or more tokens, separated by commas, of at least %d characters each", minTokenLength)
	}
	return tokens
}

// URL reads an http or https address, or returns fallback if it is unset.
func (e *Env) URL(name, fallback string) string {
	address := e.Secret(name)
	if address == "" {
		return fallback
	}
	if u, err := url.Parse(address); err != nil || u.Host == "" || !strings.HasPrefix(u.Scheme, "http") {
		e.Refuse(name, "must be an http:// or https:// URL")
	}
	return address
}
