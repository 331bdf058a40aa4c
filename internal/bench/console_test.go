package bench

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"slices"
	"testing"
	"time"

	"github.com/weir-limiter/weir/api/console"
	"github.com/weir-limiter/weir/internal/inboxtest"
	"github.com/weir-limiter/weir/internal/testenv"
)

// consolePages has each page's address, a text that shows it has its data, and the most that ten times the data may slow it.
var consolePages = []struct {
	path, holds string
	target      float64
}{
	{"/", "until ", 3},
	{"/projects", "Blocked</span>", 3},
	{"/projects?sort=name&page=400", "Page 400", 3},
	{"/projects?state=within&type=personal", "Within limits</span>", 3},
	{"/projects?search=son.777", "person.777@", 10},
	{"/projects?search=example", "Page 1", 10},
	{"/projects/p7", "Changed the limits", 3},
	{"/rules", "Save default", 3},
	{"/import", "Preview", 3},
	{"/backlog", "tenant-9", 3},
	{"/review", "Outcome unknown", 3},
	{"/review?status=expired", "No event waits", 3},
	{"/review?source=source-3", "Replay", 3},
	{"/events", "evt_", 3},
	{"/events?before=" + eventID(50_000), "evt_", 3},
	{"/events?status=pending&source=source-3", "evt_", 3},
	{"/events?status=processing", "No event matches", 3},
	{"/events?status=discarded", "An older one may", 3},
	{"/events?tenantId=nobody", "An older one may", 3},
	{"/events?q=evt_7777.", "order.paid", 10},
	{"/events?q=order", "evt_", 10},
	{"/events/" + eventID(1000), "send-receipt", 3},
	{"/events/" + eventID(1000) + "/replay", "Replay anyway", 3},
	{"/actions/" + eventID(1000), "What happened", 3},
	{"/sources", "source-1", 3},
	{"/sources/source-3", "Save source", 3},
	{"/new-source", "Create source", 3},
	{"/controls", "Resume", 3},
	{"/budgets", "100 per 10s", 3},
	{"/budgets/crm", "of 100 per 10s", 3},
	{"/tokens", "New token", 3},
}

func eventID(i int) string { return fmt.Sprintf("00000000-0000-7000-8000-%012x", i) }

// BenchmarkConsole times each page with 10,000 projects and 100,000 events, and then with ten times as many.
func BenchmarkConsole(b *testing.B) {
	s := newStores(b)
	env := s.env()
	env["WEIR_ENCRYPTION_KEY"], env["RATE_LIMIT_TIMEZONE"] = inboxtest.Key, "UTC"
	weir := testenv.StartWeir(b, env)
	put := func(path string, body any) {
		if status := testenv.Call(b, http.MethodPut, weir.URL+"/ui-api/admin"+path, testenv.AdminToken, body, nil); status != http.StatusOK {
			b.Fatalf("PUT %s got %d", path, status)
		}
	}
	put("/dispatch/controls/global/all", `{"mode": "paused"}`)
	put("/providers/crm", `{"limits": [{"requests": 100, "per": "10s"}]}`)
	for i := range 49 {
		put(fmt.Sprint("/sources/source-", i), inboxtest.Spec(b, weir.URL+"/healthz", fmt.Sprintf(`{"tenantId": "tenant-%d", "provider": "crm"}`, i%10)))
	}
	var medians [2][]time.Duration
	var first [2]time.Duration
	for size, span := range [2][2]int{{0, projects}, {projects, 10 * projects}} {
		weir.Kill()
		s.fillConsole(span[0], span[1])
		weir = testenv.StartWeir(b, env)
		jar, _ := cookiejar.New(nil)
		visit := func(address, holds string) time.Duration {
			began := time.Now()
			response, err := (&http.Client{Jar: jar}).Get(address)
			must(b, err)
			defer func() { _ = response.Body.Close() }()
			page, _ := io.ReadAll(response.Body)
			if response.StatusCode != http.StatusOK || !bytes.Contains(page, []byte(holds)) || bytes.Contains(page, []byte("did not answer")) {
				b.Fatalf("%s: want %q and nothing unknown, got %d %s", address, holds, response.StatusCode, page)
			}
			return time.Since(began)
		}
		first[size] = visit(console.Link(weir.URL, testenv.AdminToken), "Overview")
		for _, p := range consolePages {
			var times []time.Duration
			for began := time.Now(); len(times) < 5 || len(times) < 51 && time.Since(began) < time.Second; {
				times = append(times, visit(weir.URL+"/console"+p.path, p.holds))
			}
			slices.Sort(times)
			medians[size] = append(medians[size], times[len(times)/2])
		}
	}
	fmt.Printf("\n%-44s %v, and %v with ten times the data\n", "the first page after a start", first[0].Round(time.Millisecond), first[1].Round(time.Millisecond))
	for i, p := range consolePages {
		small, large := medians[0][i].Seconds()*1000, medians[1][i].Seconds()*1000
		atMost(fmt.Sprintf("%-52.52s %7.1f ms %7.1f ms", p.path, small, large), large/small, p.target)
	}
}

