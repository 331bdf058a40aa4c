package console_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/weir-limiter/weir/internal/inboxtest"
)

// company is each project's name, runs on an ordinary day, and weekly limit.
var company = []struct {
	id, name     string
	daily, limit int
}{
	{"Hq3vLw8TzR5mKc1A", "Lead enrichment", 900, 5000}, {"b7NfYp2XeD9sJu4G", "Support triage", 1500, 8000},
	{"Zk6rMa1VcQ8hWt3E", "Priya Nair <priya.nair@example.com>", 160, 500}, {"t4GxSe9BnL2yPd7U", "Finance reports", 620, 3500},
	{"Ju8cKo5WfA3iRz6M", "Warehouse sync", 2400, 25000}, {"m2DqHv7YgN4bXs9C", "Marketing", 430, 6000},
	{"Rw5eTn3ZjB6kFa8L", "Tomás Ortega <tomas.ortega@example.com>", 25, 500}, {"c9PyUi4SdM7oGh2V", "Platform", 1100, 0},
}

func (w weir) fillQuotas() {
	var projects, workflows []object
	for _, p := range company {
		kind := map[bool]string{true: "personal", false: "team"}[strings.Contains(p.name, "@")]
		projects = append(projects, object{"id": p.id, "name": p.name, "type": kind, "workflowCount": 3 + p.daily/200})
		for i, name := range []string{"Sync new records", "Notify the team", "Nightly clean-up"} {
			workflows = append(workflows, object{"id": fmt.Sprint(p.id[4:], "wf0", i), "name": name, "projectId": p.id})
		}
		w.Exec(`WITH days AS (
				SELECT $3::date - back AS day, ($2::int * (0.75 + (back * 37 + $2::int) % 23 / 50.0) * CASE WHEN extract(isodow FROM $3::date - back) > 5 THEN 0.45 ELSE 1 END)::bigint AS n,
					CASE WHEN back IN (5, 6, 13, 19) AND $2::int IN (900, 1500) THEN 180 + back * 21 ELSE 0 END AS rejected
				FROM generate_series(1, 29) back
			), segments AS (INSERT INTO weir_segments SELECT $1::text, day, 1, n, 0 FROM days
			), tallies AS (INSERT INTO weir_tallies SELECT $1, day, substr($1, 5) || 'wf0' || i, n * (3 - i) / 6, rejected * (i = 0)::int, 0 FROM days, generate_series(0, 2) i
			), totals AS (INSERT INTO weir_day_totals SELECT day, $1, n, rejected, 0 FROM days)
			INSERT INTO project_execution_usage (project_id, period_type, period_key, count)
			SELECT $1, 'weekly', '2026-W43', sum(n) FROM days WHERE day >= '2026-10-19' UNION ALL SELECT $1, 'yearly', '2026', sum(n) * 9 FROM days`, p.id, p.daily, thursday)
	}
	w.Hook("PUT", "/directory", object{"projects": projects, "workflows": workflows}).Want(204)
	w.Admin("PUT", "/defaults", object{"personal": object{"weeklyRateLimit": 500}}).Want(200)
	w.Admin("PUT", "/protected-workflows/Xa7LqP2nVd9sKe4B", nil).Want(200)
	for i, p := range company {
		if p.limit > 500 {
			w.limit(p.id, object{"weeklyRateLimit": p.limit, "monthlyRateLimit": 6 * p.limit, "lastAdminComment": "Agreed in the Q4 planning."})
		}
		for range p.daily * map[bool]int{true: 36, false: 5}[i == 0] / 200 {
			w.Hook("POST", "/admit", object{"projectId": p.id, "workflowId": p.id[4:] + "wf00", "cost": 20})
		}
		if i == 0 || i == 2 { // up to the limit itself
			for w.Hook("POST", "/admit", object{"projectId": p.id, "workflowId": p.id[4:] + "wf00"}).Status == 200 {
				continue
			}
		}
	}
	w.Admin("POST", "/projects/"+company[1].id+"/top-ups", object{"period": "2026-W43", "runs": 500, "comment": "Product launch"}).Want(201)
	w.beat(true)
}

