package jsontree

import (
	"bytes"
	"encoding/json/jsontext"
	"slices"
	"strings"
	"unicode/utf8"
)

type parser struct {
	decoder *jsontext.Decoder // checks the syntax, and bounds the depth
	tree    *Tree
	text    strings.Builder
	// What the open arrays and objects have so far.
	items   []Value
	members []member
}

type member struct{ name, value Value }

func (p *parser) value() (Value, error) {
	switch p.decoder.PeekKind() {
	case '[':
		return p.array()
	case '{':
		return p.object()
	}
	raw, err := p.decoder.ReadValue()
	if err != nil {
		return Value{}, err
	}
	v := Value{Number, uint32(p.decoder.InputOffset()) - uint32(len(raw)), uint32(len(raw))}
	switch raw[0] {
	case 'n':
		v.Kind = Null
	case 't', 'f':
		v.Kind = Boolean
	case '"':
		if bytes.IndexByte(raw, '\\') < 0 && utf8.Valid(raw) {
			return Value{String, v.start + 1, v.length - 2}, nil
		}
		decoded, _ := jsontext.AppendUnquote(nil, raw) // it reports invalid UTF-8, which it has replaced
		v = Value{String, uint32(p.text.Len()), uint32(len(decoded))}
		p.text.Write(decoded)
	}
	return v, nil
}

func (p *parser) array() (Value, error) {
	first := len(p.items)
	err := p.until(']', func() error {
		item, err := p.value()
		p.items = append(p.items, item)
		return err
	})
	v := p.container(Array, len(p.items)-first)
	p.tree.values, p.items = append(p.tree.values, p.items[first:]...), p.items[:first]
	return v, err
}

func (p *parser) object() (Value, error) {
	first := len(p.members)
	err := p.until('}', func() error {
		name, err := p.value()
		if err != nil {
			return err
		}
		value, err := p.value()
		p.members = append(p.members, member{name, value})
		return err
	})
	p.tree.text = p.text.String()
	compare := func(a, b member) int { return strings.Compare(p.tree.Text(a.name), p.tree.Text(b.name)) }
	members := p.members[first:]
	slices.Reverse(members) // so that the last of a name is the one kept
	slices.SortStableFunc(members, compare)
	members = slices.CompactFunc(members, func(a, b member) bool { return compare(a, b) == 0 })

	v := p.container(Object, len(members))
	for _, m := range members {
		p.tree.values = append(p.tree.values, m.name)
	}
	for _, m := range members {
		p.tree.values = append(p.tree.values, m.value)
	}
	p.members = p.members[:first]
	return v, err
}

// until reads an opening bracket, each member, and the closing bracket.
func (p *parser) until(closing jsontext.Kind, member func() error) error {
	_, err := p.decoder.ReadToken()
	for err == nil && p.decoder.PeekKind() != closing {
		err = member()
	}
	if err == nil {
		_, err = p.decoder.ReadToken()
	}
	return err
}

// container is the value whose members are appended next. An empty one is known by its place in the text.
func (p *parser) container(kind Kind, length int) Value {
	if length == 0 {
		return Value{kind, uint32(p.decoder.InputOffset()), 0}
	}
	return Value{kind, uint32(len(p.tree.values)), uint32(length)}
}
