package main

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/ferryhook/ferry/cmd/ferry/cli"
	"github.com/ferryhook/ferry/internal/testkit/ferrytest"
)

func TestAnEmptyInputChangesNothing(t *testing.T) {
	s := newShell(t)
	receiver := ferrytest.Receive(t, nil)
	endpoint := s.AddEndpoint("acme", receiver.URL, ferrytest.Object{"filter": "data.total > 1", "description": "kept"})
	state := func() string { return s.Do("GET "+endpoint.Path, nil).Body + s.Do("GET /v1/audit", nil).Body }
	before, update := state(), "endpoints update "+endpoint.ID+" --timeout 9s "

	for _, content := range []string{"", " \r\n", "\ufeff", "\xff\xfe"} {
		file := tempFile(t, content)
		for _, words := range []string{update + "--filter", update + "--transform", update + "--oauth2-client-secret",
			"endpoints rotate-secret " + endpoint.ID + " --secret", "endpoints create -t acme " + receiver.URL + " --secret",
			"event-types put a --schema", "pull " + endpoint.ID + " --token"} {
			s.ferry(words, "@"+file).exits(cli.ExitUsage, "input is empty")
		}
		s.ferry(update+"--client-certificate", file).exits(cli.ExitUsage, "input is empty")
	}
	for _, value := range []string{"", " "} {
		for _, words := range []string{update + "--filter", update + "--description", update + "--url", update + "--event-types",
			update + "--clear", "keys create --scope admin --tenant", "deliveries replay " + endpoint.ID + " --since 1h --until",
			"deliveries list --endpoint", "emit acme a 1 --id", "emit acme a 1 --deliver-at", "emit acme 1", "emit"} {
			s.ferry(words, value).exits(cli.ExitUsage, "is empty")
		}
	}
	s.ferry(update+"--header", "Authorization: ").exits(cli.ExitUsage, "--header is empty")
	s.ferry(update+"--filter", "@"+t.TempDir()).exits(cli.ExitUsage, "is a directory")
	s.ferry(update+"--filter", "@"+tempFile(t, "t\x00r\x00u\x00e\x00")).exits(cli.ExitUsage, "save it as UTF-8")
	s.ferry(update+"--client-key", tempFile(t, "\x30\x03\x02\x01\x00")).exits(cli.ExitUsage, "convert it to PEM")
	if after := state(); after != before {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
}

func TestSpacesAndCapitalsAreForgiven(t *testing.T) {
	s := newShell(t)
	e := s.AddEndpoint("acme", ferrytest.Receive(t, nil).URL, nil)
	s.ferry("endpoints show", e.ID+"\r").exits(0, e.ID)
	s.ferry("endpoints test -t", " acme", e.ID, "--channels", "eu, us").exits(0)
	s.ferry("deliveries replay --since 1h --dry-run", e.ID, "--include", "Failed, missed").exits(0, `include +failed, missed\n`)
	s.ferry("deliveries export --status Failed --format CSV").exits(0, "^id,")
	s.ferry("bulk broadcast a 1 --dry-run --tags", "x, y").exits(0, `matched +1\n`)
	s.ferry("keys create --scope Read").exits(0, `scope +read`)
}

func TestSpacesAreForgivenInEveryKindOfValue(t *testing.T) {
	s := newShell(t)
	url := ferrytest.Receive(t, nil).URL
	update, filter := "endpoints update "+s.AddEndpoint("acme", url, nil).ID, tempFile(t, "data.total > 1")
	s.ferry("endpoints create -t acme --signatures github", url, "--secret", " @"+tempFile(t, "from-the-file")).exits(0, `secret +from-the-file\n`)
	s.ferry(update, "--filter", "@"+filter+"\r").exits(0, `filter +data.total > 1\n`)
	s.ferry(update, "--max-in-flight", " 5", "--rate-per-second=2.5\r").exits(0, `max_in_flight +5\n`, `rate_per_second +2.5\n`)
	s.ferry(update+" --json", "--metadata", " plan = pro\r", "--metadata", "team=a b").exits(0, `"metadata":{"plan":"pro","team":"a b"}`)
	s.ferry(update+" --clear Max-In-Flight,Retry.Initial").exits(0, `max_in_flight +32\n`)
	s.ferry(update, "--description", " - a dash").exits(0, `description +- a dash\n`)
	s.ferry("tenants update acme --json", "--metadata", "Plan = pro\r", "--max-endpoints", "9 ").exits(0, `"metadata":{"Plan":"pro"}`)
	s.ferry("tenants update acme --json --clear Metadata.Plan,Max-Endpoints").exits(0, `"email":"","limits":{}`)
	s.ferry("emit acme a 1", "--retry-for", "1m\r").exits(0)
}

func TestInputsThatDisagreeAreRefused(t *testing.T) {
	s := newShell(t)
	url := ferrytest.Receive(t, nil).URL
	s.ferry("emit acme a 1 -t globex").exits(cli.ExitUsage, "acme .* globex in --tenant")
	s.ferry("emit -t globex acme 1 --type a").exits(cli.ExitUsage, "acme .* a in --type")
	s.ferry("endpoints create -t acme", url, "--url", url+"/other").exits(cli.ExitUsage, "not both")
	s.ferry("endpoints create -t acme --header A:1 --header A:2", url).exits(cli.ExitUsage, "A is given twice")
	if n := s.Count(`SELECT (` + countEvents + `) + count(*) FROM ferry.endpoints`); n != 0 {
		t.Errorf("%d events and endpoints were made", n)
	}
}

func TestAnArgumentGoesBeforeTheTenantVariable(t *testing.T) {
	t.Setenv("FERRY_TENANT", "globex")
	node := ferrytest.Start(t)
	shell{node, t, node.URL}.ferry("emit acme a 1 --id one").exits(0)
	node.OK("GET /v1/tenants/acme/events/one", nil)
}

func TestAnEmptyVariableIsNotTheDefault(t *testing.T) {
	for name, args := range map[string][]string{
		"FERRY_LISTEN": {"serve"}, "FERRY_PROXY_URL": {"serve"}, "FERRY_CA_FILE": {"serve"}, "FERRY_SECRET_KEY": {"dev"},
		"FERRY_DATABASE_URL": {"migrate"}, "FERRY_WEBHOOK_SECRET": {"listen"}, "FERRY_TENANT": {"keys", "create", "--scope", "admin"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, " \r")
			launch(t, nil, args...).exits(cli.ExitUsage, name+" is set and empty")
			launch(t, nil, "version").exits(0)
		})
	}
	t.Setenv("FERRY_LISTEN", "")
	t.Setenv("FERRY_ALLOW_NETWORKS", "")
	t.Setenv("FERRY_ROLE", "worker\r")
	launch(t, nil, "serve", "--listen", "127.0.0.1:0").exits(cli.ExitFailed, "FERRY_DATABASE_URL is required")
}

