package main

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir-limiter/weir/internal/apitest"
)

func TestAnAdminsTasksEachHaveACommand(t *testing.T) {
	t.Parallel()
	s := apitest.Start(t, nil)
	sh := shellFor(t, s)
	s.Hook("PUT", "/directory", `{"projects": [{"id": "p", "name": "Pat", "type": "personal"}], "workflows": [{"id": "w", "name": "Sync", "projectId": "p"}]}`).Want(204)
	sh.prints("defaults set personal --yearly 500", "personal: yearly 500 (hard_stop)")
	sh.prints("defaults", "team: no default")
	s.Hook("POST", "/admit", `{"projectId": "p", "workflowId": "w", "cost": 777}`).Want(429)
	sh.prints("usage p --period weekly", "REJECTED", "777")
	sh.prints("usage p --csv", ",0,777,0")
	sh.prints("workflows p", "Sync", "777")
	year := strconv.Itoa(time.Now().Year() + 2)
	sh.prints("top-ups add p --runs 2000 --period "+year, "Top-up 1: p gets 2000 more in "+year)
	sh.prints("top-ups list p", year, "admin token")
	sh.prints("top-ups remove p 1", "removed")
	sh.prints("protected add w", "is protected")
	sh.prints("protected", "WORKFLOW w")
	sh.prints("protected remove w", "no longer")
	sh.prints("enforcement monitor", "none is stopped")
	sh.prints("enforcement", "monitor")
	sh.fails("enforcement on", "enforce, monitor or off")
	s.Hook("POST", "/heartbeat", `{"process": "one", "role": "main", "n8nVersion": "9.0.0"}`).Want(204)
	sh.prints("processes", "9.0.0", "live")
	sh.prints("processes forget one", "Forgotten")

	file := filepath.Join(t.TempDir(), "limits.csv")
	save := func(text string) {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	save("id;weekly\np;1.500\n")
	sh.fails("limits import "+file, "nothing was imported")
	save("id;weekly\np;1500\n")
	sh.prints("limits import --dry-run "+file, "default: yearly 500", "weekly 1500, yearly 500", "1 project would change")
	sh.prints("limits import "+file, "1 project changed")
	sh.prints("limits export", "p,Pat,personal,,1500,,500,hard_stop,")
	sh.prints("audit --target p", "admin token", "weekly null → 1500")
	sh.prints("defaults clear personal", "personal: no default")
	sh.prints("prune", "Pruned 0 rows")
}

func TestATopUpSaysWhatItDoesNotRaise(t *testing.T) {
	t.Parallel()
	s := apitest.Start(t, nil)
	sh := shellFor(t, s)
	s.Hook("PUT", "/directory", `{"projects": [{"id": "p", "name": "Pat", "type": "personal"}]}`).Want(204)
	add := "top-ups add p --runs 2000 --period " + strconv.Itoa(time.Now().Year()+2) + "-W02"
	sh.prints("limits set p --daily 10", "daily 10")
	sh.prints(add, "daily limit of 10 still applies", "no weekly or longer limit")
	sh.prints("limits set p --daily none --weekly 10", "weekly 10")
	if output, err := sh.run(strings.Fields(add)...); err != nil || strings.Contains(output, "limit") {
		t.Errorf("a top-up that works in full got %v and:\n%s", err, output)
	}
}
