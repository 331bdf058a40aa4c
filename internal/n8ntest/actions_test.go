//go:build n8n

package n8ntest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir-limiter/weir/internal/double"
	"github.com/weir-limiter/weir/internal/inboxtest"
	"github.com/weir-limiter/weir/internal/testenv"
)

const deliveryHeaders = `{"X-Delivery-Key": "only-for-tests"}`

// shipped is n8n in queue mode with the hook, running the workflows of deploy/n8n against Weir and a provider.
type shipped struct {
	*N8N
	in          *inboxtest.Inbox
	token       string
	provider    *double.Provider
	providerURL string
	credentials map[string]string // ids by name
}

func TestShippedWorkflows(t *testing.T) {
	s := shipped{provider: double.New(double.Config{}), credentials: map[string]string{}}
	server := httptest.NewServer(s.provider)
	t.Cleanup(server.Close)
	s.in = inboxtest.Start(t, map[string]string{"REDIS_URL": testenv.NewRedis(t).URL})
	s.token, s.providerURL = s.in.Token("acme"), server.URL
	env := HookEnv(t, s.in.URL)
	env["N8N_DEFAULT_BINARY_DATA_MODE"] = "database"
	s.N8N = Start(t, Options{Version: New, Queue: true, Env: env})
	for _, credential := range []object{
		{"name": "Weir token", "type": "httpBearerAuth", "data": object{"token": s.token}},
		{"name": "Weir deliveries", "type": "httpHeaderAuth", "data": object{"name": "X-Delivery-Key", "value": "only-for-tests"}},
	} {
		var created struct{ Data struct{ ID string } }
		s.Owner.Do(t, "POST", "/rest/credentials", credential, &created)
		s.credentials[credential["name"].(string)] = created.Data.ID
	}
	// They share t, which the service reports to.
	for _, step := range []func(*testing.T){s.reference, s.partition, s.orders, s.killedWorker, s.canary} {
		step(t)
	}
}

// load reads a workflow as someone who imports it would set it up. changes are pairs of a text and its replacement.
func (s shipped) load(t *testing.T, name string, changes ...string) (workflow object) {
	t.Helper()
	text, err := os.ReadFile("../../deploy/n8n/" + name + ".json")
	must(t, err)
	changes = append(changes, "http://weir:8080", s.in.URL, "https://provider.example", s.providerURL)
	must(t, json.Unmarshal([]byte(strings.NewReplacer(changes...).Replace(string(text))), &workflow))
	for _, node := range workflow["nodes"].([]any) {
		used, _ := node.(object)["credentials"].(object)
		for _, credential := range used {
			credential.(object)["id"] = s.credentials[credential.(object)["name"].(string)]
		}
	}
	return workflow
}

// publish starts a workflow, and points a source at its path. target and more are further fields, each after a comma.
func (s shipped) publish(t *testing.T, workflow object, path, target, more string) {
	t.Helper()
	s.Owner.Publish(t, workflow)
	s.Webhook(t, path) // refused for want of the header, once the path is registered
	s.in.Source(path, fmt.Sprintf(`{"target": {"url": "%s/webhook/%s", "completion": "callback", "headers": %s %s} %s}`, s.WebhookURL, path, deliveryHeaders, target, more))
}

// await is Inbox.Await for one field, with n8n's patience.
func (s shipped) await(t *testing.T, path, field, want string) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(200 * time.Millisecond) {
		if answer := s.in.Admin("GET", path, nil); answer.Get(field).String() == want {
			return
		} else if time.Now().After(deadline) || answer.Get("status").Str == "failed" {
			t.Fatalf("%s: want %s to be %s, got %s", path, field, want, answer.Body)
		}
	}
}

func (s shipped) reference(t *testing.T) {
	s.publish(t, s.load(t, "payload-by-reference"), "weir-reference", `, "payload": "reference"`, "")
	id := s.in.Send("weir-reference", `{"large": "`+strings.Repeat("x", 2<<20)+`", "last": 1}`)
	s.await(t, "/events/"+id, "status", "completed")
	s.in.Event(id, "completed").Has("reason", "reported", "result.fields", `["large","last"]`)
}

func (s shipped) partition(t *testing.T) {
	s.publish(t, s.load(t, "batch-partition"), "weir-batch", `, "idempotent": true`, "")
	s.in.Limit("source/weir-batch", 1)
	s.provider.Set(double.Config{Taken: func(order double.Order) {
		if order.ID == 3 {
			s.provider.Set(double.Config{ErrorShare: 1})
		}
	}})
	batch := "/batches/" + s.in.Call(s.token, "POST", "/v1/batches?source=weir-batch&partitionSize=5", strings.Repeat("{}\n", 7)).Get("id").Str
	s.await(t, batch, "unfinished.#(attempt>1).cursor", "3")
	s.provider.Set(double.Config{})
	s.await(t, batch, "completedRecords", "7")
	stats := s.provider.Stats()
	must(t, equal("orders and duplicates of a batch that was interrupted", [2]int{7, 0}, [2]int{stats.Orders, stats.Duplicates}))
}

