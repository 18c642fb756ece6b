//go:build !linux

package topofile

import (
	"io/fs"
	"os"
	"path"
)

// openDescriptor opens a name such as /dev/fd/1. It returns nil for any other.
func openDescriptor(name string) (*os.File, error) {
	if path.Dir(name) != "/dev/fd" {
		return nil, nil
	}
	return os.OpenFile(name, os.O_WRONLY|os.O_APPEND, 0)
}

func keepOwner(*os.File, string, fs.FileInfo) error { return nil }
