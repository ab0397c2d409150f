package expr

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"go/build"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferryhook/ferry/internal/jsontree"
)

const order = `{"total":100,"price":9.5,"big":9007199254740993,"unsigned":18446744073709551615,"huge":1e999,
	"name":"<é>","none":null,"items":[{"n":1},{"n":2}]}`

func input(data string) Input {
	return Input{ID: "e1", Type: "order.created", Tenant: "acme", Time: time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC),
		Data: func() (*jsontree.Tree, error) { return jsontree.Parse([]byte(data)) }}
}

func transform(source, data string) (string, error) {
	program, err := Transform(source)
	if err != nil {
		return "", err
	}
	body, err := program.Body(context.Background(), input(data), Full)
	return string(body), err
}

func TestRefusedWhenCompiled(t *testing.T) {
	t.Parallel()
	for source, want := range map[string]string{
		"data.total >":                            "line 1, column 13",
		"true &&\n  nothing":                      "line 2, column 3",
		"[1, nothing] == []":                      "line 1, column 5",
		`id.matches("(")`:                         "line 1, column 12",
		`timestamp.getHours("+25:00") > 1`:        "is not a time zone",
		`id.matches(data.name)`:                   "pattern in quotes",
		`id.matches("(a|bc){900}")`:               "1000",
		`timestamp.getHours("Europe/Pariss") > 1`: "column 20: \"Europe/Pariss\" is not a time zone",
		strings.Repeat(`id.matches(r"^\pL{900}$")||`, 140) + "true": "too large together",
		"id + 1 == 2":             "line 1, column 4",
		"id":                      "must give true or false",
		strings.Repeat("1", 4097): "above the limit of 4096",
	} {
		if _, err := Filter(source); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.40s: got %v, want %q", source, err, want)
		}
	}
}

func TestFilters(t *testing.T) {
	t.Parallel()
	for source, want := range map[string]string{
		`data.big == 9007199254740993 && data.big != 9007199254740992`:             "true",
		`data.unsigned == 18446744073709551615u`:                                   "true",
		`data.total == 100.0 && data.total > 99.5 && data.price < 10 && 1 < 1.5`:   "true",
		`data.total in [100.0] && data.items.exists(i, i.n == 2)`:                  "true",
		`type.matches("^order[.]") && matches(tenant, "me$") && id == "e1"`:        "true",
		`timestamp > timestamp("2027-01-01T00:00:00Z") && timestamp.getHours()==3`: "true",
		`data.missing == 1 || data.total == 100`:                                   "true",
		`data.?missing.orValue(1) == 1 && !has(data.missing)`:                      "true",
		`data.items[size(data.items) - 1].n == 2 && data[?id].orValue(true)`:       "true",
		`data[id] == 1`:                       "false",
		`data.missing == 1`:                   "false",
		`data.missing != 1`:                   "false",
		`data.none.deeper == 1`:               "false",
		`data.missing.matches("a")`:           "false",
		`[data.missing] == []`:                "false",
		`data.items.all(i, i.missing == "x")`: "false",
		`data.none == null && data.none in [null] && has(data.none) && type(data.none) == null_type`:              "true",
		`data.none > 10 || data.total == 100`:                                                                     "true",
		`!data.?none.hasValue()`:                                                                                  "true",
		`data.items[0] == {"n": 1} && {"n": 2} in data.items && data.items[0] != data.items[1] && "name" in data`: "true",
		`type(data) == map && size(data.items + [data]) == 3 && data.items + [1] == data.items + [1]`:             "true",
		`data.none > 10`:                        "false",
		`10 <= data["none"]`:                    "false",
		`!(data.none > 10)`:                     "false",
		`data.none`:                             "false",
		`!data.none`:                            "false",
		`data.none && true`:                     "false",
		`data.none ? true : true`:               "false",
		`string(data.none) == ""`:               "false",
		`cel.bind(n, data.none, n) > 1`:         "false",
		`data.?missing.orValue(data.none) > 1`:  "false",
		`json.parse("null") > 1`:                "false",
		`json.parse("[1e999]") == [1]`:          "does not fit",
		`json.parse('{"a":1e999}') == {"a": 1}`: "does not fit",
		`data.price * 100 > 1`:                  "an integer with a decimal",
		`data.none * 2 > 1`:                     "false",
		`double(data.none) > 1`:                 "false",
		`size(data.none) > 0`:                   "false",
		`"a" in data.none`:                      "false",
		`data.none[0] == 1`:                     "false",
		`data.items[data.none] == 1`:            "false",
		`data.none.startsWith("a")`:             "false",
		`data.none.matches("a")`:                "false",
		`data.none.exists(i, i == 1)`:           "false",
		`[data.none].all(i, i > 1)`:             "false",
		`timestamp(data.none) < timestamp`:      "false",
		`data.items[5].n == 1`:                  "false",
		`data.?missing.value() == 1`:            "false",
		`data.name > 1`:                         "no such overload",
		`data.total / 0 == 1`:                   "division by zero",
		`data.huge > 1`:                         "does not fit",
		`data.total`:                            "not true or false",
	} {
		program, err := Filter(source)
		if err != nil {
			t.Errorf("%s: %v", source, err)
			continue
		}
		matches, err := program.Matches(t.Context(), input(order), Full)
		if got := fmt.Sprint(matches); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, %v; want %s", source, matches, err, want)
		}
	}
}

