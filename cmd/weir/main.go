// Weir caps how many workflow runs each n8n project may start, and feeds
// webhooks to n8n from a durable inbox. Run `weir --help` for its commands.
package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"

	"github.com/weir-limiter/weir/internal/config"
)

// commands lists them all. Each has a file, a Run method, and a Help method with an example.
type commands struct {
	Serve serveCommand `cmd:"" group:"Run" help:"Run the service."`
	Dev   devCommand   `cmd:"" group:"Run" help:"Run the service with no set-up, on stores of its own."`

	Status   statusCommand   `cmd:"" group:"Quotas" help:"Say whether a running Weir is well."`
	Projects projectsCommand `cmd:"" group:"Quotas" help:"List projects with their usage and limits."`
	Limits   limitsCommand   `cmd:"" group:"Quotas" help:"Change projects' limits."`

	Defaults    defaultsCommand    `cmd:"" group:"Quotas" help:"Limit the projects that have no limits of their own."`
	TopUps      topUpsCommand      `cmd:"" group:"Quotas" help:"Give a project extra runs for one period."`
	Usage       usageCommand       `cmd:"" group:"Quotas" help:"Show a project's runs and rejections by period."`
	Workflows   workflowsCommand   `cmd:"" group:"Quotas" help:"Show a project's runs and rejections by workflow."`
	Protected   protectedCommand   `cmd:"" group:"Quotas" help:"Choose the workflows that are never blocked."`
	Enforcement enforcementCommand `cmd:"" group:"Quotas" help:"Enforce limits, only monitor them, or turn them off."`
	Processes   processesCommand   `cmd:"" group:"Quotas" help:"Show which n8n processes ask Weir."`
	Audit       auditCommand       `cmd:"" group:"Quotas" help:"Show who changed what."`

	Sources   sourcesCommand   `cmd:"" group:"Inbox" help:"Set up where webhooks come from, and where they go."`
	Events    eventsCommand    `cmd:"" group:"Inbox" help:"Look at events, and decide those in the review queue."`
	Backlog   backlogCommand   `cmd:"" group:"Inbox" help:"Show what waits, for how long and for what."`
	Pause     controlCommand   `cmd:"" group:"Inbox" help:"Hold deliveries. New events are still stored."`
	Drain     controlCommand   `cmd:"" group:"Inbox" help:"Deliver what is stored, and answer new events 503."`
	Resume    controlCommand   `cmd:"" group:"Inbox" help:"End a pause or a drain."`
	Slots     slotsCommand     `cmd:"" group:"Inbox" help:"Limit how many events are processing at once."`
	Providers providersCommand `cmd:"" group:"Inbox" help:"Keep tenants within the rate limits of the providers that workflows call."`
	Tokens    tokensCommand    `cmd:"" group:"Inbox" help:"Issue and revoke the tokens that workflows use."`
	Rekey     rekeyCommand     `cmd:"" group:"Inbox" help:"Encrypt every secret with the newest key."`

	Actions     actionsCommand     `cmd:"" group:"Side effects" help:"Look at claimed actions, and decide those in the review queue."`
	Reconcilers reconcilersCommand `cmd:"" group:"Side effects" help:"Name the look-ups that settle unknown actions."`
	Batches     batchesCommand     `cmd:"" group:"Side effects" help:"Show how far each batch has come."`
	Report      reportCommand      `cmd:"" group:"Side effects" help:"Give an incident's figures."`

	Migrate   migrateCommand   `cmd:"" group:"Stores" help:"Create or upgrade the tables."`
	Flush     flushCommand     `cmd:"" group:"Stores" help:"Save the counts in Redis to Postgres."`
	Rehydrate rehydrateCommand `cmd:"" group:"Stores" help:"Load limits and counts from Postgres into Redis."`
	Prune     pruneCommand     `cmd:"" group:"Stores" help:"Drop old daily detail, and take idle projects out of Redis."`

	Periods    periodsCommand    `cmd:"" group:"Offline" help:"Show the periods around an instant, and when they reset."`
	Hook       hookCommand       `cmd:"" group:"Offline" help:"Print the n8n hook file."`
	Completion completionCommand `cmd:"" group:"Offline" help:"Print a script that makes the shell complete commands and flags."`
	Version    versionCommand    `cmd:"" group:"Offline" help:"Print the version."`
}

// app is what a command may use of the world.
type app struct {
	ctx      context.Context // ends on SIGINT or SIGTERM
	env      *config.Env
	out, err io.Writer
	log      *slog.Logger
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	args := os.Args[1:]
	if len(args) == 0 {
		args = []string{"--help"}
	}
	parser := newParser()
	kongplete.Complete(parser)
	command, err := parser.Parse(args)
	parser.FatalIfErrorf(err)
	err = command.Run(&app{ctx, &config.Env{Get: os.Getenv}, os.Stdout, os.Stderr, slog.New(slog.NewTextHandler(os.Stderr, nil))})
	if err != nil {
		fmt.Fprintln(os.Stderr, "weir:", printable(err.Error()))
		os.Exit(1)
	}
}

func newParser() *kong.Kong {
	return kong.Must(&commands{}, kong.Name("weir"), kong.ShortUsageOnError(),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.Description("Weir caps how many workflow runs each n8n project may start, and feeds webhooks to n8n from a durable inbox.\n\n"+
			"Settings come from the environment. To try it with none:\n\n  weir dev"))
}
