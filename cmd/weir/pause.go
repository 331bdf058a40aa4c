package main

import (
	"fmt"
	"net/http"
	"net/url"

	"github.com/alecthomas/kong"

	"github.com/weir-limiter/weir/internal/catalog"
	"github.com/weir-limiter/weir/internal/client"
)

// scopeArgs names some events, as in "tenant acme".
type scopeArgs struct {
	Scope string `arg:"" optional:"" default:"global" help:"global (the default), tenant, class, source or provider."`
	Key   string `arg:"" optional:"" help:"Its name."`
}

func (s scopeArgs) path(kind string) (string, error) {
	if s.Key == "" && s.Scope != catalog.ScopeGlobal {
		return "", fmt.Errorf("name a scope and its key, as in `source stripe`, not %q alone", s.Scope)
	} else if s.Key == "" {
		s.Key = catalog.Global.Key
	}
	return client.Path("dispatch", kind, s.Scope, s.Key), nil
}

// controlCommand is pause, drain and resume.
type controlCommand struct {
	output
	scopeArgs
	Reason string `help:"Why, for other admins."`
}

func (controlCommand) Help() string {
	return "Deliveries in flight go on.\n\n" + example(`weir pause tenant acme --reason "CRM migration"`, "weir resume tenant acme", "weir drain source stripe")
}

func (c controlCommand) Run(a *app, parsed *kong.Context) error {
	path, err := c.path("controls")
	if err != nil {
		return err
	}
	mode := map[string]string{"pause": catalog.Paused, "drain": catalog.DrainOnly, "resume": catalog.Active}[parsed.Selected().Name]
	err = ask(a, c.output, http.MethodPut, path, map[string]string{"mode": mode, "reason": c.Reason}, func(control catalog.Control) {
		fmt.Fprintf(a.out, "%s is %s.\n", printable(control.String()), control.Mode)
	})
	if err != nil || c.Scope != catalog.ScopeTenant {
		return err
	}
	return ask(a, output{}, http.MethodGet, "/sources?tenantId="+url.QueryEscape(c.Key), nil, func(sources struct{ Data []struct{} }) {
		if len(sources.Data) == 0 {
			fmt.Fprintf(a.err, "No source has the tenant %q yet; check the spelling.\n", c.Key)
		}
	})
}
