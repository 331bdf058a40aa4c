//go:build n8n

package n8ntest

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weir-limiter/weir/internal/testenv"
)

// blockedFeed is a workflow in a project with no runs left. It polls a feed, which gets one item after it is published.
type blockedFeed struct {
	*N8N
	id      string
	weir    weir
	witness *Witness
}

func pollWhileBlocked(t *testing.T, version string) blockedFeed {
	t.Parallel() // n8n polls once a minute at most, so these tests mostly wait
	var polls atomic.Int32
	feed := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		item := "<item><title>News</title><pubDate>Fri, 01 Jan 2100 00:00:00 GMT</pubDate></item>"
		if polls.Add(1) == 1 {
			item = ""
		}
		_, _ = fmt.Fprintf(w, `<rss version="2.0"><channel><title>Feed</title>%s</channel></rss>`, item)
	}))
	t.Cleanup(feed.Close)
	f := blockedFeed{weir: startWeir(t), witness: NewWitness(t)}
	f.N8N = Start(t, Options{Version: version, Env: HookEnv(t, f.weir.URL)})
	f.weir.limit(t, f.Owner, 0, "hard_stop")
	trigger := Node{"rssFeedReadTrigger", 1, object{"feedUrl": feed.URL, "pollTimes": object{"item": []object{{"mode": "everyMinute"}}}}}
	f.id = f.Owner.Publish(t, Chain("polled", trigger, f.witness.Node()))
	testenv.Eventually(t, func() error { return equal("the item has been polled", true, polls.Load() > 1) })
	return f
}

func TestARejectedPollKeepsItsItemsWithDurableCursors(t *testing.T) {
	f := pollWhileBlocked(t, New)
	testenv.Eventually(t, func() error { return equal("a rejection", true, strings.Contains(f.Logs(), "execution limit reached")) })
	must(t, equal("runs witnessed", 0, len(f.witness.Visits())))
	f.weir.limit(t, f.Owner, 10, "hard_stop")
	settled(t, f.Owner, f.id, "success", 1)
	must(t, errors.Join(equal("runs witnessed", 1, len(f.witness.Visits())), equal("runs counted", 1, f.weir.counted(t, f.Owner))))
}

func TestOldN8nRecordsARejectedPollAsFailed(t *testing.T) {
	f := pollWhileBlocked(t, Old)
	if got := settled(t, f.Owner, f.id, "error", 1)[0].Data.ResultData.Error.Message; !strings.Contains(got, "execution limit reached") {
		t.Errorf("want the run to fail with its rejection, got %q", got)
	}
	must(t, equal("runs witnessed", 0, len(f.witness.Visits())))
}
