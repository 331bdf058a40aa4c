package logs

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"
)

func TestATopicGetsOneLineAMinuteAndTopicsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q Quiet
		if first, second := q.Due("a"), q.Due("a"); !first || second {
			t.Errorf("one topic twice: got %v then %v, want true then false", first, second)
		}
		time.Sleep(window)
		lines := 0
		for i := range 10 * maxTopics {
			if q.Due(strconv.Itoa(i)) {
				lines++
			}
		}
		if lines != maxTopics {
			t.Errorf("the next minute had %d lines, want %d", lines, maxTopics)
		}
	})
}
