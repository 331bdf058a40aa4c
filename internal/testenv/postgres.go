package testenv

import (
	"context"
	"syscall"
	"testing"

	"github.com/weir-limiter/weir/internal/localpg"
)

// Postgres is a server of one test's own, with default durability, for tests that stop it or time it.
type Postgres struct {
	// URL connects to an empty database as its superuser. It stays the same across restarts.
	URL string
	// Addr is the host and port.
	Addr string
	// Bin is the directory of Postgres's programs, such as pg_dump.
	Bin string

	t      testing.TB
	dir    string
	port   int
	server *localpg.Server // nil while stopped
	frozen []int
}

// NewPostgres starts a server.
func NewPostgres(t testing.TB) *Postgres {
	t.Helper()
	p := &Postgres{t: t, dir: t.TempDir(), port: FreePort(t)}
	t.Cleanup(p.Stop)
	p.Start()
	return p
}

// Start runs the server again after Stop or Kill, with the same port and data, and waits until it takes queries.
func (p *Postgres) Start() {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	defer cancel()
	server, err := localpg.Start(ctx, p.dir, localpg.Options{Port: p.port, Settings: map[string]string{"max_connections": "300"}})
	must(p.t, err)
	p.server = server
	if p.URL == "" {
		p.URL, p.Addr, p.Bin = server.URL, server.Addr, server.Bin
	}
}

// Stop shuts the server down in good order.
func (p *Postgres) Stop() {
	p.t.Helper()
	if p.server == nil {
		return
	}
	p.Thaw()
	err := p.server.Stop()
	p.server = nil
	must(p.t, err)
}

// Kill ends every process of the server at once, as a crash of its machine would.
func (p *Postgres) Kill() {
	p.t.Helper()
	if p.server == nil {
		return
	}
	p.Freeze()
	p.release(syscall.SIGKILL)
	_ = p.server.Stop() // It reports the kill.
	p.server = nil
}

// Freeze suspends every process of the server. Connections stay open and get no answer.
func (p *Postgres) Freeze() {
	p.t.Helper()
	// The parent goes first, so that it forks nothing after its children are listed.
	parent := p.server.Pid()
	p.frozen = []int{parent}
	suspend(p.t, parent)
	for _, pid := range children(p.t, parent) {
		p.frozen = append(p.frozen, pid)
		suspend(p.t, pid)
	}
}

// Thaw undoes Freeze.
func (p *Postgres) Thaw() { p.release(syscall.SIGCONT) }

func (p *Postgres) release(sig syscall.Signal) {
	for _, pid := range p.frozen {
		_ = syscall.Kill(pid, sig)
	}
	p.frozen = nil
}
