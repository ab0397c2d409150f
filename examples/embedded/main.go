// Command embedded runs Ferry inside an application, on the application's own pool and server.
package main

import (
	"context"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ferryhook/ferry/api"
	"github.com/ferryhook/ferry/delivery"
	"github.com/ferryhook/ferry/migrations"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	pool, err := pgxpool.New(ctx, os.Getenv("FERRY_DATABASE_URL"))
	check(err)
	check(migrations.Up(ctx, pool))

	engine, err := delivery.New(ctx, pool, delivery.Config{SecretKey: os.Getenv("FERRY_SECRET_KEY")})
	check(err)
	handler, err := api.New(engine, api.Config{APIKey: os.Getenv("FERRY_API_KEY")})
	check(err)

	http.Handle("/ferry/", http.StripPrefix("/ferry", handler))
	go func() { check(http.ListenAndServe("127.0.0.1:8090", nil)) }()

	check(engine.Run(ctx)) // returns once the requests in flight are recorded
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