// fillConsole adds the projects after the first so many, up to a total, with a limit, a week's
// runs and ten events for each. Of the events 9% wait, 1% are in review, and 10% have an action.
func (s *stores) fillConsole(after, total int) {
	s.exec(`WITH p AS (SELECT i, 'p' || i AS id, (now() AT TIME ZONE 'UTC')::date AS today FROM generate_series($1::int + 1, $2::int) i
		), listed AS (INSERT INTO weir_projects (project_id, instance, name, type) SELECT id, 'default', format('Person %s <person.%s@example.com>', i, i), 'personal' FROM p
		), limited AS (INSERT INTO project_rate_limit (project_id, weekly_rate_limit) SELECT id, 990 FROM p
		), counted AS (INSERT INTO weir_segments SELECT id, today, 1, i % 1000, 0 FROM p
		), tallied AS (INSERT INTO weir_tallies SELECT id, today, 'workflow', i % 1000, 0, 0 FROM p
		), audited AS (INSERT INTO weir_audit (actor, action, target, before, after) SELECT 'admin token', 'rate-limit.update', id, 'null', '{"limits": {"weekly": 990}}' FROM p)
		INSERT INTO project_execution_usage (project_id, period_type, period_key, count) SELECT id, 'weekly', to_char(today, 'IYYY-"W"IW'), i % 1000 FROM p`, after, total)
	s.exec(`WITH e AS (
			SELECT i, ('00000000000070008000' || lpad(to_hex(i), 12, '0'))::uuid AS id, 'source-' || i % 49 AS source, 'tenant-' || i % 49 % 10 AS tenant,
				CASE WHEN i % 200 = 0 THEN 'unknown' WHEN i % 100 = 0 THEN 'failed' WHEN i % 100 < 10 THEN 'pending' ELSE 'completed' END AS status
			FROM generate_series($1::int * 10 + 1, $2::int * 10) i
		), stored AS (
			INSERT INTO weir_events (id, receipt, size, source, source_event_id, type, headers, query, body) SELECT id, id, 2, source, 'evt_' || i || '.', 'order.paid', '', '', '{}' FROM e
		), acted AS (
			INSERT INTO weir_actions (id, created_at, changed_at, attempt, failures, asks, token, reported, tenant_id, key, action, status, reason, provider, event_id, target_key, owner, fingerprint, history)
			SELECT id, now(), now(), 1, 0, 0, id, '', tenant, 'receipt:' || i, 'send-receipt', CASE WHEN i % 1000 = 0 THEN 'unknown' ELSE 'succeeded' END, 'reported', '', id::text, '', '', '', '[]'
			FROM e WHERE i % 10 = 0)
		INSERT INTO weir_event_states (id, received_at, queued_at, source, tenant_id, class, status, line, ended_at)
		SELECT id, now(), clock_timestamp(), source, tenant, 'event', status, 'turn', CASE WHEN status <> 'pending' THEN now() END FROM e`, after, total)
	s.exec(`VACUUM ANALYZE`)
	s.exec(`CHECKPOINT`)
}
