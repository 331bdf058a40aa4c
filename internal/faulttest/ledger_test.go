package faulttest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/weir-limiter/weir/internal/testenv"
	"github.com/weir-limiter/weir/limiter"
)

// account is what the callers were told about one project, in units of cost.
type account struct {
	projectType string
	limit       int64 // with top-ups; 0 for none
	counted     int64
	unsure      int64 // failed open, or sent and never answered
}

// ledger is a load on a site, and the record of its answers.
type ledger struct {
	*site
	random *rand.Rand // for the test's own goroutine
	stop   func()
	// answers, counted and failedOpen count runs, for tests to wait on.
	answers, counted, failedOpen atomic.Int64

	mu       sync.Mutex
	accounts map[string]*account
}

// load sets up projects with every kind of limit, and calls the replicas at random until the audit.
func (s *site) load() *ledger {
	l := &ledger{site: s, random: rand.New(rand.NewPCG(size.seed, 0)), accounts: map[string]*account{}}
	l.configure()
	ctx, cancel := context.WithCancel(context.Background())
	client := &http.Client{Timeout: time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: size.callers}}
	var callers sync.WaitGroup
	l.stop = func() {
		cancel()
		callers.Wait()
		client.CloseIdleConnections()
	}
	s.Cleanup(l.stop)
	projects := slices.Sorted(maps.Keys(l.accounts))
	for i := range size.callers {
		random := rand.New(rand.NewPCG(size.seed, uint64(i+1)))
		callers.Go(func() {
			for ctx.Err() == nil {
				l.send(client, random, projects)
				time.Sleep(4 * time.Millisecond) // leaves the servers some of the processor
			}
		})
	}
	l.await(&l.counted)
	return l
}

// configure spreads the limits widely, so that some are reached before a fault, some during it and some after.
func (l *ledger) configure() {
	pick := func() int64 { return int64(size.answers/15) << l.random.IntN(7) }
	for i := range 4 {
		l.accounts[fmt.Sprint("free-", i)] = &account{}
	}
	for _, p := range limiter.Periods {
		plain, raised, limit := p.String(), p.String()+"-topped-up", pick()
		l.limit(plain, limiter.Limits{p: limit})
		l.accounts[plain] = &account{limit: limit}

		limit, more := pick(), pick()
		l.limit(raised, limiter.Limits{p: limit})
		status := l.call(http.MethodPost, projectPath(raised)+"/top-ups", object{"period": today(min(p, limiter.Weekly)), "runs": more}, nil)
		equal(l, "POST top-ups", status, http.StatusCreated)
		l.accounts[raised] = &account{limit: limit + more}
	}
	team, personal := pick(), pick()
	defaults := object{"team": limitsBody(limiter.Limits{limiter.Monthly: team}), "personal": limitsBody(limiter.Limits{limiter.Daily: personal})}
	equal(l, "PUT defaults", l.call(http.MethodPut, "/ui-api/admin/defaults", defaults, nil), http.StatusOK)
	l.meet("team")
	l.accounts["team"], l.accounts["personal"] = &account{limit: team}, &account{limit: personal, projectType: "personal"}
}

// send makes one request, of one run or of a few.
func (l *ledger) send(client *http.Client, random *rand.Rand, projects []string) {
	runs := make([]run, max(1, random.IntN(8)-3))
	for i := range runs {
		project := projects[random.IntN(len(projects))]
		runs[i] = run{Project: project, Type: l.accounts[project].projectType, Cost: 1 + random.Int64N(3)}
		if random.IntN(4) == 0 {
			runs[i].Request = fmt.Sprint(random.Uint64())
		}
	}
	answers, err := l.post(client, l.replicas[random.IntN(len(l.replicas))], runs)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, r := range runs {
		a := l.accounts[r.Project]
		switch {
		case err != nil:
			a.unsure += r.Cost
			continue
		case answers[i].Reason == limiter.FailOpen && answers[i].Allowed && !answers[i].Counted:
			a.unsure += r.Cost
			l.failedOpen.Add(1)
		case answers[i].Reason == limiter.OK && answers[i].Allowed && answers[i].Counted:
			a.counted += r.Cost
			l.counted.Add(1)
		case answers[i].Reason != limiter.LimitReached || a.limit == 0:
			l.Errorf("%+v was answered %+v", r, answers[i])
		}
		l.answers.Add(1)
	}
}

