package admin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/ferryhook/ferry"
	"github.com/ferryhook/ferry/internal/exactjson"
	"github.com/ferryhook/ferry/store"
)

// With these, JSON v2 refuses what exactjson.Unmarshal does, and its error has the path to the fault.
var locating = jsonv2.JoinOptions(json.DefaultOptionsV1(), json.ReportErrorsWithLegacySemantics(false), jsonv2.RejectUnknownMembers(true))

// Decode reads a JSON object into a T, and names the field that it cannot read.
func Decode[T any](body []byte, target *T) error {
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	err := exactjson.Unmarshal(body, target)
	if err == nil {
		return nil
	}
	if errors.Is(err, exactjson.ErrTooManyValues) {
		return Invalid("body", "%v", err)
	}
	// JSON v2 stops at the first fault of any kind, but a syntax error anywhere is the one to report.
	if _, malformed := errors.AsType[*json.SyntaxError](err); !malformed && !errors.Is(err, io.ErrUnexpectedEOF) {
		if fault, ok := errors.AsType[*jsonv2.SemanticError](jsonv2.Unmarshal(body, new(T), locating)); ok {
			return describeFault(fault)
		}
	}
	if strings.Contains(err.Error(), "exceeded max depth") { // neither package exports an error for this
		return Invalid("data", "is nested deeper than the limit of %d levels", ferry.MaxDataDepth)
	}
	return &Problem{Status: http.StatusBadRequest, Message: "the body is not a JSON object: " + err.Error()}
}

// describeFault quotes no string of the body, which may be a credential.
func describeFault(fault *jsonv2.SemanticError) error {
	field := fmt.Sprintf("%.200s", strings.Join(slices.Collect(fault.JSONPointer.Tokens()), "."))
	switch {
	case fault.JSONPointer == "":
		return &Problem{Status: http.StatusBadRequest, Message: "the body must be a JSON object"}
	case errors.Is(fault.Err, jsonv2.ErrUnknownName):
		return Invalid(field, "is not a known field")
	case fault.GoType == reflect.TypeFor[store.Duration]():
		return Invalid(field, `must be a duration with a unit, such as "500ms", "15s" or "24h"`)
	case fault.GoType == reflect.TypeFor[store.Metadata]():
		return Invalid(field, "must be an object")
	case errors.Is(fault.Err, strconv.ErrRange):
		return Invalid(field, "%.40s is out of range", fault.JSONValue)
	case errors.Is(fault.Err, strconv.ErrSyntax):
		return Invalid(field, "must be a whole number without a point or an exponent, not %.40s", fault.JSONValue)
	}
	return Invalid(field, "must be %s, not %s", cmp.Or(goKinds[fault.GoType.Kind()], "an object"), jsonKinds[fault.JSONKind])
}

var (
	goKinds = map[reflect.Kind]string{
		reflect.String: "a string", reflect.Bool: "true or false", reflect.Slice: "an array", reflect.Array: "an array",
		reflect.Float64: "a number", reflect.Int: "a whole number", reflect.Int32: "a whole number", reflect.Int64: "a whole number",
	}
	jsonKinds = map[jsontext.Kind]string{'"': "a string", '0': "a number", 't': "true", 'f': "false", '[': "an array", '{': "an object"}
)
