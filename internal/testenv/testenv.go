// Package testenv gives tests and benchmarks real servers: Postgres, Redis, Weir itself, and a proxy that breaks the
// way to them. Each listens on loopback and is stopped when its test ends. A package that uses it declares
//
//	func TestMain(m *testing.M) { testenv.Main(m) }
package testenv

import (
	"fmt"
	"os"
	"testing"
	"time"
)

// patience bounds every wait. It is long enough for an overloaded machine, and costs nothing while tests pass.
const patience = 90 * time.Second

// sharedDir holds what the tests of one binary share.
var sharedDir string

// Main runs the tests, stops the servers they shared, names what was skipped, and exits.
func Main(m *testing.M) {
	var err error
	if sharedDir, err = os.MkdirTemp("", "weir-test-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	if sharedServer != nil {
		if err := sharedServer.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	_ = os.RemoveAll(sharedDir)
	reportSkipped()
	os.Exit(code)
}

func requireMain(t testing.TB) {
	t.Helper()
	if sharedDir == "" {
		t.Fatal("this package needs: func TestMain(m *testing.M) { testenv.Main(m) }")
	}
}

// Eventually calls check until it returns nil, and fails the test with its last error if it never does.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still failing after %s: %v", patience, err)
		}
		time.Sleep(pause)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
