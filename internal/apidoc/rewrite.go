package apidoc

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ferryhook/ferry/internal/jsontree"
	"github.com/ferryhook/ferry/internal/schema"
)

// The keywords that hold a schema or a list of them. Apart from these and those that hold schemas by name,
// a keyword holds data, in which a $ref is no reference.
var holdSchemas = strings.Fields(`allOf anyOf oneOf not if then else items prefixItems additionalItems unevaluatedItems contains
	additionalProperties unevaluatedProperties propertyNames contentSchema`)

// rewriter copies a schema with changes. It stops at the first error.
type rewriter struct {
	out []byte
	err error
	// object writes the members of one subschema, and calls keyword for those that it keeps.
	object func(schema place)
}

func (w *rewriter) schema(p place) {
	switch {
	case w.err != nil:
	case p.Kind == jsontree.Object:
		w.out = append(w.out, '{')
		w.object(p)
		w.out = append(w.out, '}')
	case p.Kind == jsontree.Array:
		w.out = append(w.out, '[')
		for _, item := range p.members() {
			w.out = jsontree.Separate(w.out)
			w.schema(item)
		}
		w.out = append(w.out, ']')
	default:
		w.out = p.file.tree.Append(w.out, p.Value)
	}
}

func (w *rewriter) keyword(name string, value place) {
	w.out = jsontree.AppendName(w.out, name)
	switch {
	case slices.Contains(holdSchemas, name):
		w.schema(value)
	case schema.HoldsNamed(name) && value.Kind == jsontree.Object:
		w.out = append(w.out, '{')
		for name, subschema := range value.members() {
			w.out = jsontree.AppendName(w.out, name)
			w.schema(subschema)
		}
		w.out = append(w.out, '}')
	default:
		w.out = value.file.tree.Append(w.out, value.Value)
	}
}

// member writes one whose value is JSON already.
func (w *rewriter) member(name, value string) {
	w.out = append(jsontree.AppendName(w.out, name), value...)
}

func (w *rewriter) fail(err error) { w.err = cmp.Or(w.err, err) }
