package dev_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weir-limiter/weir/internal/child"
	"github.com/weir-limiter/weir/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// running is a `weir dev` process.
type running struct {
	*child.Process
	url string
	// commands are the three that it says to paste.
	commands []string
	link     string
}

// start runs `weir dev` in dir, and waits for what it prints once it serves.
func start(t *testing.T, dir string) running {
	t.Helper()
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	must(t, err)
	defer func() { _ = output.Close() }()
	addr := testenv.FreeAddr(t)
	cmd := exec.Command(testenv.Binary(t), "dev", "--data", "it's data")
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, output, output
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), "WEIR_LISTEN=" + addr, "WEIR_DECISION_TIMEOUT=1m"}
	process, err := child.Start(cmd, syscall.SIGKILL)
	must(t, err)
	t.Cleanup(func() {
		process.Signal(syscall.SIGTERM)
		<-process.Done()
	})
	r := running{Process: process, url: "http://" + addr}
	testenv.Eventually(t, func() error {
		text, _ := os.ReadFile(output.Name())
		match := regexp.MustCompile(`\n\n  (.+)\n  (.+)\n  (.+)\n\n.+\n\n  (.+)\n`).FindStringSubmatch(string(text))
		if process.Exited() {
			t.Fatalf("weir dev exited: %s", text)
		} else if match == nil {
			return fmt.Errorf("want three commands and a link, got %s", text)
		}
		r.commands, r.link = match[1:4], match[4]
		return nil
	})
	return r
}

// paste runs commands in a new shell in another directory, and wants each text in what they print, in order.
func paste(t *testing.T, commands []string, want ...string) {
	t.Helper()
	shell := exec.Command("sh", "-ec", strings.Join(commands, "\n"))
	shell.Dir, shell.Env = "/", []string{"PATH=" + os.Getenv("PATH")}
	got, err := shell.CombinedOutput()
	rest := string(got)
	for _, text := range want {
		var found bool
		if _, rest, found = strings.Cut(rest, text); !found || err != nil {
			t.Fatalf("want %q of %q, got %s and %v", text, commands, got, err)
		}
	}
}

// awaitFlush returns once a flush that began after the call has finished.
func (r running) awaitFlush(t *testing.T) {
	t.Helper()
	called := time.Now()
	testenv.Eventually(t, func() error {
		waited := time.Since(called).Seconds()
		var metrics []byte
		testenv.Call(t, http.MethodGet, r.url+"/metrics", "", nil, &metrics)
		_, text, _ := strings.Cut(string(metrics), "\nweir_flush_lag_seconds ")
		text, _, _ = strings.Cut(text, "\n")
		if lag, err := strconv.ParseFloat(text, 64); err != nil || lag >= waited {
			return fmt.Errorf("want a flush lag under %f s, got %q", waited, text)
		}
		return nil
	})
}

func TestLimitsCountsAndTokensSurviveAStopAndAKill(t *testing.T) {
	testenv.Need(t, "curl")
	dir := t.TempDir()
	weir := start(t, dir)
	paste(t, weir.commands, `"counted":true`, "demo: weekly 1", `"reason":"limit_reached"`)
	paste(t, []string{"curl -sL -b '' '" + weir.link + "'"}, "<h1>Overview</h1>", "/console/projects/demo")
	tokens := readTokens(t, dir)
	weir.Signal(syscall.SIGINT)
	must(t, weir.Wait())

	weir = start(t, dir)
	run, raise := weir.commands[0], strings.Replace(weir.commands[1], "--weekly 1", "--weekly 2", 1)
	paste(t, []string{run, raise, run}, "limit 1, used 1", "demo: weekly 2", `"counted":true`)
	weir.awaitFlush(t)
	weir.Signal(syscall.SIGKILL)
	<-weir.Done()

	weir = start(t, dir)
	paste(t, weir.commands[:1], "limit 2, used 2")
	if got := readTokens(t, dir); got != tokens {
		t.Errorf("want the tokens of the first start, %q, got %q", tokens, got)
	}
}

func readTokens(t *testing.T, dir string) string {
	t.Helper()
	exports, err := os.ReadFile(filepath.Join(dir, "it's data", "env"))
	must(t, err)
	_, tokens, _ := strings.Cut(string(exports), "\n") // the first line is the URL
	return tokens
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
