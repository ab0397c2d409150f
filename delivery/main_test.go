package delivery_test

import (
	"os"
	"testing"

	"github.com/ferryhook/ferry/internal/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }
