// Package text handles text that comes from outside: from a node or a file.
package text

import (
	"encoding/hex"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Escape returns s in a form that is safe for a terminal or a log: each byte
// that is not part of a visible character or a space is written as \xNN. So is a
// backslash that would read as the start of such an escape.
func Escape(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' || r == '\\' }) {
		return s
	}
	var out strings.Builder
	for s != "" {
		r, n := utf8.DecodeRuneInString(s)
		_, ambiguous := leadingEscape(s)
		if ambiguous || !unicode.IsGraphic(r) || r == utf8.RuneError && n == 1 {
			for _, c := range []byte(s[:n]) {
				fmt.Fprintf(&out, `\x%02x`, c)
			}
		} else {
			out.WriteString(s[:n])
		}
		s = s[n:]
	}
	return out.String()
}

// Unescape undoes [Escape].
func Unescape(s string) string {
	if !strings.Contains(s, `\x`) {
		return s
	}
	var out []byte
	for s != "" {
		if c, ok := leadingEscape(s); ok {
			out, s = append(out, c), s[4:]
		} else {
			out, s = append(out, s[0]), s[1:]
		}
	}
	return string(out)
}

// leadingEscape returns the byte that a \xNN at the start of s stands for.
func leadingEscape(s string) (c byte, ok bool) {
	if len(s) < 4 || s[:2] != `\x` {
		return 0, false
	}
	b, err := hex.DecodeString(s[2:4])
	if err != nil {
		return 0, false
	}
	return b[0], true
}
