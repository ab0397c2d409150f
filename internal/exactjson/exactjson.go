// Package exactjson reads and writes JSON without respelling what users gave.
package exactjson

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
)

// Envelope marks a struct of strings and json.RawMessages that may carry much data.
type Envelope interface{ JSONEnvelope() }

var envelopeOptions = jsonv2.JoinOptions(jsonv2.RejectUnknownMembers(true), jsontext.AllowDuplicateNames(true), json.UnmarshalArrayFromAnyLength(true))

// Unmarshal is json.Unmarshal with numbers kept as json.Number and unknown fields refused.
// It is for settings and requests, and gives ErrTooManyValues for more than those can hold.
func Unmarshal(data []byte, target any) error {
	// This reads the data only once. What it refuses is read again below, which forgives capitals and words the error.
	if _, ok := target.(Envelope); ok && jsonv2.Unmarshal(data, target, envelopeOptions) == nil {
		return nil
	}
	if tooManyValues(data, target) {
		return ErrTooManyValues
	}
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

// AppendString appends text as a JSON string, escaping only what JSON requires.
func AppendString(out []byte, text string) []byte {
	out, _ = jsontext.AppendQuote(out, text) // it reports invalid UTF-8, which it has replaced
	return out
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
