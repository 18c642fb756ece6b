package topofile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Save creates or replaces the named file with what write writes. The file
// changes all at once or, after an error or a crash, not at all.
//
// An existing file keeps its permissions and, on Linux, its owner, group and
// access control list, or else is not replaced. A symbolic link keeps pointing
// to it. One that is write-protected is refused with [fs.ErrPermission], even
// for root.
//
// A device or a pipe is written to directly. So is a file that is open already
// and goes by a name such as /dev/stdout, which keeps what it holds.
func Save(name string, write func(io.Writer) error) error {
	if err := save(name, write); err != nil {
		return fmt.Errorf("saving %s: %w", name, err)
	}
	return nil
}

func save(name string, write func(io.Writer) error) error {
	name, stream, err := resolve(name)
	switch {
	case err != nil:
		return err
	case stream != nil:
		return errors.Join(write(stream), stream.Close())
	}
	old, err := os.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return replace(name, nil, write)
	case err != nil:
		return err
	case old.Mode().Perm()&0o222 == 0:
		return fmt.Errorf("the file is write-protected: %w", fs.ErrPermission)
	}
	// A rename asks only the folder for permission, so ask the file too.
	f, err := os.OpenFile(name, os.O_WRONLY, 0)
	if err != nil {
		return errors.Unwrap(err)
	}
	if !old.Mode().IsRegular() {
		return errors.Join(write(f), f.Close())
	}
	if err := f.Close(); err != nil {
		return err
	}
	return replace(name, old, write)
}

// replace writes a temporary file and renames it. Old is nil for a new file.
func replace(name string, old fs.FileInfo, write func(io.Writer) error) error {
	mode := fs.FileMode(0o666)
	if old != nil {
		mode = 0o600 // until it has the old one's
	}
	dir, _ := filepath.Split(name)
	f, err := os.OpenFile(dir+".save-"+rand.Text(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		// The temporary name would only puzzle the reader of the error.
		return errors.Unwrap(err)
	}
	defer func() {
		// Both fail harmlessly after the rename.
		_ = f.Close()
		_ = os.Remove(f.Name())
	}()
	if old != nil {
		if err := errors.Join(keepOwner(f, name, old), f.Chmod(old.Mode().Perm())); err != nil {
			return err
		}
	}
	if err := write(f); err != nil {
		return err
	}
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), name)
}

// resolve follows symbolic links to a file, which need not exist. If they lead
// to an open descriptor instead, it returns a stream to that.
func resolve(name string) (target string, stream *os.File, err error) {
	const mostLinks = 40
	for range mostLinks {
		if stream, err := openDescriptor(name); stream != nil || err != nil {
			return name, stream, err
		}
		next, err := os.Readlink(name)
		if err != nil {
			break
		}
		if dir, _ := filepath.Split(name); !filepath.IsAbs(next) {
			next = dir + next // not Join, which would resolve ".." by name alone
		}
		name = next
	}
	return name, nil, nil
}
