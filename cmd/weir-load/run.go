package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/weir-limiter/weir/internal/client"
	"github.com/weir-limiter/weir/internal/config"
	"github.com/weir-limiter/weir/internal/load"
)

// doubleAddress is fixed for a real workflow, which has to know it beforehand.
const doubleAddress = "127.0.0.1:8099"

var errFailed = errors.New("the run did not pass")

// webAddress is a flag that takes a URL.
type webAddress string

func (w webAddress) Validate() error {
	if u, err := url.Parse(string(w)); w != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil) {
		return errors.New("must be an http or https URL, with no password in it")
	}
	return nil
}

func (w webAddress) base() string { return strings.TrimRight(string(w), "/") }

type runCommand struct {
	Scenario  string            `arg:"" help:"A built-in scenario's name, or a YAML file."`
	Target    webAddress        `placeholder:"URL" help:"An n8n workflow's production webhook, as Weir reaches it. Without it, a built-in stand-in does the workflow's job."`
	Duration  time.Duration     `help:"Send at the scenario's rates for this long."`
	Ingress   webAddress        `placeholder:"URL" help:"Where /in is served, if not at WEIR_URL."`
	Listen    string            `placeholder:"ADDRESS" help:"Where the provider double listens. By default a free port on 127.0.0.1, or ${double} with --target."`
	Advertise webAddress        `placeholder:"URL" help:"The address of --listen, as Weir reaches it from another machine or a container."`
	Senders   int               `default:"64" help:"The most webhooks in flight at once."`
	Note      map[string]string `placeholder:"NAME=VALUE" help:"A fact about the set-up, for the report. Repeat it for more."`
	Keep      bool              `help:"Leave the run's sources, tokens and open events in Weir."`
	JSON      bool              `help:"Print the report as JSON."`
}

func (runCommand) Help() string {
	return "It exits with 1 if an assertion fails or the run does not settle, and with 2 if it cannot run.\n\nExample:\n\n" +
		"  weir-load run burst\n  weir-load run soak --duration 5m --target http://127.0.0.1:5678/webhook/weir-load"
}

func readScenario(name string, duration time.Duration) (*load.Scenario, error) {
	text, err := load.Read(name)
	if err != nil {
		return nil, err
	}
	scenario, err := load.Parse(text, duration)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return scenario, nil
}

func (c runCommand) Run(a *app) error {
	scenario, err := readScenario(c.Scenario, c.Duration)
	if err != nil {
		return err
	}
	opts, err := c.options(a)
	if err != nil {
		return err
	}
	report, err := load.Run(a.ctx, scenario, opts)
	if err != nil {
		return err
	}
	if c.JSON {
		encoder := json.NewEncoder(a.out)
		encoder.SetEscapeHTML(false)
		err = encoder.Encode(report)
	} else {
		report.Write(a.out)
	}
	if !report.Passed {
		return errFailed
	}
	return err
}

func (c runCommand) options(a *app) (load.Options, error) {
	weir, tokens := webAddress(a.env.URL("WEIR_URL", "http://"+config.DefaultListen)).base(), a.env.Tokens("WEIR_ADMIN_TOKEN")
	if err := a.env.Err(); err != nil {
		return load.Options{}, err
	}
	address, _ := url.Parse(weir)
	switch host := address.Hostname(); {
	case c.Senders < 1 || c.Senders > 10_000:
		return load.Options{}, errors.New("--senders must be between 1 and 10000")
	case c.Advertise == "" && host != "localhost" && !net.ParseIP(host).IsLoopback():
		return load.Options{}, fmt.Errorf("the Weir at %s has to reach this machine: name the way with --listen and --advertise", host)
	case c.Listen == "" && c.Target != "":
		c.Listen = doubleAddress
	}
	return load.Options{
		Admin: client.Client{URL: weir, Token: tokens[0]}, IngressURL: cmp.Or(c.Ingress.base(), weir), Target: string(c.Target),
		Listen: cmp.Or(c.Listen, "127.0.0.1:0"), Advertise: c.Advertise.base(), Senders: c.Senders, Keep: c.Keep, Notes: c.Note, Progress: a.err,
	}, nil
}
