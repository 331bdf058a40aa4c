package limiter

import (
	"strconv"
	"strings"
	"time"
)

// record is the part of a project's Redis record that Go reads.
// scripts/lua/record.lua describes the format, and alone writes it.
type record struct {
	ticket string // the generation field, which is a ticket during a load
	exists bool
	n      int64
	grown  bool // n has grown since the record was read
	epoch  int64
	day    Day
	soft   bool
	bases  [numPeriods]int64
	limits [numPeriods]int64 // unlimited if negative
	rest   string
}

const unlimited = -1

// fields reads the scripts' text from left to right.
type fields string

func (f *fields) word(separator byte) string {
	s := string(*f)
	i := strings.IndexByte(s, separator)
	if i < 0 {
		*f = ""
		return s
	}
	*f = fields(s[i+1:])
	return s[:i]
}

// number reads digits and the separator after them. "-" is unlimited.
func (f *fields) number() (n int64) {
	s, i := *f, 0
	if len(s) > 0 && s[0] == '-' {
		n, i = unlimited, 1
	}
	for ; i < len(s) && s[i]-'0' <= 9; i++ {
		n = n*10 + int64(s[i]-'0')
	}
	*f = s[min(i+1, len(s)):]
	return n
}

// time reads the line that opens a reply.
func (f *fields) time() time.Time {
	return time.Unix(f.number(), f.number()*int64(time.Microsecond))
}

func (r *record) parse(value string) {
	f := fields(value)
	*r = record{ticket: f.word(' ')}
	if f == "" {
		return
	}
	f.word(' ') // ends
	f.word(' ') // rules
	r.n = f.number()
	f.word(' ') // room
	r.epoch, r.day, r.soft = f.number(), Day(f.number()), f.word(' ') == "s"
	for p := range r.bases {
		r.bases[p] = f.number()
	}
	for p := range r.limits {
		r.limits[p] = f.number()
	}
	r.exists, r.rest = f != "", string(f)
}

// finished returns the last field, which lists the ended segments.
func (r *record) finished() string { return r.rest[strings.LastIndexByte(r.rest, ' ')+1:] }

// segments returns the ended segments and the live one.
func (r *record) segments(project string) (segments []Segment) {
	if !r.exists {
		return nil
	}
	for f := fields(r.finished()); f != ""; {
		segments = append(segments, Segment{project, Day(f.number()), f.number(), f.number()})
	}
	if r.n > 0 {
		segments = append(segments, Segment{project, r.day, r.epoch, r.n})
	}
	return segments
}

// policy is the reverse of Policy.forRedis, less the version of the rules.
func (r *record) policy() Policy {
	f := fields(r.rest)
	f.word(' ') // nexts
	policy := Policy{Limits: Limits{}, Soft: r.soft, Version: f.number(), Inherits: strings.TrimPrefix(f.word(' '), "-")}
	for _, p := range Periods {
		if limit := f.number(); limit >= 0 {
			policy.Limits[p] = limit
		}
	}
	// A top-up has an entry for its own period, and one for each longer period.
	for f, last := fields(f.word(' ')), Yearly; f != ""; {
		p, first, _, runs := Period(f.number()), Day(f.number()), f.number(), f.number()
		if last == Yearly {
			policy.TopUps = append(policy.TopUps, TopUp{p, first, runs})
		}
		last = p
	}
	return policy
}

func appendNumbers(b []byte, numbers [numPeriods]int64) []byte {
	for p, n := range numbers {
		if p > 0 {
			b = append(b, ',')
		}
		if n < 0 {
			b = append(b, '-')
		} else {
			b = strconv.AppendInt(b, n, 10)
		}
	}
	return b
}

func joinNumbers(numbers [numPeriods]int64) string { return string(appendNumbers(nil, numbers)) }

func appendNumber(b []byte, n int64, separator byte) []byte {
	return append(strconv.AppendInt(b, max(n, 0), 10), separator)
}

func (policy Policy) stop() string {
	if policy.Soft {
		return "s"
	}
	return "h"
}

func (policy Policy) caps() (caps [numPeriods]int64) {
	for _, p := range Periods {
		caps[p] = unlimited
		if limit, ok := policy.Limits[p]; ok {
			caps[p] = max(limit, 0)
		}
	}
	return caps
}

// forRedis returns "rules version stop inherits caps topups".
func (policy Policy) forRedis() []byte {
	b := appendNumber(make([]byte, 0, 64), policy.RulesVersion, ' ')
	b = append(appendNumber(b, policy.Version, ' '), policy.stop()...)
	if policy.Inherits == "" {
		b = append(b, " - "...)
	} else {
		b = append(append(append(b, ' '), policy.Inherits...), ' ')
	}
	b = append(appendNumbers(b, policy.caps()), ' ')
	for _, t := range policy.TopUps {
		for _, p := range Periods[t.Period:] {
			b = appendNumber(appendNumber(b, int64(p), ':'), int64(t.First), ':')
			b = appendNumber(appendNumber(b, int64(t.Until(p)), ':'), t.Runs, ',')
		}
	}
	return b
}
