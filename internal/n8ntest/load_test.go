//go:build n8n

package n8ntest

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/weir-limiter/weir/internal/client"
	"github.com/weir-limiter/weir/internal/inboxtest"
	"github.com/weir-limiter/weir/internal/load"
	"github.com/weir-limiter/weir/internal/testenv"
)

func TestLoadTesterDrivesItsWorkflow(t *testing.T) {
	in := inboxtest.Start(t, map[string]string{"REDIS_URL": testenv.NewRedis(t).URL})
	n := Start(t, Options{Version: New, Env: HookEnv(t, in.URL)})
	double := fmt.Sprint("127.0.0.1:", testenv.FreePort(t))
	var workflow object
	must(t, json.Unmarshal([]byte(load.Workflow(in.URL, "http://"+double)), &workflow))
	id := n.Owner.Publish(t, workflow)
	for settings, want := range map[string]string{
		"pacedBy: workflow":                  "actionsCompleted == 10, duplicateSideEffects == 0, reconcilerLookUps > 0, providerErrors > 0",
		"pacedBy: dispatcher\nclaims: false": "actionsCompleted == 0, duplicateSideEffects > 0",
	} {
		scenario, err := load.Parse(fmt.Appendf(nil, `name: on n8n
tenants: [{name: shop, burst: 10, repeats: 0.25, maxActive: 4}]
provider: {requests: 4, per: 10s, latency: 50ms, drops: 0.3, errors: 0.2}
settle: 3m
assert: [sideEffects == 10, eventsUnfinished == 0, unknownOutcomes == 0, %s]
%s`, want, settings), 0)
		must(t, err)
		var text strings.Builder
		report, err := load.Run(t.Context(), scenario, load.Options{
			Admin: client.Client{URL: in.URL, Token: testenv.AdminToken}, IngressURL: in.URL,
			Target: n.WebhookURL + "/webhook/weir-load", Listen: double, Senders: 8, Progress: &text,
		})
		must(t, err)
		report.Write(&text)
		if t.Log(text.String()); !report.Passed || report.Capacity == nil {
			t.Errorf("with %q the run did not pass, or found no service time", settings)
		}
		// A run that fails is retried, and would pass unseen.
		if failed := n.Owner.Executions(t, id, "error"); len(failed) > 0 {
			t.Fatalf("with %q, %d executions failed: %+v", settings, len(failed), failed)
		}
	}
}
