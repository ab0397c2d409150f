// Command ferry runs the webhook engine, and is a client of its API.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/alecthomas/kong"

	"github.com/ferryhook/ferry/cmd/ferry/cli"
	"github.com/ferryhook/ferry/internal/printable"
	"github.com/ferryhook/ferry/internal/version"
	"github.com/ferryhook/ferry/signing"
)

type commands struct {
	Serve   serveCommand   `cmd:"" group:"Server" help:"Migrate, then run the API, the pages and the workers."`
	Dev     devCommand     `cmd:"" group:"Server" help:"Serve with no set-up, on a private Postgres."`
	Migrate migrateCommand `cmd:"" group:"Server" help:"Bring the database's schema up to date, and exit."`
	Outbox  outboxCommand  `cmd:"" group:"Server" help:"Set up another database to emit from."`

	Emit       cli.Emit       `cmd:"" group:"Client" help:"Emit an event, or a JSON Lines file of them."`
	Endpoints  cli.Endpoints  `cmd:"" group:"Client" help:"Manage endpoints."`
	Deliveries cli.Deliveries `cmd:"" group:"Client" help:"Read the delivery log; retry, cancel and replay."`
	Bulk       cli.Bulk       `cmd:"" group:"Client" help:"Retry or cancel many deliveries at once; broadcast."`
	Events     cli.Events     `cmd:"" group:"Client" help:"Search, read, resend and erase events."`
	EventTypes cli.EventTypes `cmd:"" group:"Client" help:"Manage the catalogue of event types."`
	Tenants    cli.Tenants    `cmd:"" group:"Client" help:"List, describe, limit, suspend and erase tenants."`
	Defaults   cli.Defaults   `cmd:"" group:"Client" help:"Set what new endpoints start from."`
	Usage      cli.Usage      `cmd:"" group:"Client" help:"List and export what each tenant used each day."`
	Keys       cli.Keys       `cmd:"" group:"Client" help:"Manage API keys."`
	Portal     cli.Portal     `cmd:"" group:"Client" help:"Make and end links to a tenant's portal."`
	Sources    cli.Sources    `cmd:"" group:"Client" help:"Show whether each database that events come from answers, and what waits in it."`
	Import     cli.Import     `cmd:"" group:"Client" help:"Copy an account from Svix."`
	Stats      cli.Stats      `cmd:"" group:"Client" help:"Count attempts and the backlog; the last day by default."`

	Listen listenCommand `cmd:"" group:"Receiver" help:"Receive webhooks: verify, print, and fail or stall on demand."`
	Pull   cli.Pull      `cmd:"" group:"Receiver" help:"Fetch, print and acknowledge a pull endpoint's deliveries."`

	Version    versionCommand    `cmd:"" help:"Print the version."`
	Completion completionCommand `cmd:"" help:"Print a shell's completion script."`
	Complete   completeCommand   `cmd:"" hidden:""`
}

// console is where a command reads and writes.
type console struct {
	in       io.Reader
	out, err io.Writer
}

// say prints a line. A terminal that has gone is no reason to stop serving.
func (c console) say(format string, args ...any) { _, _ = fmt.Fprintf(c.out, format+"\n", args...) }

// complain prints an error, which may quote users' text.
func (c console) complain(exitCode int, message string) int {
	_, _ = fmt.Fprintln(c.err, "ferry:", printable.Block(message, "  "))
	return exitCode
}

// Listening for a hang-up that is being ignored would undo nohup.
var stopSignals = slices.DeleteFunc([]os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP},
	func(s os.Signal) bool { return s == syscall.SIGHUP && signal.Ignored(s) })

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), stopSignals...)
	// A second signal then ends the process without draining.
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, os.Args[1:], console{os.Stdin, os.Stdout, os.Stderr}))
}

func run(ctx context.Context, args []string, term console) (exitCode int) {
	if i := slices.IndexFunc(args, func(arg string) bool { return !utf8.ValidString(arg) }); i >= 0 {
		return term.complain(cli.ExitUsage, fmt.Sprintf("argument %d is not valid UTF-8", i+1))
	}
	if len(args) == 0 {
		args = []string{"--help"}
	}
	trimVariables()
	helped := false
	parser := kong.Must(&commands{}, kong.Name("ferry"), kong.Description("Ferry delivers webhooks, and needs only Postgres."),
		kong.Writers(term.out, term.err), kong.Exit(func(int) { helped = true }), kong.HelpOptions{NoExpandSubcommands: true},
		kong.BindTo(ctx, (*context.Context)(nil)), kong.Bind(term, cli.Console{In: term.in, Out: term.out, Err: term.err}),
		kong.Vars{"schemes": strings.ReplaceAll(strings.Trim(fmt.Sprint(signing.Schemes()), "[]"), " ", ",")}, cli.SettingFlags(), kong.PostBuild(tidyText),
		kong.TypeMapper(reflect.TypeFor[time.Duration](), kong.MapperFunc(decodeDuration)))
	command, err := parser.Parse(args)
	if helped {
		return 0
	}
	if err == nil {
		err = refuseBlanks(command)
	}
	if err != nil {
		return term.complain(cli.ExitUsage, usageMessage(err))
	}
	if err := command.Run(); err != nil {
		return term.complain(cli.ExitCode(err), err.Error())
	}
	return 0
}

type versionCommand struct {
	JSON bool `help:"Print JSON."`
}

func (c *versionCommand) Run(term console) error {
	format := "ferry %s\n"
	if c.JSON {
		format = `{"version":%q}` + "\n"
	}
	_, err := fmt.Fprintf(term.out, format, version.Number)
	return err
}
