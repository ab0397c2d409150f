// Package exactjson reads and writes JSON without respelling what users gave.
package exactjson

import (
	"bytes"
	"encoding/json"
	"errors"
)

// Unmarshal is json.Unmarshal with numbers kept as json.Number and unknown fields refused.
func Unmarshal(data []byte, target any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(target); err != nil {
		return err
	}
	if len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
		return errors.New("more follows the JSON value")
	}
	return nil
}

// Marshal is json.Marshal without HTML escaping.
func Marshal(value any) ([]byte, error) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n")), err
}

// MarshalWith marshals an object that has at least one member, and adds raw as one more, byte for
// byte: encoding/json would squeeze the white space out of it. An empty raw adds nothing.
func MarshalWith(object any, name string, raw []byte) ([]byte, error) {
	text, err := Marshal(object)
	if err != nil || len(raw) == 0 {
		return text, err
	}
	text = append(text[:len(text)-1], `,"`+name+`":`...)
	return append(append(text, raw...), '}'), nil
}
