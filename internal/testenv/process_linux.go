package testenv

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
)

// processState is the letter that ps shows, or empty if there is no such process.
func processState(pid int) string {
	state, _ := processStatus(pid)
	return state
}

func children(t testing.TB, parent int) (pids []int) {
	t.Helper()
	entries, err := os.ReadDir("/proc")
	must(t, err)
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if _, itsParent := processStatus(pid); itsParent == parent {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

func processStatus(pid int) (state string, parent int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	afterName := string(stat[strings.LastIndexByte(string(stat), ')')+1:])
	_, _ = fmt.Sscan(afterName, &state, &parent)
	return state, parent
}
