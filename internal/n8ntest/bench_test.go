//go:build n8n

package n8ntest

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// stopwatch is listed both before and after Weir's hook, and prints how long that took.
const stopwatch = `const started = new WeakMap();
module.exports = { workflow: { preExecute: [(workflow) => {
  if (started.has(workflow)) console.log('hook took', performance.now() - started.get(workflow));
  else started.set(workflow, performance.now());
}] } };`

// BenchmarkHook reports what the hook adds to a webhook run inside n8n, project look-up included, one run at a
// time. Give it a count, such as -benchtime 1000x.
func BenchmarkHook(b *testing.B) {
	weir := startWeir(b)
	env, timer := HookEnv(b, weir.URL), filepath.Join(b.TempDir(), "stopwatch.cjs")
	must(b, os.WriteFile(timer, []byte(stopwatch), 0o600))
	env["EXTERNAL_HOOK_FILES"] = strings.Join([]string{timer, env["EXTERNAL_HOOK_FILES"], timer}, ":")
	n := Start(b, Options{Version: New, Env: env})
	trigger := OnWebhook("timed")
	trigger.Parameters["responseMode"] = "lastNode"
	n.Owner.Publish(b, Chain("timed", trigger))
	weir.limit(b, n.Owner, 1_000_000, "hard_stop")

	for b.Loop() {
		must(b, equal("a webhook's status", http.StatusOK, n.Webhook(b, "timed").Status))
	}

	var times []float64
	for _, match := range regexp.MustCompile(`hook took (\S+)`).FindAllStringSubmatch(n.Logs(), -1) {
		ms, err := strconv.ParseFloat(match[1], 64)
		must(b, err)
		times = append(times, ms)
	}
	must(b, equal("runs timed", b.N, len(times)))
	must(b, equal("runs counted", b.N, weir.counted(b, n.Owner)))
	slices.Sort(times)
	b.ReportMetric(times[len(times)/2], "p50-ms")
	b.ReportMetric(times[len(times)*99/100], "p99-ms")
}
