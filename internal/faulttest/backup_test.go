package faulttest

import (
	"bytes"
	"os"
	"os/exec"
	"testing"

	"github.com/weir-limiter/weir/limiter"
)

// follow runs the runbook's command that starts with prefix, in dir.
func (s *site) follow(dir, prefix string) {
	s.Helper()
	until(s, "the command has met no deadlock", func() bool {
		cmd := exec.Command("sh", "-c", documented(s.T, prefix))
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + s.postgres.Bin + ":" + os.Getenv("PATH"), "CUSTOM_DATABASE_URL=" + s.databaseURL}
		output, err := cmd.CombinedOutput()
		if err != nil && !bytes.Contains(output, []byte("deadlock")) {
			s.Fatalf("%s: %v\n%s", prefix, err, output)
		}
		return err == nil
	})
}

func TestBackupAndRestore(t *testing.T) {
	t.Parallel()
	s, dir := newSite(t, setup{ownPostgres: true}), t.TempDir()
	for _, project := range []string{"changed", "undone"} {
		s.limit(project, weekly(5))
		s.expect(0, project, 2, limiter.OK)
	}
	s.flushed()
	s.follow(dir, "pg_dump ")
	for _, project := range []string{"changed", "undone"} {
		for limit := range int64(5) {
			s.limit(project, weekly(100+limit))
		}
		s.expect(1, project, 1, limiter.OK)
	}
	s.flushed()
	s.follow(dir, "pg_restore ")
	s.holds("undone", 2)

	// Redis holds a later version of the policy than any that the dump knows.
	equal(t, "applied", s.limit("changed", weekly(4)), true)
	s.expect(1, "changed", 1, limiter.OK)
	s.expect(1, "changed", 1, limiter.LimitReached)

	s.command("rehydrate", "--force")
	s.holds("undone", 3)
	s.expect(1, "undone", 2, limiter.OK)
	s.expect(1, "undone", 1, limiter.LimitReached)

	// Under load, Redis's live segments give back what the restore takes away.
	l := s.load()
	s.follow(dir, "pg_dump ")
	l.await(&l.counted)
	s.flushed()
	s.follow(dir, "pg_restore ")
	s.command("rehydrate", "--force")
	l.await(&l.counted)
	l.audit(limitsKept)

	// Both stores are lost, and the dump goes into a new database.
	s.flushed()
	s.follow(dir, "pg_dump ")
	for _, replica := range s.replicas {
		replica.Kill()
	}
	s.sql(`DROP SCHEMA public CASCADE; CREATE SCHEMA public`)
	must(t, s.redis.Client.FlushAll(t.Context()).Err())
	s.follow(dir, "pg_restore ")
	s.replicas[0].Start()
	equal(t, "usage", s.expect(0, "undone", 1, limiter.LimitReached).Usage[limiter.Weekly].Used, 5)
}
