// Package dev runs the service with no set-up: on miniredis, on a private Postgres, and with secrets that it makes.
package dev

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/alicebob/miniredis/v2"

	"github.com/weir-limiter/weir/api/console"
	"github.com/weir-limiter/weir/internal/config"
	"github.com/weir-limiter/weir/internal/localpg"
	"github.com/weir-limiter/weir/internal/service"
)

// secrets are generated once and kept in the directory, unless the environment sets them.
var secrets = []string{"WEIR_HOOK_TOKEN", "WEIR_ADMIN_TOKEN", "WEIR_ENCRYPTION_KEY"}

// Run serves until ctx ends, with its data in dir. Once it serves, started gets its URL,
// a file from which a shell can take that URL and the tokens, and a link that signs in to the console once.
func Run(ctx context.Context, dir string, getenv func(string) string, log *slog.Logger, started func(url, envFile, link string)) (err error) {
	// Another terminal may be in another directory.
	if dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	database, err := localpg.Start(ctx, dir, localpg.Options{})
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, database.Stop()) }()
	cache, password := miniredis.NewMiniRedis(), rand.Text()
	cache.ClockTTL(true)
	cache.RequireAuth(password)
	if err := cache.Start(); err != nil {
		return fmt.Errorf("start miniredis: %w", err)
	}
	defer cache.Close()

	own := map[string]string{
		"CUSTOM_DATABASE_URL": database.URL,
		"REDIS_URL":           "redis://:" + password + "@" + cache.Addr(),
		// Redis dies with this process, so a kill loses what is not flushed.
		"WEIR_FLUSH_INTERVAL": cmp.Or(getenv("WEIR_FLUSH_INTERVAL"), "1s"),
	}
	env := &config.Env{Get: func(name string) string { return cmp.Or(own[name], getenv(name)) }}
	for _, name := range secrets {
		if own[name] = env.Secret(name); own[name] == "" {
			if own[name], err = keptSecret(filepath.Join(dir, strings.ToLower(name))); err != nil {
				return err
			}
		}
	}
	return service.Run(ctx, env, log, func(addr net.Addr) {
		url := "http://" + reachable(addr.(*net.TCPAddr))
		exports := fmt.Sprintf("export WEIR_URL=%s\nexport WEIR_HOOK_TOKEN=%s\nexport WEIR_ADMIN_TOKEN=%s\n",
			Quote(url), Quote(config.List(own["WEIR_HOOK_TOKEN"])[0]), Quote(config.List(own["WEIR_ADMIN_TOKEN"])[0]))
		envFile := filepath.Join(dir, "env")
		if err := os.WriteFile(envFile, []byte(exports), 0o600); err != nil {
			log.Error("could not write the tokens for a shell", "error", err)
		}
		started(url, envFile, console.Link(url, config.List(own["WEIR_ADMIN_TOKEN"])[0]))
	})
}

func keptSecret(path string) (string, error) {
	secret, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		secret = []byte(rand.Text() + rand.Text())
		err = os.WriteFile(path, secret, 0o600)
	}
	return strings.TrimSpace(string(secret)), err
}

func reachable(addr *net.TCPAddr) string {
	if addr.IP.IsUnspecified() {
		return fmt.Sprintf("127.0.0.1:%d", addr.Port)
	}
	return addr.String()
}

var plainWord = regexp.MustCompile(`^[\w./:-]+$`)

// Quote makes text one word of a shell.
func Quote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
