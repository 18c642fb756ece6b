package topofile

import (
	"bytes"
	"errors"
	"io"
	"strings"
)

// A file holds one fabric. Merged, two would make one that never existed, so the
// first is kept and the second is reported.

// startsSnapshot reports whether line has the member that marks a snapshot.
func startsSnapshot(line string) bool {
	return (line[0] == '{' || line[0] == '"') && strings.Contains(line, `"`+snapshotFormat+`"`)
}

// namesNode reports whether line is a heading of ibnetdiscover or a line of --ports.
func namesNode(line string) bool {
	_, isHeading, _ := parseHeading(line)
	_, isRow, _ := parsePortsRow(line)
	return isHeading || isRow
}

// holdsText reports whether there is a topology in what comes before a snapshot.
func holdsText(before []byte) bool {
	for lines := newLineReader(bytes.NewReader(before)); lines.Next(); {
		if namesNode(lines.Text) {
			return true
		}
	}
	return false
}

// readTail reads what follows a snapshot or a cache, up to the first line that
// belongs refuses, and reports that. Its error is that of a failed read.
func (p *problems) readTail(rest io.Reader, of string, belongs func(line string) bool) error {
	lines := newLineReader(rest)
	more := false
	for !more && lines.Next() {
		more = !belongs(lines.Text)
		lines.skip()
	}
	if more || errors.Is(lines.Err, ErrFormat) || errors.Is(lines.Err, ErrTooLarge) {
		p.add(0, "what follows the end of the %s is left out: a file holds one fabric", of)
		return nil
	}
	return lines.Err
}
