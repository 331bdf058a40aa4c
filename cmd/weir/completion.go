package main

import (
	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"
)

type completionCommand struct{}

func (completionCommand) Help() string {
	return "The script is for your login shell: bash, zsh or fish. Put the example's line in that shell's start-up file.\n\n" +
		example(`eval "$(weir completion)"`)
}

func (completionCommand) Run(command *kong.Context) error {
	return new(kongplete.InstallCompletions).BeforeApply(command)
}
