//go:build n8n

package n8ntest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"testing"

	"github.com/weir-limiter/weir/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

// weir is the service, with the admin calls that the tests make.
type weir struct{ *testenv.Weir }

type project struct {
	ProjectID            string
	ProjectName          string
	ProjectType          string
	WorkflowCount        int
	WeeklyExecutionCount int
}

func startWeir(t testing.TB) weir {
	t.Helper()
	return weir{testenv.StartWeir(t, map[string]string{
		"CUSTOM_DATABASE_URL": testenv.Database(t), "REDIS_URL": testenv.NewRedis(t).URL,
		"WEIR_DECISION_TIMEOUT": "5s", // so that a busy machine does not make it fail open
	})}
}

// listed is the project's row in the admin list, or zero.
func (w weir) listed(t testing.TB, u *User) project {
	t.Helper()
	var list struct{ Data []project }
	status := testenv.Call(t, "GET", w.URL+"/ui-api/admin/projects?search="+u.ProjectID, testenv.AdminToken, nil, &list)
	must(t, equal("the status of the admin list", http.StatusOK, status))
	return append(list.Data, project{})[0]
}

func (w weir) counted(t testing.TB, u *User) int {
	t.Helper()
	return w.listed(t, u).WeeklyExecutionCount
}

// limit sets a weekly limit, as soon as Weir knows the project.
func (w weir) limit(t testing.TB, u *User, weekly int, behavior string) {
	t.Helper()
	policy := object{"weeklyRateLimit": weekly, "yearlyRateLimit": nil, "lastAdminComment": nil, "stopBehavior": behavior}
	testenv.Eventually(t, func() error {
		status := testenv.Call(t, "PUT", w.URL+"/ui-api/admin/projects/"+u.ProjectID+"/rate-limit", testenv.AdminToken, policy, nil)
		return equal("the status of setting a limit", http.StatusOK, status)
	})
}

// tap stands between the hook and Weir, and keeps what the hook sends.
type tap struct {
	url    string
	mu     sync.Mutex
	bodies map[string][][]byte // by path
}

func newTap(t testing.TB, target string) *tap {
	t.Helper()
	address, err := url.Parse(target)
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(address)
	// With Weir stopped, the hook gets no answer at all.
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	p := &tap{bodies: map[string][][]byte{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err == nil {
			p.mu.Lock()
			p.bodies[r.URL.Path] = append(p.bodies[r.URL.Path], body)
			p.mu.Unlock()
			r.Body = io.NopCloser(bytes.NewReader(body))
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

// sent decodes all that the hook has sent to path.
func sent[T any](t testing.TB, p *tap, path string) []T {
	t.Helper()
	p.mu.Lock()
	bodies := slices.Clone(p.bodies[path])
	p.mu.Unlock()
	values := make([]T, len(bodies))
	for i, body := range bodies {
		must(t, json.Unmarshal(body, &values[i]))
	}
	return values
}

func equal[T comparable](what string, want, got T) error {
	if got != want {
		return fmt.Errorf("%s: want %+v, got %+v", what, want, got)
	}
	return nil
}
