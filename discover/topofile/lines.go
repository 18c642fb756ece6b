package topofile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

const (
	byteOrderMark = "\ufeff"
	noBreakSpace  = "\u00a0" // what a web page or a mail makes of a space
)

var (
	// terminalCode matches the colour, mode and title codes of a terminal log.
	terminalCode = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b]*(\a|\x1b\\)|[ -/]*[0-~])`)
	// diagnostic matches the start of what rdma-core writes to standard error.
	diagnostic = regexp.MustCompile(`ib(warn|panic): \[\d+\] \w+: |(src|\.*)/[\w./+-]*\.c:\d+; |SubnGet\(\w*\) failed( on switch|;) `)
)

// A lineReader yields the lines of a text file, without what saving it added.
type lineReader struct {
	scanner *bufio.Scanner
	text    string // the current line, trimmed
	number  int    // its number, from 1
	idle    int
	err     error
	atCache bool // err is about a line in which a binary cache starts
}

func newLineReader(r io.Reader) *lineReader {
	s := bufio.NewScanner(r)
	s.Buffer(nil, MaxLineLength+len("\r\r\n"))
	s.Split(splitLines)
	return &lineReader{scanner: s}
}

// splitLines ends a line at LF, CR, CR LF, or the CR CR LF of a file that was
// converted twice.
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
			return i + len(end), data[:i], nil
		}
		if !atEOF && string(rest) == end[:len(rest)] {
			return 0, nil, nil
		}
	}
	return i + 1, data[:i], nil
}

// next moves to the next line that is not blank. At the end of the file or on
// an error it returns false, and err tells which.
func (l *lineReader) next() bool {
	// Standard output is flushed in blocks, so a message on standard error can
	// land inside a line. head is the part before it.
	var head string
	for l.err == nil && l.scanner.Scan() {
		l.number++
		s := strings.TrimPrefix(l.scanner.Text(), byteOrderMark)
		if strings.IndexByte(s, 0) >= 0 {
			l.atCache = strings.Contains(s, cacheMagic)
			l.err = formatError("line %d has a NUL byte: the file is binary, or UTF-16 that must be decoded to UTF-8", l.number)
			return false
		}
		if strings.IndexByte(s, 0x1b) >= 0 {
			s = terminalCode.ReplaceAllString(s, "")
		}
		s = strings.ReplaceAll(s, noBreakSpace, " ")
		if at := findDiagnostic(s); at >= 0 {
			if head += s[:at]; len(head) > MaxLineLength {
				l.err = l.tooLong(l.number)
			}
		} else if l.text, head = strings.TrimSpace(head+s), ""; l.text != "" {
			return true
		}
		l.skip()
	}
	if l.err == nil {
		if l.err = l.scanner.Err(); errors.Is(l.err, bufio.ErrTooLong) {
			l.err = l.tooLong(l.number + 1)
		}
	}
	l.text = strings.TrimSpace(head)
	return l.err == nil && l.text != ""
}

func (*lineReader) tooLong(line int) error {
	return fmt.Errorf("line %d: %w", line, tooLarge(MaxLineLength, "bytes in a line"))
}

// skip counts the current line as one that added nothing to the result.
func (l *lineReader) skip() {
	if l.idle++; l.idle > MaxIdleLines {
		l.fail(tooLarge(MaxIdleLines, "lines that hold nothing to read"))
	}
}

// fail ends the reading with an error about the current line.
func (l *lineReader) fail(err error) {
	if l.err == nil {
		l.err = fmt.Errorf("line %d: %w", l.number, err)
	}
}

// findDiagnostic returns where a message for standard error starts in s, or -1.
func findDiagnostic(s string) int {
	if !strings.Contains(s, ": [") && !strings.Contains(s, ".c:") && !strings.Contains(s, "SubnGet(") {
		return -1
	}
	loc := diagnostic.FindStringIndex(s)
	if loc == nil || inDescription(s[:loc[0]], strings.TrimSpace(s[loc[1]:])) {
		return -1
	}
	// A message may follow its source file's directory, as in "libibnetdisc/query_smp.c:195; ".
	if dir := s[:loc[0]]; s[loc[0]] == '/' && strings.HasSuffix(dir, "libibnetdisc") {
		return len(dir) - len("libibnetdisc")
	}
	return loc[0]
}

// inDescription reports whether what looks like a message, between before and
// after, is part of a description. A message runs to the end of its line, but a
// description is closed: by its quote, or in a table's heading by "):".
func inDescription(before, after string) bool {
	switch {
	case strings.Contains(before, `"`) && strings.Contains(after, `"`):
		return true
	case strings.Contains(before, "'") && strings.HasSuffix(strings.TrimRight(after, " )"), "'"):
		return true
	}
	return strings.Contains(before, "(") && strings.HasSuffix(after, "):")
}
