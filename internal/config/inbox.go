package config

import (
	"cmp"
	"net"
	"strings"
	"time"

	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/inbox"
	"github.com/weir-limiter/weir/internal/ingress"
	"github.com/weir-limiter/weir/internal/secret"
)

// Inbox is the settings of the inbox.
type Inbox struct {
	// Options lacks what the service provides.
	inbox.Options
	// IngressListen, if set, is the only address that serves /in.
	IngressListen string
	// DrainTimeout is how long deliveries in flight get on shutdown.
	DrainTimeout time.Duration
}

// Inbox reads the settings of the inbox. listen is the address of the API.
func (e *Env) Inbox(listen string) Inbox {
	keys, err := secret.NewKeyring(List(e.Secret("WEIR_ENCRYPTION_KEY"))...)
	if err != nil {
		e.Refuse("WEIR_ENCRYPTION_KEY", "cannot be used: %v", err)
	}
	s := Inbox{IngressListen: e.Text("WEIR_INGRESS_LISTEN", ""), DrainTimeout: e.Duration("WEIR_DRAIN_TIMEOUT", 20*time.Second, 0)}
	s.Keys = keys
	s.PublicURL = strings.TrimRight(e.URL("WEIR_PUBLIC_URL", ""), "/")
	s.IngressURL, s.APIURL = localURL(cmp.Or(s.IngressListen, listen)), localURL(listen)
	if s.IngressListen == "" {
		s.APIURL = cmp.Or(s.PublicURL, s.APIURL)
	}
	s.APIURL = strings.TrimRight(e.URL("WEIR_API_URL", s.APIURL), "/")
	s.Memory = int64(e.Int("WEIR_INGRESS_MEMORY_MIB", ingress.DefaultMemory>>20, ingress.MinMemory>>20, 1<<20)) << 20
	s.Retention.Payloads = e.Duration("WEIR_KEEP_PAYLOADS", event.DefaultRetention.Payloads, time.Second)
	s.Retention.IDs = e.Duration("WEIR_KEEP_EVENTS", max(event.DefaultRetention.IDs, s.Retention.Payloads), s.Retention.Payloads)
	return s
}

// localURL is the URL of a listening address, as seen from its own host.
func localURL(listen string) string {
	host, port, _ := net.SplitHostPort(listen)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(host, port)
}
