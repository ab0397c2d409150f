// Package apidoc reads event types from OpenAPI documents and JSON Schema files, and writes them as OpenAPI.
// It opens no file or URL: a reference can only lead to one of the files given.
package apidoc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/ferryhook/ferry"
)

// The bounds on one import.
const (
	MaxBytes = 8 << 20 // of the files together, and again with YAML's aliases written out
	MaxFiles = 2000
	MaxTypes = 2000
	// Types share their parts, so what is written can be far more than what was read.
	maxWrittenBytes = 32 << 20
	// Parsing takes up to 100 bytes for a value, and each of these marks can start one.
	jsonMarks, maxJSONMarks = ",:[{", 1_000_000
	// Compiling a schema takes some work for each subschema, and one more for each pair of them.
	subschemaWork, maxCompileWork = 3000, 1_000_000_000
)

// Type is an event type. Its schema refers to nothing outside itself.
type Type struct {
	Name, Description string
	Schema, Example   []byte
	Deprecated        bool
	// File is where it was found, and Notes say what was changed on the way.
	File  string
	Notes []string
}

// Read finds the event types in files, which maps paths to JSON or YAML texts. A schema file is named
// after its path, unless names has a type for it. Files that give no type of their own are returned as parts.
func Read(ctx context.Context, files, names map[string]string) (types []Type, parts []string, err error) {
	lib, err := newLibrary(ctx, files)
	if err != nil {
		return nil, nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if _, given := files[name]; !given {
			return nil, nil, fmt.Errorf("%.200q has a type's name, but is not among the files", name)
		}
	}
	for _, f := range lib.files {
		before := len(lib.types)
		switch {
		case f.root.isOpenAPI():
			err = lib.addWebhooks(ctx, f)
		case names[f.name] != "":
			err = lib.addSchemaFile(ctx, f, strings.TrimSpace(names[f.name]))
		case !f.isPart():
			err = lib.addSchemaFile(ctx, f, nameAfter(f.path))
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%.200s: %w", f.name, err)
		} else if len(lib.types) == before {
			parts = append(parts, f.name)
		}
	}
	if len(lib.types) == 0 {
		return nil, nil, errors.New("there is no event type in them: an OpenAPI document needs webhooks or x-webhooks, " +
			"and a schema that another file refers to needs to be given a type's name")
	}
	return slices.SortedFunc(maps.Values(lib.types), func(a, b Type) int { return strings.Compare(a.Name, b.Name) }), parts, nil
}

func (lib *library) add(ctx context.Context, t Type) error {
	if err := ferry.CheckType(t.Name); err != nil {
		return fmt.Errorf("%.140q cannot name an event type: %w", t.Name, err)
	}
	if other, taken := lib.types[t.Name]; taken {
		return fmt.Errorf("%s is also described in %.200s; import one of them", t.Name, other.File)
	}
	if len(lib.types) == MaxTypes {
		return fmt.Errorf("there are more than the limit of %d event types", MaxTypes)
	}
	if lib.written += len(t.Schema) + len(t.Example); lib.written > maxWrittenBytes {
		return fmt.Errorf("the schemas and examples come to more than the limit of %d MiB", maxWrittenBytes>>20)
	}
	subschemas := bytes.Count(t.Schema, []byte("{")) + bytes.Count(t.Schema, []byte("true")) + bytes.Count(t.Schema, []byte("false"))
	if lib.compileWork += subschemas * (subschemaWork + subschemas); lib.compileWork > maxCompileWork {
		return errors.New("checking the schemas takes more work than the limit allows; import fewer types at once")
	}
	lib.types[t.Name] = t
	return ctx.Err()
}

func (lib *library) addSchemaFile(ctx context.Context, f *file, name string) (err error) {
	if _, isAPI := f.root.first("swagger", "asyncapi"); isAPI {
		return errors.New("it is a Swagger or AsyncAPI document; only OpenAPI 3 and JSON Schema can be imported")
	}
	if _, isSchema := f.root.first(append([]string{"$schema"}, constraints...)...); !isSchema {
		return errors.New("it is neither an OpenAPI document nor a JSON Schema")
	}
	t := Type{Name: name, File: f.name, Description: f.root.text("description", "title"), Deprecated: f.root.is("deprecated")}
	if example, ok := f.root.exampleOfSchema(); ok {
		t.Example = example.json()
	}
	if t.Schema, t.Notes, err = lib.bundle(f.root); err != nil {
		return err
	}
	return lib.add(ctx, t)
}

// A schema with none of these says nothing of an event.
var constraints = []string{"type", "properties", "required", "$ref", "allOf", "anyOf", "oneOf", "items", "enum", "const"}

// isPart reports whether a schema file is there only for others to use.
func (f *file) isPart() bool {
	_, defines := f.root.first("$defs", "definitions")
	_, constrains := f.root.first(constraints...)
	folders := strings.Split(strings.ToLower(path.Dir(f.path)), "/")
	return f.referredTo || defines && !constrains || slices.Contains(folders, "common") || slices.Contains(folders, "shared")
}

// nameAfter turns /order/paid.schema.json into order.paid, and /push/event.json into push.
func nameAfter(file string) string {
	name := strings.TrimSuffix(strings.TrimSuffix(file[1:], path.Ext(file)), ".schema")
	return strings.ReplaceAll(strings.TrimSuffix(name, "/event"), "/", ".")
}
