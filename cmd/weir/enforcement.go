package main

import (
	"fmt"
	"net/http"

	"github.com/weir-limiter/weir/limiter"
)

type enforcementCommand struct {
	output
	Mode string `arg:"" optional:"" help:"enforce, monitor or off. Without it, the mode is shown."`
}

func (enforcementCommand) Help() string {
	return "Every replica obeys within a flush interval, with no restart.\n\n" + example("weir enforcement monitor")
}

var modeMeanings = map[limiter.Mode]string{
	limiter.Enforce: "runs are counted, and stopped at hard limits",
	limiter.Monitor: "runs are counted, and none is stopped",
	limiter.Off:     "runs are neither counted nor stopped",
}

func (c enforcementCommand) Run(a *app) error {
	method, body := http.MethodGet, any(nil)
	if c.Mode != "" {
		method, body = http.MethodPut, map[string]string{"mode": c.Mode}
	}
	return ask(a, c.output, method, "/enforcement", body, func(answer struct {
		Mode                  limiter.Mode
		DisabledByEnvironment bool
	}) {
		fmt.Fprintf(a.out, "%s: %s\n", answer.Mode, modeMeanings[answer.Mode])
		if answer.DisabledByEnvironment {
			fmt.Fprintln(a.err, "RATE_LIMIT_ENFORCEMENT_ENABLED=false keeps the replica that answered off, whatever the mode.")
		}
	})
}
