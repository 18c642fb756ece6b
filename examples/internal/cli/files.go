package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/internal/text"
	"github.com/go-infiniband/ib/mad"
)

// ReadFile opens a file, passes it to read, and adds its name to any error. A
// file that starts with a byte-order mark arrives as UTF-8; any other, such as a
// binary cache, arrives as it is.
func ReadFile[T any](name string, read func(io.Reader) (T, error)) (T, error) {
	f, err := os.Open(name)
	if err != nil {
		var zero T
		return zero, err
	}
	defer f.Close()
	value, err := read(textFile{f, decode(f)})
	if err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return value, err
}

// ReadEntries calls add with each line of a list, of at most 128 MiB, that holds
// more than a comment after "#". It stops at the first error, and adds the
// line's number to it.
func ReadEntries(r io.Reader, add func(entry string) error) error {
	return text.ReadEntries(r, 128<<20, func(line text.Line) error { return add(line.Text) })
}

// Tolerate returns err, unless it only lists the doubtful lines of a file that
// gave a result all the same. It then prints them and returns nil.
func (a *App) Tolerate(err error) error {
	if !errors.Is(err, mad.ErrPartial) {
		return err
	}
	a.Warnf("%v", err)
	return nil
}

// doubt is [App.Tolerate] for the file of a flag on which the result rests. It also
// keeps the file's holes, which make the command's result partial.
func (a *App) doubt(flag string, err error) error {
	if partial, ok := errors.AsType[*discover.PartialError](err); ok {
		cause := fmt.Errorf("it has %d holes", len(partial.Holes))
		if len(partial.Holes) == 1 {
			cause = partial.Holes[0]
		}
		a.doubts = append(a.doubts, discover.Hole{What: "the file of " + flag, Err: cause})
	}
	return a.Tolerate(err)
}

// withDoubts makes partial the outcome of a command that has given a result.
func (a *App) withDoubts(err error) error {
	if status := exitStatus(err); status == ExitUsage || status == ExitFailed || len(a.doubts) == 0 {
		return err
	}
	return errors.Join(err, Partial(fmt.Errorf("the result is partial: %s has holes", a.doubts[0].What)))
}

func decode(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// textFS decodes the files of a folder as [ReadFile] does.
type textFS struct{ folder fs.FS }

func (t textFS) Open(name string) (fs.File, error) {
	f, err := t.folder.Open(name)
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err == nil && info.IsDir() {
		return f, nil
	}
	return textFile{f, decode(f)}, nil
}

// A textFile keeps Stat, by which a reader can refuse a huge file at once.
type textFile struct {
	fs.File
	text io.Reader
}

func (f textFile) Read(p []byte) (int, error) { return f.text.Read(p) }
