package main

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/weir-limiter/weir/internal/config"
	"github.com/weir-limiter/weir/internal/inboxtest"
	"github.com/weir-limiter/weir/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const scenario = `name: test
tenants:
  - {name: shop, count: 2, burst: 10, rate: 10, duration: 500ms, repeats: 0.4}
provider: {requests: 10, per: 2s, latency: 10ms, drops: 0.2, errors: 0.05}
assert:
  - uniqueEventsAccepted == 30
  - sideEffects == uniqueEventsSent
  - duplicateSideEffects == 0
  - unknownOutcomes == 0
  - shop.ackP50 < 1m
`

type result struct {
	*testing.T
	status   int
	out, err string
}

func weirLoad(ctx context.Context, t *testing.T, weirURL string, args ...string) result {
	env := map[string]string{"WEIR_URL": weirURL, "WEIR_ADMIN_TOKEN": testenv.AdminToken}
	var out, errs strings.Builder
	status := execute(&app{ctx, &config.Env{Get: func(name string) string { return env[name] }}, &out, &errs}, args)
	return result{t, status, out.String(), errs.String()}
}

func (r result) want(status int, texts ...string) result {
	r.Helper()
	all := strings.Join(strings.Fields(r.out+r.err), " ")
	for _, text := range append(texts, "") {
		if r.status != status || !strings.Contains(all, text) {
			r.Fatalf("want status %d and %q, got %d:\n%s%s", status, text, r.status, r.err, r.out)
		}
	}
	return r
}

func save(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "scenario.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func nothingIsLeft(in *inboxtest.Inbox) {
	for _, list := range []string{"/sources", "/tokens", "/providers", "/reconcilers", "/actions?status=review,processing", "/events?status=review,pending,processing"} {
		in.Admin("GET", list, nil).Has("pagination.totalItems", "0")
	}
}

func TestAGoodSetUpPasses(t *testing.T) {
	t.Parallel()
	for _, pacedBy := range []string{"workflow", "dispatcher"} {
		t.Run(pacedBy, func(t *testing.T) {
			t.Parallel()
			in := inboxtest.Start(t, nil)
			file := save(t, "\ufeff"+strings.ReplaceAll(scenario+"  - actionsCompleted == 30\n\npacedBy: "+pacedBy, "\n", "\r\n"))
			r := weirLoad(t.Context(), t, in.URL, "run", file, "--json", "--note", "workers=3").want(0, `"passed":true`, `"workers":"3"`, "sent 30 of 30")
			for _, path := range []string{"figures.answersDropped", "figures.reconcilerLookUps", "figures.endToEndP99", "capacity.safeConcurrency"} {
				if gjson.Get(r.out, path).Float() <= 0 {
					t.Errorf("want %s above 0 in %s", path, r.out)
				}
			}
			r.want(0, `"repeatsSent":12`)
			nothingIsLeft(in)
		})
	}
}

func TestWithoutClaimsItFindsDuplicates(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	weirLoad(t.Context(), t, in.URL, "run", save(t, scenario+"claims: false")).want(exitFailed, "FAILED duplicateSideEffects == 0", "ok uniqueEventsAccepted")
}

func TestWithoutABudgetItFindsViolations(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	file := save(t, strings.Replace(scenario, "per: 2s", "per: 1h", 1)+"  - providerViolations == 0\npacedBy: nobody\nsettle: 3s")
	weirLoad(t.Context(), t, in.URL, "run", file).want(exitFailed, "FAILED providerViolations == 0", "timed out")
	nothingIsLeft(in)
}

func TestAWorkflowThatIsNotPublishedFails(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	in.Target.Answer(inboxtest.Status(http.StatusNotFound, `{"message": "The webhook is not registered"}`))
	weirLoad(t.Context(), t, in.URL, "run", save(t, scenario+"settle: 2s"), "--target", in.Target.URL+"?key=hidden", "--listen", "127.0.0.1:0").
		want(exitFailed, "FAILED sideEffects == uniqueEventsSent 0 and 30", "The webhook is not registered", "workflow "+in.Target.URL+" ")
	nothingIsLeft(in)
}

func TestAnInterruptedRunReportsAndCleansUp(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, nil)
	ctx, interrupt := context.WithCancel(t.Context())
	in.Target.Answer(func(http.ResponseWriter, *http.Request, inboxtest.Delivery) { interrupt() })
	weirLoad(ctx, t, in.URL, "run", "soak", "--target", in.Target.URL, "--listen", "127.0.0.1:0").want(exitFailed, "soak interrupted")
	nothingIsLeft(in)
}

func TestWhatCannotRunSaysWhy(t *testing.T) {
	t.Parallel()
	in := inboxtest.Start(t, map[string]string{"WEIR_INGRESS_LISTEN": "127.0.0.1:0"})
	run := func(args ...string) result { return weirLoad(t.Context(), t, in.URL, args...) }
	run("run", "burst").want(exitError, "--ingress")
	nothingIsLeft(in)
	run("run", "brust").want(exitError, "one of burst, noisy-tenant, provider-outage, soak")
	run("run", "burst", "--target", "localhost:5678").want(exitError, "--target", "http or https")
	run("run", "burst", "--senders", "0").want(exitError, "--senders")
	run("run", save(t, scenario+"setle: 1m")).want(exitError, `unknown field "setle"`)
	in.Stop()
	run("run", "burst").want(exitError, "cannot reach Weir")
}

func TestItPrintsItsScenariosAndItsWorkflow(t *testing.T) {
	weirLoad(t.Context(), t, "", "scenarios").want(0, "burst Three", "noisy-tenant", "provider-outage", "soak")
	weirLoad(t.Context(), t, "", "scenarios", "burst").want(0, "name: burst")
	if r := weirLoad(t.Context(), t, "", "workflow", "--weir", "http://weir:8080/").want(0, `"http://weir:8080"`, doubleAddress); !json.Valid([]byte(r.out)) {
		t.Errorf("the workflow is not JSON: %s", r.out)
	}
}
