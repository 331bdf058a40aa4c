//go:build n8n

package n8ntest

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weir-limiter/weir/internal/child"
	"github.com/weir-limiter/weir/internal/testenv"
)

// process is one n8n command, which may be started many times.
type process struct {
	command string
	url     string
	node    string
	script  string
	home    string
	own     []string          // its ports and folders
	shared  map[string]string // the settings of all processes
	running *child.Process
}

func newProcess(t testing.TB, version, command string, shared map[string]string) *process {
	t.Helper()
	cache, port := filepath.Join(os.Getenv("HOME"), ".cache", "weir"), testenv.FreePort(t)
	p := &process{
		command: command, url: fmt.Sprint("http://127.0.0.1:", port), home: t.TempDir(), shared: shared,
		node:   filepath.Join(cache, "node24", "bin", "node"),
		script: filepath.Join(cache, "n8n-"+version, "node_modules", "n8n", "bin", "n8n"),
	}
	if _, err := os.Stat(p.script); err != nil {
		t.Fatalf("%v; `make test-n8n` installs it", err)
	}
	if _, err := os.Stat(p.node); err != nil {
		p.node = testenv.Need(t, "node") // `make test-n8n` fetches none where the system's is Node 24.
	}
	p.own = []string{
		"HOME=" + p.home, "PATH=" + filepath.Dir(p.node) + ":" + os.Getenv("PATH"), fmt.Sprint("N8N_PORT=", port),
		fmt.Sprint("QUEUE_HEALTH_CHECK_PORT=", port), fmt.Sprint("N8N_RUNNERS_BROKER_PORT=", testenv.FreePort(t)),
	}
	t.Cleanup(func() {
		p.kill()
		if logs := p.logs(); t.Failed() {
			t.Logf("end of the log of n8n %s:\n%s", command, logs[max(0, len(logs)-8000):])
		}
	})
	return p
}

func (p *process) start(t testing.TB) {
	t.Helper()
	log, err := os.OpenFile(filepath.Join(p.home, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	must(t, err)
	defer func() { _ = log.Close() }()
	cmd := exec.Command(p.node, p.script, p.command)
	cmd.Dir, cmd.Stdout, cmd.Stderr = p.home, log, log
	cmd.Env = append(cmd.Env, p.own...)
	for name, value := range p.shared {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	p.running, err = child.Start(cmd, syscall.SIGKILL)
	must(t, err)
}

// awaitReady wants JSON as well as 200, since n8n answers 200 with a page of text while it migrates.
func (p *process) awaitReady(t testing.TB) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		reply, err := Send(http.MethodGet, p.url+"/healthz/readiness")
		switch {
		case reply.Status == http.StatusOK && strings.HasPrefix(reply.Body, "{"):
			return
		case p.running.Exited():
			t.Fatalf("n8n %s exited while starting: %v", p.command, p.running.Wait())
		case time.Now().After(deadline):
			t.Fatalf("n8n %s is not ready after %s: %d %s %v", p.command, patience, reply.Status, reply.Body, err)
		}
	}
}

// stop fails the test unless the process exits, and returns how it did.
func (p *process) stop(t testing.TB) (exit error) {
	t.Helper()
	p.running.Signal(syscall.SIGTERM)
	select {
	case <-p.running.Done():
		exit = p.running.Wait()
	case <-time.After(patience):
		t.Errorf("n8n %s still runs %s after SIGTERM", p.command, patience)
	}
	p.kill()
	return exit
}

// kill ends the process group, which holds n8n's task runner too.
func (p *process) kill() {
	if p.running != nil {
		_ = syscall.Kill(-p.running.Pid(), syscall.SIGKILL)
		<-p.running.Done()
		p.running = nil
	}
}

func (p *process) logs() string {
	text, _ := os.ReadFile(filepath.Join(p.home, "log"))
	return string(text)
}
