package main

import "github.com/weir-limiter/weir/scripts"

type hookCommand struct{}

func (hookCommand) Help() string {
	return "Name the file in EXTERNAL_HOOK_FILES in every n8n process, and set WEIR_URL and WEIR_HOOK_TOKEN there.\n\n" +
		example("weir hook > /opt/weir/weir-hook.cjs")
}

func (hookCommand) Run(a *app) error {
	return scripts.WriteHook(a.out)
}
