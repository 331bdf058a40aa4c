package main

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/weir-limiter/weir/internal/quota"
	"github.com/weir-limiter/weir/limiter"
)

type periodsCommand struct {
	output
	At string `placeholder:"RFC3339" help:"The instant, if not now."`
}

func (periodsCommand) Help() string {
	return "The zone is RATE_LIMIT_TIMEZONE.\n\n" + example("weir periods --at 2027-01-04T07:00:00Z")
}

func (c periodsCommand) Run(a *app) (err error) {
	at, zone := time.Now(), a.env.Zone(a.log)
	if c.At != "" {
		if at, err = time.Parse(time.RFC3339, c.At); err != nil {
			return fmt.Errorf("--at must be an instant such as 2027-01-04T07:00:00Z, not %q", c.At)
		}
	}
	if err := a.env.Err(); err != nil {
		return err
	}
	periods := quota.PeriodsAt(at, zone)
	if c.JSON {
		return json.NewEncoder(a.out).Encode(periods)
	}
	rows := [][]string{{"LENGTH", "PERIOD", "RESETS AT", "IN " + zone.String()}}
	for _, p := range limiter.Periods {
		resets := periods[p].ResetsAt
		rows = append(rows, []string{p.String(), periods[p].Period, resets.Format(time.RFC3339), resets.In(zone).Format("Mon 2006-01-02 15:04")})
	}
	table(a.out, rows)
	return nil
}
