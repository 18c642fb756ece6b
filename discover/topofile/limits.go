package topofile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
)

// The readers' limits. A subnet has at most 49,151 LIDs, so no real file comes
// near them.
const (
	// MaxFileSize is the most bytes in a topology or a node-name map.
	MaxFileSize = 1 << 30
	// MaxRoutesSize is the most bytes in one route dump, which grows with
	// switches times LIDs.
	MaxRoutesSize = 32 << 30
	// MaxLineLength is the most bytes in a line of text.
	MaxLineLength = 64 << 10
	// MaxValueSize is the most bytes in one node of a snapshot, with its ports.
	MaxValueSize = 4 << 20
	// MaxIdleLines is the most lines of a file that may add nothing to the
	// result: blank lines, comments, standard error, repeats and the like.
	MaxIdleLines = 1 << 22
	// MaxNodes is the most nodes in a topology, and names in a node-name map.
	MaxNodes = 1 << 18
	// MaxPorts is the most ports in a topology, cabled or not.
	MaxPorts = 1 << 22
	// MaxHoles is the most holes in a snapshot.
	MaxHoles = 1 << 22
	// MaxTables is the most tables in a set of route dumps.
	MaxTables = 1 << 14
)

// ErrTooLarge is matched by the error for input beyond one of the limits.
var ErrTooLarge = errors.New("file too large")

func tooLarge(limit int64, what string) error {
	return fmt.Errorf("%w: more than %d %s", ErrTooLarge, limit, what)
}

// A limitedReader fails once its source has given more than limit bytes.
type limitedReader struct {
	r           io.Reader
	read, limit int64
}

// limitSize limits r. A file that is known to be too large fails at the first
// read.
func limitSize(r io.Reader, limit int64) io.Reader {
	l := &limitedReader{r: r, limit: limit}
	if f, ok := r.(interface{ Stat() (fs.FileInfo, error) }); ok {
		if info, err := f.Stat(); err == nil && info.Size() > limit {
			l.read = info.Size()
		}
	}
	return l
}

func (l *limitedReader) Read(p []byte) (n int, err error) {
	if l.read <= l.limit {
		n, err = l.r.Read(p)
		l.read += int64(n)
	}
	if l.read > l.limit {
		return 0, tooLarge(l.limit, "bytes")
	}
	return n, err
}
