//go:build n8n

package n8ntest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"sync"
	"testing"
)

type object = map[string]any

// Node is one step of a workflow. Type lacks the prefix "n8n-nodes-base.".
type Node struct {
	Type       string
	Version    float64
	Parameters map[string]any
}

// Chain is a workflow whose nodes run one after another. They are named "0", "1" and so on.
func Chain(name string, nodes ...Node) map[string]any {
	list, connections := []object{}, object{}
	for i, node := range nodes {
		list = append(list, object{
			"name": fmt.Sprint(i), "position": []int{200 * i, 0}, "webhookId": fmt.Sprint(name, "-", i),
			"type": "n8n-nodes-base." + node.Type, "typeVersion": node.Version, "parameters": node.Parameters,
		})
		if i > 0 {
			connections[fmt.Sprint(i-1)] = object{"main": [][]object{{{"node": fmt.Sprint(i), "type": "main", "index": 0}}}}
		}
	}
	return object{"name": name, "nodes": list, "connections": connections, "settings": object{"executionOrder": "v1"}}
}

// OnWebhook starts a run on a POST to path, and answers at once.
func OnWebhook(path string) Node {
	return Node{"webhook", 2, object{"httpMethod": "POST", "path": path}}
}

// OnSchedule starts a run every so many seconds.
func OnSchedule(seconds int) Node {
	return Node{"scheduleTrigger", 1.2, object{"rule": object{"interval": []object{{"field": "seconds", "secondsInterval": seconds}}}}}
}

// OnClick starts a run from the editor.
func OnClick() Node { return Node{"manualTrigger", 1, object{}} }

// OnParent starts a sub-workflow.
func OnParent() Node {
	return Node{"executeWorkflowTrigger", 1.1, object{"inputSource": "passthrough"}}
}

// RunChild runs a sub-workflow and waits for it.
func RunChild(id string) Node { return Node{"executeWorkflow", 1, object{"workflowId": id}} }

// WaitForResume parks the run in n8n's database until its resume URL is posted to.
func WaitForResume() Node {
	return Node{"wait", 1.1, object{"resume": "webhook", "httpMethod": "POST"}}
}

// Witness is a server that workflows call, which shows what really ran.
type Witness struct {
	url    string
	mu     sync.Mutex
	visits []url.Values
}

// NewWitness starts a Witness that lasts as long as the test.
func NewWitness(t testing.TB) *Witness {
	w := &Witness{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.visits = append(w.visits, r.URL.Query())
	}))
	t.Cleanup(server.Close)
	w.url = server.URL
	return w
}

// Node calls the witness, with the run's resume URL in the query as "resume".
func (w *Witness) Node() Node {
	return Node{"httpRequest", 4.2, object{"url": "=" + w.url + "/?resume={{ encodeURIComponent($execution.resumeUrl) }}"}}
}

// Visits returns the query of each call so far.
func (w *Witness) Visits() []url.Values {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.visits)
}
