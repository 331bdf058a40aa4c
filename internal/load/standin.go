package load

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/weir-limiter/weir/internal/actions"
	"github.com/weir-limiter/weir/internal/client"
)

// tokenHeader carries the tenant's workflow token in each delivery.
const tokenHeader = "X-Load-Token"

const (
	// lease is short, so that a run whose workflow dies still settles.
	lease = "1m"
	// longestWait is how long a workflow waits for the budget, before it gives its slot back.
	longestWait = 20 * time.Second
)

type object = map[string]any

// execution is one run of the stand-in.
type execution struct {
	*run
	job
	token string
	// waited is the time spent waiting for the budget, which is no part of the service time.
	waited time.Duration
}

// standIn does what workflow.json does in n8n: claim, take, call the provider, report and complete.
func (r *run) standIn(w http.ResponseWriter, request *http.Request) {
	ctx, began := request.Context(), time.Now()
	e := &execution{run: r, token: request.Header.Get(tokenHeader)}
	if err := json.NewDecoder(http.MaxBytesReader(w, request.Body, 2*maxPayload)).Decode(&e.job); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	outcome, err := e.work(ctx)
	if err == nil {
		attempt, _ := strconv.Atoi(request.Header.Get("X-Weir-Attempt"))
		err = e.call(ctx, client.Path("events", request.Header.Get("X-Weir-Event-Id"), "complete"), object{"attempt": attempt, "outcome": outcome}, nil)
	}
	if err != nil {
		r.note("the stand-in workflow", err)
		http.Error(w, err.Error(), http.StatusInternalServerError)
	} else if outcome == "completed" {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.service = append(r.service, time.Since(began)-e.waited)
	}
}

func (e *execution) call(ctx context.Context, path string, body, into any) error {
	_, _, err := e.post(ctx, e.Admin.URL+"/v1"+path, e.token, body, into)
	return err
}

// work returns the event's outcome.
func (e *execution) work(ctx context.Context) (string, error) {
	claim := struct {
		Decision, ClaimToken string
		RetryAfterMs         int
	}{Decision: actions.Execute}
	if e.Claim {
		if err := e.call(ctx, "/actions/claim", object{"idempotencyKey": e.Key, "action": e.Name, "provider": e.Name, "lease": lease}, &claim); err != nil {
			return "", err
		}
	}
	switch {
	case claim.Decision == actions.Done:
		return "completed", nil
	case claim.Decision == actions.Refused && claim.RetryAfterMs == 0:
		return "failed", nil
	case claim.Decision != actions.Execute:
		return "retry", nil
	}
	completion := e.act(ctx)
	if e.Claim {
		completion.Key, completion.ClaimToken = e.Key, claim.ClaimToken
		if err := e.call(ctx, "/actions/complete", completion, nil); err != nil {
			return "", err
		}
	}
	if completion.Outcome == actions.Succeeded {
		return "completed", nil
	}
	return "retry", nil
}

// act calls the provider, within its budget, and says how that ended.
func (e *execution) act(ctx context.Context) actions.Completion {
	if e.Take {
		if err := e.take(ctx); err != nil {
			e.note("the stand-in workflow", err)
			return actions.Completion{Outcome: actions.Failed, Failure: actions.RateLimit}
		}
	}
	status, header, _ := e.post(ctx, e.local+"/"+e.Path+"/orders", "", object{"tenantId": e.TenantID, "idempotencyKey": e.Key}, nil)
	if status == 0 {
		return actions.Completion{Outcome: actions.Unknown}
	}
	if err := e.call(ctx, client.Path("providers", e.Name, "report"), object{"status": status, "headers": header}, nil); err != nil {
		e.note("the stand-in workflow", err)
	}
	switch status {
	case http.StatusCreated:
		return actions.Completion{Outcome: actions.Succeeded}
	case http.StatusTooManyRequests:
		return actions.Completion{Outcome: actions.Failed, Failure: actions.RateLimit}
	}
	return actions.Completion{Outcome: actions.Failed, Failure: actions.Transient}
}

func (e *execution) take(ctx context.Context) error {
	for {
		var grant struct {
			Allowed      bool
			RetryAfterMs int64
		}
		if err := e.call(ctx, client.Path("providers", e.Name, "take"), object{"cost": 1}, &grant); err != nil || grant.Allowed {
			return err
		}
		began := time.Now()
		if e.waited >= longestWait || !sleep(ctx, min(time.Duration(grant.RetryAfterMs)*time.Millisecond, time.Second)) {
			return fmt.Errorf("no budget within %v, so the event is tried again later", longestWait)
		}
		e.waited += time.Since(began)
	}
}
