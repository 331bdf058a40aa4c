package limiter

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// calendar knows the periods around each day in one zone, and follows Redis's clock.
type calendar struct {
	zone  *time.Location
	clock func() time.Time
	ahead atomic.Int64 // how far Redis's clock is ahead of ours, in nanoseconds
	days  sync.Map     // Day → *dayInfo
}

type dayInfo struct {
	day      Day
	keys     [numPeriods]string
	resets   [numPeriods]time.Time
	starts   int64  // Unix seconds
	ends     int64  // Unix seconds
	forRedis string // "day nexts", as the scripts take it
}

func (c *calendar) now() time.Time { return c.clock().Add(time.Duration(c.ahead.Load())) }

func (c *calendar) observe(redisNow time.Time) { c.ahead.Store(int64(redisNow.Sub(c.clock()))) }

func (c *calendar) today() Day { return DayOf(c.now(), c.zone) }

func (c *calendar) info(d Day) *dayInfo {
	if info, ok := c.days.Load(d); ok {
		return info.(*dayInfo)
	}
	info := &dayInfo{day: d, starts: d.Start(c.zone).Unix()}
	var nexts [numPeriods]int64
	for _, p := range Periods {
		info.keys[p], info.resets[p], nexts[p] = p.Key(d), p.Next(d).Start(c.zone), int64(p.Next(d))
	}
	info.ends, info.forRedis = info.resets[Daily].Unix(), fmt.Sprintf("%d %s", d, joinNumbers(nexts))
	c.days.Store(d, info)
	return info
}

// appendWindow adds yesterday, today and tomorrow to a script's arguments. The script picks by Redis's clock.
func (c *calendar) appendWindow(args []any) []any {
	today := c.today()
	args = append(args, c.info(today-1).starts)
	for d := today - 1; d <= today+1; d++ {
		info := c.info(d)
		args = append(args, info.forRedis, info.ends)
	}
	return args
}
