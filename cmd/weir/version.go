package main

import (
	"fmt"

	"github.com/weir-limiter/weir/internal/buildinfo"
)

type versionCommand struct{}

func (versionCommand) Help() string { return example("weir version") }

func (versionCommand) Run(a *app) error {
	_, err := fmt.Fprintln(a.out, "weir", buildinfo.Version())
	return err
}
