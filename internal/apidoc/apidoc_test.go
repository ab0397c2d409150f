package apidoc_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/ferryhook/ferry/internal/apidoc"
	"github.com/ferryhook/ferry/internal/jsontree"
	"github.com/ferryhook/ferry/internal/schema"
)

type files = map[string]string

func read(t *testing.T, given, names files, want ...string) map[string]apidoc.Type {
	t.Helper()
	found, _, err := apidoc.Read(t.Context(), given, names)
	if err != nil {
		t.Fatal(err)
	}
	byName := map[string]apidoc.Type{}
	for _, one := range found {
		byName[one.Name] = one
	}
	if got := slices.Sorted(maps.Keys(byName)); !slices.Equal(got, want) {
		t.Fatalf("got the types %v, want %v", got, want)
	}
	return byName
}

func wantVerdicts(t *testing.T, text []byte, good string, bad ...string) {
	t.Helper()
	compiled, err := schema.Compile(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	for i, data := range append([]string{good}, bad...) {
		tree, _ := jsontree.Parse([]byte(data))
		if err := compiled.Check(t.Context(), tree, schema.Full); (err == nil) != (i == 0) {
			t.Errorf("%s gives %v for %s", text, err, data)
		}
	}
}

const document = `
openapi: 3.1.0
x-money: &money {type: integer, minimum: 0, maximum: 0x10}
webhooks:
  /ORDER_PAID:
    post:
      summary: Paid
      deprecated: true
      requestBody: {$ref: '#/components/requestBodies/Paid'}
  A title:
    post: {operationId: ping}
components:
  requestBodies:
    Paid:
      content:
        application/json; charset=utf-8:
          schema: {$ref: '#/components/schemas/Order'}
          examples: {first: {$ref: '#/components/examples/One'}}
  examples:
    One: {value: {day: 2027-01-02, zip: 0123, id: 123456789012345678901234567890, 200: no, $ref: data}}
  schemas:
    Unused: {$ref: nowhere.json}
    Order:
      properties:
        total: {minimum: 1, <<: *money}
        lines: {items: {$ref: 'parts/line.yml'}}
        const: {const: {$ref: data}}
`

func TestOpenAPIWebhooksBecomeTypes(t *testing.T) {
	t.Parallel()
	line := "properties:\r\n  of: {$ref: '../api.yaml#/components/schemas/Order'}\r\n"
	paid := read(t, files{"api.yaml": "\uFEFF" + document, "parts/line.yml": line}, nil, "ORDER_PAID", "ping")["ORDER_PAID"]
	if want := `{"day":"2027-01-02","zip":"0123","id":123456789012345678901234567890,"200":"no","$ref":"data"}`; string(paid.Example) != want || paid.Description != "Paid" || !paid.Deprecated {
		t.Errorf("got %+v with the example %s", paid, paid.Example)
	}
	wantVerdicts(t, paid.Schema, `{"total":16,"lines":[{"of":{"total":1}}],"const":{"$ref":"data"}}`, `{"total":0}`, `{"total":17}`, `{"lines":[{"of":{"total":"1"}}]}`)
}

func TestOpenAPI30IsTranslated(t *testing.T) {
	t.Parallel()
	found := read(t, files{"api": `{"openapi":"3.0.3","x-webhooks":{"a":{"post":{"requestBody":{"content":{"application/json":{"schema":{"properties":{
		"n":{"type":"number","nullable":true,"minimum":1,"exclusiveMinimum":true},"m":{"maximum":1,"exclusiveMaximum":false},
		"s":{"$ref":"#/s","nullable":true}}}}}}}}},"s":{"type":"string"}}`}, nil, "a")
	wantVerdicts(t, found["a"].Schema, `{"n":null,"m":1,"s":null}`, `{"n":1}`, `{"m":2}`, `{"s":1}`)
}

func TestThePartsOfAnOpenAPI30DocumentAreTranslatedToo(t *testing.T) {
	t.Parallel()
	found := read(t, files{
		"api.yaml":   "openapi: 3.0.3\nx-webhooks: {a: {post: {requestBody: {content: {application/json: {schema: {$ref: order.yaml}}}}}}}",
		"order.yaml": "items: {type: number, nullable: true, minimum: 1, exclusiveMinimum: true}",
	}, nil, "a")
	wantVerdicts(t, found["a"].Schema, `[null,2]`, `[1]`)
}

func TestSchemaFilesReferToEachOther(t *testing.T) {
	t.Parallel()
	const old = `"$schema":"http://json-schema.org/draft-07/schema",`
	given := files{
		"issues/opened.schema.json": `{` + old + `"$id":"issues$opened","properties":{"by":{"$ref":"common/user.schema.json"}}}`,
		"common/user.schema.json":   `{` + old + `"$id":"common/user.schema.json","required":["id"],"properties":{"boss":{"$ref":"user.schema.json"}}}`,
		"Shared/unused.json":        `{"type":"string"}`,
		"common/unused.json":        `{"type":"string"}`,
		"push/event.json":           `{"properties":{"a":{"$ref":"https://example.com/a#low"},"b":{"$ref":"../b/item.json"},"c":{"$ref":"../c/item.json"}}}`,
		"a.json":                    `{"$id":"https://example.com/a","$defs":{"x":{"$anchor":"low","maximum":1}}}`,
		"b/item.json":               `{"type":"integer"}`,
		"c/item.json":               `{"type":"string"}`,
	}
	found := read(t, given, files{"b/item.json": "count"}, "count", "issues.opened", "push")
	wantVerdicts(t, found["issues.opened"].Schema, `{"by":{"id":1,"boss":{"id":2}}}`, `{"by":{"id":1,"boss":{}}}`)
	wantVerdicts(t, found["push"].Schema, `{"a":1,"b":1,"c":""}`, `{"a":2}`, `{"b":""}`, `{"c":1}`)
}

func TestALargeSchemaLosesItsDescriptionsFirst(t *testing.T) {
	t.Parallel()
	long := `{"properties":{"description":{"type":"string","description":"` + strings.Repeat("x", 70_000) + `"}}}`
	found := read(t, files{"a.json": long}, nil, "a")["a"]
	wantVerdicts(t, found.Schema, `{"description":""}`, `{"description":1}`)
	if len(found.Notes) != 1 {
		t.Errorf("the notes are %q", found.Notes)
	}
}

func webhooks(count int, body string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, `,"t%d":{"post":{"requestBody":%s}}`, i, body)
	}
	return `{"openapi":"3.1.0","webhooks":{` + text.String()[1:] + `}`
}

