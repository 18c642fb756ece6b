package text

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
)

// ErrTooLarge is matched by the error for input beyond a limit.
var ErrTooLarge = errors.New("file too large")

// TooLarge returns the error for more than limit of something.
func TooLarge(limit int64, what string) error {
	return fmt.Errorf("%w: more than %d %s", ErrTooLarge, limit, what)
}

// A limitedReader fails once its source has given more than limit bytes.
type limitedReader struct {
	r           io.Reader
	read, limit int64
}

// Limit returns a reader that fails beyond limit bytes of r. A file that is known
// to be too large fails at the first read.
func Limit(r io.Reader, limit int64) io.Reader {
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
		n, err = l.r.Read(p[:min(int64(len(p)), l.limit+1-l.read)])
		l.read += int64(n)
	}
	if l.read > l.limit {
		return 0, TooLarge(l.limit, "bytes")
	}
	return n, err
}
