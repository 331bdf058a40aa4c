//go:build n8n

// Package n8ntest runs real n8n for tests: any installed version, as one process or in queue mode, on Postgres and
// Redis from testenv. `make test-n8n` installs n8n and runs them. A package that uses it has the build tag n8n and
//
//	func TestMain(m *testing.M) { n8ntest.Main(m) }
package n8ntest

import (
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir-limiter/weir/internal/testenv"
)

// The versions that `make test-n8n` installs. n8n 2.40 changed when the hook is called and what a rejection does.
const (
	New = "2.41.1"
	Old = "2.36.8"
)

// patience bounds every wait on n8n, which is slow to start on a busy machine.
const patience = 5 * time.Minute

// Options say which n8n to start.
type Options struct {
	// Version is New, Old, or another that is installed beside them.
	Version string
	// Queue starts a main, a webhook and a worker process in place of one.
	Queue bool
	// Env is added to the environment of every process. HookEnv gives the part that loads Weir's hook.
	Env map[string]string
}

// N8N is a running n8n with its owner set up. Its logs are printed if the test fails.
type N8N struct {
	// URL is the main process. It and WebhookURL stay the same across restarts, and have no trailing slash.
	URL string
	// WebhookURL is the process that takes webhooks: the main one, unless in queue mode.
	WebhookURL string
	Owner      *User
	// Env is what every process gets at the next Start.
	Env map[string]string

	processes []*process
}

// HookEnv saves what `weir hook` prints, and returns the settings that load it and point it at weirURL.
func HookEnv(t testing.TB, weirURL string) map[string]string {
	t.Helper()
	source, err := exec.Command(testenv.Binary(t), "hook").Output()
	must(t, err)
	path := filepath.Join(t.TempDir(), "weir-hook.cjs")
	must(t, os.WriteFile(path, source, 0o600))
	return map[string]string{"EXTERNAL_HOOK_FILES": path, "WEIR_URL": weirURL, "WEIR_HOOK_TOKEN": testenv.HookToken}
}

// Start runs n8n on a new database until the test ends.
func Start(t testing.TB, options Options) *N8N {
	t.Helper()
	env := baseEnv(t)
	n := &N8N{Env: env}
	if options.Version != Old { // which would take a polled run for a resumed one, and hide it from the hook
		env["N8N_POLLER_DURABLE_CURSORS_ENABLED"], env["N8N_SCHEDULER_ENABLED"], env["N8N_SCHEDULER_POLL_TRIGGERS_ENABLED"] = "true", "true", "true"
	}
	commands := []string{"start"}
	if options.Queue {
		commands = append(commands, "webhook", "worker")
		env["EXECUTIONS_MODE"], env["QUEUE_HEALTH_CHECK_ACTIVE"] = "queue", "true"
		env["QUEUE_BULL_REDIS_HOST"], env["QUEUE_BULL_REDIS_PORT"], _ = net.SplitHostPort(testenv.NewRedis(t).Addr)
	}
	for _, command := range commands {
		p := newProcess(t, options.Version, command, env)
		n.processes = append(n.processes, p)
		if command != "worker" {
			n.WebhookURL = p.url
		}
	}
	n.URL = n.processes[0].url
	env["N8N_WEBHOOK_URL"] = n.WebhookURL
	maps.Copy(env, options.Env)
	n.Start(t)
	n.Owner = n.signUp(t, "owner", "/rest/owner/setup", object{"email": "owner@example.com"})
	return n
}

// Start runs n8n again after Stop or Kill, with the same ports and data, and waits until it is ready.
func (n *N8N) Start(t testing.TB) {
	t.Helper()
	// The main process migrates the database, so it goes first.
	for _, group := range [][]*process{n.processes[:1], n.processes[1:]} {
		for _, p := range group {
			p.start(t)
		}
		for _, p := range group {
			p.awaitReady(t)
		}
	}
}

// Stop sends SIGTERM to every process, and fails the test unless each exits with status 0.
func (n *N8N) Stop(t testing.TB) {
	t.Helper()
	for _, p := range n.processes {
		if err := p.stop(t); err != nil {
			t.Errorf("n8n %s after SIGTERM: want status 0, got %v", p.command, err)
		}
	}
}

// Kill ends every process at once, as a crash would.
func (n *N8N) Kill() {
	for _, p := range n.processes {
		p.kill()
	}
}

// ReplaceWorker kills the worker of queue mode, calls between, and starts another that has none of its files.
func (n *N8N) ReplaceWorker(t testing.TB, between func()) {
	t.Helper()
	old := n.processes[len(n.processes)-1]
	old.kill()
	between()
	must(t, os.RemoveAll(filepath.Join(old.home, ".n8n")))
	old.start(t)
	old.awaitReady(t)
}

// Restart is Stop and then Start.
func (n *N8N) Restart(t testing.TB) {
	t.Helper()
	n.Stop(t)
	n.Start(t)
}

// Logs is all that the processes have printed, across restarts.
func (n *N8N) Logs() string {
	var all strings.Builder
	for _, p := range n.processes {
		all.WriteString(p.logs())
	}
	return all.String()
}

// Webhook posts to a workflow's OnWebhook path. While n8n answers 404, as it does until a newly published workflow
// is registered, nothing has run and it tries again. Any goroutine may call.
func (n *N8N) Webhook(t testing.TB, path string) Reply {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		reply, err := Send(http.MethodPost, n.WebhookURL+"/webhook/"+path)
		if err != nil {
			t.Errorf("webhook %s: %v", path, err)
		}
		if reply.Status != http.StatusNotFound || time.Now().After(deadline) {
			return reply
		}
	}
}

func baseEnv(t testing.TB) map[string]string {
	database, err := url.Parse(testenv.Database(t))
	must(t, err)
	secret, _ := database.User.Password()
	env := map[string]string{
		"DB_TYPE": "postgresdb", "DB_POSTGRESDB_HOST": database.Hostname(), "DB_POSTGRESDB_PORT": database.Port(),
		"DB_POSTGRESDB_DATABASE": database.Path[1:], "DB_POSTGRESDB_USER": database.User.Username(), "DB_POSTGRESDB_PASSWORD": secret,
		// On a busy machine, a burst can queue n8n's own queries for longer than it waits by default.
		"DB_PING_TIMEOUT_MS": "120000", "DB_POSTGRESDB_CONNECTION_TIMEOUT": "120000",

		"NODE_ENV": "production", "N8N_ENCRYPTION_KEY": "only-for-tests",
		"N8N_LISTEN_ADDRESS": "127.0.0.1", "N8N_WORKER_SERVER_ADDRESS": "127.0.0.1",
		// These modules, and most of the features below, call home.
		"N8N_DISABLED_MODULES": "mcp-registry,community-packages,instance-ai,chat-hub",
	}
	for feature := range strings.FieldsSeq(`DIAGNOSTICS_ENABLED VERSION_NOTIFICATIONS_ENABLED VERSION_NOTIFICATIONS_WHATS_NEW_ENABLED
		TEMPLATES_ENABLED LICENSE_AUTO_RENEW_ENABLED LICENSE_DETACH_FLOATING_ON_SHUTDOWN COMMUNITY_PACKAGES_ENABLED
		VERIFIED_PACKAGES_ENABLED UNVERIFIED_PACKAGES_ENABLED DYNAMIC_BANNERS_ENABLED HIRING_BANNER_ENABLED
		PERSONALIZATION_ENABLED AI_GATEWAY_ENABLED PYTHON_ENABLED SECURE_COOKIE`) {
		env["N8N_"+feature] = "false"
	}
	return env
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