func TestBadAndCostlyFilesAreRefused(t *testing.T) {
	t.Parallel()
	doubling := func(first, next string) string {
		text := "a0: &a0 " + first + "\n"
		for i := 1; i < 60; i++ {
			text += fmt.Sprintf("a%d: &a%[1]d "+next+"\n", i, i-1)
		}
		return text
	}
	content := func(member string) string { return `{"content":{"application/json":{` + member + `}}}` }
	for _, c := range []struct{ name, text, want string }{
		{"a.yaml", doubling("x", "[*a%[2]d, *a%[2]d]"), "with its aliases written out"},
		{"a.yaml", doubling("{}", "{<<: [*a%[2]d, *a%[2]d]}"), "with its aliases written out"},
		{"a.yaml", "a: &a [*a]", "alias within itself"},
		{"a.yaml", "a: &a {<<: *a}", "alias within itself"},
		{"a.yaml", "a: [" + strings.Repeat("0,", 300_000) + "]", "convert it to JSON"},
		{"a.yaml", "type: object\n---\ntype: string", "more than one YAML document"},
		{"a.yaml", "type: object\n---\n# empty\n---\ntype: string", "more than one YAML document"},
		{"a.yaml", "maximum: .inf", "JSON has no form"},
		{"a.yaml", "# nothing", "it is empty"},
		{"a.json", "{\n\"type\": \"object\",\n}", "not valid JSON at line 3"},
		{"a.json", strings.Repeat(" ", apidoc.MaxBytes) + "{}", "the limit is 2000 files of 8 MiB"},
		{"a.json", "[" + strings.Repeat("0,", 1_000_000) + "0]", "limit of 1000000 of the marks"},
		{"a.json", webhooks(100, content(`"schema":{"$ref":"#/a"}`)) + `,"a":{"allOf":[` + strings.Repeat("{},", 5000) + `{}]}}`, "checking the schemas takes more work"},
		{"a.json", `{"name":"a package"}`, "neither an OpenAPI document nor a JSON Schema"},
		{"a b.json", `{"type":"object"}`, "cannot name an event type"},
		{"a.json", `{"$ref":"https://example.com/a.json"}`, "not among the files given"},
		{"a.json", `{"$ref":"#/$defs/a"}`, "where there is nothing"},
		{"a.json", `{"enum":["` + strings.Repeat("x", 70_000) + `"]}`, "even without descriptions"},
		{"a.json", `{"openapi":"3.1.0","paths":{}}`, "needs webhooks or x-webhooks"},
		{"a.json", webhooks(1, `{"$ref":"#/a"}`) + `,"a":{"$ref":"#/b"},"b":{"$ref":"#/a"}}`, "leads in a circle"},
		{"a.json", webhooks(1, content(`"schema":{"$ref":"#/a"}`)) + `,"a":{"$ref":"#/a"}}`, "leads in a circle"},
		{"a.json", webhooks(2001, "{}") + "}", "limit of 2000 event types"},
		{"a.json", webhooks(100, `{"$ref":"#/a"}`) + `,"a":` + content(`"example":"`+strings.Repeat("x", 1<<20)+`"`) + `}`, "limit of 32 MiB"},
	} {
		if _, _, err := apidoc.Read(t.Context(), files{c.name: c.text}, nil); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.80q: got %v, want %q", c.text, err, c.want)
		}
	}
}

