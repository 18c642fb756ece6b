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

// A passedOver is the reason why something is not judged, where that is no fault of the file.
type passedOver string

func (p passedOver) Error() string      { return string(p) }
func (passedOver) Is(target error) bool { return target == errors.ErrUnsupported }

// excerpt quotes the start of a file's text for a message.
func excerpt(s string) string {
	const most = 40
	if len(s) > most {
		return fmt.Sprintf("%q...", s[:most])
	}
	return fmt.Sprintf("%q", s)
}
