package localpg

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const oldestMajor = 15

// ErrNotInstalled means that no usable Postgres server was found.
var ErrNotInstalled = errors.New("no Postgres 15 or later is installed: run `make postgres` in Weir's checkout, " +
	"or `apt-get install postgresql`, or `brew install postgresql@17`")

var majorPattern = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// ToolsDir is where the Makefile puts the programs that it fetches. Root's are outside its home, so that the
// account that runs Postgres can reach them.
func ToolsDir() string {
	if os.Geteuid() == 0 {
		return "/var/cache/weir/tools/bin"
	}
	return filepath.Join(os.Getenv("HOME"), ".cache", "weir", "tools", "bin")
}

// Bin returns the directory of the programs that a new server would use, or ErrNotInstalled.
func Bin(ctx context.Context) (string, error) {
	runner, err := accountFor("")
	if err != nil {
		return "", err
	}
	return findPrograms(ctx, runner, "")
}

// findPrograms returns the first directory with a server that runner can run, of the given major version if any.
func findPrograms(ctx context.Context, runner account, major string) (string, error) {
	for _, dir := range candidates(ctx) {
		if _, err := os.Stat(filepath.Join(dir, "initdb")); err != nil || !filepath.IsAbs(dir) {
			continue
		}
		output, _ := runner.command(ctx, filepath.Join(dir, "postgres"), "--version").Output()
		match := majorPattern.FindStringSubmatch(string(output))
		if match == nil {
			continue
		}
		if found, _ := strconv.Atoi(match[1]); found >= oldestMajor && (major == "" || major == match[1]) {
			return dir, nil
		}
	}
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case major != "":
		return "", fmt.Errorf("the data was written by Postgres %s, which is not installed: install it, or use another directory", major)
	default:
		return "", ErrNotInstalled
	}
}

// candidates lists PATH first, so that a user can choose among several versions.
func candidates(ctx context.Context) []string {
	dirs := filepath.SplitList(os.Getenv("PATH"))
	for _, pattern := range packagedDirs {
		matches, _ := filepath.Glob(pattern)
		slices.Reverse(matches)
		dirs = append(dirs, matches...)
	}
	if output, err := exec.CommandContext(ctx, "pg_config", "--bindir").Output(); err == nil {
		dirs = append(dirs, strings.TrimSpace(string(output)))
	}
	return append(dirs, ToolsDir())
}

// packagedDirs are where Debian, Homebrew and Postgres.app keep the programs, off PATH.
var packagedDirs = []string{
	"/usr/lib/postgresql/*/bin",
	"/opt/homebrew/opt/postgresql*/bin",
	"/usr/local/opt/postgresql*/bin",
	"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
	"/Applications/Postgres.app/Contents/Versions/*/bin",
}
