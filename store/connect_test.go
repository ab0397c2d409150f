package store_test

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	ft "github.com/ferryhook/ferry/internal/testkit/ferrytest"
	"github.com/ferryhook/ferry/internal/testkit/pgtest"
	"github.com/ferryhook/ferry/store"
)

func TestAPoolThatCannotBeCopiedIsRefused(t *testing.T) {
	pool, err := pgxpool.New2(t.Context(), pgtest.URL(t), pgxpool.Options{})
	ft.Must(t, err)
	defer pool.Close()
	if _, err := store.New(pool, strings.Repeat("A", 43)+"="); err == nil || !strings.Contains(err.Error(), "pgxpool.New2") {
		t.Errorf("got %v", err)
	}
}
