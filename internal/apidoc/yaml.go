package apidoc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/ferryhook/ferry/internal/exactjson"
	"github.com/ferryhook/ferry/internal/jsontree"
)

const (
	// The parser takes some 200 bytes for a value, and each of these marks can start two.
	yamlMarks, maxYAMLMarks = ",:-?[{", 250_000
	// An alias that holds itself ends here too.
	maxYAMLDepth = 500
)

// yamlToJSON writes aliases and merges out, in no more than room bytes.
func yamlToJSON(source []byte, room int) ([]byte, error) {
	if countMarks(source, yamlMarks) > maxYAMLMarks {
		return nil, fmt.Errorf("it has more than the limit for YAML of %d of the marks %s; convert it to JSON", maxYAMLMarks, yamlMarks)
	}
	var document, next yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(source))
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return nil, errors.New("it is empty")
	} else if err != nil {
		return nil, fmt.Errorf("it is neither JSON nor YAML: %.300s", err.Error())
	}
	// Empty documents may follow, as a final --- makes one.
	for err := decoder.Decode(&next); !errors.Is(err, io.EOF); err = decoder.Decode(&next) {
		if err != nil || next.Content[0].ShortTag() != "!!null" {
			return nil, errors.New("it has more than one YAML document; give each a file")
		}
	}
	w := yamlWriter{room: room}
	w.value(document.Content[0], 0)
	return w.out, w.err
}

type yamlWriter struct {
	out []byte
	// visits bounds the work that writes little or nothing, such as merging empty mappings.
	room, visits int
	err          error
}

// enter returns what a node stands for, or nil if the writing must stop.
func (w *yamlWriter) enter(n *yaml.Node, depth int) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	switch w.visits += 1 + len(n.Value)/2; {
	case w.err != nil:
	case depth > maxYAMLDepth:
		w.err = fmt.Errorf("line %d is nested deeper than the limit of %d levels, or is an alias within itself", n.Line, maxYAMLDepth)
	case max(w.visits, len(w.out)+len(n.Value)) > w.room:
		w.err = fmt.Errorf("with its aliases written out, it takes the files above the limit of %d MiB", MaxBytes>>20)
	default:
		return n
	}
	return nil
}

func (w *yamlWriter) value(n *yaml.Node, depth int) {
	switch n = w.enter(n, depth); {
	case n == nil:
	case n.Kind == yaml.MappingNode:
		w.out = append(w.out, '{')
		w.members(n, depth)
		w.out = append(w.out, '}')
	case n.Kind == yaml.SequenceNode:
		w.out = append(w.out, '[')
		for i := 0; i < len(n.Content) && w.err == nil; i++ {
			w.out = jsontree.Separate(w.out)
			w.value(n.Content[i], depth+1)
		}
		w.out = append(w.out, ']')
	default:
		w.scalar(n)
	}
}

// members writes merged members first, since of two with one name the last stands.
func (w *yamlWriter) members(mapping *yaml.Node, depth int) {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Tag == "!!merge" {
			w.merge(pair[1], depth+1)
		}
	}
	for pair := range slices.Chunk(mapping.Content, 2) {
		switch key := w.enter(pair[0], depth); {
		case key == nil:
			return
		case key.Kind != yaml.ScalarNode:
			w.err = fmt.Errorf("line %d has a key that is not text", key.Line)
		case pair[0].Tag != "!!merge":
			w.out = jsontree.AppendName(w.out, key.Value)
			w.value(pair[1], depth+1)
		}
	}
}

func (w *yamlWriter) merge(n *yaml.Node, depth int) {
	switch n = w.enter(n, depth); {
	case n == nil:
	case n.Kind == yaml.MappingNode:
		w.members(n, depth)
	case n.Kind == yaml.SequenceNode:
		for i := len(n.Content) - 1; i >= 0 && w.err == nil; i-- {
			w.merge(n.Content[i], depth+1)
		}
	default:
		w.err = fmt.Errorf("line %d is merged with <<, but is not a mapping", n.Line)
	}
}

// Such as a phone number or a month. YAML's versions disagree on what number these are, and OpenAPI takes only JSON's.
var digitsAsText = regexp.MustCompile(`^(\+|0)[0-9]+$`)

// scalar keeps dates as text, and every digit of a number that JSON can spell.
func (w *yamlWriter) scalar(n *yaml.Node) {
	if !slices.Contains([]string{"!!null", "!!bool", "!!int", "!!float"}, n.ShortTag()) || digitsAsText.MatchString(n.Value) {
		w.out = exactjson.AppendString(w.out, n.Value)
		return
	}
	text := []byte(n.Value)
	if !json.Valid(text) {
		var value any
		err := n.Decode(&value)
		if err == nil {
			text, err = json.Marshal(value)
		}
		if err != nil {
			w.err = fmt.Errorf("line %d has %.40q, for which JSON has no form", n.Line, n.Value)
		}
	}
	w.out = append(w.out, text...)
}
