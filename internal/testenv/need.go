package testenv

import (
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/weir-limiter/weir/internal/localpg"
)

var (
	skippedMu sync.Mutex
	skipped   = map[string][]string{} // top-level tests, by missing program
)

// Need returns the path of a program on PATH or among those that `make test` fetched. Without it the test is skipped
// and named at the end, or fails if CI or WEIR_TEST_STRICT is set.
func Need(t testing.TB, program string) string {
	t.Helper()
	for _, name := range []string{filepath.Join(localpg.ToolsDir(), program), program} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("CI") != "" || os.Getenv("WEIR_TEST_STRICT") != "" {
		t.Fatalf("%s is not installed; `make test` gets it", program)
	}
	test, _, _ := strings.Cut(t.Name(), "/")
	skippedMu.Lock()
	defer skippedMu.Unlock()
	if !slices.Contains(skipped[program], test) {
		skipped[program] = append(skipped[program], test)
	}
	t.Skipf("%s is not installed; `make test` gets it", program)
	return ""
}

func reportSkipped() {
	if len(skipped) == 0 {
		return
	}
	var out io.Writer = os.Stdout
	if screen := openScreen(); screen != nil {
		defer func() { _ = screen.Close() }()
		out = screen
	}
	dir, _ := os.Getwd()
	for _, program := range slices.Sorted(maps.Keys(skipped)) {
		slices.Sort(skipped[program])
		_, _ = fmt.Fprintf(out, "skipped in %s, without %s (`make test` gets it): %s\n",
			filepath.Base(dir), program, strings.Join(skipped[program], ", "))
	}
}

// openScreen finds a way past `go test ./...`, which hides what a passing package prints: the go command's own
// standard error where Linux offers it, or else the terminal. It returns nil if there is no need or no way.
func openScreen() *os.File {
	if testing.Verbose() {
		return nil
	}
	parent := fmt.Sprintf("/proc/%d/", os.Getppid())
	if name, _ := os.ReadFile(parent + "comm"); string(name) == "go\n" {
		// In a regular file, the go command would write over the line.
		if info, err := os.Stat(parent + "fd/2"); err == nil && !info.Mode().IsRegular() {
			if screen, err := os.OpenFile(parent+"fd/2", os.O_WRONLY, 0); err == nil {
				return screen
			}
		}
	}
	screen, _ := os.OpenFile("/dev/tty", os.O_WRONLY, 0)
	return screen
}
