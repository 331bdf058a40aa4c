// Weir-load puts a staging Weir under load, and checks the business results. Run `weir-load --help` for its commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/weir-limiter/weir/internal/buildinfo"
	"github.com/weir-limiter/weir/internal/client"
	"github.com/weir-limiter/weir/internal/config"
	"github.com/weir-limiter/weir/internal/load"
)

// The exit statuses other than 0.
const (
	exitFailed = 1 // the run took place, and did not pass
	exitError  = 2
)

type commands struct {
	Run       runCommand       `cmd:"" help:"Run a scenario against the Weir at WEIR_URL."`
	Scenarios scenariosCommand `cmd:"" help:"List the built-in scenarios, or print one to start your own from."`
	Workflow  workflowCommand  `cmd:"" help:"Print an n8n workflow for --target."`
	Version   versionCommand   `cmd:"" help:"Print the version."`
}

// app is what a command may use of the world.
type app struct {
	ctx      context.Context // ends on SIGINT or SIGTERM
	env      *config.Env
	out, err io.Writer
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	args := os.Args[1:]
	if len(args) == 0 {
		args = []string{"--help"}
	}
	os.Exit(execute(&app{ctx, &config.Env{Get: os.Getenv}, os.Stdout, os.Stderr}, args))
}

func execute(a *app, args []string) int {
	command, err := kong.Must(&commands{}, kong.Name("weir-load"), kong.Writers(a.out, a.err), kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Vars{"double": doubleAddress, "weir": "http://" + config.DefaultListen},
		kong.Description("Weir-load puts a staging Weir under load, and checks the business results.\n\n"+
			"It reads WEIR_URL and WEIR_ADMIN_TOKEN. With `weir dev` running:\n\n  . .weir/env\n  weir-load run burst")).Parse(args)
	if err == nil {
		err = command.Run(a)
	}
	switch {
	case errors.Is(err, errFailed):
		return exitFailed
	case err != nil:
		fmt.Fprintln(a.err, "weir-load:", client.Printable(err.Error()))
		return exitError
	}
	return 0
}

type scenariosCommand struct {
	Name string `arg:"" optional:"" help:"The one to print."`
}

func (c scenariosCommand) Run(a *app) error {
	if c.Name != "" {
		text, err := load.Read(c.Name)
		fmt.Fprintf(a.out, "%s", text)
		return err
	}
	for _, name := range load.Shipped() {
		scenario, err := readScenario(name, 0)
		if err != nil {
			return err
		}
		fmt.Fprintf(a.out, "%-16s %s\n", name, scenario.Description)
	}
	return nil
}

type workflowCommand struct {
	Weir   webAddress `default:"${weir}" help:"Weir's address, as n8n reaches it."`
	Double webAddress `default:"http://${double}" help:"The address of run's --listen, as n8n reaches it."`
}

func (c workflowCommand) Run(a *app) error {
	_, err := fmt.Fprint(a.out, load.Workflow(c.Weir.base(), c.Double.base()))
	return err
}

type versionCommand struct{}

func (versionCommand) Run(a *app) error {
	_, err := fmt.Fprintln(a.out, buildinfo.Version())
	return err
}
