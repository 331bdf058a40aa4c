package bench

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/weir-limiter/weir/internal/inboxtest"
	"github.com/weir-limiter/weir/internal/testenv"
)

// longID is the i-th project's id, of the greatest length. The first is the busiest.
func longID(i int) string { return fmt.Sprintf("%s%07d", longPrefix, i) }

var longPrefix = strings.Repeat("p", 43)

const fillProjectsSQL = `
	WITH made AS (SELECT i, $2 || lpad(i::text, 7, '0') AS id FROM generate_series(0, $1::integer - 1) i), listed AS (
		INSERT INTO weir_projects (project_id, instance, name, type)
		SELECT id, 'large', 'Søren ' || md5(id), CASE WHEN i % 20 = 0 THEN 'team' ELSE 'personal' END FROM made)
	INSERT INTO project_rate_limit (project_id, weekly_rate_limit, yearly_rate_limit) SELECT id, 1000000, 100000000 FROM made WHERE i % 10 = 0`

// fillHistorySQL gives each of the first $1 projects a year. The i-th has 1/i of the first's runs and workflows.
const fillHistorySQL = `
	WITH days AS (
		SELECT i, $2 || lpad(i::text, 7, '0') AS id, current_date - d AS day, 20000 / (i + 1) + 1 AS n
		FROM generate_series(0, $1::integer - 1) i, generate_series(2, 366) d
	), segments AS (INSERT INTO weir_segments SELECT id, day, 1, n, n FROM days
	), totals AS (
		INSERT INTO project_execution_usage (project_id, period_type, period_key, count)
		SELECT id, type, to_char(day, format), sum(n) FROM days, (VALUES ('weekly', 'IYYY-"W"IW'), ('yearly', 'YYYY')) p (type, format) GROUP BY 1, 2, 3
	), audited AS (
		INSERT INTO weir_audit (actor, action, target, before, after) SELECT 'admin' || i % 50, 'rate-limit.update', id, '{}', '{}' FROM days WHERE i % 7 = 0)
	INSERT INTO weir_tallies SELECT id, day, md5(w::text), n / w, 0, 0 FROM days, generate_series(1, 1 + $1 / 10 / (i + 1)) w`

// endEventsSQL leaves a tenth of the events pending, and one in a thousand in review.
const endEventsSQL = `UPDATE weir_event_states SET attempt = 1, started_at = now(), ended_at = now(), reason = 'delivered',
	status = CASE WHEN hashtext(id::text) % 1000 = 1 THEN 'failed' ELSE 'completed' END WHERE hashtext(id::text) % 10 <> 0`

// newInstallation starts a paused Weir with n projects, events and actions, a tenant for every hundred
// projects, and a year of history for every five hundredth. Half of the events are the tenant acme's, and all go to url.
func newInstallation(in inbox, n int, url string) {
	b := in.b
	in.control("global/all", "paused")
	in.put("/defaults", `{"personal": {"weeklyRateLimit": 1000000}}`)
	in.put("/providers/crm", `{"limits": [{"requests": 100000, "per": "10s"}]}`)
	in.put("/reconcilers/create_order", `{"url": "http://`+testenv.FreeAddr(b)+`"}`)
	in.put("/sources/orders", inboxtest.Spec(b, url, ""))
	for i := 1; i < n/100; i++ {
		in.put(fmt.Sprint("/sources/shop", i), inboxtest.Spec(b, url, fmt.Sprintf(`{"tenantId": "tenant-%d"}`, i)))
	}
	must(b, in.Stop())
	in.exec(fillProjectsSQL, n, longPrefix)
	in.exec(fillHistorySQL, n/500, longPrefix)
	in.exec(fillActionsSQL, n)
	for _, sources := range []string{"orders", "shop%"} {
		inboxtest.Fill(b, in.pool, inboxtest.Backlog{Sources: sources, Events: n / 2, Body: []byte(`{"order": 1042}`)})
	}
	in.exec(endEventsSQL)
	in.rest()
	began := time.Now()
	in.Start()
	fmt.Printf("\n%d projects: weir serve was ready in %v\n", n, time.Since(began).Round(time.Millisecond))

	// The traffic is skewed, and meets most of its projects for the first time.
	ids, zipf := make([]string, 200_000), rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 1, uint64(n-1))
	for i := range ids {
		ids[i] = longID(int(zipf.Uint64()))
	}
	r := driveEach(b, admitting(b, "skewed", in.URL, ids), len(ids))
	fmt.Printf("%d projects: POST /v1/admit, skewed: %.0f/s, p99 %v\n", n, r.rate, r.p99.Round(time.Microsecond))
	in.awaitFlush()
}

// workflowToken issues a token for the tenant acme.
func (in inbox) workflowToken() string {
	var issued struct{ Token string }
	if status := testenv.Call(in.b, "POST", in.URL+"/ui-api/admin/tokens", testenv.AdminToken, `{"name": "bench", "tenantId": "acme"}`, &issued); status != http.StatusCreated {
		in.b.Fatalf("issue a token: want 201, got %d", status)
	}
	return issued.Token
}
