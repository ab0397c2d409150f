package cli

import (
	"encoding/asn1"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// asUTF8 obeys a byte order mark. Other bytes pass as they are, so that invalid UTF-8 can be refused.
func asUTF8(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// ReadText returns a file's text without the white space around it.
func ReadText(name string) (string, error) {
	text, err := readWhole(name)
	return strings.TrimSpace(text), err
}

// readWhole refuses an empty file: it is what a failed download or export leaves, and never a wish for the default.
func readWhole(name string) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(asUTF8(file))
	text := string(content)
	switch {
	case err != nil:
		return "", err
	case strings.TrimSpace(text) == "":
		return "", fmt.Errorf("%s is empty", name)
	case utf8.ValidString(text) && !strings.ContainsRune(text, 0):
		return text, nil
	case isDER(content):
		return "", fmt.Errorf("%s is binary, as DER and PKCS #12 are; convert it to PEM", name)
	default:
		return "", fmt.Errorf("%s is not valid UTF-8 text; save it as UTF-8", name)
	}
}

func isDER(content []byte) bool {
	rest, err := asn1.Unmarshal(content, new([]asn1.RawValue))
	return err == nil && len(rest) == 0
}

// fileText is a flag that names a file, and holds its text.
type fileText string

func (f *fileText) UnmarshalText(name []byte) error {
	text, err := ReadText(string(name))
	*f = fileText(text)
	return err
}

// Text is a flag that is given as it is, or as @ and a file's name.
type Text string

// UnmarshalText reads the file, if one is named.
func (t *Text) UnmarshalText(value []byte) error {
	if name, isFile := strings.CutPrefix(string(value), "@"); isFile {
		return (*fileText)(t).UnmarshalText([]byte(name))
	}
	*t = Text(value)
	return nil
}

// jsonText is a Text that has to be JSON.
type jsonText string

func (j *jsonText) UnmarshalText(value []byte) error {
	if err := (*Text)(j).UnmarshalText(value); err != nil {
		return err
	}
	if err := json.Unmarshal([]byte(*j), new(json.RawMessage)); err != nil {
		return fmt.Errorf("not valid JSON: %w", err)
	}
	return nil
}

func (j jsonText) MarshalJSON() ([]byte, error) { return []byte(j), nil }
