// Package jsontree indexes a JSON text for reading. A value takes 12 bytes, so a tree is at most
// eight times its text, where maps and slices of interfaces can take seventy.
package jsontree

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"io"
	"slices"
	"strings"
)

// Kind is the type of a value.
type Kind uint8

// The kinds of JSON.
const (
	Null Kind = iota
	Boolean
	Number
	String
	Array
	Object
)

func (k Kind) String() string {
	return [...]string{"null", "boolean", "number", "string", "array", "object"}[k]
}

// Value is a place in a Tree. No two places are equal, so it can be a map's key.
type Value struct {
	Kind Kind
	// A range of the tree's text, or for an array or object with members, of its values.
	start, length uint32
}

// Len counts the items of an array, the members of an object, or the bytes of any other value's text.
func (v Value) Len() int { return int(v.length) }

// Tree is a parsed text. An object's members are in name order, and of two with one name the last stands.
type Tree struct {
	Root   Value
	text   string  // the source, and then the decoded form of each string that has escapes
	values []Value // an array's items lie together, and so do an object's names followed by its values
}

// Text is a string without its quotes and escapes, or a number, boolean or null as it was written.
func (t *Tree) Text(v Value) string { return t.text[v.start : v.start+v.length] }

// Items returns the items of an array.
func (t *Tree) Items(array Value) []Value { return t.children(array, 1) }

// Members returns the names of an object, and their values.
func (t *Tree) Members(object Value) (names, values []Value) {
	both := t.children(object, 2)
	return both[:object.length], both[object.length:]
}

func (t *Tree) children(v Value, perMember uint32) []Value {
	if v.length == 0 {
		return nil
	}
	return t.values[v.start : v.start+v.length*perMember]
}

// Find returns an object's member.
func (t *Tree) Find(object Value, name string) (Value, bool) {
	names, values := t.Members(object)
	i, found := slices.BinarySearchFunc(names, name, func(v Value, name string) int { return strings.Compare(t.Text(v), name) })
	if !found {
		return Value{}, false
	}
	return values[i], true
}

// Parse reads one JSON value of less than 1 GiB. Invalid UTF-8 in a string becomes U+FFFD.
func Parse(source []byte) (*Tree, error) {
	// Every value but the first follows one of these.
	most := 0
	for _, mark := range []byte(",:[{") {
		most += bytes.Count(source, []byte{mark})
	}
	p := parser{
		decoder: jsontext.NewDecoder(bytes.NewBuffer(source), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)),
		tree:    &Tree{values: make([]Value, 0, min(most, len(source)/2))},
	}
	p.text.Write(source)
	root, err := p.value()
	if err != nil {
		return nil, err
	}
	if _, err := p.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("more follows the JSON value")
	}
	p.tree.Root, p.tree.text = root, p.text.String()
	return p.tree, nil
}
