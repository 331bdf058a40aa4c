package bench

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir-limiter/weir/api/console"
	"github.com/weir-limiter/weir/internal/inboxtest"
	"github.com/weir-limiter/weir/internal/testenv"
)

// uses are timed in order, five times each. A request is "METHOD PATH BODY", where ~ stands for /ui-api/admin. $N is the
// number of the try. "> NAME=FIELD" keeps a field of each try's answer, for the same try of a later use.
const uses = `
GET /healthz
GET /readyz
GET /metrics
GET /openapi.json
POST /v1/admit {"projectId": "$PROJECT"}
POST /v1/admit/batch {"runs": [{"projectId": "$PROJECT"}, {"projectId": "new-$N"}]}
PUT /v1/directory {"instance": "small", "projects": [{"id": "small-$N", "name": "Small", "type": "team"}]}
POST /v1/heartbeat {"instance": "large", "process": "main-$N", "role": "main", "n8nVersion": "2.41.1", "enforcing": true, "durableCursors": true}
POST /v1/executions {"executions": []}
GET ~/processes
DELETE ~/processes/main-$N
GET ~/status
GET ~/audit
GET ~/audit?actor=admin7
GET ~/audit?target=$PROJECT
GET ~/projects
GET ~/projects?search=abc
GET ~/projects?sort=share
GET ~/projects/$PROJECT
GET ~/projects/$PROJECT/usage?period=monthly
GET ~/projects/$PROJECT/workflows
GET ~/projects/$PROJECT/workflows?from=$LAST_YEAR
GET /ui-api/projects
PUT ~/projects/$PROJECT/rate-limit {"weeklyRateLimit": null, "yearlyRateLimit": null, "stopBehavior": "hard_stop", "lastAdminComment": "$N"}
PATCH ~/projects/$PROJECT/rate-limit {"lastAdminComment": "again $N"}
DELETE ~/projects/$PROJECT/rate-limit
PUT ~/projects/$PROJECT/tenant {"tenantId": "t$N"}
POST ~/projects/$PROJECT/top-ups {"period": "$NEXT_YEAR", "runs": 5} > TOP_UP=id
GET ~/projects/$PROJECT/top-ups
DELETE ~/projects/$PROJECT/top-ups/$TOP_UP
GET ~/defaults
PUT ~/defaults {"team": {"weeklyRateLimit": 99999$N}}
PUT ~/enforcement {"mode": "enforce"}
PUT ~/protected-workflows/w$N
GET ~/protected-workflows
DELETE ~/protected-workflows/w$N
POST ~/limits/import id,weekly\n$PROJECT,99999$N
GET ~/limits/export
PUT ~/sources/new$N {"scheme": "token", "secrets": ["a-secret-of-some-length"], "tenantId": "new", "target": {"url": "http://127.0.0.1:1"}}
GET ~/sources
GET ~/sources/orders
DELETE ~/sources/new$N
POST ~/rekey
PUT ~/dispatch/limits/tenant/t$N {"maxActive": 2}
GET ~/dispatch/limits
DELETE ~/dispatch/limits/tenant/t$N
PUT ~/dispatch/controls/tenant/t$N {"mode": "drain_only"}
GET ~/dispatch/controls
DELETE ~/dispatch/controls/tenant/t$N
GET ~/dispatch/backlog
GET ~/dispatch/backlog?tenantId=tenant-3
POST /in/orders {"order": $N} > EVENT=id
GET ~/events
GET ~/events?status=review
GET ~/events?status=pending&tenantId=tenant-3
GET ~/events?source=shop3
GET ~/events?q=nothing
GET ~/events?q=$EVENT
GET ~/events/$EVENT
GET ~/events/$EVENT/actions
GET /v1/events/$EVENT/payload
POST ~/events/$EVENT/discard {}
POST ~/events/replay?source=shop$N&status=failed {}
POST ~/tokens {"name": "t$N", "tenantId": "acme"} > TOKEN=id
GET ~/tokens
DELETE ~/tokens/$TOKEN
POST /v1/actions/claim {"idempotencyKey": "k$N", "action": "refund"} > CLAIM=claimToken
POST /v1/actions/complete {"idempotencyKey": "k$N", "claimToken": "$CLAIM", "outcome": "unknown"}
GET ~/actions
GET ~/actions?status=review > ACTION=data.$N.id
GET ~/actions?q=nothing
GET ~/actions/$ACTION
GET ~/reconcilers
PUT ~/providers/crm/tenants/t$N {"limits": [{"requests": 5, "per": "1s"}]}
GET ~/providers
GET ~/providers/crm/tenants/acme/usage
POST /v1/providers/crm/take {"cost": 1}
POST /v1/providers/crm/report {"status": 200}
POST /v1/batches?source=orders {"row": $N} > BATCH=id
GET /v1/batches/$BATCH
GET ~/batches
GET ~/report?from=24h
GET /console/
GET /console/projects
GET /console/projects?search=abc
GET /console/projects/$PROJECT
GET /console/rules
GET /console/sources
GET /console/sources/orders
GET /console/backlog
GET /console/controls
GET /console/events
GET /console/events?q=nothing
GET /console/events/$EVENT
GET /console/review
GET /console/actions/$ACTION
GET /console/budgets
GET /console/budgets/crm
GET /console/tokens
weir version
weir periods
weir hook
weir status
weir projects
weir limits set $PROJECT --weekly none
weir limits export
weir defaults set team --weekly 99999$N
weir top-ups list $PROJECT
weir usage $PROJECT
weir workflows $PROJECT
weir protected list
weir enforcement enforce
weir processes
weir audit
weir sources
weir events
weir backlog
weir pause
weir slots
weir providers
weir tokens
weir actions
weir reconcilers
weir batches
weir report --from 24h
weir migrate
weir flush
weir rehydrate
weir prune`

