package main

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/weir-limiter/weir/internal/quota"
	"github.com/weir-limiter/weir/persist"
)

type defaultsCommand struct {
	Show  defaultsShowCommand  `cmd:"" default:"withargs" help:"Show the defaults."`
	Set   defaultsSetCommand   `cmd:"" help:"Set the limits of a type's projects that have none of their own."`
	Clear defaultsClearCommand `cmd:"" help:"Remove a type's default."`
}

func (defaultsCommand) Help() string { return defaultsSetCommand{}.Help() }

func askDefaults(a *app, o output, method string, body any) error {
	return ask(a, o, method, "/defaults", body, func(defaults map[string]*struct {
		quota.LimitFields
		StopBehavior persist.Stop
	}) {
		for _, projectType := range persist.ProjectTypes {
			text := "no default"
			if d := defaults[projectType]; d != nil {
				text = fmt.Sprintf("%s (%s)", describeLimits(d.LimitFields), d.StopBehavior)
			}
			fmt.Fprintf(a.out, "%s: %s\n", projectType, text)
		}
	})
}

type defaultsShowCommand struct{ output }

func (defaultsShowCommand) Help() string { return example("weir defaults") }

func (c defaultsShowCommand) Run(a *app) error { return askDefaults(a, c.output, http.MethodGet, nil) }

type defaultsSetCommand struct {
	output
	limitFlags
	Type string `arg:"" enum:"personal,team" help:"The type of project: ${enum}."`
}

func (defaultsSetCommand) Help() string {
	return "A default also holds for projects created later. What you leave out stays as it is.\n\n" + example("weir defaults set personal --weekly 500")
}

func (c defaultsSetCommand) Run(a *app) error {
	fields, err := c.fields()
	if err != nil {
		return err
	} else if len(fields) == 0 {
		return errors.New("name something to set, such as --weekly 500")
	}
	return askDefaults(a, c.output, http.MethodPut, map[string]any{c.Type: fields})
}

type defaultsClearCommand struct {
	output
	Type string `arg:"" enum:"personal,team" help:"The type of project: ${enum}."`
}

func (defaultsClearCommand) Help() string { return example("weir defaults clear team") }

func (c defaultsClearCommand) Run(a *app) error {
	return askDefaults(a, c.output, http.MethodPut, map[string]any{c.Type: nil})
}
