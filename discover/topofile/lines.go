package topofile

import (
	"errors"
	"io"
	"regexp"
	"strings"

	"github.com/go-infiniband/ib/internal/text"
)

var (
	// terminalCode matches the colour, mode and title codes of a terminal log.
	terminalCode = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b]*(\a|\x1b\\)|[ -/]*[0-~])`)
	// diagnostic matches the start of what rdma-core writes to standard error.
	diagnostic = regexp.MustCompile(`ib(warn|panic): \[\d+\] \w+: |(src|\.*)/[\w./+-]*\.c:\d+; |SubnGet\(\w*\) failed( on switch|;) `)
)

// A lineReader yields the lines of a tool's saved output, without the terminal
// codes and the standard error that were saved with it.
type lineReader struct {
	*text.Lines
	idle    int
	atCache bool // Err is about a line in which a binary cache starts
}

func newLineReader(r io.Reader) *lineReader { return &lineReader{Lines: text.NewLines(r)} }

// Next moves to the next line that is not blank, and trims it. At the end of the
// file or on an error it returns false, and Err tells which.
func (l *lineReader) Next() bool {
	// Standard output is flushed in blocks, so a message on standard error can
	// land inside a line. head is the part before it.
	var head string
	for l.Lines.Next() {
		s := l.Text
		if strings.IndexByte(s, 0x1b) >= 0 {
			s = terminalCode.ReplaceAllString(s, "")
		}
		if at := findDiagnostic(s); at >= 0 {
			head += s[:at]
		} else {
			l.Text, head = strings.TrimSpace(head+s), ""
			if l.Text != "" {
				return true
			}
		}
		if len(head) > MaxLineLength {
			l.Fail(text.TooLarge(MaxLineLength, "bytes in a line"))
		}
		l.skip()
	}
	if errors.Is(l.Err, text.ErrBinary) {
		l.atCache = strings.Contains(l.Text, cacheMagic)
		l.Err = formatError("%v", l.Err)
	}
	l.Text = strings.TrimSpace(head)
	return l.Err == nil && l.Text != ""
}

// skip counts the current line as one that added nothing to the result.
func (l *lineReader) skip() {
	l.idle++
	if l.idle > MaxIdleLines {
		l.Fail(text.TooLarge(MaxIdleLines, "lines that hold nothing to read"))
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
