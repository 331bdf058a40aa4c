package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/willabides/kongplete"
)

func TestTheShellIsOfferedCommandsAndFlags(t *testing.T) {
	for line, want := range map[string]string{"weir rehy": "rehydrate", "weir limits s": "set", "weir limits set demo --wee": "--weekly"} {
		t.Setenv("COMP_LINE", line)
		var offered strings.Builder
		parser := newParser()
		parser.Stdout, parser.Exit = &offered, func(int) {}
		kongplete.Complete(parser)
		if got := strings.Fields(offered.String()); !slices.Equal(got, []string{want}) {
			t.Errorf("after %q: want %q, got %q", line, want, got)
		}
	}
}
