package exactjson

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"fmt"
	"reflect"
	"strings"
)

// maxValues bounds what one text is decoded into, as maps and slices can take seventy times their JSON.
// It is twice what the densest valid request has, an endpoint with all the metadata that it may have.
const maxValues = 5000

// ErrTooManyValues refuses a text before it is decoded.
var ErrTooManyValues = fmt.Errorf("has more than the limit of %d names and values", maxValues)

// tooManyValues counts as one each member that target keeps as text. It leaves a syntax error to the decoder.
func tooManyValues(data []byte, target any) bool {
	if len(data) <= 2*maxValues {
		return false
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for count := 0; count <= maxValues; {
		token, err := decoder.ReadToken()
		if err != nil {
			return false
		}
		if token.Kind() != ']' && token.Kind() != '}' {
			count++
		}
		within, read := decoder.StackIndex(decoder.StackDepth())
		isTopName := decoder.StackDepth() == 1 && within == '{' && read%2 == 1
		if isTopName && keepsText(target, token.String()) && decoder.SkipValue() != nil {
			return false
		}
	}
	return true
}

// keepsText reports whether decoding into target leaves a member as it was written.
func keepsText(target any, name string) bool {
	switch target.(type) {
	case Envelope, *map[string]json.RawMessage:
		return true
	case json.Unmarshaler:
		return false
	}
	t := reflect.TypeOf(target).Elem()
	if t.Kind() != reflect.Struct {
		return false
	}
	field, found := t.FieldByNameFunc(func(field string) bool { return strings.EqualFold(field, name) })
	return found && field.Type == reflect.TypeFor[json.RawMessage]()
}
