package schema

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ferryhook/ferry/internal/jsontree"
)

func compile(t testing.TB, source string) *Schema {
	t.Helper()
	s, err := Compile([]byte(source))
	if err != nil {
		t.Fatalf("%.100s: %v", source, err)
	}
	return s
}

func verdict(t testing.TB, s *Schema, data string, budget Budget) string {
	t.Helper()
	tree, err := jsontree.Parse([]byte(data))
	if err != nil {
		t.Fatal(err)
	}
	return strings.Replace(fmt.Sprint(s.Check(t.Context(), tree, budget)), " breaks the schema", "", 1)
}

const (
	fits    = "<nil>"
	closest = " (in the closest of the alternatives)"
	draft4  = `"$schema":"http://json-schema.org/draft-04/schema#",`
	draft7  = `"$schema":"http://json-schema.org/draft-07/schema#",`
	draft19 = `"$schema":"https://json-schema.org/draft/2019-09/schema",`
)

func TestKeywords(t *testing.T) {
	t.Parallel()
	for source, cases := range map[string]map[string]string{
		`{"required":["n"],"properties":{"n":{"items":{"$ref":"#/$defs/n"}}},"$defs":{"n":{"maximum":9007199254740992}}}`: {
			`{"n":[9007199254740992,-1e9999999]}`: fits,
			`{"n":[1,9007199254740993]}`:          "data.n.1: got 9007199254740993, want at most 9007199254740992",
			`{"n":[1e99999999999999999999]}`:      "data.n.0: got 1e99999999999999999999, want at most 9007199254740992",
			`{}`:                                  "data: missing property 'n'",
		},
		`{"type":["integer","null"]}`:  {`1.0`: fits, `10e-1`: fits, `1.5`: "data: got number, want null or integer"},
		`{"multipleOf":0.04}`:          {`19.96`: fits, `1e999999`: fits, `0.02`: "data: got 0.02, want a multiple of 0.04"},
		`{"enum":[1,{"a":[2],"b":0}]}`: {`{"b":-0,"a":[2.0]}`: fits, `"1"`: `data: must be one of 1,{"a":[2],"b":0}`},
		`{"maxLength":1,"minItems":1}`: {`"😀"`: fits, `"ab"`: "data: has 2 characters, and may have at most 1", `[]`: "data: has 0 items, and needs at least 1"},
		`{"items":{"maxLength":9223372036854776000},"maxItems":18446744073709551616}`: {`["a"]`: fits},
		`{"properties":{"enum":{"maxLength":9223372036854776000}}}`:                   {`{"enum":"a"}`: fits},
		`{"const":{"maxLength":1e30}}`:                                                {`{"maxLength":1e30}`: fits},
		`{"uniqueItems":true}`:                                                        {`[1,"1",[1],true]`: fits, `[0,{"a":1},{"a":1.0}]`: "data.2: equals item 1, and the items must be unique"},
		`{"contains":{"const":1},"prefixItems":[true],"unevaluatedItems":false}`: {
			`[0,1]`: fits, `[0,1,2]`: "data.2: is not allowed", `[0]`: "data: has 0 items that fit contains, and needs at least 1",
		},
		`{"propertyNames":{"pattern":"^(?!_)"},"patternProperties":{"^x":true},"additionalProperties":false}`: {
			`{"x1":1}`: fits, `{"y":1}`: "data.y: is not allowed", `{"_":1}`: "data._: its name does not match the pattern ^(?!_)",
		},
		`{"dependentRequired":{"a":["b"]},"dependentSchemas":{"b":{"maxProperties":1}}}`: {
			`{"b":1}`: fits, `{"a":1}`: "data: missing property 'b'", `{"a":1,"b":1}`: "data: has 2 properties, and may have at most 1",
		},
		`{"anyOf":[{"properties":{"a":{"const":1}}},{"properties":{"b":true}}],"unevaluatedProperties":false}`: {
			`{"a":1,"b":1}`: fits, `{"a":2,"b":1}`: "data.a: is not allowed",
		},
		`{"if":{"minimum":5},"then":{"not":{"const":6}},"else":{"oneOf":[{"maximum":1},{"maximum":4}]}}`: {
			`5`: fits, `3`: fits, `6`: "data: fits what the keyword not rules out", `0`: "data: fits more than one alternative of oneOf",
		},
		`{` + draft4 + `"items":[{"minimum":1,"exclusiveMinimum":true}],"additionalItems":false}`: {
			`[2]`: fits, `[1]`: "data.0: got 1, want above 1", `[2,2]`: "data.1: is not allowed",
		},
		`{` + draft7 + `"oneOf":[{"format":"ipv4"},{"allOf":[{"format":"ipv6"}]},{"const":""}],"not":{"type":"string","format":"email"}}`: {
			`"::1"`: fits, `""`: fits, `1`: "data: fits more than one alternative of oneOf",
		},
		`{` + draft7 + `"$ref":"#/definitions/a","const":1,"definitions":{"a":true}}`: {`2`: fits},
		`{"$id":"https://a.example/strict","$ref":"https://a.example/list","$defs":{"item":{"$dynamicAnchor":"item","type":"string"},
			"list":{"$id":"https://a.example/list","items":{"$dynamicRef":"#item"},"$defs":{"item":{"$dynamicAnchor":"item"}}}}}`: {
			`["a"]`: fits, `[1]`: "data.0: got number, want string",
		},
		`{` + draft19 + `"$recursiveAnchor":true,"$ref":"https://a.example/tree","maxItems":1,"$defs":{"t":{"$id":"https://a.example/tree","$recursiveAnchor":true,"items":{"$recursiveRef":"#"}}}}`: {
			`[[1]]`: fits, `[[1,2]]`: "data.0: has 2 items, and may have at most 1",
		},
	} {
		s := compile(t, source)
		for data, want := range cases {
			if got := verdict(t, s, data, Quick); got != want {
				t.Errorf("%.60s on %s: got %s, want %s", source, data, got, want)
			}
		}
	}
}