// fillInbox returns an event and an action whose outcomes are unknown.
func (w weir) fillInbox() (event, action string) {
	w.Admin("PUT", "/providers/hubspot", `{"limits": [{"requests": 100, "per": "10s"}, {"requests": 250000, "per": "24h"}]}`).Want(200)
	w.Admin("PUT", "/providers/hubspot/tenants/acme", `{"limits": [{"requests": 190, "per": "10s"}]}`).Want(200)
	w.Call(w.Token("acme"), "POST", "/v1/providers/hubspot/take", `{"cost": 120}`).Want(200)
	w.Call(w.Token("acme"), "POST", "/v1/providers/hubspot/report", `{"status": 429, "headers": {"Retry-After": "300"}}`).Want(200)
	for name, more := range map[string]string{
		"payments": `"tenantId": "acme"`, "calls": `"tenantId": "acme", "class": "live"`,
		"contacts": `"tenantId": "globex", "provider": "hubspot"`, "catalog-import": `"tenantId": "initech", "class": "bulk"`,
	} {
		w.Source(name, `{"eventType": {"path": "type"}, `+more+`}`)
	}
	send := func(source, kind string, n, code int, status string) string {
		body := fmt.Sprintf(`{"type": %q, "data": {"customer": "cus_Q8r2Lx", "amount": 4200, "currency": "cad", "lines": [{"sku": "PRO-12", "quantity": 1}]}}`, kind)
		return w.ended(source, body, code, status, "Idempotency-Key", fmt.Sprintf("evt_1Qx%dLk4Tn%d", n*7919, n))
	}
	send("calls", "call.ended", 1, 200, "completed")
	send("payments", "invoice.paid", 2, 200, "completed")
	send("contacts", "contact.updated", 3, 500, "failed")
	send("payments", "charge.refunded", 4, 422, "failed")
	event = send("payments", "checkout.completed", 5, 504, "unknown")
	w.act("acme", event, "send-receipt", "receipt:order-1042", "succeeded")
	action = w.act("acme", event, "create-shipment", "shipment:order-1042", "unknown")
	w.Admin("PUT", "/dispatch/controls/tenant/initech", object{"mode": "paused", "reason": "Their ERP is being upgraded"}).Want(200)
	w.Limit("tenant/globex", 4)
	inboxtest.Fill(w.t, w.DB(), inboxtest.Backlog{Sources: "catalog-import", Events: 1284, Body: []byte("{}")})
	w.Exec(`UPDATE weir_event_states SET queued_at = queued_at - interval '47 minutes', received_at = received_at - interval '47 minutes' WHERE status = 'pending'`)
	w.Exec(`UPDATE weir_event_states SET ended_at = ended_at - interval '12 minutes' WHERE status = 'failed'`)
	w.Target.Answer(inboxtest.Status(401, ""))
	w.Send("contacts", `{"type": "contact.created"}`)
	w.Await("/sources/contacts", "status.state", "repair")
	return event, action
}

// faults lists what is wrong with the page that a browser shows.
const faults = `(() => {
	const found = [], all = selector => [...document.querySelectorAll(selector)];
	if (document.documentElement.scrollWidth > %d) found.push("it scrolls sideways");
	if (all("h1").length != 1) found.push("it needs one h1");
	for (const e of all("input:not([type=hidden]), select, textarea")) if (!e.labels.length) found.push(e.name + " has no label");
	for (const e of all("[id]")) if (document.getElementById(e.id) != e) found.push(e.id + " is there twice");
	if (/<nil>|<no value>|%%!|ZgotmplZ|\b0x[0-9a-f]{6}|NaN/.test(document.body.innerText + document.body.innerHTML)) found.push("a value is garbled");
	const light = +getComputedStyle(document.body).color.match(/\d+/)[0] > 128;
	if (light != %t) found.push("its text ignores the color scheme");
	return found;
})()`

// With WEIR_SCREENSHOTS set to a directory, this also saves a picture of each page there.
func TestEveryPageFitsAndIsLabelledInLightAndDarkAndOnAPhone(t *testing.T) {
	t.Parallel()
	w := start(t, map[string]string{"WEIR_PUBLIC_URL": "https://hooks.example.com"})
	b := newBrowser(t, w.URL)
	look := func(name, path string) {
		t.Helper()
		b.open(path)
		for _, screen := range []struct {
			name, scheme string
			width        int64
		}{{"light", "light", 1280}, {"dark", "dark", 1280}, {"phone", "light", 360}} {
			run(b, chromedp.EmulateViewport(screen.width, 990))
			_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}},
			})
			b.must(err)
			if found := eval[[]string](b, faults, screen.width, screen.scheme == "dark"); len(found) > 0 {
				t.Errorf("%s, %s: %q", name, screen.name, found)
			}
			if dir := os.Getenv("WEIR_SCREENSHOTS"); dir != "" {
				b.must(os.WriteFile(filepath.Join(dir, name+"-"+screen.name+".png"), run(b, chromedp.FullScreenshot(100)), 0o600))
			}
		}
	}
	look("sign-in", "/sign-in")
	b.signIn()
	look("empty-overview", "/")
	lists := []string{"projects", "backlog", "review", "events", "sources", "controls", "budgets", "tokens"}
	for _, name := range lists {
		b.open("/" + name)
		b.find(".empty")
	}
	w.fillQuotas()
	event, action := w.fillInbox()
	for _, name := range append(lists, "rules", "import", "new-source") {
		look(name, "/"+name)
	}
	for name, path := range map[string]string{
		"project": "/projects/" + company[1].id, "blocked": "/projects/" + company[0].id + "?period=monthly", "source": "/sources/contacts",
		"event": "/events/" + event, "confirm": "/events/" + event + "/replay", "action": "/actions/" + action, "budget": "/budgets/hubspot",
	} {
		look(name, path)
	}
	look("overview", "/")
}
