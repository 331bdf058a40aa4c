//go:build !linux

package testenv

import (
	"os/exec"
	"strconv"
	"strings"
	"testing"
)

// processState is the letters that ps shows, or empty if there is no such process.
func processState(pid int) string {
	output, _ := exec.Command("ps", "-o", "state=", "-p", strconv.Itoa(pid)).Output()
	return strings.TrimSpace(string(output))
}

func children(t testing.TB, parent int) (pids []int) {
	t.Helper()
	output, err := exec.Command("pgrep", "-P", strconv.Itoa(parent)).Output()
	must(t, err)
	for field := range strings.FieldsSeq(string(output)) {
		pid, err := strconv.Atoi(field)
		must(t, err)
		pids = append(pids, pid)
	}
	return pids
}