func write(t *testing.T, types ...apidoc.Type) string {
	var out bytes.Buffer
	err := apidoc.Write(&out, 1, func(yield func(apidoc.Type, error) bool) {
		for _, one := range types {
			yield(one, nil)
		}
	})
	if err != nil || !json.Valid(out.Bytes()) {
		t.Fatalf("%v: %s", err, out.Bytes())
	}
	return out.String()
}

// An independent validator must read each exported schema as it was meant, and so must an import.
func TestAnExportKeepsWhatSchemasMean(t *testing.T) {
	t.Parallel()
	const good, bad = `{"n":1,"next":{"n":2}}`, `{"n":1,"next":{"n":"2"}}`
	for _, text := range []string{
		`{"properties":{"n":{"$ref":"#/$defs/n"},"next":{"$ref":"#"}},"$defs":{"n":{"type":"integer"}}}`,
		`{"properties":{"n":{"$ref":"#n"},"next":{"$ref":"#"}},"$defs":{"n":{"$anchor":"n","type":"integer"}}}`,
		`{"$id":"https://example.com/a","properties":{"n":{"$ref":"n"},"next":{"$ref":"#"}},"$defs":{"n":{"$id":"n","type":"integer"}}}`,
		`{"$dynamicAnchor":"a","properties":{"n":{"type":"integer"},"next":{"$dynamicRef":"#a"}}}`,
	} {
		exported := write(t, apidoc.Type{Name: "shop/a", Schema: []byte(text), Example: []byte(good), Deprecated: true}, apidoc.Type{Name: "b", Description: `"`})
		back := read(t, files{"a.json": exported}, nil, "b", "shop/a")
		if wantVerdicts(t, back["shop/a"].Schema, good, bad); string(back["shop/a"].Example) != good || !back["shop/a"].Deprecated || back["b"].Description != `"` {
			t.Errorf("%s came back as %+v", exported, back)
		}

		compiler, parsed := jsonschema.NewCompiler(), func(text string) any { v, _ := jsonschema.UnmarshalJSON(strings.NewReader(text)); return v }
		_ = compiler.AddResource("mem:///a", parsed(exported))
		compiled, err := compiler.Compile("mem:///a#/webhooks/shop~1a/post/requestBody/content/application~1json/schema")
		if err != nil || compiled.Validate(parsed(good)) != nil || compiled.Validate(parsed(bad)) == nil {
			t.Errorf("%s is read wrongly: %v", exported, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(document, "type: object")
	f.Add(`{"$id":"a","$ref":"parts/line.yml#x"}`, "$anchor: x\nitems: [{$ref: ../a}]")
	f.Fuzz(func(t *testing.T, first, second string) {
		types, _, _ := apidoc.Read(t.Context(), files{"api.yaml": first, "parts/line.yml": second}, nil)
		write(t, types...)
	})
}
