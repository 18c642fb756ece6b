package umad

import (
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/go-infiniband/ib/internal/text"
)

// A reader reads the values of one sysfs directory and collects their errors.
type reader struct {
	fsys   fs.FS
	dir    string
	absent Absent
}

func (h *Host) reader(dir string) *reader { return &reader{fsys: h.sysfs(), dir: dir} }

// value returns the parsed content of a file, or records why it cannot and
// returns zero.
func value[T any](r *reader, file File, parse func(string) (T, error)) T {
	v, err := readFile(r.fsys, path.Join(r.dir, string(file)), parse)
	if err != nil {
		r.absent.add(file, err)
	}
	return v
}

func readFile[T any](fsys fs.FS, name string, parse func(string) (T, error)) (zero T, _ error) {
	data, err := fs.ReadFile(fsys, name)
	if err != nil {
		return zero, err
	}
	v, err := parse(strings.TrimSuffix(string(data), "\n"))
	if err != nil {
		return zero, &fs.PathError{Op: "parse", Path: name, Err: err}
	}
	return v, nil
}

func verbatim(s string) (string, error) { return s, nil }

func printable(s string) (string, error) { return text.Escape(s), nil }

// number parses "7", "0x7" and the "4: ACTIVE" of an enumeration.
func number[T ~uint8 | ~uint16 | ~uint32 | ~uint64](s string) (T, error) {
	if strings.HasPrefix(s, "N/A") {
		return 0, fmt.Errorf("%w: %q", errNoValue, s)
	}
	digits, _, _ := strings.Cut(s, ":")
	v, ok := text.ParseUint[T](digits)
	if !ok {
		return 0, fmt.Errorf("unexpected value %q", s)
	}
	return v, nil
}
