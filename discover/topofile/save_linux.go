package topofile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// descriptorFolder matches the folders whose entries stand for open files.
var descriptorFolder = regexp.MustCompile(`^/proc/(\d+)(/task/\d+)?/fd$`)

// openDescriptor opens a name such as /proc/self/fd/1 so that writing goes on
// where that descriptor's would. It returns nil for any other name.
func openDescriptor(name string) (*os.File, error) {
	dir, base := filepath.Split(name)
	dir, _ = filepath.EvalSymlinks(dir) // empty after an error
	m := descriptorFolder.FindStringSubmatch(dir)
	if m == nil {
		return nil, nil
	}
	fd, err := strconv.Atoi(base)
	if self, _ := os.Readlink("/proc/self"); err != nil || m[1] != self {
		return os.OpenFile(name, os.O_WRONLY|os.O_APPEND, 0)
	}
	fd, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

// keepOwner gives f the owner, group and access control list of the named file.
func keepOwner(f *os.File, name string, old fs.FileInfo) error {
	fresh, err := f.Stat()
	if err != nil {
		return err
	}
	was, is := old.Sys().(*syscall.Stat_t), fresh.Sys().(*syscall.Stat_t)
	if was.Uid != is.Uid || was.Gid != is.Gid {
		if err := f.Chown(int(was.Uid), int(was.Gid)); err != nil {
			return fmt.Errorf("a new file cannot be given its owner, %d:%d; remove it, or choose another name: %w",
				was.Uid, was.Gid, errors.Unwrap(err))
		}
	}

	const acl, mostBytes = "system.posix_acl_access", 64 << 10
	list := make([]byte, mostBytes)
	n, err := unix.Getxattr(name, acl, list)
	switch {
	case errors.Is(err, unix.ENODATA):
		_ = unix.Fremovexattr(int(f.Fd()), acl) // the folder may have given f one
		return nil
	case errors.Is(err, unix.ENOTSUP):
		return nil
	case err != nil:
		return err
	}
	return unix.Fsetxattr(int(f.Fd()), acl, list[:n], 0)
}
