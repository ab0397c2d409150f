package seal

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
)

var oldKey, newKey = strings.Repeat("A", 43) + "=", strings.Repeat("Q", 43) + "="

func TestBadKeysAreRefusedAndNotQuoted(t *testing.T) {
	t.Parallel()
	for list, want := range map[string]string{"": "key 1", oldKey[4:]: "key 1", oldKey + ",": "key 2", oldKey + ",!": "key 2"} {
		if _, err := Parse(list); !strings.Contains(fmt.Sprint(err), want) || strings.Contains(err.Error(), "AAAA") {
			t.Errorf("%q: %v", list, err)
		}
	}
}

func TestOpeningNeedsTheKeyAndTheOwner(t *testing.T) {
	t.Parallel()
	ring := func(list string) *Keyring {
		r, err := Parse(list)
		if err != nil {
			t.Fatal(err)
		}
		return r
	}
	old, plain := ring(oldKey), []byte("plain")
	sealed := old.Seal("a", plain)
	if bytes.Contains(sealed, plain) || bytes.Equal(sealed, old.Seal("a", plain)) {
		t.Error("sealing shows the text, or repeats itself")
	}
	for _, c := range []struct {
		keys, owner string
		sealed      []byte
		opens       bool
	}{
		{newKey + ", " + oldKey, "a", sealed, true}, {newKey, "a", sealed, false}, {oldKey, "b", sealed, false}, {oldKey, "a", sealed[:3], false},
	} {
		if got, err := ring(c.keys).Open(old.KeyID(), c.owner, c.sealed); (err == nil) != c.opens || bytes.Equal(got, plain) != c.opens {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}
