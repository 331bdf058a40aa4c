package api

import (
	"context"
	"math"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir-limiter/weir/internal/jsonin"
	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/limiter"
)

const (
	maxBatchRuns = 1000
	maxBatchBody = 4 << 20
)

// These two routes are the hot path, so they go without handle. The limiter keeps their deadline.
func (s *server) routeAdmit(r routes) {
	r.hook.POST("/admit", s.admit)
	r.hook.POST("/admit/batch", s.admitBatch)
}

type runRequest struct {
	ProjectID   string `json:"projectId"`
	ProjectType string `json:"projectType"`
	WorkflowID  string `json:"workflowId"`
	Mode        string `json:"mode"`
	Count       *bool  `json:"count"`
	Cost        *int64 `json:"cost"`
	RequestID   string `json:"requestId"`
}

func (r *runRequest) parse(run *limiter.Run) error {
	*run = limiter.Run{
		Project: r.ProjectID, ProjectType: r.ProjectType, Workflow: r.WorkflowID, Mode: r.Mode,
		CheckOnly: r.Count != nil && !*r.Count, RequestID: r.RequestID,
	}
	if r.Cost != nil {
		if run.Cost = *r.Cost; run.Cost == 0 {
			run.Cost = -1 // the limiter would take it for the default
		}
	}
	return run.Validate()
}

func (s *server) admit(c *gin.Context) {
	var request runRequest
	var run limiter.Run
	err := decode(c, &request)
	if err == nil {
		err = request.parse(&run)
	}
	if err != nil {
		s.fail(c, err)
		return
	}
	d := s.Gate.Admit(context.Background(), run)
	status := http.StatusOK
	if !d.Allowed {
		status = http.StatusTooManyRequests
		c.Header("Retry-After", strconv.Itoa(max(1, int(math.Ceil(d.RetryAt().Sub(s.Gate.Now()).Seconds())))))
	}
	send(c, status, func(b []byte) []byte { return appendDecision(b, &d) })
}

func (s *server) admitBatch(c *gin.Context) {
	var request struct {
		Runs jsonin.List[runRequest] `json:"runs"`
	}
	request.Runs.Max = maxBatchRuns
	err := decodeUpTo(c, maxBatchBody, &request)
	if err == nil && request.Runs.Items == nil {
		err = problem.Invalid("runs", "is required")
	}
	runs := make([]limiter.Run, len(request.Runs.Items))
	for i := 0; i < len(runs) && err == nil; i++ {
		if err = request.Runs.Items[i].parse(&runs[i]); err != nil {
			err = problem.InItem("runs", i, err)
		}
	}
	if err != nil {
		s.fail(c, err)
		return
	}
	decisions := s.Gate.AdmitAll(context.Background(), runs)
	send(c, http.StatusOK, func(b []byte) []byte {
		b = append(b, `{"decisions":[`...)
		for i := range decisions {
			if i > 0 {
				b = append(b, ',')
			}
			b = appendDecision(b, &decisions[i])
		}
		return append(b, "]}"...)
	})
}

var (
	buffers  = sync.Pool{New: func() any { return new([]byte) }}
	jsonType = []string{"application/json"}
)

// send answers with the JSON that write appends.
func send(c *gin.Context, status int, write func([]byte) []byte) {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	*buffer = append(write((*buffer)[:0]), '\n')
	c.Writer.Header()["Content-Type"] = jsonType
	c.Writer.WriteHeader(status)
	_, _ = c.Writer.Write(*buffer) // fails only if the caller has gone
}

func appendDecision(b []byte, d *limiter.Decision) []byte {
	b = strconv.AppendBool(append(b, `{"allowed":`...), d.Allowed)
	b = strconv.AppendBool(append(b, `,"counted":`...), d.Counted)
	b = append(append(append(b, `,"reason":"`...), d.Reason...), '"')
	if message := d.Message(); message != "" {
		b, _ = jsontext.AppendQuote(append(b, `,"message":`...), message) // Validate has seen to its UTF-8
	}
	if !d.HasUsage() {
		return append(b, '}')
	}
	b = append(b, `,"usage":{`...)
	for _, p := range limiter.Periods {
		usage := d.Usage(p)
		if !usage.Limited && p != limiter.Weekly && p != limiter.Yearly {
			continue
		}
		b = append(append(append(append(b, '"'), p.String()...), `":{"period":"`...), usage.Key...)
		b = append(strconv.AppendInt(append(b, `","used":`...), usage.Used, 10), `,"limit":`...)
		if usage.Limited {
			b = strconv.AppendInt(b, usage.Limit, 10)
		} else {
			b = append(b, "null"...)
		}
		b = append(usage.ResetsAt.AppendFormat(append(b, `,"resetsAt":"`...), time.RFC3339), `"},`...)
	}
	return append(b[:len(b)-1], "}}"...)
}