func (l *ledger) post(client *http.Client, replica *testenv.Weir, runs []run) ([]answer, error) {
	batch := struct{ Decisions []answer }{make([]answer, 1)}
	path, body, into := "/v1/admit", any(runs[0]), any(&batch.Decisions[0])
	if len(runs) > 1 {
		path, body, into = "/v1/admit/batch", object{"runs": runs}, &batch
	}
	payload, _ := json.Marshal(body)
	request, _ := http.NewRequest(http.MethodPost, replica.URL+path, bytes.NewReader(payload))
	request.Header = http.Header{"Authorization": {"Bearer " + testenv.HookToken}, "Content-Type": {"application/json"}}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusTooManyRequests {
		l.Errorf("%s answered %s", path, response.Status)
		return nil, errors.New(response.Status)
	}
	err = json.NewDecoder(response.Body).Decode(into)
	return batch.Decisions, err
}

// await returns once one of the ledger's counters has moved on by a step.
func (l *ledger) await(counter *atomic.Int64) {
	l.Helper()
	want := counter.Load() + int64(size.answers)
	until(l, "more answers of the awaited kind have come", func() bool { return counter.Load() >= want })
}

// A promise is how much an audit demands. Each includes those before it.
type promise int

const (
	// countsKept: Postgres holds every counted run and at most the unsure ones besides, and limits then hold exactly.
	countsKept promise = iota
	// limitsKept: no limit was ever passed.
	limitsKept
	// undisturbed: every run was answered, and none failed open.
	undisturbed
)

// audit ends the load, and holds Postgres and Redis against the ledger.
func (l *ledger) audit(promised promise) {
	l.Helper()
	l.stop()
	l.flushed()
	l.pool.Reset() // Postgres may have restarted.
	totals := map[string]int64{}
	for project, a := range l.accounts {
		total := stored(l, l.pool, project, today(limiter.Yearly))
		totals[project] = total
		l.holds(project, total)
		switch {
		case total < a.counted:
			l.Errorf("%s: %d runs were counted, and Postgres has lost %d of them", project, a.counted, a.counted-total)
		case total > a.counted+a.unsure:
			l.Errorf("%s: Postgres holds %d, though %d were counted and %d unsure", project, total, a.counted, a.unsure)
		case promised >= limitsKept && a.limit > 0 && total > a.limit:
			l.Errorf("%s: %d runs were counted on a limit of %d", project, total, a.limit)
		case promised >= undisturbed && a.unsure > 0:
			l.Errorf("%s: %d runs failed open or got no answer", project, a.unsure)
		}
	}
	l.flushed() // Counts that the last flush brought late are in Redis after the next.
	for project, a := range l.accounts {
		replica := l.random.IntN(len(l.replicas))
		equal(l, "the usage that Redis holds for "+project, l.check(replica, project).Usage[limiter.Yearly].Used, totals[project])
		if left := a.limit - totals[project]; left > 0 {
			equal(l, "what is left for "+project, l.decided(replica, run{Project: project, Cost: left, Request: "rest"}).Allowed, true)
		}
		equal(l, "one more run for "+project, l.decided(replica, run{Project: project}).Allowed, a.limit == 0)
	}
	l.Logf("%d answers: %d counted, %d failed open", l.answers.Load(), l.counted.Load(), l.failedOpen.Load())
}

// decided repeats a run until it does not fail open, as it may on a busy machine when the timeout is short.
func (l *ledger) decided(replica int, r run) (a answer) {
	l.Helper()
	until(l, "a run is decided", func() bool {
		a = l.ask(replica, r)
		return a.Reason != limiter.FailOpen
	})
	return a
}
