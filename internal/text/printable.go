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
	return escape(s, func(r rune, rest string) bool {
		_, ambiguous := leadingEscape(rest)
		return !ambiguous && unicode.IsGraphic(r)
	})
}

// Message is like [Escape] for a message that may hold escaped text already. It
// keeps backslashes, line ends and tabs.
func Message(s string) string {
	return escape(s, func(r rune, _ string) bool { return r == '\n' || r == '\t' || unicode.IsGraphic(r) })
}

// escape asks keep about each character, which is the first of rest.
func escape(s string, keep func(r rune, rest string) bool) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' || r == '\\' }) {
		return s
	}
	var out strings.Builder
	for s != "" {
		r, n := utf8.DecodeRuneInString(s)
		if !keep(r, s) || r == utf8.RuneError && n == 1 {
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

// OneLine returns s with a space for each character that is not safe to print.
// It is for words that people wrote, which nobody needs to get back. Unlike
// [Escape], it leaves its own result as it is.
func OneLine(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, s)
}

// Blank returns s as rdma-core prints a description: up to its first NUL, with a
// space for each byte that is not printable ASCII.
func Blank(s string) string {
	s, _, _ = strings.Cut(s, "\x00")
	b := append(make([]byte, 0, 64), s...)
	for i, c := range b {
		if c < ' ' || c > '~' {
			b[i] = ' '
		}
	}
	if string(b) == s {
		return s // with no allocation
	}
	return string(b)
}
