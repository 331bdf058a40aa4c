package main

import (
	"bytes"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/weir-limiter/weir/internal/apitest"
	"github.com/weir-limiter/weir/internal/config"
	"github.com/weir-limiter/weir/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// shell runs commands with these settings.
type shell struct {
	t   *testing.T
	env map[string]string
}

func shellFor(t *testing.T, s *apitest.Server) shell {
	env := maps.Clone(s.Env)
	env["WEIR_URL"] = s.URL
	return shell{t, env}
}

// run returns all that a command printed, and its error.
func (s shell) run(args ...string) (string, error) {
	var output bytes.Buffer
	command, err := newParser().Parse(args)
	if err == nil {
		env := &config.Env{Get: func(name string) string { return s.env[name] }}
		err = command.Run(&app{s.t.Context(), env, &output, &output, slog.New(slog.NewTextHandler(&output, nil))})
	}
	return output.String(), err
}

// prints runs a command line, which must succeed and print each of the texts, however it spaces them.
func (s shell) prints(line string, texts ...string) {
	s.t.Helper()
	output, err := s.run(strings.Fields(line)...)
	for _, text := range texts {
		if err != nil || !strings.Contains(strings.Join(strings.Fields(output), " "), text) {
			s.t.Errorf("weir %s: want %q, got %v and:\n%s", line, text, err, output)
		}
	}
}

func (s shell) fails(line, message string) {
	s.t.Helper()
	if _, err := s.run(strings.Fields(line)...); err == nil || !strings.Contains(err.Error(), message) {
		s.t.Errorf("weir %s: want an error with %q, got %v", line, message, err)
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	for _, command := range newParser().Model.Leaves(true) {
		if command.Type == kong.CommandNode && (!strings.Contains(command.Detail, "Example") || !strings.Contains(command.Detail, "weir ")) {
			t.Errorf("the help of %s has no example", command.FullPath())
		}
	}
}

func TestCommandsThatNeedNothing(t *testing.T) {
	s := shell{t, map[string]string{}}
	s.prints("periods --at 2027-01-04T06:59:59Z --json", `"weekly":{"period":"2026-W53","resetsAt":"2027-01-04T07:00:00Z"}`)
	s.prints("periods --at 2027-01-04T07:00:00Z", "weekly 2027-W01 2027-01-11T07:00:00Z Mon 2027-01-11 00:00")
	s.fails("periods --at tomorrow", "--at must be")
	s.prints("version", "weir ")
	s.env["RATE_LIMIT_TIMEZONE"] = "Mars/Olympus"
	s.prints("periods", "level=ERROR", "Mars/Olympus", "IN America/Vancouver")
	if hook, _ := s.run("hook"); !strings.Contains(hook, "preExecute") {
		t.Error("weir hook does not print the hook")
	}
}

func TestABadSettingStopsTheStartAndIsNamed(t *testing.T) {
	short := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(short, []byte("hunter2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ name, value, message string }{
		{"CUSTOM_DATABASE_URL", "", "CUSTOM_DATABASE_URL is required"},
		{"CUSTOM_DATABASE_URL", "mysql://u:hunter2@h", "CUSTOM_DATABASE_URL is not a Postgres URL"},
		{"REDIS_URL", "http://:hunter2@h", "REDIS_URL must start with"},
		{"REDIS_URL", "redis://:hunter2@h:port", "REDIS_URL is not a URL"},
		{"WEIR_HOOK_TOKEN", testenv.HookToken + ",hunter2", "WEIR_HOOK_TOKEN must be"},
		{"WEIR_HOOK_TOKEN", testenv.AdminToken, "WEIR_HOOK_TOKEN must differ"},
		{"WEIR_ADMIN_TOKEN_FILE", short, "WEIR_ADMIN_TOKEN must be"},
		{"WEIR_ADMIN_TOKEN_FILE", short + "-missing", "WEIR_ADMIN_TOKEN_FILE cannot be read"},
		{"WEIR_FLUSH_INTERVAL", "500ms", "WEIR_FLUSH_INTERVAL must be"},
		{"WEIR_DECISION_TIMEOUT", "500", "WEIR_DECISION_TIMEOUT must be"},
		{"WEIR_LISTEN", "nonsense", "WEIR_LISTEN cannot be used"},
	} {
		env := map[string]string{
			"CUSTOM_DATABASE_URL": "postgres://" + testenv.FreeAddr(t), "REDIS_URL": "redis://" + testenv.FreeAddr(t), "WEIR_LISTEN": "127.0.0.1:0",
			"WEIR_HOOK_TOKEN": testenv.HookToken, "WEIR_ADMIN_TOKEN": testenv.AdminToken,
		}
		env[strings.TrimSuffix(c.name, "_FILE")] = ""
		env[c.name] = c.value
		output, err := shell{t, env}.run("serve")
		if err == nil || !strings.HasPrefix(err.Error(), c.message) || strings.Contains(err.Error(), "hunter2") || output != "" {
			t.Errorf("%s=%s: want only %q, got %v and %q", c.name, c.value, c.message, err, output)
		}
	}
}

func TestLimitsAreSetAndListed(t *testing.T) {
	t.Parallel()
	server := apitest.Start(t, nil)
	s := shellFor(t, server)
	s.prints("projects", "No projects")
	server.Hook("PUT", "/directory", `{"projects":[{"id":"a/b","name":"Red\u001b[31m\ttext","type":"team","workflowCount":3}]}`).Want(204)
	server.Hook("POST", "/admit", `{"projectId":"a/b"}`)
	s.prints("limits set a/b --weekly 5 --yearly 100 --stop soft --comment Pilot", "a/b: weekly 5, yearly 100 (soft_stop)")
	s.prints("limits set a/b --yearly none --daily 2", "a/b: daily 2, weekly 5 (soft_stop)")
	s.prints("projects", "a/b Red [31m text team 3 soft_stop 1 / 2 1 / 5 1 / -")
	s.prints("projects --json --search red", `"lastAdminComment":"Pilot"`)
	s.prints("limits clear a/b", "no limits of its own")
	s.prints("status", "postgres: up", "Flush lag", "America/Vancouver", "resets")
	s.fails("limits set a/b", "name something to set")
	s.fails("limits set a/b --weekly 5k", "--weekly must be a whole number")
	s.fails("limits set a/b --weekly 1000001", "weeklyRateLimit must be between")
	s.fails("limits set nobody --weekly 1", "Project not found")
	s.env["WEIR_ADMIN_TOKEN"] = testenv.HookToken
	s.fails("projects", "Forbidden")
	s.prints("status --ready", `"ready":true`)
	server.Stop()
	s.fails("status", "cannot reach Weir")
}

func TestOneShotJobsGoStraightToTheStores(t *testing.T) {
	t.Parallel()
	redis := testenv.NewRedis(t)
	s := shell{t, map[string]string{"CUSTOM_DATABASE_URL": testenv.Database(t), "REDIS_URL": redis.URL, "WEIR_FLUSH_INTERVAL": "1h"}}
	s.fails("flush", "run `weir migrate` first")
	s.prints("migrate", "up to date")
	s.prints("migrate", "Applied 0 migrations")
	server := apitest.Start(t, s.env)
	server.Hook("POST", "/admit", `{"projectId":"p","cost":3}`)
	s.prints("flush", "Flushed 1 project in")
	s.prints("flush", "Flushed 0 projects in")
	s.prints("rehydrate", "Loaded 0 of 1 project")
	s.prints("rehydrate --force", "Loaded 1 of 1 project")
	server.Hook("POST", "/admit", `{"projectId":"p"}`).Has("usage.yearly.used", "4")
	redis.Kill()
	s.fails("flush", "redis")
	s.fails("rehydrate", "redis")
	shellFor(t, server).fails("status", "redis is down")
}