const tries = 5

// user does what uses says.
type user struct {
	inbox
	browser  *http.Client
	workflow string
	kept     [tries]map[string]string
}

func newUser(in inbox) *user {
	jar, _ := cookiejar.New(nil)
	u := &user{inbox: in, browser: &http.Client{Jar: jar}, workflow: in.workflowToken()}
	year := time.Now().Year()
	for n := range u.kept {
		u.kept[n] = map[string]string{"N": strconv.Itoa(n), "PROJECT": longID(0), "LAST_YEAR": strconv.Itoa(year - 1), "NEXT_YEAR": strconv.Itoa(year + 1)}
	}
	signedIn, err := u.browser.Get(console.Link(in.URL, testenv.AdminToken))
	must(in.b, err)
	must(in.b, signedIn.Body.Close())
	return u
}

// time returns the median time of a use. One that takes over a second is tried once, unless its tries differ.
func (u *user) time(use string) time.Duration {
	var times []time.Duration
	for _, kept := range u.kept {
		line, keep, _ := strings.Cut(expand(use, kept), " > ")
		began := time.Now()
		answer, err := u.do(line)
		if times = append(times, time.Since(began)); err != nil {
			u.b.Errorf("%s: %v: %.300s", line, err, answer)
		}
		if name, field, ok := strings.Cut(keep, "="); ok {
			kept[name] = gjson.GetBytes(answer, field).String()
		} else if times[0] > time.Second && !strings.Contains(use, "$N") {
			break
		}
	}
	slices.Sort(times)
	return times[len(times)/2]
}

func expand(use string, kept map[string]string) string {
	return strings.NewReplacer("~", "/ui-api/admin", `\n`, "\n").Replace(os.Expand(use, func(name string) string { return kept[name] }))
}

func (u *user) do(line string) ([]byte, error) {
	verb, rest, _ := strings.Cut(line, " ")
	if verb == "weir" {
		cmd := exec.Command(testenv.Binary(u.b), strings.Fields(rest)...)
		for name, value := range u.Env {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
		cmd.Env = append(cmd.Env, "WEIR_URL="+u.URL)
		return cmd.CombinedOutput()
	}
	path, body, _ := strings.Cut(rest, " ")
	request, err := http.NewRequest(verb, u.URL+path, strings.NewReader(body))
	must(u.b, err)
	token := testenv.AdminToken
	switch area := strings.Split(strings.ReplaceAll(path, "?", "/"), "/"); {
	case area[1] == "in":
		token = inboxtest.Secret
	case area[1] == "v1" && slices.Contains([]string{"events", "actions", "providers", "batches"}, area[2]):
		token = u.workflow
		request.Header.Set("Idempotency-Key", body)
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := u.browser.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= 300 || response.Request.URL.Path != request.URL.Path {
		err = fmt.Errorf("%s from %s", response.Status, response.Request.URL.Path)
	}
	return answer, err
}

// BenchmarkBreadth times routes, pages and commands on a small installation and on one a thousand times as large, slowest first.
func BenchmarkBreadth(b *testing.B) {
	times := map[string][]time.Duration{}
	for _, n := range []int{1000, 1_000_000} {
		in, target := newInbox(b), newSink(b)
		newInstallation(in, n, target.url)
		u := newUser(in)
		for _, use := range strings.Split(strings.TrimSpace(uses), "\n") {
			times[use] = append(times[use], u.time(use).Round(10*time.Microsecond))
		}
		rate := target.rate(50+n/200, func() { in.control("global/all", "active") })
		fmt.Printf("%d tenants: delivery with 32 slots: %.0f/s\n", n/100, rate)
		fmt.Printf("%d projects: peak resident memory %.0f MiB\n", n, peakMemory(b, in.Pid))
		in.Kill()
	}
	for _, use := range slices.SortedFunc(maps.Keys(times), func(x, y string) int { return cmp.Compare(times[y][1], times[x][1]) }) {
		fmt.Printf("%-60.60s %10v %10v\n", use, times[use][0], times[use][1])
	}
}
