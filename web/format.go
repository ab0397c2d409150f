package web

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"fmt"
	"html/template"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/ferryhook/ferry/store"
)

var formats = template.FuncMap{
	"number": number, "backlog": backlog, "plural": plural, "latency": latency, "share": share, "span": span,
	"sentence": sentence, "pretty": pretty, "stamp": stamp, "state": state, "address": address, "outcome": outcome,
	"join": strings.Join, "hasPrefix": strings.HasPrefix, "hasSuffix": strings.HasSuffix, "statusText": http.StatusText, "future": future,
	"list": func(items ...string) []string { return items },
}

func number(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	return fmt.Sprintf("%s,%03d", number(n/1000), n%1000)
}

func backlog(n int64) string {
	if n >= store.MaxCounted {
		return number(store.MaxCounted) + "+"
	}
	return number(n)
}

func plural(n int64, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

func latency(ms float64) string {
	if ms >= 1000 {
		return fmt.Sprintf("%.3g s", ms/1000)
	}
	return fmt.Sprintf("%.0f ms", ms)
}

// share rounds down, so that 100% means all.
func share(part, whole int64) string { return fmt.Sprintf("%g%%", float64(part*1000/max(whole, 1))/10) }

// span is the distance from now, in either direction.
func span(t time.Time) string {
	switch d := time.Since(t).Abs(); {
	case d < 90*time.Second:
		return fmt.Sprintf("%.0f s", d.Seconds())
	case d < 90*time.Minute:
		return fmt.Sprintf("%.0f min", d.Minutes())
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0f h", d.Hours())
	default:
		return fmt.Sprintf("%.0f days", d.Hours()/24)
	}
}

func stamp(t time.Time) string {
	if t.Year() != time.Now().UTC().Year() {
		return t.UTC().Format("2 Jan 2006 15:04")
	}
	return t.UTC().Format("2 Jan 15:04:05")
}

func sentence(text string) string {
	if text != "" && text[0] >= 'a' && text[0] <= 'z' {
		return strings.ToUpper(text[:1]) + text[1:]
	}
	return text
}

// pretty is indented, but shortens what is too long for a page.
func pretty(value any) string {
	const maxShown = 64 << 10
	text := fmt.Sprintf("%s", value)
	if len(text) > maxShown {
		return store.Readable(text[:maxShown]) + fmt.Sprintf("\n… and %s more bytes", number(int64(len(text)-maxShown)))
	}
	return indented(text)
}

// indented lays JSON out without respelling it. It leaves other text as it is, and deep JSON too,
// as every line would grow with the depth.
func indented(text string) string {
	const maxDepth = 24
	decoder := jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for decoder.StackDepth() <= maxDepth {
		if _, err := decoder.ReadToken(); err == nil {
			continue
		}
		var out bytes.Buffer
		if json.Indent(&out, []byte(text), "", "  ") == nil {
			return out.String()
		}
		break
	}
	return text
}

func outcome(statusCode *int) string {
	if statusCode == nil {
		return "No answer"
	}
	return fmt.Sprint(*statusCode, " ", http.StatusText(*statusCode))
}

// state is an endpoint's health in a word.
func state(e store.Endpoint) string {
	switch {
	case e.DisabledReason != nil:
		return "disabled"
	case e.TenantBounds.Suspended:
		return "suspended"
	case e.FailingSince != nil || e.LastError != nil:
		return "failing"
	case e.PausedUntil != nil:
		return "paused"
	}
	return "enabled"
}

func address(e store.Endpoint) string {
	if e.Pull {
		return "Pull endpoint …" + e.ID[len(e.ID)-6:]
	}
	return strings.TrimPrefix(discreet(e).URL, "https://")
}

func future(t *time.Time) bool { return t != nil && t.After(time.Now()) }
