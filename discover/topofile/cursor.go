package topofile

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-infiniband/ib/umad"
)

// A cursor reads the fields of one line. Any amount of space, or none, may
// come before each. After the first mismatch, err is set and all reads fail.
type cursor struct {
	rest string
	err  error
}

func (c *cursor) space() { c.rest = strings.TrimLeftFunc(c.rest, unicode.IsSpace) }

// want records that the line does not go on with what.
func (c *cursor) want(what string) {
	if c.err != nil {
		return
	}
	found := "the end of the line"
	c.space()
	if c.rest != "" {
		found = excerpt(c.rest)
	}
	c.rest, c.err = "", fmt.Errorf("want %s, found %s", what, found)
}

// accept consumes word, in any case, if it comes next.
func (c *cursor) accept(word string) bool {
	c.space()
	if len(c.rest) < len(word) || !strings.EqualFold(c.rest[:len(word)], word) {
		return false
	}
	c.rest = c.rest[len(word):]
	return true
}

func (c *cursor) expect(word string) {
	if !c.accept(word) {
		c.want(strconv.Quote(word))
	}
}

func (c *cursor) atEnd() bool {
	c.space()
	return c.rest == ""
}

// atRemark reports whether nothing is left but a note after "#".
func (c *cursor) atRemark() bool { return c.atEnd() || c.rest[0] == '#' }

func (c *cursor) atDigit() bool { return !c.atEnd() && isDigit(c.rest[0]) }

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func isHexDigit(b byte) bool { return isDigit(b) || 'a' <= b|0x20 && b|0x20 <= 'f' }

// span returns how many leading bytes of s are in the class.
func span(s string, class func(byte) bool) int {
	n := 0
	for n < len(s) && class(s[n]) {
		n++
	}
	return n
}

func (c *cursor) number(what string, class func(byte) bool, base, bits int) uint64 {
	c.space()
	n := span(c.rest, class)
	v, err := strconv.ParseUint(c.rest[:n], base, bits)
	if err != nil {
		c.want(what)
		return 0
	}
	c.rest = c.rest[n:]
	return v
}

func (c *cursor) decimal(what string, bits int) uint64 { return c.number(what, isDigit, 10, bits) }

// hex reads a hexadecimal number, with or without "0x".
func (c *cursor) hex(what string, bits int) uint64 {
	c.accept("0x")
	return c.number(what, isHexDigit, 16, bits)
}

func (c *cursor) guid() umad.GUID { return umad.GUID(c.hex("a GUID", 64)) }

func (c *cursor) portNumber() uint8 { return uint8(c.decimal("a port number up to 255", 8)) }

// lid reads a LID that may be empty. Tools print a port that has no LID with
// none, 0 or 65535, and all three give 0.
func (c *cursor) lid() umad.LID {
	if !c.atDigit() {
		return 0
	}
	if n := span(c.rest, isDigit); n < len(c.rest) && c.rest[n]|0x20 == 'x' {
		return 0 // the digits are the width of the rate that follows
	}
	if lid := umad.LID(c.decimal("a LID up to 65535", 16)); lid != umad.PermissiveLID {
		return lid
	}
	return 0
}

// lmc reads "lmc N", if it comes next.
func (c *cursor) lmc() uint8 {
	if c.accept("lmc") && c.atDigit() {
		return uint8(c.decimal("an LMC up to 7", 3))
	}
	return 0
}

// until returns the text before the next end, and consumes both.
func (c *cursor) until(end string) string {
	text, rest, ok := strings.Cut(c.rest, end)
	if !ok {
		c.rest = ""
		c.want(strconv.Quote(end))
	}
	c.rest = rest
	return text
}

// quoted reads from an opening quote to the line's last one. Descriptions are
// printed with no escapes, and nothing after one holds a quote.
func (c *cursor) quoted(quote string) string {
	if !c.accept(quote) {
		c.want("a description in quotes")
		return ""
	}
	end := strings.LastIndex(c.rest, quote)
	if end < 0 {
		c.rest = ""
		c.want("the description's closing quote")
		return ""
	}
	text := c.rest[:end]
	c.rest = c.rest[end+len(quote):]
	return text
}
