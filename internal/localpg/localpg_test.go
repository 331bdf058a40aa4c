package localpg

import (
	"bufio"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weir-limiter/weir/internal/child"
)

var fast = Options{Settings: map[string]string{"fsync": "off"}}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, dir string) *Server {
	t.Helper()
	s, err := Start(t.Context(), dir, fast)
	must(t, err)
	t.Cleanup(func() { _ = s.Stop() })
	return s
}

// query runs statements and returns the first value that the last one gives.
func query(t *testing.T, url, sql string) string {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), url)
	must(t, err)
	defer func() { _ = conn.Close(t.Context()) }()
	results, err := conn.Exec(t.Context(), sql).ReadAll()
	must(t, err)
	return string(results[len(results)-1].Rows[0][0])
}

func wantValue(t *testing.T, url, sql, want string) {
	t.Helper()
	if got := query(t, url, sql); got != want {
		t.Errorf("%s: want %q, got %q", sql, want, got)
	}
}

const keep = `CREATE TABLE kept AS SELECT 'Zürich' AS city; TABLE kept`

func TestDataSurvivesARestartInALongPrivatePath(t *testing.T) {
	t.Parallel()
	private := filepath.Join(t.TempDir(), "private")
	must(t, os.Mkdir(private, 0o700))
	dir := filepath.Join(private, strings.Repeat("long name ", 20), "it's hère")
	s := start(t, dir)
	query(t, s.URL, keep)
	must(t, s.Stop())
	must(t, s.Stop())
	wantValue(t, start(t, dir).URL, `SELECT upper(city) FROM kept`, "ZÜRICH")
	if info, err := os.Stat(private); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("want the folder above left at 0700, got %v, %v", info, err)
	}
}

func TestOnlyItsParentGetsIn(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := start(t, dir)
	wantValue(t, s.URL, `SHOW listen_addresses`, "127.0.0.1")
	wantValue(t, s.URL, `SHOW unix_socket_directories`, "")
	guess, err := url.Parse(s.URL)
	must(t, err)
	guess.User = url.UserPassword(superuser, "weir")
	_, err = pgx.Connect(t.Context(), guess.String())
	if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.Code != "28P01" {
		t.Errorf("want a wrong password refused, got %v", err)
	}
	if group, err := syscall.Getpgid(s.Pid()); err != nil || group == syscall.Getpgrp() {
		t.Errorf("want a process group that Ctrl-C does not reach, got %d, %v", group, err)
	}
	if _, err := Start(t.Context(), dir, fast); !errors.Is(err, ErrInUse) {
		t.Errorf("second start: want ErrInUse, got %v", err)
	}
	wantValue(t, s.URL, `SELECT 'still up'`, "still up")
}

func TestAKilledParentDoesNotBlockTheNextStart(t *testing.T) {
	const variable = "LOCALPG_TEST_PARENT_DIR"
	if dir := os.Getenv(variable); dir != "" {
		s := start(t, dir)
		fmt.Println(s.URL)
		<-s.Done()
		return
	}
	t.Parallel()
	dir := t.TempDir()
	cmd := exec.Command(os.Args[0], "-test.run", t.Name())
	cmd.Env = append(os.Environ(), variable+"="+dir)
	output, err := cmd.StdoutPipe()
	must(t, err)
	parent, err := child.Start(cmd, syscall.SIGKILL)
	must(t, err)
	defer parent.Signal(syscall.SIGKILL)
	line, err := bufio.NewReader(output).ReadString('\n')
	must(t, err)
	query(t, strings.TrimSpace(line), keep)
	parent.Signal(syscall.SIGKILL)
	<-parent.Done()
	wantValue(t, start(t, dir).URL, `TABLE kept`, "Zürich")
}

func TestAServerThatOutlivedItsParentIsReplaced(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	orphan := start(t, dir)
	query(t, orphan.URL, keep)
	must(t, os.Remove(filepath.Join(dir, "postgres.lock"))) // frees the directory, as the parent's death would
	wantValue(t, start(t, dir).URL, `TABLE kept`, "Zürich")
	<-orphan.Done()
}

func TestAStalePidFileNeitherBlocksNorHarmsItsNewHolder(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must(t, start(t, dir).Stop())
	runner, err := accountFor(filepath.Join(dir, "postgres"))
	must(t, err)
	stranger, err := child.Start(runner.command(t.Context(), "/bin/sleep", "600"), syscall.SIGKILL)
	must(t, err)
	stale := fmt.Sprintf("%d\n%s\n0\n0\n", stranger.Pid(), dir)
	must(t, os.WriteFile(filepath.Join(dir, "postgres", "data", "postmaster.pid"), []byte(stale), 0o600))
	start(t, dir)
	if stranger.Exited() {
		t.Errorf("want the unrelated process left alone, got %v", stranger.Wait())
	}
}

func TestAFailedStartSaysWhyAndFreesTheDirectory(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must(t, os.MkdirAll(filepath.Join(dir, "postgres.new", "data", "left by an interrupted start"), 0o700))
	_, err := Start(t.Context(), dir, Options{Settings: map[string]string{"fsync": "off", "max_connections": "many"}})
	if err == nil || !strings.Contains(err.Error(), "max_connections") {
		t.Errorf("want an error that names the setting, got %v", err)
	}
	must(t, start(t, dir).Stop())
	must(t, os.WriteFile(filepath.Join(dir, "postgres", "data", "PG_VERSION"), []byte("99\n"), 0o600))
	if _, err := Start(t.Context(), dir, fast); err == nil || !strings.Contains(err.Error(), "Postgres 99") {
		t.Errorf("want an error that names the data's version, got %v", err)
	}
}