func TestAnEmptyKeyFileIsNotReplaced(t *testing.T) {
	t.Parallel()
	dev, key := devCommand{DataDir: t.TempDir()}, ""
	ferrytest.Must(t, os.WriteFile(filepath.Join(dev.DataDir, "secret.key"), nil, 0o600))
	if err := dev.keepKey(&key, "secret.key", newSecretKey()); err == nil || key != "" {
		t.Errorf("got the key %q and %v, want an error", key, err)
	}
}

func TestEveryRootCertificateIsReadOrRefused(t *testing.T) {
	t.Parallel()
	server := httptest.NewTLSServer(nil)
	server.Close()
	good := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	for _, content := range []string{"\ufeff" + good, "# a root\n" + good + good} {
		roots, err := withRoots(tempFile(t, content))
		ferrytest.Must(t, err)
		_, err = server.Certificate().Verify(x509.VerifyOptions{Roots: roots})
		ferrytest.Must(t, err)
	}
	for _, content := range []string{"", "text", good + good[:200], good[:200] + "\n" + good, string(server.Certificate().Raw)} {
		if _, err := withRoots(tempFile(t, content)); err == nil {
			t.Errorf("%.300q was accepted", content)
		}
	}
}

func TestEveryDurationTakesDays(t *testing.T) {
	s := newShell(t)
	s.ferry("emit acme a 1 --retry-for 1d").exits(0)
	s.ferry("emit acme a 1 --retry-for 5").exits(cli.ExitUsage, "--retry-for: must be a duration with a unit")
}

func TestANegativeNumberFollowsTwoDashes(t *testing.T) {
	s := newShell(t)
	s.ferry("emit acme a -1.5").exits(cli.ExitUsage, "put -- before")
	s.ferry("emit --id below acme a -- -1.5").exits(0)
	s.ferry("events show -t acme below").exits(0, `data +-1\.5\n`)
}
