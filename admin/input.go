package admin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ferryhook/ferry/store"
)

// The size of a page.
const (
	DefaultLimit = 50
	MaxLimit     = 250
)

// checkLimit also gives a page its default size.
func checkLimit(limit *int) error {
	*limit = cmp.Or(*limit, DefaultLimit)
	return between("limit", *limit, 1, MaxLimit)
}

func between[N cmp.Ordered](field string, value, least, most N) error {
	switch {
	case value < least:
		return Invalid(field, "%v is below the minimum of %v", value, least)
	case value > most:
		return Invalid(field, "%v is above the %v limit", value, most)
	}
	return nil
}

func text(field, value string, limit int) error {
	switch {
	case len(value) > limit:
		return Invalid(field, "is %d bytes, above the limit of %d", len(value), limit)
	case !utf8.ValidString(value) || strings.ContainsRune(value, 0):
		return Invalid(field, "holds a NUL or is not UTF-8")
	}
	return nil
}

// OneValue refuses a field that is given several times with different values, as either could be the one meant.
func OneValue(field string, values []string) error {
	for _, value := range values {
		if strings.TrimSpace(value) != strings.TrimSpace(values[0]) {
			return Invalid(fmt.Sprintf("%.200s", field), "is given more than once, with different values; it takes only one")
		}
	}
	return nil
}

// oneOf forgives spaces and capitals.
func oneOf[S ~string](field string, value S, choices ...S) (S, error) {
	clean := S(strings.ToLower(strings.TrimSpace(string(value))))
	if !slices.Contains(choices, clean) {
		named := slices.DeleteFunc(slices.Clone(choices), func(choice S) bool { return choice == "" })
		return clean, Invalid(field, "%.40q is not one of %v", value, named)
	}
	return clean, nil
}

// ParseTime reads a date and time with its zone. Empty text gives the zero time.
func ParseTime(field, input string) (time.Time, error) {
	clean := strings.ToUpper(strings.Join(strings.Fields(input), " "))
	if clean == "" {
		return time.Time{}, nil
	}
	if len(clean) > 10 && clean[10] == ' ' {
		clean = clean[:10] + "T" + clean[11:]
	}
	// The last is a + that a query string has turned into a space.
	for _, spelling := range []string{strings.ReplaceAll(strings.Replace(clean, "UTC", "Z", 1), " ", ""), strings.Replace(clean, " ", "+", 1)} {
		for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04Z07:00"} {
			if t, err := time.Parse(layout, spelling); err == nil && t.UTC().Year() >= 0 && t.UTC().Year() <= 9999 {
				return t.UTC(), nil
			}
		}
	}
	return time.Time{}, Invalid(field, "%.60q must be a date and time with a zone, such as 2027-01-02T15:04:05Z", input)
}

// ParseBound reads an end of a time range: as ParseTime, or a date in UTC, or a duration back from now.
func ParseBound(field, input string) (time.Time, error) {
	if date, err := time.Parse(time.DateOnly, strings.TrimSpace(input)); err == nil {
		return date, nil
	}
	var ago store.Duration
	if ago.UnmarshalText([]byte(input)) == nil && ago > 0 {
		return time.Now().Add(-time.Duration(ago)).UTC(), nil
	}
	return ParseTime(field, input)
}

// Range is a time range as a caller wrote it; see ParseBound. Until is not included.
type Range struct {
	Since string `json:"since,omitempty" query:"since" example:"2027-01-02T15:00:00Z" doc:"An RFC 3339 time, a date in UTC, or a duration back from now, such as 24h."`
	Until string `json:"until,omitempty" query:"until" doc:"Not included. Written like since."`
}

func (r Range) parse() (since, until time.Time, err error) {
	if since, err = ParseBound("since", r.Since); err == nil {
		until, err = ParseBound("until", r.Until)
	}
	if err == nil && !until.IsZero() && until.Before(since) {
		err = Invalid("until", "is before since")
	}
	return since, until, err
}
