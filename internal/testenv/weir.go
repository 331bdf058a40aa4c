package testenv

import (
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// The tokens that StartWeir sets.
const (
	HookToken  = "test-hook-token-0123456789"
	AdminToken = "test-admin-token-0123456789"
)

var build = sync.OnceValues(func() (string, error) {
	output, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/weir-limiter/weir").Output()
	if err != nil {
		return "", fmt.Errorf("find Weir's source: %w", err)
	}
	root, binary := strings.TrimSpace(string(output)), filepath.Join(sharedDir, "weir")
	args := []string{"build", "-buildvcs=false", "-o", binary}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	cmd := exec.Command("go", append(args, "./cmd/weir")...)
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build weir: %w\n%s", err, output)
	}
	// go test reuses a result until a file that the test opened changes. The walk tells it that the source counts.
	return binary, filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "node_modules") {
			return fs.SkipDir
		}
		return err
	})
})

// Binary returns the path of the weir command, built once per test binary, with the race detector if the tests have it.
func Binary(t testing.TB) string {
	t.Helper()
	requireMain(t)
	path, err := build()
	must(t, err)
	return path
}

// Weir is a `weir serve` process. Its log is printed if the test fails.
type Weir struct {
	// URL has no trailing slash, and stays the same across restarts.
	URL string
	// Pid is the id of the latest process.
	Pid int
	// Env is the whole environment of the next Start.
	Env map[string]string

	program *program
}

// StartWeir runs `weir serve` and waits until it is ready. The settings in env, which must name the stores, are added
// to a free loopback port, HookToken and AdminToken. Nothing comes from the test's own environment.
func StartWeir(t testing.TB, env map[string]string) *Weir {
	t.Helper()
	w := &Weir{Env: map[string]string{"WEIR_LISTEN": FreeAddr(t), "WEIR_HOOK_TOKEN": HookToken, "WEIR_ADMIN_TOKEN": AdminToken}}
	maps.Copy(w.Env, env)
	w.URL = "http://" + w.Env["WEIR_LISTEN"]
	w.program = newProgram(t, "Weir at "+w.URL)
	w.Start()
	return w
}

// Start runs Weir again after Stop or Kill, on the same port, and waits until it is ready.
func (w *Weir) Start() {
	t := w.program.t
	t.Helper()
	cmd := exec.Command(Binary(t), "serve")
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	for name, value := range w.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	w.program.start(cmd, func() error {
		status, body, err := send(http.MethodGet, w.URL+"/readyz", "", nil)
		if err == nil && status != http.StatusOK {
			return fmt.Errorf("/readyz answered %d %s", status, body)
		}
		return err
	})
	w.Pid = w.program.process.Pid()
}

// Stop sends SIGTERM, waits for the exit, and returns an error unless the status was 0.
func (w *Weir) Stop() error {
	w.program.t.Helper()
	process := w.program.process
	process.Signal(syscall.SIGTERM)
	select {
	case <-process.Done():
	case <-time.After(patience):
		process.Signal(syscall.SIGQUIT) // puts every goroutine's stack in the log
		<-process.Done()
		w.program.t.Fatalf("Weir still ran %s after SIGTERM", patience)
	}
	return process.Wait()
}

// Kill ends Weir without letting it flush.
func (w *Weir) Kill() { w.program.kill() }

// Logs is all that Weir has printed, across restarts.
func (w *Weir) Logs() string { return w.program.logs() }
