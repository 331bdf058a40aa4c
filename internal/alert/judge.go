// Package alert tells a receiver when a project reaches 50, 80 or 100% of a limit.
// The Watcher judges projects as they are flushed and queues each alert in
// Postgres, once; the Sender posts the queue, signed, until the receiver takes it.
package alert

import (
	"math"

	"github.com/weir-limiter/weir/limiter"
)

// thresholds are percentages of a limit, lowest first.
var thresholds = []int{50, 80, 100}

// unlimited stands for no limit. It is out of any count's reach, and safe to multiply by a threshold.
const unlimited = math.MaxInt64 / 100

// mark is where one period of a project stood when it was last judged.
type mark struct {
	// Threshold is the highest that has been announced, or zero.
	Threshold int   `json:"threshold"`
	Used      int64 `json:"used"`
	Limit     int64 `json:"run_limit"`
	// What Limit followed from.
	Version      int64       `json:"version"`
	RulesVersion int64       `json:"rules_version"`
	Day          limiter.Day `json:"day"`
}

// reached returns the highest threshold that usage has reached. A project that has not run has reached none, even of a limit of 0.
func reached(used, limit int64) (highest int) {
	for _, threshold := range thresholds {
		if used > 0 && used*100 >= limit*int64(threshold) {
			highest = threshold
		}
	}
	return highest
}

// judge returns the mark that follows from seeing now, whose Threshold is not read, and the thresholds to announce.
func (m mark) judge(now mark) (next mark, due []int) {
	if now.Version < m.Version || now.RulesVersion < m.RulesVersion || now.Day < m.Day {
		// A replica read this before the limit changed. Only its count is news.
		used := now.Used
		now = m
		now.Used = used
	}
	now.Used, now.Threshold = max(now.Used, m.Used), m.Threshold
	if now.Limit > m.Limit {
		// A change to one project is judged before any run obeys it. A default or a
		// top-up's first day is met later, when runs may have gone past the threshold again.
		usedThen := m.Used
		if now.Version > m.Version {
			usedThen = now.Used
		}
		now.Threshold = min(m.Threshold, reached(usedThen, now.Limit))
	}
	for _, threshold := range thresholds {
		if now.Threshold < threshold && threshold <= reached(now.Used, now.Limit) {
			now.Threshold, due = threshold, append(due, threshold)
		}
	}
	return now, due
}
