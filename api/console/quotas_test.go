package console_test

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/weir-limiter/weir/internal/testenv"
)

func TestAnAdminSetsALimitSeesTheProjectBlockedAndTopsItUp(t *testing.T) {
	t.Parallel()
	w := start(t, nil)
	w.projects(nil, "ops", "Operations", "hr", "People")
	b := newBrowser(t, w.URL)
	b.load(200, chromedp.Navigate(w.URL))
	b.fill("token-token", testenv.HookToken)
	b.refused(403, "button[value=token]")
	b.blames("token-token", "", "not the admin token")
	b.signIn().shows("#pressing", "No project has a limit yet")

	b.follow("nav a[href$=projects]")
	b.fill("filter-search", "OPER")
	b.follow(".filters button")
	b.lacks("table", "People")
	b.follow("table a")
	b.fill("limits-weeklyRateLimit", "lots", "limits-lastAdminComment", "Agreed with Kim")
	b.refused(400, "button[value=limits]")
	b.blames("limits-weeklyRateLimit", "lots", "Must be a whole number")
	b.fill("limits-weeklyRateLimit", "-1")
	b.refused(400, "button[value=limits]")
	b.blames("limits-weeklyRateLimit", "-1", "Must be between 0 and 1000000, or empty.")
	b.fill("limits-weeklyRateLimit", "10")
	b.follow("button[value=limits]")
	b.shows("#notice", "Limits saved")
	w.Admin("GET", "/projects/ops", nil).Has("weeklyRateLimit", "10", "lastAdminComment", "Agreed with Kim", "stopBehavior", "hard_stop")

	w.run("ops", 7).Want(200)
	b.open("/")
	b.shows("#pressing", "Operations", "On course", "70%")
	w.run("ops", 3).Want(200)
	w.run("ops", 1).Want(429)
	b.open("/")
	b.shows(".tile", "Blocked now 1")
	b.shows("#pressing", "Blocked", "until Mon 26 Oct, 00:00 PDT")
	b.follow("#pressing table a")
	b.shows("#state", "Blocked")

	b.fill("top-up-runs", "50")
	b.follow("button[value=top-up]")
	b.shows("#state", "Within limits")
	b.shows("#audit", "Added a top-up", "Changed the limits", "Weekly: 10", "admin token")
	w.run("ops", 1).Want(200)
	b.follow("button[value=remove-top-up]")
	w.run("ops", 1).Want(429)
	b.follow("button[value=clear-limits]")
	b.shows("#state", "No limit")
}

func TestTheKeyboardAloneSignsInAndSetsADefault(t *testing.T) {
	t.Parallel()
	w := start(t, nil)
	b := newBrowser(t, w.URL)
	tabTo := func(selector string) {
		t.Helper()
		for range 40 {
			run(b, chromedp.KeyEvent(kb.Tab))
			if eval[bool](b, "document.activeElement.matches(%q) && getComputedStyle(document.activeElement).outlineStyle != 'none'", selector) {
				return
			}
		}
		t.Fatalf("Tab does not show a focus on %s", selector)
	}
	enter := func(text string) {
		t.Helper()
		run(b, chromedp.KeyEvent(text))
		b.load(200, chromedp.KeyEvent(kb.Enter))
	}
	b.open("/")
	tabTo("#token-token")
	enter(testenv.AdminToken)
	tabTo("nav a[href$=rules]")
	enter("")
	tabTo(byID("team-team.weeklyRateLimit"))
	enter("500")
	w.Admin("GET", "/defaults", nil).Has("team.weeklyRateLimit", "500", "personal", "null")
}

func TestAnImportChangesNothingUntilItsPreviewIsAccepted(t *testing.T) {
	t.Parallel()
	w := start(t, nil)
	w.projects(nil, "ops", "Operations", "hr", "People")
	w.limit("ops", object{"weeklyRateLimit": 10})
	b := newBrowser(t, w.URL).signIn()
	upload := func(status int, content string) {
		t.Helper()
		path := filepath.Join(t.TempDir(), "limits.csv")
		b.must(os.WriteFile(path, []byte(content), 0o600))
		run(b, chromedp.SetUploadFiles(b.find("#preview-file"), []string{path}))
		b.refused(status, "button[value=preview]")
	}
	b.open("/import")
	b.refused(400, "button[value=preview]")
	b.blames("preview-file", "", "Choose a CSV file")
	upload(400, "id,weekly\nops,20\nnobody,5\n")
	b.shows("#mistakes", "Line 3", `no project with the id "nobody"`)
	upload(200, "\ufeffid;weekly;floor\r\nops;2000;3\r\n\r\nhr;;\r\n")
	b.shows("#preview", "1 project would change, and 1 would not", "Weekly: 10 → 2,000", "floor")
	w.Admin("GET", "/projects/ops", nil).Has("weeklyRateLimit", "10")
	b.follow("button[value=apply]")
	b.shows("#notice", "1 project")
	newVisitor(t, w.URL).signIn().get("/limits.csv").want(200, "ops,Operations", "2000")
}

