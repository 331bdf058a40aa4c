package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/weir-limiter/weir/internal/inboxtest"
)

func TestActionsFromTheCommandLine(t *testing.T) {
	in := inboxtest.Start(t, nil)
	s, token, file := shellFor(t, in.Server), in.Token("acme"), filepath.Join(t.TempDir(), "headers")
	s.prints("actions", "No actions")
	const claim = `{"idempotencyKey": "order/1", "action": "order", "lease": "1ms", "payload": {"n": 1}}`
	id := in.Call(token, "POST", "/v1/actions/claim", claim).Get("id").Str
	in.Await("/actions/"+id, "status", "unknown")
	in.Call(token, "POST", "/v1/actions/claim", claim).Has("decision", "reconcile")
	s.prints("actions --status review", id+" acme order order/1", "unknown lease_expired person 1")
	s.prints("status", "action "+id+" (order, tenant acme) is unknown after", "waits for a person to decide")
	s.prints("actions assign "+id+" --owner dana", "dana answers")
	s.prints("actions show "+id, `Payload {"n":1}`, "Owner dana", "no reconciler")
	s.fails("actions resolve "+id+" succeeded --result {", "must be JSON")
	s.prints("actions resolve "+id+" succeeded --result 7", "is succeeded")
	s.prints("report --from 1h", "Actions claimed 1 now: 1 succeeded", "Duplicate side effects blocked 1", "Unknown outcomes of actions 1")
	s.fails("report --from yesterday", "from must be a time")

	if err := os.WriteFile(file, []byte("\ufeffX-Key: a:b\r\n\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	s.prints("reconcilers set a/b "+in.Target.URL+" --delay 1m --headers-file "+file, "a/b is reconciled")
	s.prints("reconcilers", "1m 30s X-Key")
	s.prints("reconcilers delete a/b", "Deleted")

	in.Source("import", "")
	in.Call(token, "POST", "/v1/batches?source=import&partitionSize=2", "1\n2\n3\n").Want(200)
	in.Count("status=completed", 2)
	s.prints("batches", "completed 3 of 3 2 completed")
}
