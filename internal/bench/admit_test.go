package bench

import (
	"fmt"
	"os"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/weir-limiter/weir/internal/testenv"
)

const counted = `"counted":true`

// run appends the body that n8n's hook sends, less its request id and closing brace.
func run(b []byte, project string) []byte {
	b = append(append(b, `{"projectId":"`...), project...)
	return append(append(append(b, `","workflowId":"w`...), project...), `","mode":"webhook"`...)
}

// admitting posts one run at a time, for each project in turn.
func admitting(b *testing.B, name, url string, ids []string) contender {
	return contender{name: name, caller: poster(b, target{url: url + "/v1/admit", token: testenv.HookToken, want: counted,
		body: func(b []byte, i int) []byte { return append(run(b, ids[i%len(ids)]), '}') }})}
}

// envoy is Envoy's ratelimit service, with a weekly and a yearly descriptor, if its URL is given.
func envoy(b *testing.B, ids []string) (c contender, given bool) {
	url := os.Getenv("ENVOY_RATELIMIT_URL")
	if url == "" {
		fmt.Println("Envoy's ratelimit is left out: ENVOY_RATELIMIT_URL is not set. See docs/performance.md.")
		return c, false
	}
	return contender{name: "Envoy ratelimit", caller: poster(b, target{url: url + "/json", want: `"limitRemaining"`, times: 2,
		body: func(b []byte, i int) []byte {
			b = append(append(b, `{"domain":"weir","descriptors":[{"entries":[{"key":"week","value":"`...), ids[i%len(ids)]...)
			return append(append(append(b, `"}]},{"entries":[{"key":"year","value":"`...), ids[i%len(ids)]...), `"}]}]}`...)
		}})}, true
}

// weirWithLimits starts Weir on stores of its own, with the projects limited and loaded.
func weirWithLimits(b *testing.B, ids []string, allPeriods bool) (*stores, contender, string) {
	s := newStores(b)
	s.limit(ids)
	name := "POST /v1/admit"
	if allPeriods {
		name += ", four periods"
		s.exec(`INSERT INTO weir_projects (project_id, more_limits) SELECT unnest($1::text[]), '{"daily": 100000000, "monthly": 100000000}'`, ids)
	}
	url := testenv.StartWeir(b, s.env()).URL
	c := admitting(b, name, url, ids)
	c.after = s.awaitFlush
	driveEach(b, c, len(ids))
	c.after()
	return s, c, url
}

func BenchmarkAdmit(b *testing.B) {
	ids := projectIDs(projects)
	s, weir, url := weirWithLimits(b, ids, false)
	_, fourPeriods, _ := weirWithLimits(b, ids, true)
	var requests atomic.Int64
	withIDs := contender{name: "POST /v1/admit, with request ids", after: s.awaitFlush, caller: poster(b, target{
		url: url + "/v1/admit", token: testenv.HookToken, want: counted, body: func(b []byte, i int) []byte {
			b = append(run(b, ids[i%len(ids)]), `,"requestId":"3f2b8c1e-5d4a-4e7b-9c6f-`...)
			return append(strconv.AppendInt(b, 1e11+requests.Add(1), 10), `"}`...)
		}})}
	const batchSize = 100
	batch := contender{name: "POST /v1/admit/batch, 100 runs", weight: batchSize, after: s.awaitFlush, caller: poster(b, target{
		url: url + "/v1/admit/batch", token: testenv.HookToken, want: counted, times: batchSize, body: func(b []byte, i int) []byte {
			b = append(b, `{"runs":[`...)
			for j := range batchSize {
				b = append(run(b, ids[(i*batchSize+j)%len(ids)]), "},"...)
			}
			return append(b[:len(b)-1], "]}"...)
		}})}
	postgresOnly := newStores(b)
	postgresOnly.limit(ids)
	contenders := []contender{
		weir, admitting(b, "Gin with no store", startBaseline(b, ""), ids), fourPeriods,
		admitting(b, "Postgres only", startBaseline(b, postgresOnly.postgres.URL), ids), withIDs, batch,
	}
	peer, given := envoy(b, ids)
	if given {
		contenders = append(contenders, peer)
	}
	r := compare(b, contenders...)
	for name, own := range map[string]result{"": r[0], ", four periods": r[2]} {
		atLeast("÷ Gin with no store"+name, own.rate/r[1].rate, 0.6)
		atLeast("÷ Postgres only"+name, own.rate/r[3].rate, 5)
		if given {
			atLeast("÷ Envoy"+name, own.rate/r[6].rate, 2.5)
			atMost("p99 ÷ Envoy's"+name, float64(own.p99)/float64(r[6].p99), 0.5)
		}
	}
	atLeast("batch ÷ single", r[5].rate/r[0].rate, 3)
	if given {
		atLeast("with request ids ÷ Envoy", r[4].rate/r[6].rate, 2)
	}
}

func BenchmarkOneCaller(b *testing.B) {
	ids := projectIDs(projects)
	_, weir, _ := weirWithLimits(b, ids, false)
	peer, given := envoy(b, ids)
	if weir.callers, peer.callers = 1, 1; !given {
		compare(b, weir)
		return
	}
	r := compare(b, weir, peer)
	atMost("p50 ÷ Envoy's", float64(r[0].p50)/float64(r[1].p50), 1)
}
