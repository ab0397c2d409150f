package main

import (
	"testing"

	"github.com/ferryhook/ferry/admin"
	"github.com/ferryhook/ferry/internal/testkit/ferrytest"
)

func TestEmitEscapesTheID(t *testing.T) {
	newShell(t).ferry("emit acme a 1 --id", "a\u202eb").exits(0, `^a\\u202eb\n$`)
}

func TestTimesInUsersDataAreShownAsTheyAre(t *testing.T) {
	s := newShell(t)
	const moment = "2027-01-02T15:04:05.250Z"
	e := s.AddEndpoint("acme", ferrytest.Receive(t, nil).URL, ferrytest.Object{"metadata": ferrytest.Object{"created_at": moment}})
	s.ferry("endpoints show", e.ID).exits(0, `metadata\.created_at +`+moment, `\ncreated_at +[^.]+\n`)
}

func TestATenantsKeysAreListedInPages(t *testing.T) {
	s := newShell(t)
	var ids []string
	for _, tenant := range []string{"acme", "globex", "acme", "globex"} {
		ids = append(ids, printed[admin.NewKey](s.ferry("keys create --json --scope read -t", tenant)).ID)
	}
	first := s.ferry("keys list -t acme --limit 1")
	first.exits(0, `^ID .*\n`+ids[2]+`.*\nThere are more`)
	s.ferry("keys list -t acme --limit 1 --cursor", first.await(`--cursor (\S+)`)[1]).exits(0, `^ID .*\n`+ids[0]+`.*\n$`)
}
