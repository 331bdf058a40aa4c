package api

import (
	"bytes"
	"context"
	"io"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir-limiter/weir/internal/express"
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
	var answer express.Answer
	err := readBody(c, maxBody, func(body io.Reader) error { return s.decide(body, &answer) })
	if err != nil {
		s.fail(c, err)
		return
	}
	express.Reply(c.Writer, c.Request, &answer, func(authorization string, body []byte, answer *express.Answer) bool {
		_, err := s.identify(context.Background(), authorization, hookRoles)
		return err == nil && s.decide(bytes.NewBuffer(body), answer) == nil
	})
}

func (s *server) decide(body io.Reader, answer *express.Answer) error {
	var request runRequest
	var run limiter.Run
	if err := jsonin.Read(body, &request); err != nil {
		return err
	} else if err := request.parse(&run); err != nil {
		return err
	}
	d := s.Gate.Admit(context.Background(), run)
	*answer = express.Answer{Status: http.StatusOK, Body: append(appendDecision(answer.Body[:0], &d), '\n')}
	if !d.Allowed {
		answer.Status, answer.RetryAfter = http.StatusTooManyRequests, max(1, int(math.Ceil(d.RetryAt().Sub(s.Gate.Now()).Seconds())))
	}
	return nil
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
	b := append(make([]byte, 0, 256*(len(runs)+1)), `{"decisions":[`...)
	for i := range decisions {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendDecision(b, &decisions[i])
	}
	c.Data(http.StatusOK, "application/json", append(b, "]}\n"...))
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
