package bench

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/weir-limiter/weir/internal/testenv"
	"github.com/weir-limiter/weir/internal/token"
)

// BenchmarkTake spreads takes over as many tenants, each with its own token, as admit has projects.
func BenchmarkTake(b *testing.B) {
	ids := projectIDs(projects)
	s, admit, url := weirWithLimits(b, ids, false)
	s.exec(`INSERT INTO weir_tokens (name, tenant_id, hash) SELECT id, id, sha256(convert_to($2 || id, 'UTF8')) FROM unnest($1::text[]) id`, ids, token.Prefix)
	taking := func(name, provider, limits string, tenants int) contender {
		if status := testenv.Call(b, http.MethodPut, url+"/ui-api/admin/providers/"+provider, testenv.AdminToken, `{"limits": `+limits+`}`, nil); status != http.StatusOK {
			b.Fatalf("the budget of %s got %d", provider, status)
		}
		t := target{
			url: url + "/v1/providers/" + provider + "/take", want: `"reason":"ok"`,
			tokenOf: func(b []byte, i int) []byte { return append(append(b, token.Prefix...), ids[i%tenants]...) },
			body:    func(b []byte, _ int) []byte { return append(b, `{"cost":1}`...) },
		}
		if provider == "tight" {
			t.want = `"reason":"` // most are granted, and a fast machine reaches the limit
		}
		c := contender{name: name, caller: poster(b, t)}
		driveEach(b, c, tenants)
		return c
	}
	const ample = `[{"requests": 1000000, "per": "10s"}, {"requests": 1000000000, "per": "24h"}]`
	r := compare(b, admit,
		taking(fmt.Sprintf("take, %d tenants", projects), "wide", ample, projects),
		taking("take, one tenant", "narrow", ample, 1),
		taking("take, 100 per 10s and 200,000 a day each", "tight", `[{"requests": 100, "per": "10s"}, {"requests": 200000, "per": "24h"}]`, projects))
	atLeast("take ÷ admit", r[1].rate/r[0].rate, 0.8)
	atLeast("take ÷ admit, one tenant", r[2].rate/r[0].rate, 0.8)
	atLeast("take ÷ admit, tight budgets", r[3].rate/r[0].rate, 0.8)
}
