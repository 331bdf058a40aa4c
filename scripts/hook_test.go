package scripts_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/weir-limiter/weir/internal/testenv"
	"github.com/weir-limiter/weir/scripts"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestTheJoinedHookStopsARunWithNoOtherFile(t *testing.T) {
	node := testenv.Need(t, "node")
	weir := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v1/admit" {
			w.WriteHeader(http.StatusNoContent)
			return
		}
		w.WriteHeader(http.StatusTooManyRequests)
		_, _ = io.WriteString(w, `{"allowed": false, "reason": "limit_reached", "message": "No more"}`)
	}))
	defer weir.Close()
	var hook bytes.Buffer
	if err := scripts.WriteHook(&hook); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "weir-hook.cjs")
	if err := os.WriteFile(path, hook.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}

	cmd := exec.Command(node, "--eval", `
		const { context } = require('./hook/test/rig.cjs').mockDatabase();
		require(process.argv[1]).workflow.preExecute[0].call(context, { id: 'w1' }, 'webhook').catch((error) => console.log(String(error)));`, path)
	cmd.Env = append(os.Environ(), "WEIR_URL="+weir.URL, "WEIR_HOOK_TOKEN="+testenv.HookToken)
	got, err := cmd.CombinedOutput()
	if want := "RateLimitExceededError: No more\n"; err != nil || string(got) != want {
		t.Errorf("want %q, got %q and %v", want, got, err)
	}
}