func TestLoopsTakeNamesInOrder(t *testing.T) {
	t.Parallel()
	for range 20 {
		got, err := transform(`[data.map(k, k), data.filter(k, data[k] > 2), {2: 0, "b": 0, 1: 0}.map(k, k)]`, `{"d":4,"b":2,"a":1,"c":3}`)
		if want := `[["a","b","c","d"],["c","d"],["b",1,2]]`; got != want {
			t.Fatalf("got %s, %v; want %s", got, err, want)
		}
	}
}

func TestTransforms(t *testing.T) {
	t.Parallel()
	for source, want := range map[string]string{
		`{"text": "Order " + data.name, "a": data.big}`:                                              `{"a":9007199254740993,"text":"Order <é>"}`,
		`[data.unsigned, data.price, data.none, true]`:                                               `[18446744073709551615,9.5,null,true]`,
		`data.items.filter(i, i.n > 1).map(i, i.n * 2)`:                                              `[4]`,
		`{?"a": data.?missing, ?"b": data.?total}`:                                                   `{"b":100}`,
		`[timestamp, duration("90s")]`:                                                               `["2027-01-02T03:04:05Z","90s"]`,
		`[data.?none.orValue("none"), data.?none.?a.orValue(1), data.?none.or(data.?total).value()]`: `["none",1,100]`,
		`[data.?none.optMap(n, n + "!").orValue(""), {?"a": data.?none}]`:                            `["",{"a":null}]`,
		`"Paid " + string(data.price + 1249991.0)`:                                                   `"Paid 1250000.5"`,
		`[string(1e21), string(0.00001), string(2.0), string(data.big)]`:                             `["1000000000000000000000","0.00001","2","9007199254740993"]`,
		`[timestamp.getHours("Europe/Paris"), timestamp.getHours("-01:00")]`:                         `[4,2]`,
		`optional.unwrap([optional.none(), optional.of(1), data.?total])`:                            `[1,100]`,
		`"a" + data.none`:                        "is null",
		`data.missing`:                           "no such key",
		`{1: 2}`:                                 "must be strings",
		`1.0 / 0.0`:                              "unsupported value",
		`[data.huge]`:                            "does not fit",
		`{"a": data.?total, "b": data.?missing}`: `{"a":100,"b":null}`,
	} {
		if got, err := transform(source, order); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %s, %v; want %s", source, got, err, want)
		}
	}
}

func TestArraysAndObjectsThatArePassedOnKeepEveryDigit(t *testing.T) {
	t.Parallel()
	const list = `[1.234567890123456789,123456789012345678901234567890,19.90,1e999,-7]`
	const data = `{"a":` + list + `,"b":{"c":0.10}}`
	for source, want := range map[string]string{
		`data`:                   data,
		`[data.a, data.b]`:       `[` + list + `,{"c":0.10}]`,
		`json.encode(data.a)`:    `"` + list + `"`,
		`[data, data.b.c * 2.0]`: `[` + data + `,0.2]`,
	} {
		if got, err := transform(source, data); got != want {
			t.Errorf("%s: got %s, %v; want %s", source, got, err, want)
		}
	}
	long := `{"l":[` + strings.Repeat("0,", 1000) + `0],"n":[0.` + strings.Repeat("1", 900_000) + `]}`
	if _, err := transform(`data.l.all(i, json.encode(data.n) != "")`, long); !errors.Is(err, ErrOverBudget) {
		t.Errorf("writing a long number again and again gave %v", err)
	}
}

var large = `{"s":"` + strings.Repeat("a", 900_000) + `","l":[` + strings.Repeat("1,", 19_999) + `1]}`

