package console_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/inboxtest"
)

func TestAnAdminCreatesASourceAndPausesItsTenant(t *testing.T) {
	t.Parallel()
	w := start(t, map[string]string{"WEIR_PUBLIC_URL": "https://hooks.example.com"})
	b := newBrowser(t, w.URL).signIn()
	b.open("/backlog")
	b.follow(".empty a")
	b.fill("source-name", "orders", "source-secrets", inboxtest.Secret, "source-tenantId", "acme", "source-target.url", "n8n/webhook")
	b.refused(400, "button[value=source]")
	b.blames("source-target.url", "n8n/webhook", "Must be an http or https URL")
	b.fill("source-target.url", w.Target.URL, "source-target.headers", "X-Key", "source-headerValue", "for-n8n")
	b.follow("button[value=source]")
	b.shows("#url", "https://hooks.example.com/in/orders")
	b.click("[data-copy]")
	run(b, chromedp.Poll[bool](`document.querySelector("[data-copy]").textContent == "Copied"`))
	w.Event(w.Send("orders", "{}"), "completed")
	if got := w.Target.Got()[0].Header.Get("X-Key"); got != "for-n8n" {
		t.Errorf("want the header delivered, got %q", got)
	}

	b.open("/backlog")
	b.follow(`[aria-label="Pause acme"]`)
	held := w.Send("orders", "{}")
	w.Event(held, "pending", "waitingFor", "paused")
	b.open("/backlog")
	b.shows("table", "acme Paused by admin token", "orders Event 1 Paused")
	w.Target.WantCount(1)
	b.follow(`[aria-label="Resume acme"]`)
	w.Event(held, "completed")
}

func TestAFailedEventIsReplayedAtOnceAndAnUnknownOneAfterAsking(t *testing.T) {
	t.Parallel()
	w := start(t, nil)
	w.Source("orders", "")
	failed, unknown := w.ended("orders", "{}", 500, "failed"), w.ended("orders", "{}", 504, "unknown")
	action := w.act("acme", unknown, "charge-card", "order-7", "unknown")
	b := newBrowser(t, w.URL).signIn()
	b.open("/review")
	look := func(id string) [2]string {
		return eval[[2]string](b, "(s => [s.color, s.borderColor])(getComputedStyle(document.querySelector('#event-%s .badge')))", id)
	}
	if x, y := look(failed), look(unknown); x[0] == y[0] || x[1] == y[1] {
		t.Errorf("want failed and unknown to differ in color and outline, got %v and %v", x, y)
	}
	b.follow("#event-" + failed + " [value=replay]")
	w.Event(failed, "completed")

	newVisitor(t, w.URL).signIn().post("/review", "do=decide&verb=replay&id="+unknown).want(409, "may have run already")
	b.follow("#event-" + unknown + " a.button")
	b.shows("main", "Replay this event?", "It may have run already", "charge-card")
	w.Event(unknown, "unknown")
	b.fill("decide-note", "No execution in n8n")
	b.follow("button.danger")
	w.Event(unknown, "completed", "note", "No execution in n8n")
	b.shows("#events", "No event waits")

	b.open("/events/" + unknown)
	b.shows("#attempts", "Gateway error, HTTP 504", "Delivered")
	b.follow("#actions a")
	b.refused(400, "button[value=resolve]")
	b.click("[value=succeeded]")
	b.follow("button[value=resolve]")
	w.Admin("GET", "/actions/"+action, nil).Has("status", "succeeded")
}

func TestMarkupShowsAsText(t *testing.T) {
	t.Parallel()
	const markup = `"'></textarea></title></pre><i id=x>a</i><script>throw 1</script>{{.}}&amp;`
	const id = `a/b?c#d"<i id=x>%2F+`
	w := start(t, nil)
	w.projects(nil, id, markup)
	w.limit(id, object{"weeklyRateLimit": 1, "lastAdminComment": markup})
	w.Hook("POST", "/admit", object{"projectId": id, "workflowId": "<i id=x>"}).Want(200)
	w.Source("orders", fmt.Sprintf(`{"tenantId": %q, "eventType": {"header": "Type"}}`, markup))
	event := w.ended("orders", markup, 500, "failed", "Type", markup, "Content-Type", "text/html")
	action := w.act(markup, event, "charge", markup, "unknown")
	b := newBrowser(t, w.URL).signIn()
	inert := func(selectors ...string) {
		t.Helper()
		for _, selector := range selectors {
			b.shows(selector, markup)
		}
		if b.has("#x, body script") {
			t.Errorf("markup became elements on %s", run(b, chromedp.Location()))
		}
	}
	inert("#pressing")
	b.follow("#pressing table a")
	b.fill("top-up-runs", "1", "top-up-comment", markup)
	b.follow("button[value=top-up]")
	inert("h1", "title", "#audit", "#top-ups")
	if got := eval[string](b, "document.querySelector('textarea').value"); got != markup {
		t.Errorf("want the comment as it was, got %q", got)
	}
	for _, path := range []string{"/projects", "/backlog", "/sources", "/events", "/review", "/tokens", "/actions/" + action} {
		b.open(path)
		inert("main")
	}
	b.open("/backlog")
	b.follow("button[value=control]")
	inert("#notice")
	b.open("/events/" + event)
	inert("h1", "#payload pre")
	got := newVisitor(t, w.URL).signIn().get("/events/"+event+"/payload").want(200, markup)
	if got.header.Get("Content-Type") != "application/octet-stream" || !strings.HasPrefix(got.header.Get("Content-Disposition"), "attachment") {
		t.Errorf("want the payload as a download, got %v", got.header)
	}
}

