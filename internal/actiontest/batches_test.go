package actiontest

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/weir-limiter/weir/internal/apitest"
	"github.com/weir-limiter/weir/internal/testenv"
)

func (w workflow) upload(query, key string, lines io.Reader) apitest.Answer {
	request, _ := http.NewRequest(http.MethodPost, w.URL+"/v1/batches?"+query, lines)
	request.Header = http.Header{"Authorization": {"Bearer " + w.token}, "Idempotency-Key": {key}}
	return w.Do(request)
}

func (w workflow) rows(t *testing.T, table string) (n int) {
	if err := w.DB().QueryRow(t.Context(), `SELECT count(*) FROM `+table).Scan(&n); err != nil {
		t.Fatal(err)
	}
	return n
}

func TestAPartitionResumesFromItsCursor(t *testing.T) {
	w := start(t, nil)
	w.Source("import", `{"target": {"completion": "callback"}}`)
	w.Limit("class/bulk", 1)
	id := w.upload("source=import&partitionSize=2", "", strings.NewReader("\ufeff{\"n\":1}\r\n\r\n2\r\n3")).Has("records", "3", "partitions", "2").Get("id").Str
	first := w.Target.Await(1)[0]
	if got := gjson.Get(first.Body, "[batchId,partition,offset,records]").Raw; got != `["`+id+`",0,0,[{"n":1},2]]` {
		t.Errorf("want the first partition, got %s", first.Body)
	}
	tell := func(event, verb, body string) {
		w.Call(w.token, http.MethodPost, "/v1/events/"+event+"/"+verb, body).Want(http.StatusOK)
	}
	tell(first.ID, "heartbeat", `{"attempt": 1, "cursor": 1}`)
	tell(first.ID, "complete", `{"attempt": 1, "outcome": "failed"}`)
	tell(w.Target.Await(2)[1].ID, "complete", `{"attempt": 1, "outcome": "completed"}`)
	w.Call(w.token, http.MethodGet, "/v1/batches/"+id, nil).Has("status", "review", "completedRecords", "1", "unfinished.#.cursor", "[1]")
	w.Call(w.Token("other"), http.MethodGet, "/v1/batches/"+id, nil).Want(http.StatusNotFound)

	w.Admin(http.MethodPost, "/events/replay?status=failed&q="+id+"/", nil).Has("count", "1")
	if got := w.Target.Await(3)[2].Header.Get("X-Weir-Cursor"); got != "1" {
		t.Errorf("want the cursor, got %q", got)
	}
	tell(first.ID, "complete", `{"attempt": 2, "outcome": "completed"}`)
	w.Await("/batches", "data.0.status", "completed", "data.0.completedRecords", "3")
}

func TestABatchIsTakenWholeOrNotAtAllAndOnce(t *testing.T) {
	w := start(t, nil)
	w.Source("import", "")
	w.Control("global/all", "paused")
	const query = "source=import&partitionSize=1"
	lines := strings.Repeat("{}\n", 1200)

	// Its partitions are stored while it is still being sent, but are no events yet.
	body, sender := io.Pipe()
	var group sync.WaitGroup
	group.Go(func() { w.upload(query, "k", body).Has("error.message", "Line 1201 is not one JSON value, in UTF-8") })
	_, _ = io.WriteString(sender, lines)
	testenv.Eventually(t, func() error { return wantEqual("staged partitions", true, w.rows(t, "weir_events") > 0) })
	w.Count("", 0)
	_, _ = io.WriteString(sender, "{")
	_ = sender.Close()
	group.Wait()
	if left := w.rows(t, "weir_events") + w.rows(t, "weir_batches"); left != 0 {
		t.Errorf("want nothing left of a refused batch, got %d rows", left)
	}

	var answers [4]apitest.Answer
	for i := range answers {
		group.Go(func() { answers[i] = w.upload(query, "k", strings.NewReader(lines)) })
	}
	group.Wait()
	firsts := 0
	for _, answer := range answers {
		if !answer.Has("id", answers[0].Get("id").Str, "partitions", "1200").Get("duplicate").Bool() {
			firsts++
		}
	}
	if stored := w.rows(t, "weir_events"); firsts != 1 || stored != 1200 {
		t.Errorf("want one batch of 1200 events, got %d and %d events", firsts, stored)
	}
	w.upload(query, "k", strings.NewReader(lines)).Has("duplicate", "true")
	w.upload(query, "k", strings.NewReader("1")).Want(http.StatusUnprocessableEntity)
	w.upload(query, "", strings.NewReader("\n")).Want(http.StatusBadRequest)
	w.upload(query, "", strings.NewReader(strings.Repeat("1", 1<<20+9))).Want(http.StatusRequestEntityTooLarge)
	workflow{w.Inbox, w.Token("other")}.upload(query, "", strings.NewReader("1")).Want(http.StatusNotFound)
	w.Control("class/bulk", "drain_only")
	w.upload(query, "", strings.NewReader("1")).Want(http.StatusServiceUnavailable)
}

func TestPruningTakesAbandonedUploadsAndSpentBatches(t *testing.T) {
	w := start(t, map[string]string{"WEIR_KEEP_PAYLOADS": "1s", "WEIR_KEEP_EVENTS": "1s"})
	w.Source("done", "")
	w.Source("held", "")
	w.Control("source/held", "paused")
	w.upload("source=done", "", strings.NewReader("1")).Want(http.StatusOK)
	w.upload("source=held", "", strings.NewReader("1")).Want(http.StatusOK)
	abandoned := w.upload("source=held", "", strings.NewReader("1")).Get("id").Str
	w.Exec(`WITH unqueued AS (DELETE FROM weir_event_states WHERE id IN (SELECT event_id FROM weir_batch_partitions WHERE batch_id = $1))
		UPDATE weir_batches SET sealed = false, created_at = now() - interval '1h' WHERE id = $1`, abandoned)
	w.Await("/batches", "data.#.source", `["held"]`)
	testenv.Eventually(t, func() error { return wantEqual("stored bodies", 1, w.rows(t, "weir_events")) })
}