// Not parallel, as it counts the process's allocations.
func TestGreedyExpressionsRunOutOfBudget(t *testing.T) {
	const cost = "cost limit"
	doubled := "[1]" + strings.Repeat(".map(a,[a,a])", 50)
	for source, want := range map[string]string{
		"[data.s]" + strings.Repeat(".map(a,a+a)", 50):                      cost,
		"[data.l]" + strings.Repeat(".map(a,a+a)", 50):                      cost,
		"[1]" + strings.Repeat(".map(a,{a:a})", 50):                         cost,
		"optional.of([data.s])" + strings.Repeat(".optMap(a,a+a)", 12):      cost,
		"optional.of(1)" + strings.Repeat(".optMap(a,[a,a,a,a,a,a,a])", 12): cost,
		"optional.of(1)" + strings.Repeat(".optMap(a,a)", 60) + ".value()":  "",
		strings.Repeat("type(", 200) + "1" + strings.Repeat(")", 200):       "JSON has no form",
		strings.Repeat("[", 200) + "1" + strings.Repeat("]", 200):           "",
		"optional.of(1)" + strings.Repeat(".optMap(a,optional.of(a))", 100): "",
		"[" + strings.Repeat("[],", 1300) + "]":                             "",
		"[" + strings.Repeat("{}=={},", 580) + "]":                          "",
		"[" + strings.Repeat("data+data,", 400) + "]":                       "no such overload",
		`data.l.exists(a, data[data.s])`:                                    cost,
		doubled + "==" + doubled:                                            cost,
		"data.s" + strings.Repeat("+data.s", 200):                           cost,
		`data.l.map(a, data.l.map(b, b))`:                                   cost,
		`data.l.all(a, data.l.all(b, true))`:                                cost,
		`data.l.all(a, !(2 in data.l))`:                                     cost,
		"data.l.all(a, true" + strings.Repeat("&&true", 600) + ")":          cost,
		`data.l.all(a, data == data)`:                                       cost,
		`data.l.all(a, size(data.s) > 0)`:                                   cost,
		`data.l.map(a, bytes(data.s))`:                                      cost,
		`data.l.all(a, timestamp.getHours("UTC") > 0)`:                      cost,
		`data.s.matches("(a?){200}b")`:                                      cost,
		`[data.s, data.s]`:                                                  "above the 1 MiB limit",
		`{"payload": data}`:                                                 "",
		`data.l.map(n, n * 2)`:                                              "",
		`data.s.matches("^a+$")`:                                            "",
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := transform(source, large)
		runtime.ReadMemStats(&after)
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.60s: got %v, want %q", source, err, want)
		}
		if mib := (after.TotalAlloc - before.TotalAlloc) >> 20; mib > 150 {
			t.Errorf("%.60s allocated %d MiB, garbage included", source, mib)
		}
	}
}

func TestZonesNeedNoFilesOfTheSystem(t *testing.T) {
	t.Parallel()
	if self, err := build.ImportDir(".", 0); err != nil || !slices.Contains(self.Imports, "time/tzdata") {
		t.Errorf("the zones are not built in: %v", err)
	}
}

func TestAnEndedContextIsNoVerdict(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	program, _ := Filter(`data.l.all(a, a == 1) || true`)
	in := input(large)
	in.Data = func() (*jsontree.Tree, error) {
		cancel()
		return jsontree.Parse([]byte(large))
	}
	if _, err := program.Matches(ctx, in, Full); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// Not parallel, as it measures the process's heap.
func TestProgramsTakeNoMoreThanTheCacheCounts(t *testing.T) {
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	for _, source := range []string{
		`data.total > 10`,
		strings.Repeat(`id.matches(r"^\pL{900}$")||`, 20) + "true",
		`id.matches(r"` + strings.Repeat(`[\pL1][\pL2]`, 100) + `")`,
		"[" + strings.Repeat("data.a+data.b,", 280) + "]",
		"[" + strings.Repeat("data.map(a,a),", 280) + "]",
	} {
		key := programKey{Program{source: source}, Full}
		_, counted, err := longSources.compile(key)
		before, kept := heap(), make([]any, 4)
		for i := range kept {
			kept[i], _, _ = longSources.compile(key)
		}
		taken := (heap() - before) / len(kept)
		if err != nil || taken > counted || counted > programs.MaxBytes {
			t.Errorf("%.40s takes %d bytes and counts as %d: %v", source, taken, counted, err)
		}
		runtime.KeepAlive(kept)
	}
}

func FuzzTransform(f *testing.F) {
	for _, source := range []string{`data`, `{"a": data.items.map(i, [i.n])}`, `id.matches("e")`, `matches()`, `[?data.?a]`, `T{a: [id]}`} {
		f.Add(source, order)
	}
	f.Fuzz(func(t *testing.T, source, data string) {
		if source == "" {
			t.Skip()
		}
		body, err := transform(source, data)
		if err == nil && (!json.Valid([]byte(body)) || len(body) > MaxOutputBytes) || strings.Contains(fmt.Sprint(err), "runtime error") {
			t.Errorf("got %.100q, %v", body, err)
		}
	})
}

// It is the race detector that would find the two compilers sharing a cache.
func TestUnknownNamesAreReportedFromManyGoroutines(t *testing.T) {
	t.Parallel()
	var all sync.WaitGroup
	for i := range 8 {
		all.Go(func() {
			if _, err := Filter("[1].all(a, nothing)" + strings.Repeat(" ", i%2*shortSourceBytes)); !strings.Contains(fmt.Sprint(err), "undeclared") {
				t.Errorf("got %v", err)
			}
		})
	}
	all.Wait()
}