func TestFormsKeepWhatTheyDoNotShow(t *testing.T) {
	t.Parallel()
	w := start(t, nil)
	w.Source("orders", `{"maxAge": "1h", "orderBy": {"path": "id"}, "target": {"headers": {"X-Key": "hidden-value"}}}`)
	v := newVisitor(t, w.URL).signIn()
	form := "do=source&name=orders&scheme=token&tenantId=acme&class=bulk&target.url=" + w.Target.URL
	v.post("/new-source", form+"&secrets=other").want(400, "Is taken by another source")
	v.post("/sources/orders", form).want(200, "Source saved").lacks(inboxtest.Secret, "hidden-value")
	w.Admin("GET", "/sources/orders", nil).Has("class", "bulk", "maxAge", "1h", "orderBy.path", "id", "targetHeaderNames", `["X-Key"]`)
	w.Event(w.Send("orders", `{"id": 1}`), "completed")
	v.post("/sources/orders", "do=delete").want(200, "Source deleted", "Create the first")
}

func TestControlsAndTokensAreSetAndRemoved(t *testing.T) {
	t.Parallel()
	w := start(t, nil)
	v := newVisitor(t, w.URL).signIn()
	v.post("/controls", "do=limit&scopeType=tenant&scopeKey=acme&maxActive=0").want(400, `id="limit-maxActive-about">Must be between 1`, `value="acme"`)
	v.post("/controls", "do=limit&scopeType=tenant&scopeKey=acme&maxActive=3").want(200, "At most 3")
	v.post("/controls", "do=remove-limit&scopeType=tenant&scopeKey=acme").want(200).lacks("At most 3.")
	v.post("/controls", "do=control&scopeType=global&mode=drain_only&reason=Upgrade").want(200, "The whole inbox is draining")
	w.Admin("GET", "/dispatch/controls/global/all", nil).Has("mode", "drain_only", "reason", "Upgrade")

	secret := regexp.MustCompile(`weir_wf_\w+`).FindString(v.post("/tokens", "do=issue&name=billing&tenantId=acme").want(200).body)
	claim := object{"idempotencyKey": "k", "action": "a"}
	w.Call(secret, "POST", "/v1/actions/claim", claim).Want(200)
	v.get("/tokens").want(200, "billing").lacks(secret)
	v.post("/tokens", "do=revoke&id="+w.Admin("GET", "/tokens", nil).Get("data.0.id").Str).want(200, "No tokens yet")
	w.Call(secret, "POST", "/v1/actions/claim", claim).Want(401)
}

func TestABudgetIsCreatedOverriddenAndReleased(t *testing.T) {
	t.Parallel()
	w := start(t, nil)
	v := newVisitor(t, w.URL).signIn()
	const form = "do=budget&provider=crm&limits[1].requests=100&limits[1].per="
	v.post("/budgets", form+"soon").want(400, `id="budget-limits[1].per-about">Must be a duration`, `value="soon"`)
	v.post("/budgets", form+"1h").want(200, "Budget created")
	v.post("/budgets", form+"2h").want(400, "Has a budget already")
	v.post("/budgets/crm?tenantId=acme", "do=budget&limits[0].requests=7&limits[0].per=1h").want(200)
	token := w.Token("acme")
	w.Call(token, "POST", "/v1/providers/crm/take", `{"cost": 5}`).Has("allowed", "true")
	w.Call(token, "POST", "/v1/providers/crm/report", `{"status": 429, "headers": {"Retry-After": "300"}}`).Want(200)
	v.get("/budgets/crm").want(200, `5 <span class="muted">of 7 per 1h`, "Told to wait")
	v.post("/budgets/crm", "do=release&tenantId=acme").want(200).lacks("Told to wait")
	v.post("/budgets/crm", "do=remove-override").want(400)
	v.post("/budgets/crm?tenantId=acme", "do=remove-override").want(200, "of 100 per 1h")
	v.post("/budgets/crm", "do=delete").want(200, "No budgets yet")
}

func TestOlderEventsAreReachedPageByPage(t *testing.T) {
	t.Parallel()
	w := start(t, nil)
	w.Source("quiet", "")
	w.Source("busy", "")
	old := w.ended("quiet", "\xff\xfe", 200, "completed", "Idempotency-Key", "evt_Needle")
	large := w.ended("quiet", "x"+strings.Repeat("é", 1<<20), 200, "completed")
	w.Control("global/all", "paused")
	inboxtest.Fill(t, w.DB(), inboxtest.Backlog{Sources: "busy", Events: event.LookBack + 10})
	v := newVisitor(t, w.URL).signIn()
	older := func(from visited) visited {
		t.Helper()
		link := regexp.MustCompile(`rel="next" href="/console([^"]+)"`).FindStringSubmatch(from.body)
		if link == nil {
			t.Fatalf("%s has no link to older events", from.url)
		}
		return v.get(strings.ReplaceAll(link[1], "&amp;", "&"))
	}
	first := v.get("/events").want(200)
	older(first).want(200, "busy").lacks(regexp.MustCompile(`/console/events/[\w-]+`).FindAllString(first.body, -1)...)
	older(v.get("/events?source=quiet").want(200, "An older one may")).want(200, old).lacks(`rel="next"`)
	v.get("/events?q=NEEDLE&source=quiet&status=completed").want(200, old).lacks(large)
	v.get("/events?q=needle&source=busy").want(200, "No event matches")
	v.get("/events?q=needle&before="+old).want(200, "No event matches")
	v.get("/events?q="+large).want(200, "/events/"+large)
	v.get("/events/"+old).want(200, "It is not text")
	if size := len(v.get("/events/"+large).want(200, "This is the first 64.0 KiB").body); size > 100<<10 {
		t.Errorf("want a small page for a large payload, got %d bytes", size)
	}
}
