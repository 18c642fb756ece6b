//go:build !linux

package ibsim

import (
	"errors"
	"fmt"
	"net"
	"syscall"
)

// supported reports whether this system has ibsim's abstract sockets. Since it
// does not, nothing else in this file is ever called.
func supported() error {
	return fmt.Errorf("ibsim: abstract Unix sockets exist only on Linux: %w", errors.ErrUnsupported)
}

func connectBound(syscall.RawConn, *net.UnixAddr) error { return supported() }

func offer(syscall.RawConn, *packet) {}

func unread(syscall.RawConn) bool { return false }

type batch struct{ packets [batchSize]packet }

func newBatch(syscall.RawConn) *batch { return new(batch) }

func (*batch) write(int) (int, error) { return 0, supported() }

func (*batch) read(int) (int, error) { return 0, supported() }
