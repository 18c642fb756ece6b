package ibsim

import (
	"errors"
	"net"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// supported reports whether this system has ibsim's abstract sockets.
func supported() error { return nil }

// connectBound connects a socket that is already bound, which net cannot do.
func connectBound(raw syscall.RawConn, peer *net.UnixAddr) error {
	var failed error
	err := raw.Control(func(fd uintptr) { failed = unix.Connect(int(fd), &unix.SockaddrUnix{Name: peer.Name}) })
	return errors.Join(err, os.NewSyscallError("connect", failed))
}

// offer sends a packet if that takes no waiting, and loses it otherwise.
func offer(raw syscall.RawConn, p *packet) {
	_ = raw.Control(func(fd uintptr) { _, _ = unix.Write(int(fd), p[:]) })
}

// unread reports whether the peer has yet to read something that a socket has sent.
func unread(raw syscall.RawConn) (waiting bool) {
	_ = raw.Control(func(fd uintptr) {
		n, err := unix.IoctlGetInt(int(fd), unix.SIOCOUTQ)
		waiting = err == nil && n > 0
	})
	return waiting
}

// mmsghdr is the kernel's struct of that name.
type mmsghdr struct {
	header unix.Msghdr
	length uint32
}

// A batch moves up to batchSize packets in one system call, in one direction.
// It waits on the runtime's poller and does not allocate.
type batch struct {
	packets [batchSize]packet

	raw     syscall.RawConn
	headers [batchSize]mmsghdr
	vectors [batchSize]unix.Iovec

	// The arguments and results of call, which is bound once as try.
	try      func(fd uintptr) bool
	trap     uintptr
	from, to int
	moved    int
	errno    syscall.Errno
}

func newBatch(raw syscall.RawConn) *batch {
	b := &batch{raw: raw}
	for i := range b.packets {
		b.vectors[i].Base = &b.packets[i][0]
		b.vectors[i].SetLen(packetSize)
		b.headers[i].header.Iov = &b.vectors[i]
		b.headers[i].header.SetIovlen(1)
	}
	b.try = b.call
	return b
}

func (b *batch) call(fd uintptr) (done bool) {
	for {
		// The socket never blocks, so the scheduler need not hear of the call.
		n, _, errno := unix.RawSyscall6(b.trap, fd, uintptr(unsafe.Pointer(&b.headers[b.from])), uintptr(b.to-b.from), 0, 0, 0)
		if errno != unix.EINTR {
			b.moved, b.errno = int(n), errno
			return errno != unix.EAGAIN
		}
	}
}

// write sends the first n packets and returns how many went out.
func (b *batch) write(n int) (int, error) {
	b.trap = unix.SYS_SENDMMSG
	for b.from, b.to = 0, n; b.from < n; b.from += b.moved {
		if err := b.raw.Write(b.try); err != nil {
			return b.from, err
		}
		if b.errno != 0 {
			return b.from, os.NewSyscallError("sendmmsg", b.errno)
		}
	}
	return n, nil
}

// read waits for datagrams and returns how many packets it stored, which is at
// most limit. Datagrams of another size are discarded, so that may be none.
func (b *batch) read(limit int) (int, error) {
	b.trap, b.from, b.to = unix.SYS_RECVMMSG, 0, min(limit, batchSize)
	if err := b.raw.Read(b.try); err != nil {
		return 0, err
	}
	if b.errno != 0 {
		return 0, os.NewSyscallError("recvmmsg", b.errno)
	}
	n := 0
	for i := range b.moved {
		if h := &b.headers[i]; h.length == packetSize && h.header.Flags&unix.MSG_TRUNC == 0 {
			if n != i {
				b.packets[n] = b.packets[i]
			}
			n++
		}
	}
	return n, nil
}
