package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/ferryhook/ferry/cmd/ferry/cli"
	"github.com/ferryhook/ferry/cmd/ferry/listen"
	"github.com/ferryhook/ferry/internal/exactjson"
	"github.com/ferryhook/ferry/internal/printable"
	"github.com/ferryhook/ferry/signing"
)

type listenCommand struct {
	Address         string         `arg:"" default:"127.0.0.1:9000" help:"Where to listen: host:port, or a port on 127.0.0.1."`
	Secret          []cli.Text     `env:"FERRY_WEBHOOK_SECRET" sep:"none" help:"The endpoint's secret, its whpk_ public key, or @file; may be repeated. Without it nothing is verified."`
	Scheme          signing.Scheme `enum:"${schemes}" default:"standard" help:"The signature scheme: ${enum}."`
	SignatureHeader string         `placeholder:"NAME" help:"The header of the hex scheme."`
	Status          int            `placeholder:"CODE" help:"Answer with this status."`
	Stall           time.Duration  `help:"Wait this long before answering."`
	FailFirst       int            `placeholder:"N" help:"Apply --status and --stall only to the first N attempts at each id. Alone, it answers them 500."`
	Headers         bool           `help:"Print the headers too."`
	JSON            bool           `help:"Print each request as a line of JSON."`
}

func (c *listenCommand) Validate() error {
	if c.Status != 0 && (c.Status < 200 || c.Status > 599) {
		return errors.New("--status must be from 200 to 599")
	}
	if c.FailFirst < 0 || c.Stall < 0 {
		return errors.New("--fail-first and --stall cannot be negative")
	}
	return nil
}

func (c *listenCommand) Run(ctx context.Context, term console) (err error) {
	fault := listen.Fault{Status: c.Status, Stall: c.Stall, First: c.FailFirst}
	if c.FailFirst > 0 && c.Status == 0 && c.Stall == 0 {
		fault.Status = http.StatusInternalServerError
	}
	receiver := &listen.Receiver{Fault: func(string) listen.Fault { return fault }, Report: func(r listen.Request) { term.say("%s", c.format(r)) }}
	checking := "give --secret to verify signatures"
	if len(c.Secret) > 0 {
		var secrets []string
		for _, secret := range c.Secret {
			secrets = append(secrets, string(secret))
		}
		if receiver.Verifier, err = signing.NewVerifier(c.Scheme, c.SignatureHeader, secrets...); err != nil {
			return err
		}
		checking = fmt.Sprintf("verifying %s signatures", c.Scheme)
	}
	if _, err := strconv.Atoi(c.Address); err == nil {
		c.Address = "127.0.0.1:" + c.Address
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", c.Address)
	if err != nil {
		return err
	}
	_, _ = fmt.Fprintf(term.err, "Listening on http://%s; %s.\n", listener.Addr(), checking)
	return serveUntil(ctx, receiver.Server(ctx), listener)
}

func (c *listenCommand) format(request listen.Request) string {
	if !c.JSON {
		return request.Describe(c.Headers)
	}
	text, _ := exactjson.Marshal(request) // only strings, numbers and the present time
	return printable.JSON(text)
}
