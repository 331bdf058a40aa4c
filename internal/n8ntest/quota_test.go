//go:build n8n

package n8ntest

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/weir-limiter/weir/internal/testenv"
)

// stack is n8n with the hook, and Weir.
type stack struct {
	*N8N
	version string
	queue   bool
	weir    weir
	tap     *tap
}

// n8n is slow to start, so each set-up starts it once, and each behaviour has a project of its own.
func TestQuotas(t *testing.T) {
	for _, version := range []string{New, Old} {
		for _, mode := range []string{"regular", "queue"} {
			t.Run(version+"-"+mode, func(t *testing.T) {
				s := stack{version: version, queue: mode == "queue", weir: startWeir(t)}
				s.tap = newTap(t, s.weir.URL)
				env := HookEnv(t, s.tap.url)
				if s.queue {
					env["DB_TABLE_PREFIX"] = "n8n_"
				}
				if s.queue && version == New { // as docker-compose.yml has it: the hook's modules, not joined
					main, err := filepath.Abs("../../scripts/hook/src/main.cjs")
					must(t, err)
					env["EXTERNAL_HOOK_FILES"] = main
				}
				s.N8N = Start(t, Options{Version: version, Queue: s.queue, Env: env})

				t.Run("a project is listed with its name and workflow count", s.directory)
				t.Run("a limit of five lets exactly five webhook runs execute", s.limitOfFive)
				t.Run("a scheduled run counts once", s.schedule)
				t.Run("a sub-workflow counts once", s.subWorkflow)
				t.Run("a manual run is neither counted nor stopped", s.manual)
				t.Run("a resumed wait is neither counted nor stopped", s.resumedWait)
				t.Run("workflows run with Weir stopped, and are stopped again once it is back", s.outage)
				t.Run("every process beats, and exits on SIGTERM", s.lifetime)
				if !s.queue {
					t.Run("n8n starts, runs and exits while Weir hangs", s.hungWeir)
				}
			})
		}
	}
}

// member is a new user whose project has a weekly limit.
func (s stack) member(t *testing.T, name string, weekly int) *User {
	t.Helper()
	u := s.Invite(t, name)
	// Any run makes the hook announce a new project, and a manual one costs nothing.
	u.RunManually(t, u.Create(t, Chain(name+"-first", OnClick())), "0")
	s.weir.limit(t, u, weekly, "hard_stop")
	return u
}

// settled waits until n8n has recorded n runs of a workflow with that status.
func settled(t *testing.T, u *User, id, status string, n int) []Execution {
	t.Helper()
	var records []Execution
	testenv.Eventually(t, func() error {
		records = u.Executions(t, id, status)
		return equal("runs with status "+status, n, len(records))
	})
	return records
}

func (s stack) directory(t *testing.T) {
	u := s.Invite(t, "ada")
	u.Create(t, Chain("draft", OnClick()))
	id := u.Publish(t, Chain("listed", OnWebhook("listed")))
	s.Webhook(t, "listed")
	want := project{u.ProjectID, "ada Tester <ada@example.com>", "personal", 2, 1}
	testenv.Eventually(t, func() error { return equal("the project", want, s.weir.listed(t, u)) })

	type run struct{ ProjectID, ProjectType, WorkflowID, Mode string }
	must(t, equal("the run", run{u.ProjectID, "personal", id, "webhook"}, sent[run](t, s.tap, "/v1/admit")[0]))

	type workflow struct{ ID, Name, ProjectID string }
	snapshots := sent[struct {
		Workflows []workflow
		Users     []object
	}](t, s.tap, "/v1/directory")
	last := snapshots[len(snapshots)-1]
	if want := (workflow{id, "listed", u.ProjectID}); !slices.Contains(last.Workflows, want) {
		t.Errorf("workflows: want %v among %v", want, last.Workflows)
	}
	for user, role := range map[*User]string{s.Owner: "global:owner", u: "global:member"} {
		want := object{"email": user.Email, "role": role, "disabled": false, "projectIds": []string{user.ProjectID}}
		if !strings.Contains(fmt.Sprint(last.Users), fmt.Sprint(want)) {
			t.Errorf("users: want %v among %v", want, last.Users)
		}
	}
}

