package admintest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/tidwall/gjson"

	"github.com/weir-limiter/weir/internal/testenv"
)

const alertSecret = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="

// receiver keeps each alert that it takes as "name period threshold/limit".
type receiver struct {
	settings map[string]string
	down     atomic.Bool
	mu       sync.Mutex
	taken    []string
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{}
	verifier, _ := webhooks.NewWebhook(alertSecret)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		if err := verifier.Verify(body, request.Header); err != nil || gjson.GetBytes(body, "type").Str != "quota.threshold" {
			t.Errorf("want a signed quota.threshold, got %s: %v", body, err)
		}
		if r.down.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		data := gjson.GetBytes(body, "data").Map()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.taken = append(r.taken, fmt.Sprintf("%s %s %s/%s", data["projectName"], data["period"], data["threshold"], data["limit"]))
	}))
	t.Cleanup(server.Close)
	r.settings = map[string]string{"WEIR_ALERT_URL": server.URL + "/secret-path", "WEIR_ALERT_SECRET": alertSecret}
	return r
}

// gets waits for just these alerts since the last call, with none left in the queue.
func (r *receiver) gets(w weir, want ...string) {
	w.t.Helper()
	testenv.Eventually(w.t, func() error {
		var waiting int
		err := w.db.QueryRow(w.t.Context(), `SELECT count(*) FROM weir_alerts`).Scan(&waiting)
		r.mu.Lock()
		defer r.mu.Unlock()
		if err != nil || waiting > 0 || !slices.Equal(r.taken, want) {
			return fmt.Errorf("want %q, got %q with %d waiting: %w", want, r.taken, waiting, err)
		}
		r.taken = nil
		return nil
	})
}

func TestEachAlertComesOnceWithThreeReplicasARestartAndAReceiverThatIsDown(t *testing.T) {
	t.Parallel()
	r := newReceiver(t)
	a := start(t, r.settings)
	replicas := []weir{a, a.replica(nil), a.replica(nil)}
	runs := func(each int) {
		var group sync.WaitGroup
		for _, w := range replicas {
			group.Go(func() { w.run("ops", each).Want(200) })
		}
		group.Wait()
	}
	a.limit("ops", object{"weeklyRateLimit": 30})
	runs(5)
	r.gets(a, "Ops 2030-W10 50/30")

	r.down.Store(true)
	runs(5)
	a.awaitRow(`SELECT count(last_error) > 0 FROM weir_alerts`)
	holds(t, a.get("/status")(), "the receiver answered 502")
	for _, w := range replicas {
		if w.Stop(); strings.Contains(w.Logs(), "secret-path") {
			t.Errorf("the receiver's address is in the log: %s", w.Logs())
		}
	}
	r.down.Store(false)
	replicas = []weir{a.replica(nil), a.replica(nil), a.replica(nil)}
	a = replicas[0]
	r.gets(a, "Ops 2030-W10 80/30", "Ops 2030-W10 100/30")

	a.limit("ops", object{"lastAdminComment": "no new limit"})
	a.limit("ops", object{"weeklyRateLimit": 45}) // usage is now at 67%
	runs(5)
	r.gets(a, "Ops 2030-W10 80/45", "Ops 2030-W10 100/45")
	a.limit("ops", object{"weeklyRateLimit": 40})
	a.Admin("POST", "/projects/ops/top-ups", object{"period": "2030-W10", "runs": 8}).Want(201)
	runs(1)
	r.gets(a, "Ops 2030-W10 100/48")
}

func TestAlertsFollowAChangedDefault(t *testing.T) {
	t.Parallel()
	r := newReceiver(t)
	w := start(t, r.settings)
	w.run("ann", 10).Want(200)
	w.awaitRow(`SELECT count(*) > 0 FROM weir_segments`)
	w.Admin("PUT", "/defaults", object{"personal": object{"weeklyRateLimit": 10}}).Want(200)
	r.gets(w, "Ann 2030-W10 50/10", "Ann 2030-W10 80/10", "Ann 2030-W10 100/10")
	w.Admin("PUT", "/defaults", object{"personal": object{"weeklyRateLimit": 12}}).Want(200)
	w.awaitRow(`SELECT run_limit = 12 FROM weir_alert_marks`)
	w.run("ann", 2).Want(200)
	r.gets(w, "Ann 2030-W10 100/12")
	w.setTime(wednesday.Add(7 * day))
	w.run("ann", 6).Want(200)
	r.gets(w, "Ann 2030-W11 50/12")
}
