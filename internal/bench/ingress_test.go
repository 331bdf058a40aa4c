package bench

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir-limiter/weir/internal/inboxtest"
	"github.com/weir-limiter/weir/internal/testenv"
)

// inbox is `weir serve` on stores of its own.
type inbox struct {
	*stores
	*testenv.Weir
}

func newInbox(b *testing.B) inbox {
	s := newStores(b)
	env := s.env()
	env["WEIR_ENCRYPTION_KEY"] = inboxtest.Key
	return inbox{s, testenv.StartWeir(b, env)}
}

func (in inbox) put(path string, body any) {
	in.b.Helper()
	if status := testenv.Call(in.b, "PUT", in.URL+"/ui-api/admin"+path, testenv.AdminToken, body, nil); status != http.StatusOK {
		in.b.Fatalf("PUT %s: want 200, got %d", path, status)
	}
}

func (in inbox) control(scope, mode string) {
	in.put("/dispatch/controls/"+scope, `{"mode": "`+mode+`"}`)
}

var padding = strings.Repeat("x", 960)

// appendEvent appends a 1 kB event.
func appendEvent(b []byte, id int64) []byte {
	b = strconv.AppendInt(append(b, `{"id":"evt_`...), id*0x1e3779b97f4a7c15, 36)
	return append(append(append(b, `","type":"charge.succeeded","data":"`...), padding...), `"}`...)
}

// stripeSender posts new events, signed as Stripe does.
func stripeSender(b *testing.B, url string) func() operation {
	var next atomic.Int64
	return poster(b, target{
		url: url, want: `"duplicate":false`,
		body: func(body []byte, _ int) []byte { return appendEvent(body, next.Add(1)) },
		header: func(head, body []byte) []byte {
			now, mac := strconv.FormatInt(time.Now().Unix(), 10), hmac.New(sha256.New, []byte(inboxtest.Secret))
			mac.Write([]byte(now + "."))
			mac.Write(body)
			return hex.AppendEncode(append(head, "\r\nStripe-Signature: t="+now+",v1="...), mac.Sum(nil))
		},
	})
}

// BenchmarkIngress stores signed 1 kB events from 64 senders, with fsync on. Nothing is delivered meanwhile.
func BenchmarkIngress(b *testing.B) {
	in := newInbox(b)
	in.put("/sources/stripe", inboxtest.Spec(b, "http://"+testenv.FreeAddr(b), `{"scheme": "stripe"}`))
	in.control("global/all", "paused")
	migrateRiver(in.stores)
	in.exec(plainInboxSQL)
	baseline := startBaseline(b, in.postgres.URL)
	// Each starts with no dirty pages of another's.
	checkpoint := func() { in.exec(`CHECKPOINT`) }
	r := compare(b,
		contender{name: "Weir", caller: stripeSender(b, in.URL+"/in/stripe"), after: checkpoint},
		contender{name: "River, unique insert", caller: stripeSender(b, baseline+"/in/river"), after: checkpoint},
		contender{name: "One INSERT per event", caller: stripeSender(b, baseline+"/in/insert"), after: checkpoint},
	)
	atLeast("Weir / River", r[0].rate/r[1].rate, 3)
	atLeast("Weir / one INSERT per event", r[0].rate/r[2].rate, 1.5)
}

// BenchmarkFlood has 64 senders post 16 MiB bodies, while runs are decided.
func BenchmarkFlood(b *testing.B) {
	in := newInbox(b)
	in.put("/sources/s", inboxtest.Spec(b, "http://"+testenv.FreeAddr(b), ""))
	in.control("global/all", "paused")
	body, until := bytes.Repeat([]byte("x"), 16<<20), time.Now().Add(2*window)
	var mu sync.Mutex
	answers := map[string]int{}
	var senders sync.WaitGroup
	for range callers {
		senders.Go(func() {
			for time.Now().Before(until) {
				request, _ := http.NewRequest(http.MethodPost, in.URL+"/in/s", bytes.NewReader(body))
				request.Header.Set("Authorization", "Bearer "+inboxtest.Secret)
				answer := "no answer"
				if response, err := http.DefaultClient.Do(request); err == nil {
					_, _ = io.Copy(io.Discard, response.Body)
					answer, _ = response.Status, response.Body.Close()
				}
				mu.Lock()
				answers[answer]++
				mu.Unlock()
			}
		})
	}
	decisions := map[string]int{}
	for ids := projectIDs(projects); time.Now().Before(until); ids = append(ids[1:], ids[0]) {
		var decision struct{ Reason string }
		testenv.Call(b, "POST", in.URL+"/v1/admit", testenv.HookToken, `{"projectId": "`+ids[0]+`"}`, &decision)
		decisions[decision.Reason]++
	}
	senders.Wait()
	fmt.Printf("\nanswers %v, decisions %v\n", answers, decisions)
	atMost("Peak resident memory, MiB", peakMemory(b, in.Pid), 512)
	atMost("Runs that failed open", float64(decisions["fail_open"]), 0)
}

func peakMemory(b *testing.B, pid int) (mib float64) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	must(b, err)
	_, peak, _ := bytes.Cut(status, []byte("VmHWM:"))
	_, err = fmt.Fscan(bytes.NewReader(peak), &mib)
	must(b, err)
	return mib / 1024
}
