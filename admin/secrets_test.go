package admin

import (
	"slices"
	"testing"
	"time"

	"github.com/ferryhook/ferry/signing"
	"github.com/ferryhook/ferry/store"
)

// A rotation shows the secrets that it is about to store, and one of them may have just expired.
func TestShowingSecretsLeavesThemAsTheyAre(t *testing.T) {
	secrets := []signing.Secret{{Value: "new"}, {Value: "old", ExpiresAt: time.Unix(1, 0)}}
	credentials := store.Credentials{Secrets: slices.Clone(secrets)}
	if shown := secretOf(store.Endpoint{}, credentials); shown.Secret != "new" || len(shown.Older) > 0 {
		t.Errorf("shown as %+v", shown)
	}
	if !slices.Equal(credentials.Secrets, secrets) {
		t.Errorf("the secrets became %+v", credentials.Secrets)
	}
}
