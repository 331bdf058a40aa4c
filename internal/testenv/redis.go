package testenv

import (
	"bufio"
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// Redis is a real redis-server of one test's own. WEIR_TEST_REDIS_SERVER names another program, such as valkey-server.
type Redis struct {
	// URL is the server as REDIS_URL takes it.
	URL string
	// Addr is the host and port.
	Addr string
	// Dir is where the server keeps snapshots and its append-only file.
	Dir string
	// Client is for the test to look at the server and change it.
	Client *redis.Client

	program *program
	command []string
}

// NewRedis starts a server. It keeps nothing on disk unless args, such as "--appendonly", "yes", say so.
func NewRedis(t testing.TB, args ...string) *Redis {
	t.Helper()
	// By default a cluster node takes its port plus 10,000, which nothing has reserved.
	return startRedis(t, []string{"--save", "", "--appendonly", "no", "--cluster-port", strconv.Itoa(FreePort(t))}, args)
}

// NewSentinel starts a Sentinel on a configuration file, which it rewrites.
func NewSentinel(t testing.TB, config string) *Redis {
	t.Helper()
	return startRedis(t, []string{config, "--sentinel"}, nil)
}

func startRedis(t testing.TB, first, last []string) *Redis {
	t.Helper()
	path := Need(t, cmp.Or(os.Getenv("WEIR_TEST_REDIS_SERVER"), "redis-server"))
	port := FreePort(t)
	r := &Redis{URL: "redis://" + loopback(port), Addr: loopback(port), Dir: t.TempDir()}
	r.program = newProgram(t, "Redis at "+r.Addr)
	r.command = slices.Concat([]string{path}, first, []string{"--bind", "127.0.0.1", "--port", strconv.Itoa(port), "--dir", r.Dir}, last)
	r.Start()
	r.Client = redis.NewClient(&redis.Options{Addr: r.Addr, ReadTimeout: patience, ContextTimeoutEnabled: true})
	t.Cleanup(func() { _ = r.Client.Close() })
	return r
}

// Start runs the server again after Kill, with the same port and directory, and waits until it has loaded its data.
func (r *Redis) Start() {
	r.program.t.Helper()
	r.program.start(exec.Command(r.command[0], r.command[1:]...), r.ping)
}

// Kill ends the server without letting it save.
func (r *Redis) Kill() { r.program.kill() }

// Freeze suspends the server. Connections stay open and get no answer.
func (r *Redis) Freeze() { suspend(r.program.t, r.program.process.Pid()) }

// Thaw undoes Freeze.
func (r *Redis) Thaw() { r.program.process.Signal(syscall.SIGCONT) }

// ping goes around Client, which logs each failed dial and then backs off. A demand for a password counts as ready.
func (r *Redis) ping() error {
	conn, err := net.Dial("tcp", r.Addr)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(patience))
	if _, err := conn.Write([]byte("PING\r\n")); err != nil {
		return err
	}
	reply, err := bufio.NewReader(conn).ReadString('\n')
	if strings.HasPrefix(reply, "-LOADING") {
		return fmt.Errorf("PING got %q", reply)
	}
	return err
}