func TestFormatIsAnAnnotationInEveryDraft(t *testing.T) {
	t.Parallel()
	for _, draft := range []string{draft4, `"$schema":"http://json-schema.org/draft-06/schema#",`, draft7, draft19, ""} {
		for _, format := range []string{"uri-template", "date-time", "regex"} {
			if got := verdict(t, compile(t, `{`+draft+`"format":"`+format+`"}`), `"https://a.example/keys{/id}("`, Quick); got != fits {
				t.Errorf("%s %s: %s", draft, format, got)
			}
		}
	}
}

func TestTheClosestAlternativeIsBlamed(t *testing.T) {
	t.Parallel()
	s := compile(t, `{"anyOf":[{"type":"null"},{"type":"string","minLength":2},
		{"type":"object","required":["number"],"properties":{"kind":{"const":"card"},"number":{"type":"string"}}},{"$ref":"#/$defs/bank"},
		{"type":"object","required":["kind","email","name"],"properties":{"email":{"type":"string"},"name":true,"kind":{"enum":["a","b"]}}}],
		"$defs":{"bank":{"type":"object","required":["iban"],"properties":{"kind":{"enum":["bank"]},"iban":{"type":"string"}}}}}`)
	for data, want := range map[string]string{
		`1`:                               "data: got number, want null or string or object",
		`"a"`:                             "data: has 1 characters, and needs at least 2" + closest,
		`{"kind":"bank","iban":1}`:        "data.iban: got number, want string" + closest,
		`{"kind":"bank"}`:                 "data: missing property 'iban'" + closest,
		`{"iban":1}`:                      "data.iban: got number, want string" + closest,
		`{"kind":"a","email":1,"name":1}`: "data.email: got number, want string" + closest,
	} {
		if got := verdict(t, s, data, Quick); got != want {
			t.Errorf("%s: got %s, want %s", data, got, want)
		}
	}
}

func TestCostlyChecksEndWithAnAnswerOrARefusal(t *testing.T) {
	t.Parallel()
	var branches, doubling []string
	for i := range 4 {
		branches = append(branches, fmt.Sprintf(`{"properties":{"a":{"$ref":"#"},"n":{"minimum":%d,"maximum":%[1]d}}}`, i))
	}
	for i := range 60 {
		doubling = append(doubling, fmt.Sprintf(`"d%d":{"allOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]}`, i, i+1))
	}
	recursive := `"oneOf":[` + strings.Join(branches, ",") + `]`
	deep := func(levels int) string {
		return strings.Repeat(`{"n":3,"a":`, levels) + `{"n":3}` + strings.Repeat("}", levels)
	}
	array := func(item string, count int) string { return "[" + strings.Repeat(item+",", count-1) + item + "]" }
	refused := ErrOverBudget.Error()
	for _, c := range []struct {
		source, data string
		budget       Budget
		want         string
	}{
		{`{` + recursive + `}`, deep(30), Quick, fits},
		{`{` + recursive + `}`, deep(999), Full, fits},
		{`{"unevaluatedProperties":false,` + recursive + `}`, deep(30), Quick, fits},
		{`{"$ref":"#/$defs/d0","$defs":{"d60":true,` + strings.Join(doubling, ",") + `}}`, `1`, Quick, fits},
		{`{"items":{"type":"integer","minimum":1,"multipleOf":2,"enum":[1,1e999]}}`, array("1e999999", 200), Quick, "data.0: must be one of 1,1e999"},
		{`{"items":{"type":"integer","minimum":1,"multipleOf":2}}`, array("1e999999", 200), Quick, fits},
		{`{"items":{"anyOf":[{"type":"null"},{"type":"integer"}]}}`, array("0", 500_000), Full, fits},
		{`{"pattern":"^(a+)+$"}`, `"` + strings.Repeat("a", 100) + `!"`, Quick, "data: does not match the pattern ^(a+)+$"},
		{`{"pattern":"^(a+)+\\1$"}`, `"` + strings.Repeat("a", 100) + `!"`, Quick, refused},
		{`{"$dynamicAnchor":"x",` + strings.ReplaceAll(recursive, `"$ref":"#"`, `"$dynamicRef":"#x"`) + `}`, deep(30), Quick, refused},
		{`{"multipleOf":7}`, strings.Repeat("7", 1_000_000), Full, refused},
		{`{"$ref":"#"}`, `1`, Full, refused},
		{`{"not":{"items":true}}`, array("0", 60_000), Quick, refused},
	} {
		if got := verdict(t, compile(t, c.source), c.data, c.budget); got != c.want {
			t.Errorf("%.60s on %.30s: got %s, want %s", c.source, c.data, got, c.want)
		}
	}
}