func (s stack) limitOfFive(t *testing.T) {
	// So many at once keep the hook's look-ups queued for n8n's database past its deadline.
	const limit, calls = 5, 250
	u, witness := s.member(t, "limited", limit), NewWitness(t)
	id := u.Publish(t, Chain("limited", OnWebhook("limited"), witness.Node()))
	replies := make([]Reply, calls)
	var callers sync.WaitGroup
	for i := range replies {
		callers.Go(func() { replies[i] = s.Webhook(t, "limited") })
	}
	callers.Wait()

	// New n8n tells the caller and keeps no record. Old n8n has answered by then, and records an error.
	var rejections []string
	for _, reply := range replies {
		if s.version == New && reply.Status == http.StatusTooManyRequests {
			rejections = append(rejections, reply.Body)
		} else if reply.Status != http.StatusOK {
			t.Errorf("a webhook answered %d %s", reply.Status, reply.Body)
		}
	}
	if s.version == Old {
		for _, record := range settled(t, u, id, "error", calls-limit) {
			rejections = append(rejections, record.Data.ResultData.Error.Message)
		}
	}
	must(t, equal("rejections", calls-limit, len(rejections)))
	want := "Weekly execution limit reached for project '" + u.ProjectID + "' (limit 5, used 5 in "
	for _, got := range rejections {
		if !strings.Contains(got, want) {
			t.Fatalf("want a rejection with %q, got %q", want, got)
		}
	}
	settled(t, u, id, "success", limit)
	must(t, errors.Join(equal("runs witnessed", limit, len(witness.Visits())), equal("runs counted", limit, s.weir.counted(t, u))))

	s.weir.limit(t, u, limit, "soft_stop")
	s.Webhook(t, "limited")
	settled(t, u, id, "success", limit+1)
	must(t, equal("runs counted after a soft stop", limit+1, s.weir.counted(t, u)))
	want = strings.Replace(want, "used 5", "used 6", 1)
	must(t, equal("warnings of a soft stop", 1, strings.Count(s.Logs(), "[weir] "+want)))
}

func (s stack) schedule(t *testing.T) {
	const limit = 3
	u, witness := s.member(t, "scheduled", limit), NewWitness(t)
	id := u.Publish(t, Chain("scheduled", OnSchedule(1), witness.Node()))
	defer u.Unpublish(t, id)
	testenv.Eventually(t, func() error {
		ticks := slices.DeleteFunc(sent[object](t, s.tap, "/v1/admit"), func(run object) bool { return run["workflowId"] != id })
		return equal("ticks have gone past the limit", true, len(ticks) > limit+1)
	})
	settled(t, u, id, "success", limit)
	must(t, errors.Join(equal("runs witnessed", limit, len(witness.Visits())), equal("runs counted", limit, s.weir.counted(t, u))))
}

func (s stack) subWorkflow(t *testing.T) {
	u, witness := s.member(t, "parent", 3), NewWitness(t)
	child := u.Publish(t, Chain("child", OnParent(), witness.Node()))
	parent := u.Publish(t, Chain("parent", OnWebhook("parent"), RunChild(child)))
	s.Webhook(t, "parent")
	settled(t, u, parent, "success", 1)
	must(t, equal("runs counted for a parent and its child", 2, s.weir.counted(t, u)))

	// One run is left, which the parent takes.
	s.Webhook(t, "parent")
	if got := settled(t, u, parent, "error", 1)[0].Data.ResultData.Error.Message; !strings.Contains(got, "execution limit reached") {
		t.Errorf("want the parent to fail with its child's rejection, got %q", got)
	}
	must(t, errors.Join(equal("children witnessed", 1, len(witness.Visits())), equal("runs counted", 3, s.weir.counted(t, u))))
}

