// Package localpg runs a private Postgres in a directory, for `weir dev` and for tests.
//
// The server listens on loopback only and asks for a generated password. The directory holds postgres/ (the data and
// the password), postgres.log and postgres.lock, and may hold other files too.
package localpg

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weir-limiter/weir/internal/child"
)

const (
	superuser    = "weir"
	pollInterval = 20 * time.Millisecond
	stopTimeout  = time.Minute
)

// ErrInUse means that another Server, in this process or another, runs in the directory.
var ErrInUse = errors.New("directory is in use by another running Weir")

// Options adjust a server. The zero value gives a free port and Postgres's default durability.
type Options struct {
	// Port is the port on 127.0.0.1. Zero picks a free one.
	Port int
	// Settings are Postgres's own, such as "max_connections". They hold for this start only.
	Settings map[string]string
}

// Server is a running Postgres.
type Server struct {
	// URL connects to the database "postgres" as its superuser. It holds the password.
	URL string
	// Addr is the host and port.
	Addr string
	// Bin is the directory of Postgres's programs.
	Bin string

	process *child.Process
	stop    func() error
}

// Start runs Postgres in dir, creating the directory and the database on first use, and returns once it takes
// queries. The context bounds the start only.
func Start(ctx context.Context, dir string, opts Options) (_ *Server, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("start Postgres: %w", err)
	}
	lock, err := os.OpenFile(filepath.Join(dir, "postgres.lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, fmt.Errorf("start Postgres: %w", err)
	}
	defer func() {
		if err != nil {
			unlock(lock)
			err = fmt.Errorf("start Postgres in %s: %w", dir, err)
		}
	}()
	if err := tryLock(lock); err != nil {
		return nil, err
	}
	c, err := openCluster(ctx, filepath.Join(dir, "postgres"), opts.Settings["fsync"] != "off")
	if err != nil {
		return nil, err
	}
	s, err := launch(ctx, c, filepath.Join(dir, "postgres.log"), opts)
	if err != nil {
		return nil, err
	}
	s.stop = sync.OnceValue(func() error {
		defer unlock(lock)
		return s.shutDown()
	})
	return s, nil
}

// Pid is the id of the server's main process.
func (s *Server) Pid() int { return s.process.Pid() }

// Done is closed once the server has exited, for whatever reason.
func (s *Server) Done() <-chan struct{} { return s.process.Done() }

// Stop disconnects clients, shuts the server down and frees the directory. It may be called again.
func (s *Server) Stop() error { return s.stop() }

func (s *Server) shutDown() error {
	s.process.Signal(syscall.SIGINT)
	giveUp := time.AfterFunc(stopTimeout, func() { s.process.Signal(syscall.SIGQUIT) })
	defer giveUp.Stop()
	if err := s.process.Wait(); err != nil {
		return fmt.Errorf("stop Postgres: %w", err)
	}
	return nil
}

func launch(ctx context.Context, c cluster, logPath string, opts Options) (*Server, error) {
	password, err := os.ReadFile(filepath.Join(c.dir, "password"))
	if err != nil {
		return nil, err
	}
	handle, err := c.claim(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { _ = handle.Close() }()
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	if opts.Port == 0 {
		if opts.Port, err = freePort(); err != nil {
			return nil, err
		}
	}

	port := strconv.Itoa(opts.Port)
	args := []string{"-D", c.pathForChild("data"), "-h", "127.0.0.1", "-p", port, "-k", ""}
	for name, value := range opts.Settings {
		args = append(args, "-c", name+"="+value)
	}
	cmd := c.command(ctx, handle, "postgres", args...)
	cmd.Stdout, cmd.Stderr = log, log
	// SIGQUIT ends every backend within seconds, whatever it is doing. The next start recovers from the WAL.
	process, err := child.Start(cmd, syscall.SIGQUIT)
	if err != nil {
		return nil, err
	}

	addr := net.JoinHostPort("127.0.0.1", port)
	location := url.URL{
		Scheme: "postgres", User: url.UserPassword(superuser, string(password)),
		Host: addr, Path: "postgres", RawQuery: "sslmode=disable",
	}
	s := &Server{URL: location.String(), Addr: addr, Bin: c.bin, process: process}
	if err := s.awaitReady(ctx); err != nil {
		_ = s.shutDown()
		output, _ := os.ReadFile(logPath)
		return nil, fmt.Errorf("%w: %s", err, strings.TrimSpace(string(output)))
	}
	return s, nil
}

func (s *Server) awaitReady(ctx context.Context) error {
	for {
		// The timeout is for a stranger on the port that accepts and stays silent.
		conn, err := pgconn.Connect(ctx, s.URL+"&connect_timeout=5")
		if err == nil {
			return conn.Close(ctx)
		}
		// Class 57 is "starting up" and its kin. Any other refusal, such as a changed password, will not pass.
		refusal, refused := errors.AsType[*pgconn.PgError](err)
		if refused && !strings.HasPrefix(refusal.Code, "57") {
			return refusal
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.Done():
			return errors.New("the server exited")
		case <-time.After(pollInterval):
		}
	}
}

func freePort() (int, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}
