package text

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
)

// MaxLineLength is the most bytes in a line.
const MaxLineLength = 64 << 10

// ErrBinary is matched by the error for a line with a NUL byte.
var ErrBinary = errors.New("binary, or UTF-16; save the file as UTF-8 text")

// A Line is one line of a file.
type Line struct {
	Text   string
	Number int  // from 1
	Ended  bool // something follows Text, so it was not cut short
}

// Lines reads UTF-8 text as editors save it. A line ends at LF, CR, CR LF, or
// the CR CR LF of a file that was converted twice. Byte-order marks, zero-width
// spaces and DOS's end-of-file mark are dropped, and a no-break space is a
// space. No error repeats any part of a line, which may hold a key.
type Lines struct {
	Line          // the current one
	Err     error // what ended the reading; nil at the end of the file
	scanner *bufio.Scanner
}

// NewLines returns a reader that is before the first line of r.
func NewLines(r io.Reader) *Lines {
	s := bufio.NewScanner(r)
	s.Buffer(nil, MaxLineLength+len("\r\r\n"))
	s.Split(splitLines)
	return &Lines{scanner: s}
}

// Next moves to the next line, and reports whether there is one. After
// [ErrBinary], Text is the line that was refused.
func (l *Lines) Next() bool {
	if l.Err != nil {
		return false
	}
	more := l.scanner.Scan()
	l.Err = l.scanner.Err()
	if errors.Is(l.Err, bufio.ErrTooLong) {
		l.Err = fmt.Errorf("line %d: %w", l.Number+1, TooLarge(MaxLineLength, "bytes in a line"))
	}
	if !more || l.Err != nil {
		return false
	}
	raw := l.scanner.Text()
	s := strings.TrimRight(raw, "\r\n")
	l.Line = Line{Text: s, Number: l.Number + 1, Ended: len(s) < len(raw)}
	if strings.IndexByte(s, 0) >= 0 {
		l.Err = fmt.Errorf("line %d has a NUL byte: %w", l.Number, ErrBinary)
		return false
	}
	for _, mark := range [...]string{"\ufeff", "\u200b", "\x1a"} {
		s = strings.ReplaceAll(s, mark, "")
	}
	l.Text = strings.ReplaceAll(s, "\u00a0", " ")
	return true
}

// Fail ends the reading with an error about the current line, unless an error
// has ended it already.
func (l *Lines) Fail(err error) {
	if l.Err == nil {
		l.Err = fmt.Errorf("line %d: %w", l.Number, err)
	}
}

// splitLines returns a line with its end.
func splitLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	i := bytes.IndexAny(data, "\r\n")
	if i < 0 {
		if atEOF && len(data) > 0 {
			return len(data), data, nil
		}
		return 0, nil, nil
	}
	for _, end := range [...]string{"\n", "\r\n", "\r\r\n"} {
		rest := data[i:min(i+len(end), len(data))]
		if string(rest) == end {
			return i + len(end), data[:i+len(end)], nil
		}
		if !atEOF && string(rest) == end[:len(rest)] {
			return 0, nil, nil
		}
	}
	return i + 1, data[:i+1], nil
}

// ReadEntries reads a file of at most limit bytes with one entry on a line and
// comments after "#". It calls add with each entry, without the space around it,
// and stops at the first error, to which it adds the line's number.
func ReadEntries(r io.Reader, limit int64, add func(Line) error) error {
	lines := NewLines(Limit(r, limit))
	for lines.Next() {
		entry, _, _ := strings.Cut(lines.Text, "#")
		entry = strings.TrimSpace(entry)
		if entry == "" {
			continue
		}
		ended := lines.Ended || !strings.HasSuffix(lines.Text, entry)
		if err := add(Line{entry, lines.Number, ended}); err != nil {
			lines.Fail(err)
		}
	}
	return lines.Err
}
