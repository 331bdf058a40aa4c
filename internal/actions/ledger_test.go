package actions

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"
	"unicode/utf8"
)

// attempt is a holder that was told to execute. It acts at once or never, and may report at any later time.
type attempt struct {
	name
	token string
	acted bool
}

// Whatever honest holders and reconcilers say, in whatever order, however late and however often: no effect
// happens twice, no target goes back a version, and retries keep to their budget.
func TestNoOrderOfClaimsReportsAndFindingsRepeatsAnEffect(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		l := newLedger(Policy{Attempts: 4, RetriesPerMinute: 2})
		l.now = time.Unix(0, 0)
		var attempts []attempt
		var questions []func()
		effects, written, retries := map[name]int{}, map[string]int{}, map[string][]time.Time{}
		for range 400 {
			version := random.IntN(8)
			n := name{fmt.Sprint("tenant", random.IntN(2)), strconv.Itoa(version)}
			switch dice := random.IntN(10); {
			case dice < 4:
				wish := &record{name: n, status: Pending}
				if version < 4 {
					wish.target, wish.version = "target", n.key
				}
				answer, _ := l.claim(wish, 10*time.Second)
				seen[answer.Decision+" "+answer.Reason]++
				if answer.Decision == Done && effects[n] != 1 {
					t.Fatalf("seed %d: %v is done, with %d effects", seed, n, effects[n])
				} else if answer.Decision != Execute {
					continue
				}
				if effects[n] > 0 || answer.Attempt > l.Attempts || version < 4 && version < written[n.tenant] {
					t.Fatalf("seed %d: attempt %d at %v may execute, after %d effects and version %d", seed, answer.Attempt, n, effects[n], written[n.tenant])
				}
				if answer.Attempt > 1 {
					retries[n.tenant] = append(retries[n.tenant], l.now)
					for i, at := range retries[n.tenant] {
						if since := len(retries[n.tenant]) - i; float64(since) > 2+2*l.now.Sub(at).Minutes() {
							t.Fatalf("seed %d: %d retries in %s", seed, since, l.now.Sub(at))
						}
					}
				}
				a := attempt{n, answer.ClaimToken.String(), random.IntN(4) == 0}
				if attempts = append(attempts, a); a.acted {
					if effects[n]++; version < 4 {
						written[n.tenant] = version
					}
				}
			case dice < 7 && len(attempts) > 0:
				a := attempts[random.IntN(len(attempts))]
				report := Completion{ClaimToken: a.token, Outcome: Failed, Failure: Transient}
				if random.IntN(4) == 0 {
					report.Outcome, report.Failure = Unknown, ""
				} else if a.acted {
					report.Outcome, report.Failure = Succeeded, ""
				}
				if standing, err := l.complete(a.name, report); report.Outcome == Succeeded && (err != nil || standing.Status != Succeeded) {
					t.Fatalf("seed %d: the success of %v left it %s: %v", seed, a.name, standing.Status, err)
				}
			case dice == 7:
				if r := l.find(n); r != nil && r.status == Unknown {
					asked, f := r.attempt, finding{Outcome: []string{NotFound, Found}[effects[n]]}
					questions = append(questions, func() { l.learn(n, asked, f) })
				}
			case dice == 8 && len(questions) > 0:
				questions[random.IntN(len(questions))]()
			default:
				l.now = l.now.Add(time.Duration(random.IntN(15)) * time.Second)
			}
		}
	}
	if len(seen) != 7 {
		t.Errorf("want the runs to meet four decisions and three reasons to refuse, got %v", seen)
	}
}

func FuzzAFingerprintIgnoresOnlyTheForm(f *testing.F) {
	f.Add("a", "b", int64(1<<53), "é")
	f.Fuzz(func(t *testing.T, first, second string, n int64, text string) {
		if first == second || !utf8.ValidString(first+" "+second+" "+text) {
			return
		}
		sum := func(format string, n int64) string {
			quote := func(s string) []byte { quoted, _ := json.Marshal(s); return quoted }
			r, err := Claim{Key: "k", Action: "a", Lease: "1s", Payload: fmt.Appendf(nil, format, quote(first), n, quote(second), quote(text))}.record("t")
			if err != nil {
				t.Skip(err)
			}
			return string(r.fingerprint)
		}
		plain := sum(`{%s:%d,%s:%s}`, n)
		if plain != sum(` { %[3]s : %[4]s, %[1]s: %[2]d }`, n) || plain == sum(`{%s:%d,%s:%s}`, n+1) {
			t.Error("want the order of keys to make no difference, and a number's last digit to make one")
		}
	})
}