func (s stack) manual(t *testing.T) {
	u, witness := s.member(t, "editor", 0), NewWitness(t)
	id := u.Create(t, Chain("manual", OnClick(), witness.Node()))
	u.RunManually(t, id, "0")
	settled(t, u, id, "success", 1)
	must(t, errors.Join(equal("runs witnessed", 1, len(witness.Visits())), equal("runs counted", 0, s.weir.counted(t, u))))
}

func (s stack) resumedWait(t *testing.T) {
	// Under the first limit a resumed run could be stopped, and under the second it could be counted.
	u, witness := s.member(t, "waiter", 1), NewWitness(t)
	id := u.Publish(t, Chain("waits", OnWebhook("waits"), witness.Node(), WaitForResume(), witness.Node()))
	for i, limit := range []int{1, 100} {
		s.weir.limit(t, u, limit, "hard_stop")
		s.Webhook(t, "waits")
		settled(t, u, id, "waiting", 1)
		reply, err := Send(http.MethodPost, witness.Visits()[2*i].Get("resume"))
		must(t, errors.Join(err, equal("the status of resuming", http.StatusOK, reply.Status)))
		settled(t, u, id, "success", i+1)
		must(t, errors.Join(equal("halves witnessed", 2*(i+1), len(witness.Visits())), equal("runs counted", i+1, s.weir.counted(t, u))))
	}
}

func (s stack) outage(t *testing.T) {
	const calls = 6
	u, witness := s.member(t, "blocked", 0), NewWitness(t)
	id := u.Publish(t, Chain("blocked", OnWebhook("blocked"), witness.Node()))
	must(t, s.weir.Stop())
	for range calls {
		must(t, equal("a webhook's status", http.StatusOK, s.Webhook(t, "blocked").Status))
	}
	settled(t, u, id, "success", calls)

	s.weir.Start()
	testenv.Eventually(t, func() error {
		return equal("the hook has found Weir again", true, strings.Contains(s.Logs(), "[weir] Weir answers again"))
	})
	if reply := s.Webhook(t, "blocked"); s.version == New {
		must(t, equal("a webhook's status", http.StatusTooManyRequests, reply.Status))
	} else {
		settled(t, u, id, "error", 1)
	}
	must(t, errors.Join(equal("runs witnessed", calls, len(witness.Visits())), equal("runs counted", 0, s.weir.counted(t, u))))
	testenv.Eventually(t, func() error {
		var history struct{ Data []struct{ FailedOpen int } }
		testenv.Call(t, "GET", s.weir.URL+"/ui-api/admin/projects/"+u.ProjectID+"/usage?period=yearly", testenv.AdminToken, nil, &history)
		unchecked := 0
		for _, year := range history.Data {
			unchecked += year.FailedOpen
		}
		return equal("runs that Weir has learnt went unchecked", calls, unchecked)
	})
}

func (s stack) lifetime(t *testing.T) {
	s.Stop(t)
	type beat struct {
		Role, N8nVersion, HookVersion       string
		DurableCursors, Enforcing, Stopping bool
	}
	beats, roles := sent[beat](t, s.tap, "/v1/heartbeat"), []string{"main"}
	if s.queue {
		roles = append(roles, "webhook", "worker")
	}
	for _, role := range roles {
		for _, stopping := range []bool{false, true} {
			if want := (beat{role, s.version, "1", s.version == New, true, stopping}); !slices.Contains(beats, want) {
				t.Errorf("want the heartbeat %+v among %+v", want, slices.Compact(beats))
			}
		}
	}
	if strings.Contains(s.Logs(), testenv.HookToken) {
		t.Error("n8n's log holds the hook's token")
	}
}

func (s stack) hungWeir(t *testing.T) {
	hung := testenv.NewProxy(t, strings.TrimPrefix(s.weir.URL, "http://"))
	hung.Stall()
	s.Env["WEIR_URL"] = "http://" + hung.Addr
	s.Kill()
	s.Start(t)
	id := s.Owner.Publish(t, Chain("unchecked", OnWebhook("unchecked")))
	s.Webhook(t, "unchecked")
	settled(t, s.Owner, id, "success", 1)
	s.Stop(t)
}