func TestSchemasThatAreCostlyToCompileAreRefused(t *testing.T) {
	t.Parallel()
	many := strings.Repeat("{},", 5000) + "{}"
	var patterns []string
	for i := range 10 {
		patterns = append(patterns, fmt.Sprintf(`{"pattern":"a{0,6000%d}"}`, i))
	}
	for source, want := range map[string]string{
		`{"maximum":1e999999}`:                  "1000 digits",
		`{"allOf":[` + many + "," + many + `]}`: "10000 objects",
		`{"properties":{"` + strings.Repeat("a", 30_000) + `":{"allOf":[` + many + `]}}}`: "paths",
		strings.Repeat(`{"not":`, 5000) + "{}" + strings.Repeat("}", 5000):                "200 levels",
		`{"allOf":[` + strings.Join(patterns, ",") + `]}`:                                 "patterns together",
		`{"properties":{"a":{"pattern":"(?>a)"}}}`:                                        "no known kind of group",
		`{` + draft7 + `"items":[{"type":"text"}]}`:                                       "schema.items.0.type is wrong",
	} {
		if _, err := Compile([]byte(source)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.60s: got %v, want %q", source, err, want)
		}
	}
}

func TestDecimalsAgreeWithFractions(t *testing.T) {
	t.Parallel()
	number := rapid.StringMatching(`-?(0|[1-9][0-5]{0,2})(\.[0-5]{1,2})?([eE][+-]?[0-9])?`)
	rapid.Check(t, func(t *rapid.T) {
		a, b := number.Draw(t, "a"), number.Draw(t, "b")
		x, _ := new(big.Rat).SetString(a)
		y, _ := new(big.Rat).SetString(b)
		if parseDecimal(a).compare(parseDecimal(b)) != x.Cmp(y) || parseDecimal(a).isInteger() != x.IsInt() ||
			y.Sign() > 0 && parseDecimal(a).isMultipleOf(parseDecimal(b)) != new(big.Rat).Quo(x, y).IsInt() {
			t.Fatal("they differ")
		}
	})
}

func FuzzCheck(f *testing.F) {
	f.Add(`{"oneOf":[{"items":{"$ref":"#"},"uniqueItems":true},{"enum":[1,{}],"multipleOf":2}],"unevaluatedItems":false}`, `[[1],{"a":2}]`)
	f.Add(`{"$id":"a:b","$dynamicAnchor":"x","patternProperties":{"a":{"$dynamicRef":"#x"}},"propertyNames":{"maxLength":1}}`, `{"a":{"ab":1}}`)
	f.Fuzz(func(t *testing.T, source, data string) {
		s, err := Compile([]byte(source))
		if err == nil && json.Valid([]byte(data)) && verdict(t, s, data, Quick) != verdict(t, compile(t, source), data, Quick) {
			t.Error("two checks differ")
		}
	})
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

func TestAnEndedContextStopsACheckWithNoVerdict(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	// It would take 2^40 steps, as a dynamic reference's results are not remembered.
	s := compile(t, `{"$dynamicAnchor":"x","allOf":[{"items":{"$dynamicRef":"#x"}},{"items":{"$dynamicRef":"#x"}}]}`)
	tree, _ := jsontree.Parse([]byte(strings.Repeat("[", 40) + strings.Repeat("]", 40)))
	if err := s.Check(ctx, tree, 1<<60); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
