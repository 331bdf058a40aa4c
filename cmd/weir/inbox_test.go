package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir-limiter/weir/internal/inboxtest"
)

func TestTheInboxFromTheCommandLine(t *testing.T) {
	in := inboxtest.Start(t, nil)
	s, file := shellFor(t, in.Server), filepath.Join(t.TempDir(), "file")
	save := func(text string) {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	s.prints("sources", "No sources")
	s.fails("sources set s --scheme token", "secrets must")
	save("\ufeff" + inboxtest.Secret + "\r\n")
	s.prints("sources set s --scheme token --tenant acme --secret-file "+file+" --target "+in.Target.URL, "/in/s")
	s.prints("sources set s --class bulk --order-by order.id --json", `"class":"bulk"`, `"secretCount":1`, `"tenantId":"acme"`)
	shown, _ := s.run("sources", "show", "s")
	save(shown)
	s.prints("sources set s --json --file "+file, `"orderBy":{"path":"order.id"}`)
	save(strings.Replace(shown, `"orderBy"`, `"orderedBy"`, 1))
	s.fails("sources set s --file "+file, `unknown field "orderedBy"`)
	save(shown + shown)
	s.fails("sources set s --file "+file, "after top-level value")
	s.fails("sources set typo --class bulk", `no source named "typo"`)
	s.prints("slots set tenant acme --max-active 4", "tenant acme 4")
	s.prints("slots", "global all 32", "tenant acme 4")
	s.prints("slots clear tenant acme", "default")

	s.fails("pause acme", "name a scope and its key")
	s.prints("pause tenant acmee", `No source has the tenant "acmee"`)
	s.prints("pause --reason upgrade", "global/all is paused")
	in.Target.Answer(inboxtest.Status(502, "bad\x1b[2Jgateway"))
	id := in.Send("s", `{"n": 1}`)
	s.prints("backlog", "acme s bulk 0 0 1", "paused 1")
	s.prints("sources", "s token acme bulk paused")
	s.prints("resume", "active")
	in.Event(id, "unknown")
	s.prints("events --status review", id, "unknown gateway_error 1")
	s.prints("events show "+id, "HTTP 502: bad [2Jgateway", "Next step")
	s.prints("events payload "+id, `{"n": 1}`)
	s.fails("events replay "+id, "set force")
	s.fails("sources delete s", "review queue")
	s.prints("events assign --source s --owner dana", "Changed 1 event")
	s.prints("events resolve "+id, "is completed")

	s.prints("tokens create orders --tenant acme", "weir_wf_")
	s.prints("tokens", "orders acme")
	s.prints("tokens revoke "+in.Admin("GET", "/tokens", nil).Get("data.0.id").Str, "Revoked")
	s.prints("rekey", "1 had it already")
	s.prints("drain source s", "drain_only")
	s.prints("sources delete s", "Deleted")
}
