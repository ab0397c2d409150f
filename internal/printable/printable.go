// Package printable makes other people's text safe to write to a terminal.
package printable

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Line escapes whatever could move the cursor or reorder the text, line breaks included.
func Line(text string) string {
	return replace(text, func(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") })
}

// Block is Line for text of several lines. It indents all but the first, so none can pass for the program's own.
func Block(text, indent string) string {
	lines := strings.Split(strings.TrimRight(text, "\r\n"), "\n")
	for i, line := range lines {
		lines[i] = Line(strings.ReplaceAll(strings.TrimSuffix(line, "\r"), "\t", "    "))
	}
	return strings.Join(lines, "\n"+indent)
}

// JSON puts valid JSON on one safe line, without changing its value.
func JSON(text []byte) string {
	return replace(strings.TrimSpace(string(text)), func(r rune) string {
		if r < ' ' { // only white space between tokens can be
			return " "
		}
		return fmt.Sprintf(`\u%04x`, r)
	})
}

func replace(text string, escape func(rune) string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			safe.WriteString(escape(r))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}
