package expr

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"cel.dev/cel-go/cel"
)

func TestLibraries(t *testing.T) {
	t.Parallel()
	const data = `{"name":" Zoë ","sep":"-","none":null,"n":10,"big":9007199254740993,"prices":[10,9.5,2],"tags":["b","a","b"],"empty":[],
		"items":[{"p":3},{"p":1.5}],"text":"{\"b\":[1e2,18446744073709551615]}"}`
	for source, want := range map[string]string{
		`data.name.trim().upperAscii().replace("Z", data.sep + id).reverse()`:  `"ëO1e-"`,
		`data.tags.join(data.sep).split(data.sep, data.n - 8)`:                 `["b","a-b"]`,
		`[data.name.substring(1, data.n - 6), id.charAt(1), id.indexOf("1")]`:  `["Zoë","1",1]`,
		`"%s has %.2f of %s".format([id, data.n, data.items[0]])`:              `"e1 has 10.00 of {p: 3}"`,
		`[data.prices.sort(), data.tags.distinct(), data.tags.slice(1, 2)]`:    `[[2,9.5,10],["b","a"],["a"]]`,
		`[data.tags, data.items.reverse() + data.empty].reverse().flatten()`:   `[{"p":1.5},{"p":3},"b","a","b"]`,
		`data.items.map(i, i.?q).unwrapOpt() + [data.?n].unwrapOpt()`:          `[10]`,
		`data.items.sortBy(i, i.p).map(i, i.p)`:                                `[1.5,3]`,
		`[lists.range(2), .lists.range(1), data.empty.sort()].flatten()`:       `[0,1,0]`,
		`[data.tags.hasAny(["a"]), data.tags.hasAll(data.empty)]`:              `[true,true]`,
		`data.prices.map(p, math.round(p)) + [math.greatest(data.prices)]`:     `[10,10,2,10]`,
		`[math.least(data.n, 3, 4.5), math.abs(-2), math.bitAnd(data.n, 2)]`:   `[3,2,2]`,
		`[base64.encode(bytes("??>")), base64.encodeUrl(bytes("??>"))]`:        `["Pz8+","Pz8-"]`,
		`string(base64.decodeUrl("Pz8") + base64.decode("Pg=="))`:              `"??>"`,
		`json.encode({"z": data.none, "a": data.big, "h": "<é>"})`:             `"{\"a\":9007199254740993,\"h\":\"<é>\",\"z\":null}"`,
		`[json.encode(data.none), json.parse(data.text).b]`:                    `["null",[1e2,18446744073709551615]]`,
		`cel.bind(e, data.empty, [e + [1], e + [2], e])`:                       `[[1],[2],[]]`,
		`cel.bind(n, data.name.trim(), n + n)`:                                 `"ZoëZoë"`,
		`data.tags.map(json, json.size())`:                                     `[1,1,1]`,
		`data.tags.map(t, t.replace(t, data.tags.map(u, u + t).join(t)))[1]`:   `"baaaaaba"`,
		`chat.slack({"to": data.tags.slice(0, 1), "a": [], "b": "<x>\n"}, 50)`: `"a: none\nb: &lt;x&gt; \nto.0: b"`,
	} {
		if got, err := transform(source, data); got != want {
			t.Errorf("%s: got %s, %v; want %s", source, got, err, want)
		}
	}
	for _, source := range []string{`data.none.lowerAscii() == ""`, `id.replace(data.missing, "") == ""`, `math.round(data.none) > 1.0`, `json.encode(data.missing) == ""`} {
		filter, err := Filter(source)
		if err != nil {
			t.Fatal(err)
		}
		if matched, err := filter.Matches(t.Context(), input(data), Full); matched || err != nil {
			t.Errorf("%s: got %v, %v", source, matched, err)
		}
	}
	if _, err := Transform("\n  id.replace(id, 1)"); !strings.Contains(fmt.Sprint(err), "line 2, column 13") {
		t.Errorf("a wrong type gives %v", err)
	}
}

func TestEveryLibraryFunctionHasAPrice(t *testing.T) {
	t.Parallel()
	standard, _ := cel.NewEnv()
	extended, err := cel.NewEnv(append(libraries(), cel.OptionalTypes())...)
	if err != nil {
		t.Fatal(err)
	}
	fixedTime := append(strings.Fields(`_?._ _[?_] first last hasValue value or orValue optional.none optional.of optional.ofNonZeroValue`), arithmetic...)
	for name := range extended.Functions() {
		if !standard.HasFunction(name) && prices[name] == nil && !slices.Contains(fixedTime, name) {
			t.Errorf("%s has no price", name)
		}
	}
}

// It is not parallel, as it reads the process's allocations.
func TestLibraryFunctionsArePaidForBeforeTheyRun(t *testing.T) {
	data := `{"s":"` + strings.Repeat("a", 20_000) + `","l":[` + strings.Repeat(`"",`, 5000) + `""],"deep":` +
		strings.Repeat(`{"a":`, 900) + `"` + strings.Repeat("a", 10_000) + `"` + strings.Repeat("}", 900) + `}`
	for _, source := range []string{
		`data.s.replace("a", data.s)`, `data.s.replace("", data.s, 9223372036854775807)`, `data.l.join(data.s)`, `data.s.indexOf(data.s + "b")`,
		`lists.range(999999)`, `.lists.range(999999)`, `data.l.distinct()`, `data.l.hasAll(data.l)`, `"%s".format([data.deep])`,
		`data.l.map(x, data.s.split(""))`, `data.l.map(x, json.encode(data))`, `data.l.all(x, data.l.sort().size() > 0)`,
		`data.l.all(x, data.l.sortBy(y, 1).size() > 0)`, `data.l.all(x, data.s.charAt(-1) == "" || true)`, `chat.teams(data, 1000000000)`,
		`data.l.all(x, chat.slack(data, 16) != "")`, `data.l.all(x, [data.l].flatten().size() > 0)`, `data.l.all(x, data.l.reverse().size() > 0)`,
		`cel.bind(l, lists.range(200).map(i, optional.of(i)), l.all(x, l.unwrapOpt().size() > 0))`,
		`cel.bind(l, lists.range(200).map(i, optional.of(i)), l.all(x, optional.unwrap(l).size() > 0))`,
		`cel.bind(a, data.s, ` + strings.Repeat(`cel.bind(a, a + a, `, 20) + `a` + strings.Repeat(")", 21),
		`cel.bind(a, data.l, ` + strings.Repeat(`cel.bind(a, a + a, `, 20) + `a.flatten()` + strings.Repeat(")", 21),
	} {
		program, err := Transform(source)
		if err != nil {
			t.Fatalf("%s: %v", source, err)
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err = program.Body(t.Context(), input(data), Quick)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, ErrOverBudget) || allocated > 5<<20 {
			t.Errorf("%.80s: %v after %d bytes", source, err, allocated)
		}
	}
}

func TestLibrariesHandleTheLargestPayload(t *testing.T) {
	t.Parallel()
	data := `{"s":"` + strings.Repeat("a b ", 230_000) + `","l":[` + strings.Repeat("2,1.5,", 2500) + `0]}`
	for _, source := range []string{`size(json.encode(data))`, `size(data.s.upperAscii())`, `size(data.s.replace(" ", ""))`, `data.s.indexOf("needle")`, `data.l.sort()[0]`} {
		if _, err := transform(source, data); err != nil {
			t.Errorf("%s: %v", source, err)
		}
	}
}
