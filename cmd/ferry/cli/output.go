package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/ferryhook/ferry/internal/printable"
)

// A longer cell is cut, except in the first column; show has the whole text.
const maxCellRunes = 100

// field is a member of a JSON object, worded for people. A nested one has a dotted name.
type field struct{ name, value string }

// fields keeps the server's order, and needs no change when the API gains a member.
func fields(object json.RawMessage, prefix string) (all []field) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	_, _ = decoder.Token() // the opening brace; call has checked the syntax
	for decoder.More() {
		key, _ := decoder.Token()
		var value json.RawMessage
		if decoder.Decode(&value) != nil {
			break
		}
		switch name := fmt.Sprint(prefix, key); {
		case name == "data" || name == "example" || name == "schema":
			all = append(all, field{name, string(value)})
		case value[0] == '{':
			all = append(all, fields(value, name+".")...)
		default:
			all = append(all, field{name, word(name, value)})
		}
	}
	return all
}

// timeName matches the members that hold times. An id or a subject may look like one, and must stay as it is.
var timeName = regexp.MustCompile(`(^|[_.])(at|since|until|start|timestamp)$`)

// usersName matches the members that users have named. Their values are never taken for times.
var usersName = regexp.MustCompile(`(^|[_.])(metadata|headers)\.`)

func word(name string, value json.RawMessage) string {
	var (
		list   []string
		moment time.Time
		text   string
	)
	switch {
	case json.Unmarshal(value, &list) == nil: // null too
		return strings.Join(list, ", ")
	case timeName.MatchString(name) && !usersName.MatchString(name) && json.Unmarshal(value, &moment) == nil:
		return moment.Format(time.RFC3339)
	case json.Unmarshal(value, &text) == nil:
		return text
	}
	return string(value)
}

// show prints the results of a call as a line for each member that has a value.
func (c *Client) show(answer json.RawMessage, err error) error {
	switch {
	case err != nil:
		return err
	case len(answer) == 0 && c.JSON:
		return c.print("{}")
	case len(answer) == 0:
		return c.print("Done.")
	case c.JSON:
		return c.print(printable.JSON(answer))
	}
	members, width := fields(answer, ""), 0
	for _, f := range members {
		width = max(width, len(printable.Line(f.name))+2)
	}
	var lines []string
	for _, f := range members {
		if f.value != "" {
			lines = append(lines, fmt.Sprintf("%-*s%s", width, printable.Line(f.name), printable.Block(f.value, strings.Repeat(" ", width))))
		}
	}
	return c.print(strings.Join(lines, "\n"))
}

// table prints a column for each named member. "last_status_code as answer" gives a column another heading.
func (c *Client) table(rows []json.RawMessage, columns ...string) error {
	if len(rows) == 0 {
		c.note("There are none.")
		return nil
	}
	names, cells := make([]string, len(columns)), make([]string, len(columns))
	for i, column := range columns {
		name, heading, _ := strings.Cut(column, " as ")
		names[i], cells[i] = name, strings.ToUpper(cmp.Or(heading, name))
	}
	w := tabwriter.NewWriter(c.console.Out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(w, strings.Join(cells, "\t")) // Flush reports the error
	for _, row := range rows {
		values := map[string]string{}
		for _, f := range fields(row, "") {
			values[f.name] = f.value
		}
		for i, name := range names {
			cells[i] = printable.Line(cmp.Or(values[name], "-"))
			if runes := []rune(cells[i]); i > 0 && len(runes) > maxCellRunes {
				cells[i] = string(runes[:maxCellRunes-1]) + "…"
			}
		}
		_, _ = fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	return w.Flush()
}

// print writes a line that the caller has made safe.
func (c *Client) print(line string) error {
	_, err := fmt.Fprintln(c.console.Out, line)
	return err
}

// note writes a remark that is no part of the result.
func (c *Client) note(format string, args ...any) {
	_, _ = fmt.Fprintln(c.console.Err, printable.Line(fmt.Sprintf(format, args...)))
}
