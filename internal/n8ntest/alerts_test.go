//go:build n8n

package n8ntest

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/weir-limiter/weir/internal/heartbeat"
	"github.com/weir-limiter/weir/internal/testenv"
)

func TestTheStatusCallsJustTheseVersionsTested(t *testing.T) {
	must(t, equal("tested versions", fmt.Sprint([]string{Old, New}), fmt.Sprint(heartbeat.TestedVersions)))
}

const alertKey = "0123456789abcdef0123456789abcdef"

// importAlertReceiver does what docs/alerts.md says, with a witness as the node that tells someone.
func importAlertReceiver(t *testing.T, u *User, witness *Witness) (id string) {
	t.Helper()
	text, err := os.ReadFile("../../deploy/n8n/quota-alerts.json")
	must(t, err)
	var workflow object
	must(t, json.Unmarshal(text, &workflow))
	var credential struct{ Data struct{ ID string } }
	u.Do(t, "POST", "/rest/credentials", object{"name": "Weir", "type": "crypto", "data": object{"hmacSecret": alertKey}}, &credential)
	for _, node := range workflow["nodes"].([]any) {
		if node := node.(object); node["name"] == "Sign it" {
			node["credentials"] = object{"crypto": object{"id": credential.Data.ID, "name": "Weir"}}
		}
	}
	workflow["nodes"] = append(workflow["nodes"].([]any), object{
		"name": "Tell", "type": "n8n-nodes-base.httpRequest", "typeVersion": 4.2, "position": []int{0, 400},
		"parameters": object{"url": "=" + witness.url + "/?message={{ encodeURIComponent($json.message) }}"},
	})
	workflow["connections"].(object)["Message"] = object{"main": [][]object{{{"node": "Tell", "type": "main", "index": 0}}}}
	return u.Publish(t, workflow)
}

func TestTheAlertWorkflowRunsInABlockedProjectAndTakesOnlySignedAlerts(t *testing.T) {
	w, witness := startWeir(t), NewWitness(t)
	n := Start(t, Options{Version: New, Env: HookEnv(t, w.URL)})
	receiver := n.WebhookURL + "/webhook/weir-alerts"
	must(t, w.Stop())
	w.Env["WEIR_ALERT_URL"], w.Env["WEIR_ALERT_SECRET"] = receiver, "whsec_"+base64.StdEncoding.EncodeToString([]byte(alertKey))
	w.Start()
	id := importAlertReceiver(t, n.Owner, witness)
	n.Owner.Publish(t, Chain("work", OnWebhook("work")))
	w.limit(t, n.Owner, 1, "hard_stop")
	// The name is part of what is signed, so it has whatever two JSON writers could disagree on.
	awkward := object{"projects": []object{{"id": n.Owner.ProjectID, "type": "personal", "name": "Zoë <&> \"\\/\n\x01\x7f\u2028😀"}}}
	testenv.Call(t, "PUT", w.URL+"/v1/directory", testenv.HookToken, awkward, nil)
	testenv.Eventually(t, func() error { return equal("status of a run", http.StatusTooManyRequests, n.Webhook(t, "work").Status) })

	status := func(want string) {
		t.Helper()
		testenv.Eventually(t, func() error {
			var report []byte
			testenv.Call(t, "GET", w.URL+"/ui-api/admin/status", testenv.AdminToken, nil, &report)
			return equal(want+" in "+string(report), true, strings.Contains(string(report), want))
		})
	}
	status("the receiver answered 429")
	status("live, version " + New)
	must(t, equal("status of protecting", http.StatusOK, testenv.Call(t, "PUT", w.URL+"/ui-api/admin/protected-workflows/"+id, testenv.AdminToken, nil, nil)))
	status("Waiting for the receiver: 0")
	testenv.Eventually(t, func() error { return equal("messages", 3, len(witness.Visits())) })
	for _, threshold := range []int{50, 80, 100} {
		want := fmt.Sprintf("has reached %d%% of its weekly limit: 1 of 1 runs", threshold)
		must(t, equal(fmt.Sprint(want, " in ", witness.Visits()), true, strings.Contains(fmt.Sprint(witness.Visits()), want)))
	}
	must(t, equal("status of an unprotected run", http.StatusTooManyRequests, n.Webhook(t, "work").Status))

	post := func(key string, at time.Time) int {
		body := `{"data":{"projectName":"Other"}}`
		signer, err := webhooks.NewWebhookRaw([]byte(key))
		must(t, err)
		signature, err := signer.Sign("msg_1", at, []byte(body))
		must(t, err)
		request, err := http.NewRequest(http.MethodPost, receiver, strings.NewReader(body))
		must(t, err)
		request.Header = http.Header{
			"Content-Type": {"application/json"}, "Webhook-Id": {"msg_1"}, "Webhook-Signature": {signature}, "Webhook-Timestamp": {strconv.FormatInt(at.Unix(), 10)},
		}
		reply, err := send(&http.Client{Transport: transport}, request)
		must(t, err)
		return reply.Status
	}
	must(t, equal("status with another key", http.StatusUnauthorized, post("another key", time.Now())))
	must(t, equal("status of an old alert", http.StatusUnauthorized, post(alertKey, time.Now().Add(-time.Hour))))
	for runs := 6; runs <= 7; runs++ {
		must(t, equal("status of a signed alert", http.StatusNoContent, post(alertKey, time.Now())))
		settled(t, n.Owner, id, "success", runs)
	}
	must(t, equal("messages, after one alert came twice", 4, len(witness.Visits())))

	type row struct {
		WorkflowName string
		Runs         int
	}
	testenv.Eventually(t, func() error {
		var list struct{ Data []row }
		testenv.Call(t, "GET", w.URL+"/ui-api/admin/projects/"+n.Owner.ProjectID+"/workflows", testenv.AdminToken, nil, &list)
		return equal(fmt.Sprint("the receiver's runs in ", list.Data), true, slices.Contains(list.Data, row{"Weir quota alerts", 7}))
	})
}
