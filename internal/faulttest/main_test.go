package faulttest

import (
	"flag"
	"fmt"
	"os"
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9/logging"

	"github.com/weir-limiter/weir/internal/testenv"
)

type sizes struct {
	seed      uint64
	replicas  int
	callers   int
	rounds    int // times that a test repeats its fault
	answers   int // between one step of a fault and the next
	mixed     int // faults in the test that mixes them
	histories int // of the model test
}

func TestMain(m *testing.M) {
	if seed, err := strconv.ParseUint(os.Getenv("WEIR_TEST_SEED"), 10, 64); err == nil {
		size.seed = seed
	}
	fmt.Printf("WEIR_TEST_SEED=%d\n", size.seed)
	// The command line overrides these. The tests mostly wait, so more run at once than there are processors.
	for name, value := range map[string]any{
		"test.parallel": 4, "rapid.seed": size.seed, "rapid.checks": size.histories, "rapid.steps": 60, "rapid.nofailfile": true,
	} {
		if err := flag.Set(name, fmt.Sprint(value)); err != nil {
			panic(err)
		}
	}
	logging.Disable()
	testenv.Main(m)
}

// fatal is what the helpers need of a *testing.T or a *rapid.T.
type fatal interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t fatal, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func equal[T comparable](t fatal, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// until waits for a condition, which what describes.
func until(t testing.TB, what string, holds func() bool) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if !holds() {
			return fmt.Errorf("waiting until %s", what)
		}
		return nil
	})
}
