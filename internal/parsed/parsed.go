// Package parsed lets the server tell the event rules what applications cannot vouch for.
package parsed

// JSON has come out of a JSON parser, so its syntax needs no second check.
type JSON []byte
