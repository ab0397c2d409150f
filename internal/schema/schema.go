// Package schema checks event data against the JSON Schemas of the catalogue. A library reads a schema and
// resolves its references. The check is Ferry's own, because the library's cannot be stopped or counted: it takes
// exponential time on recursive alternatives, writes 1e999999 out in full, and needs the data as maps of interfaces.
package schema

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/ferryhook/ferry"
	"github.com/ferryhook/ferry/internal/jsontree"
)

// Budget is the number of steps at which a check stops. A step is about one keyword on one value.
type Budget int

const (
	// Quick is a millisecond or two of work.
	Quick Budget = 50_000
	// Full allows some forty steps for each value of the densest payload.
	Full Budget = 20_000_000
)

// ErrOverBudget means that a check was stopped by its budget.
var ErrOverBudget = &ferry.InvalidError{
	Field: "data", Problem: "takes more work to check than the limit allows; simplify the schema, or look in it for a $ref that leads to itself",
}

const location = "ferry:///schema.json"

// Schema is a compiled JSON Schema. It is safe for concurrent use.
type Schema struct {
	root *node
	// dynamic says that a reference's target depends on the way that led to it.
	dynamic bool
	bytes   int
}

// Bytes is about the memory that the schema takes.
func (s *Schema) Bytes() int { return s.bytes }

// Compile checks a schema. A reference can only point inside it: no file or URL is ever loaded.
func Compile(source []byte) (*Schema, error) {
	outline, err := survey(source)
	if err != nil {
		return nil, err
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(source))
	if err != nil {
		return nil, err
	}
	capCounts(document)
	compiler, builder := jsonschema.NewCompiler(), newBuilder()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	compiler.UseRegexpEngine(builder.pattern)
	if err := compiler.AddResource(location, document); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile(location)
	if err != nil {
		return nil, explainCompile(err)
	}
	return builder.build(compiled, func() []*jsonschema.Schema { return outline.landmarksIn(compiler) })
}

var countKeyword = regexp.MustCompile(`^(min|max)(Length|Items|Properties|Contains)$`)

// HoldsNamed reports whether a keyword holds subschemas by name. Those names may be spelled like keywords.
func HoldsNamed(keyword string) bool {
	return slices.Contains([]string{"properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"}, keyword)
}

// capCounts lowers counts that no data can reach. The library keeps only their last 64 bits,
// which makes a negative number of the largest int64 as JavaScript prints it.
func capCounts(document any) {
	switch v := document.(type) {
	case []any:
		for _, item := range v {
			capCounts(item)
		}
	case map[string]any:
		for name, member := range v {
			if count, ok := member.(json.Number); ok && countKeyword.MatchString(name) {
				if size, _ := count.Float64(); size > math.MaxInt32 {
					v[name] = json.Number(strconv.Itoa(math.MaxInt32))
				}
			} else if named, ok := member.(map[string]any); ok && HoldsNamed(name) {
				for _, subschema := range named {
					capCounts(subschema)
				}
			} else if name != "const" && name != "enum" { // these hold data
				capCounts(member)
			}
		}
	}
}

func explainCompile(err error) error {
	if remote, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return fmt.Errorf("it refers to %.200s, and references outside the schema are never loaded", remote.URL)
	}
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		if fault, ok := errors.AsType[*jsonschema.ValidationError](invalid.Err); ok {
			fault = deepest(fault)
			path := strings.Join(append([]string{"schema"}, fault.InstanceLocation...), ".")
			return fmt.Errorf("%.200s is wrong: %.400s", path, fault.BasicOutput().Error)
		}
	}
	return fmt.Errorf("%.600s", err.Error())
}

func deepest(fault *jsonschema.ValidationError) *jsonschema.ValidationError {
	best := fault
	for i, cause := range fault.Causes {
		if cause = deepest(cause); i == 0 || len(cause.InstanceLocation) > len(best.InstanceLocation) {
			best = cause
		}
	}
	return best
}

// Check returns a *ferry.InvalidError with the path of a fault in data, if there is one.
// Unless ctx ends, the same data and budget always give the same result.
func (s *Schema) Check(ctx context.Context, data *jsontree.Tree, budget Budget) error {
	c := &check{
		ctx: ctx, data: data, canonical: canonicalizer{tree: data}, dynamic: s.dynamic,
		steps: int(budget), nestingLeft: min(int(budget)/stepsPerNesting, maxNesting),
	}
	fault := c.apply(s.root, data.Root, nil)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case c.steps < 0:
		return ErrOverBudget
	case fault.found():
		return fault.explain(data)
	}
	return nil
}