func TestProjectsAreFilteredAndSortedByShareUsed(t *testing.T) {
	t.Parallel()
	for _, extra := range []int{0, 300} { // few are ranked on live counts, and many in the background
		w := start(t, nil)
		pairs := []string{"half", "A half", "soft", "B soft", "full", "C full", "little", "D little"}
		for i := range extra {
			pairs = append(pairs, fmt.Sprint("idle", i), fmt.Sprint("Idle ", i))
		}
		w.projects(nil, pairs...)
		for project, used := range map[string]int{"half": 60, "soft": 150, "full": 100, "little": 1} {
			w.limit(project, object{"weeklyRateLimit": 100, "stopBehavior": map[bool]string{true: "soft_stop", false: "hard_stop"}[project == "soft"]})
			w.run(project, used).Want(200)
		}
		w.Await("/projects?sort=share&pageSize=4", "data.#.projectId", `["soft","full","half","little"]`)
		for state, project := range map[string]string{"blocked": "full", "over": "soft", "on_course": "half", "within": "little"} {
			w.Admin("GET", "/projects?state="+state, nil).Has("data.#.projectId", `["`+project+`"]`)
		}
		w.Admin("GET", "/projects?state=unlimited", nil).Has("pagination.totalItems", fmt.Sprint(extra))
		w.Await("/usage?from=2026-10-22", "data.#.used", "[311]")
		v := newVisitor(t, w.URL).signIn()
		if body := v.get("/projects").want(200, "150%").body; strings.Index(body, "B soft") > strings.Index(body, "A half") {
			t.Error("want the largest share first")
		}
		v.get("/projects?state=blocked").want(200, "C full").lacks("B soft")
		v.get("/projects?search=nothing").want(200, "No project matches")
		v.get("/projects?state=odd").want(400, "must be blocked")
		w.Admin("PUT", "/defaults", `{"team": {"weeklyRateLimit": 0}, "personal": {"weeklyRateLimit": 0}}`).Want(200)
		w.Await("/projects?state=blocked", "pagination.totalItems", fmt.Sprint(extra+1))
	}
}

func TestABannerSaysWhyLimitsAreNotEnforced(t *testing.T) {
	t.Parallel()
	const banner = "Limits are not being enforced"
	w := start(t, nil)
	v := newVisitor(t, w.URL).signIn()
	v.get("/").lacks(banner)
	v.post("/rules", "do=mode&mode=monitor").want(200, banner, "set to monitor, so runs are counted")
	v.post("/rules", "do=mode&mode=off").want(200, banner, "switched off")
	v.post("/rules", "do=mode&mode=enforce").want(200).lacks(banner)
	newVisitor(t, w.Replica("RATE_LIMIT_ENFORCEMENT_ENABLED", "false").URL).signIn().get("/tokens").want(200, banner, "RATE_LIMIT_ENFORCEMENT_ENABLED=false")
	w.beat(false)
	v.get("/projects").want(200, banner, "n8n-main-0")
	w.redis.Close()
	v.get("/").want(200, banner, "Redis does not answer")
}

func (w weir) beat(enforcing bool) {
	w.t.Helper()
	w.Hook("POST", "/heartbeat", object{
		"process": "p1", "instance": "default", "role": "main", "host": "n8n-main-0", "n8nVersion": "2.41.1", "durableCursors": true, "enforcing": enforcing, "sequence": 1,
	}).Want(204)
}

func TestWhatNoStoreCanSayShowsAsUnknown(t *testing.T) {
	t.Parallel()
	database, _ := url.Parse(testenv.Database(t))
	postgres := testenv.NewProxy(t, database.Host)
	database.Host = postgres.Addr
	w := start(t, map[string]string{"CUSTOM_DATABASE_URL": database.String()})
	w.projects(nil, "ops", "Operations")
	w.run("ops", 1234)
	v := newVisitor(t, w.URL).signIn()
	v.get("/projects").want(200, "1,234")

	postgres.Refuse()
	v.get("/").want(200, "Postgres does not answer", "Unknown").lacks("<b>0</b>", "None")
	v.get("/projects/ops").want(200, "1,234", "Unknown: Postgres did not answer").lacks("Save limits")
	v.get("/backlog").want(503, "Postgres is unavailable")
	v.post("/rules", "do=mode&mode=off").want(503)
	w.redis.Close()
	v.get("/projects").want(200, "Operations", ">unknown<").lacks("this week", "No limit</span>")
	v.get("/projects/ops").want(200, "Unknown").lacks("<b>0</b>", "No limit")
}
