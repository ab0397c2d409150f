// Command ferry runs the webhook engine, and is a client of its API.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/ferryhook/ferry/internal/version"
)

type commands struct {
	Serve   serveCommand   `cmd:"" group:"Server" help:"Migrate, then run the API, the pages and the workers."`
	Migrate migrateCommand `cmd:"" group:"Server" help:"Bring the database's schema up to date, and exit."`
	Version versionCommand `cmd:"" help:"Print the version."`
}

// console is where a command reads and writes.
type console struct {
	in       io.Reader
	out, err io.Writer
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// A second signal then ends the process without draining.
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, os.Args[1:], console{os.Stdin, os.Stdout, os.Stderr}))
}

func run(ctx context.Context, args []string, term console) (exitCode int) {
	parser := kong.Must(&commands{}, kong.Name("ferry"), kong.Description("Ferry delivers webhooks, and needs only Postgres."),
		kong.Writers(term.out, term.err), kong.BindTo(ctx, (*context.Context)(nil)), kong.Bind(term))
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