// orders has each order sent twice, to a provider that refuses one at first, and takes the other without answering.
func (s shipped) orders(t *testing.T) {
	s.publish(t, s.load(t, "claim-act-complete", `"5m"`, `"30s"`), "weir-order", `, "idempotent": true, "callbackTimeout": "30s"`, "")
	s.Owner.Publish(t, s.load(t, "reconciler"))
	s.Webhook(t, "weir-reconcile")
	s.reconcile()
	before := s.provider.Stats()
	for key, fault := range map[string]double.Config{"refused": {ErrorShare: 1}, "dropped": {DropShare: 1}} {
		s.provider.Set(fault)
		ids := []string{s.in.Send("weir-order", `{"orderId": "`+key+`"}`), s.in.Send("weir-order", `{"orderId": "`+key+`"}`)}
		s.await(t, "/actions?q="+key, "data.0.history.1.status", map[string]string{"refused": "pending", "dropped": "unknown"}[key])
		// The workflow says so itself, and does not leave it to the lease.
		s.in.Admin("GET", "/actions?q="+key, nil).Has("data.0.history.1.reason", map[string]string{"refused": "transient", "dropped": "reported"}[key])
		s.provider.Set(double.Config{})
		for _, id := range ids {
			s.await(t, "/events/"+id, "status", "completed")
		}
	}
	must(t, equal("orders", before.Orders+2, s.provider.Stats().Orders))
	s.in.Admin("DELETE", "/reconcilers/create_order", nil).Want(200)
}

func (s shipped) reconcile() {
	s.in.Admin("PUT", "/reconcilers/create_order", fmt.Sprintf(`{"url": "%s/webhook/weir-reconcile", "headers": %s, "delay": "1s"}`, s.WebhookURL, deliveryHeaders)).Want(200)
}

// withoutClaim takes the claim and its completion out of claim-act-complete.
func withoutClaim(workflow object) object {
	gone := []any{"Claim", "Execute?", "Complete"}
	workflow["nodes"] = slices.DeleteFunc(workflow["nodes"].([]any), func(node any) bool { return slices.Contains(gone, node.(object)["name"]) })
	links := workflow["connections"].(object)
	links["Settings"], links["Classify"] = object{"main": links["Execute?"].(object)["main"].([]any)[:1]}, links["Complete"]
	for _, name := range gone {
		delete(links, name.(string))
	}
	return workflow
}

// killedWorker kills the worker while the provider holds two orders that it has taken and not answered: one
// under a claim and one without. A file waits meanwhile. The next worker shares no folder with the first.
func (s shipped) killedWorker(t *testing.T) {
	s.publish(t, withoutClaim(s.load(t, "claim-act-complete", "weir-order", "unclaimed", "$json.decision ?? $json.status", "$json.outcome")),
		"unclaimed", `, "idempotent": true, "callbackTimeout": "30s"`, "")
	s.publish(t, s.load(t, "file-across-wait"), "weir-file", `, "payload": "reference"`, "")
	contents := strings.Repeat("\x00\xff a file ", 100_000)
	file := s.in.Send("weir-file", contents, "Content-Type", "application/pdf")
	s.await(t, "/events/"+file, "reason", "execution_waiting")

	taken, killed := make(chan double.Order, 2), make(chan struct{})
	s.provider.Set(double.Config{Taken: func(order double.Order) {
		taken <- order
		select {
		case <-killed:
		case <-t.Context().Done():
		}
	}})
	before := s.provider.Stats()
	claimed, unclaimed := s.in.Send("weir-order", `{"orderId": "claimed"}`), s.in.Send("unclaimed", `{"orderId": "unclaimed"}`)
	testenv.Eventually(t, func() error { return equal("orders taken", 2, len(taken)) })
	s.provider.Set(double.Config{})
	// Each of the two is sent again when its source resumes, so that the provider's counts tell them apart.
	s.in.Control("source/weir-order", "paused")
	s.in.Control("source/unclaimed", "paused")
	s.ReplaceWorker(t, func() {
		close(killed)
		s.in.Admin("GET", "/events/"+file, nil).Has("reason", "execution_waiting")
	})

	action := "/events/" + claimed + "/actions"
	s.await(t, action, "data.0.status", "unknown")
	s.in.Control("source/weir-order", "active")
	s.await(t, "/events/"+claimed, `attempts.#(reason=="retry_requested").reason`, "retry_requested")
	s.reconcile()
	s.await(t, "/events/"+claimed, "status", "completed")
	order, _ := s.provider.Order("acme", "order/claimed")
	s.in.Admin("GET", action, nil).Has("data.0.history.#.reason", `["claimed","lease_expired","found"]`, "data.0.result.orderId", fmt.Sprint(order.ID))
	stats := s.provider.Stats()
	must(t, equal("orders and duplicates, with the claim", [2]int{before.Orders + 2, 0}, [2]int{stats.Orders, stats.Duplicates}))

	s.in.Control("source/unclaimed", "active")
	s.await(t, "/events/"+unclaimed, "status", "completed")
	must(t, equal("duplicates, without the claim", 1, s.provider.Stats().Duplicates))

	s.await(t, "/events/"+file, "status", "completed")
	s.in.Event(file, "completed").Has("attempt", "1", "result.sha256", fmt.Sprintf("%x", sha256.Sum256([]byte(contents))))
}

func (s shipped) canary(t *testing.T) {
	s.publish(t, s.load(t, "canary"), "weir-canary", "", `, "scheme": "standard", "secrets": ["whsec_MDEyMzQ1Njc4OWFiY2RlZg"]`)
	s.in = s.in.Replica("WEIR_LISTEN", testenv.FreeAddr(t), "WEIR_CANARY_SOURCE", "weir-canary", "WEIR_CANARY_SCHEDULE", "@every 15s")
	const failure = "sections.#(name==canary).data.[failure]"
	s.await(t, "/status", failure, `[""]`)
	s.in.Admin("DELETE", "/tokens/"+s.in.Admin("GET", "/tokens", nil).Get("data.0.id").Str, nil).Want(200)
	s.await(t, "/status", failure, `["its event ended failed (workflow_failed)"]`)
}
