package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/weir-limiter/weir/internal/child"
)

// program is a server that a test may start many times, with one log across its runs.
type program struct {
	t       testing.TB
	name    string
	logPath string
	process *child.Process
}

func newProgram(t testing.TB, name string) *program {
	p := &program{t: t, name: name, logPath: filepath.Join(t.TempDir(), "log")}
	t.Cleanup(func() {
		p.kill()
		if strings.Contains(p.logs(), "WARNING: DATA RACE") {
			t.Errorf("%s has a data race", name)
		}
		if t.Failed() {
			t.Logf("log of %s:\n%s", name, p.logs())
		}
	})
	return p
}

// start runs cmd and waits until ready returns nil.
func (p *program) start(cmd *exec.Cmd, ready func() error) {
	p.t.Helper()
	if p.running() {
		p.t.Fatalf("%s is already running", p.name)
	}
	log, err := os.OpenFile(p.logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	must(p.t, err)
	defer func() { _ = log.Close() }()
	cmd.Stdout, cmd.Stderr = log, log
	p.process, err = child.Start(cmd, syscall.SIGKILL)
	must(p.t, err)
	Eventually(p.t, func() error {
		if p.process.Exited() {
			p.t.Fatalf("%s exited while starting: %v", p.name, p.process.Wait())
		}
		return ready()
	})
}

func (p *program) running() bool { return p.process != nil && !p.process.Exited() }

func (p *program) kill() {
	if p.running() {
		p.process.Signal(syscall.SIGKILL)
		<-p.process.Done()
	}
}

func (p *program) logs() string {
	text, _ := os.ReadFile(p.logPath)
	return string(text)
}

// suspend returns once the process has stopped or gone, since a signal takes effect some time after it is sent.
func suspend(t testing.TB, pid int) {
	t.Helper()
	_ = syscall.Kill(pid, syscall.SIGSTOP)
	Eventually(t, func() error {
		if state := processState(pid); state != "" && !strings.ContainsAny(state, "TZ") {
			return fmt.Errorf("process %d is in state %s, not stopped", pid, state)
		}
		return nil
	})
}
