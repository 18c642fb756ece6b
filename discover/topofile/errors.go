package topofile

import (
	"errors"
	"fmt"
)

// ErrFormat is matched by the error for a file that is not in a format that
// the reader knows, or is too damaged to give anything.
var ErrFormat = errors.New("unreadable file")

func formatError(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrFormat, fmt.Sprintf(format, args...))
}

// excerpt quotes the start of a file's text for a message.
func excerpt(s string) string {
	const most = 40
	if len(s) > most {
		return fmt.Sprintf("%q...", s[:most])
	}
	return fmt.Sprintf("%q", s)
}
