//go:build n8n

package n8ntest

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/weir-limiter/weir/internal/child"
	"github.com/weir-limiter/weir/internal/testenv"
)

// Variables that tell a second run of the test binary what it is for.
const (
	probing  = "WEIR_TEST_PROBING"
	isolated = "WEIR_TEST_ISOLATED"
)

// Main stands in for testenv.Main. Where the platform allows, it runs the tests with no network but loopback,
// so that n8n cannot call home even in a way that no setting covers.
func Main(m *testing.M) {
	if os.Getenv(isolated) != "" {
		if err := raiseLoopback(); err != nil {
			log.Fatalf("bring up loopback: %v", err)
		}
		testenv.Main(m)
	}
	if os.Getenv(probing) != "" {
		if raiseLoopback() != nil {
			os.Exit(1)
		}
		os.Exit(0)
	}
	// Some systems grant a namespace and then refuse every use of it, so only a trial tells.
	if err := again(probing).Run(); err != nil {
		fmt.Fprintf(os.Stderr, "no network namespace (%v): only its settings keep n8n from calling home\n", err)
		testenv.Main(m)
	}
	// The tests build weir, and will have no way to fetch its modules.
	if output, err := exec.Command("go", "list", "-deps", "github.com/weir-limiter/weir/cmd/weir").CombinedOutput(); err != nil {
		log.Fatalf("fetch Weir's modules: %v\n%s", err, output)
	}
	cmd := again(isolated)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	tests, err := child.Start(cmd, syscall.SIGKILL)
	if err == nil {
		err = tests.Wait()
	}
	if err != nil {
		log.Fatal(err)
	}
}

// again is this test binary in a new network namespace, with the variable named set.
func again(variable string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], os.Args[1:]...)
	cmd.Env = append(os.Environ(), variable+"=1")
	cmd.SysProcAttr = isolation()
	return cmd
}
