package schema

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCheckNamesThePath(t *testing.T) {
	t.Parallel()
	s, err := Compile([]byte(`{"required":["n"],"properties":{"n":{"items":{"$ref":"#/$defs/n"}}},"$defs":{"n":{"maximum":9007199254740992}}}`))
	if err != nil {
		t.Fatal(err)
	}
	for data, want := range map[string]string{
		`{"n":[9007199254740992]}`:   "<nil>",
		`{"n":[1,9007199254740993]}`: "data.n.1 breaks the schema",
		`{}`:                         "data breaks the schema: missing property 'n'",
		`{"n":[1e9999999]}`:          "data holds a value that cannot be compared",
	} {
		if err := s.Check([]byte(data)); !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", data, err, want)
		}
	}
}

func TestNothingOutsideTheSchemaIsLoaded(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a reference was fetched") }))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, keyword := range []string{"$ref", "$dynamicRef", "$schema"} {
		for _, target := range []string{server.URL, "file://" + file} {
			if _, err := Compile(fmt.Appendf(nil, "{%q:%q}", keyword, target)); !strings.Contains(fmt.Sprint(err), "never loaded") {
				t.Errorf("%s to %s: %v", keyword, target, err)
			}
		}
	}
}
