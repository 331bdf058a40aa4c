package main

import (
	"testing"

	"github.com/weir-limiter/weir/internal/inboxtest"
)

func TestProvidersFromTheCommandLine(t *testing.T) {
	in := inboxtest.Start(t, nil)
	s, token := shellFor(t, in.Server), in.Token("acme")
	s.prints("providers", "No provider")
	s.fails("providers set crm 100", "such as 100/10s")
	s.fails("providers set crm 100/day", "limits[0].per must")
	s.prints("providers set crm 200000/24h 100/10m", "Each tenant may take 100/10m 200000/24h from crm")
	s.prints("providers set crm 20/1h --tenant acme", "acme may take 20/1h")
	s.prints("providers", "crm 100/10m 200000/24h 1 closed")
	s.prints("providers overrides crm", "acme 20/1h")
	in.Source("s", "")
	s.prints("sources set s --provider crm --provider-cost 3 --json", `"provider":"crm"`, `"providerCost":3`)

	in.Call(token, "POST", "/v1/providers/crm/take", `{"cost": 7}`).Want(200)
	in.Call(token, "POST", "/v1/providers/crm/report", `{"status": 429, "headers": {"Retry-After": 3600}}`).Want(200)
	s.prints("providers release crm --tenant acme", "Released")
	s.prints("providers usage crm --tenant acme", "20/1h 7 - closed")

	s.fails("providers delete crm --tenant=", "not found")
	s.prints("providers delete crm --tenant acme", "Deleted")
	s.prints("providers delete crm", "Deleted")
	s.fails("providers usage crm --tenant acme", "Provider not found")
}
