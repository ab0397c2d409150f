// Command ferry runs the webhook engine, and is a client of its API.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/ferryhook/ferry/internal/version"
	"github.com/ferryhook/ferry/signing"
)

type commands struct {
	Serve   serveCommand   `cmd:"" group:"Server" help:"Migrate, then run the API, the pages and the workers."`
	Dev     devCommand     `cmd:"" group:"Server" help:"Serve with no set-up, on a private Postgres."`
	Migrate migrateCommand `cmd:"" group:"Server" help:"Bring the database's schema up to date, and exit."`
	Listen  listenCommand  `cmd:"" help:"Receive webhooks: verify, print, and fail or stall on demand."`
	Version versionCommand `cmd:"" help:"Print the version."`
}

// console is where a command reads and writes.
type console struct {
	in       io.Reader
	out, err io.Writer
}

// say prints a line. A terminal that has gone is no reason to stop serving.
func (c console) say(format string, args ...any) { _, _ = fmt.Fprintf(c.out, format+"\n", args...) }

var stopSignals = []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), stopSignals...)
	// A second signal then ends the process without draining.
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, os.Args[1:], console{os.Stdin, os.Stdout, os.Stderr}))
}

func run(ctx context.Context, args []string, term console) (exitCode int) {
	parser := kong.Must(&commands{}, kong.Name("ferry"), kong.Description("Ferry delivers webhooks, and needs only Postgres."),
		kong.Writers(term.out, term.err), kong.BindTo(ctx, (*context.Context)(nil)), kong.Bind(term),
		kong.Vars{"schemes": strings.ReplaceAll(strings.Trim(fmt.Sprint(signing.Schemes()), "[]"), " ", ",")})
	command, err := parser.Parse(args)
	if err != nil {
		_, _ = fmt.Fprintln(term.err, "ferry:", err)
		return 2
	}
	if err := command.Run(); err != nil {
		_, _ = fmt.Fprintln(term.err, "ferry:", err)
		return 1
	}
	return 0
}

type versionCommand struct{}

func (versionCommand) Run(term console) error {
	_, err := fmt.Fprintln(term.out, "ferry", version.Number)
	return err
}
