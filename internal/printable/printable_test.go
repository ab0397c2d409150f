package printable

import "testing"

func TestControlCharactersAreEscaped(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{Line("é😀 \x1b[2J\n\u009b\u202e\x9b"), `é😀 \x1b[2J\n\u009b\u202e` + "\uFFFD"},
		{Block("a\r\n\tb\rc\n", "> "), "a\n>     b\\rc"},
		{JSON([]byte("{\"a\":\r\n\"\x7f\u009b\u2028é\"}\n")), `{"a":  "\u007f\u009b\u2028é"}`},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
