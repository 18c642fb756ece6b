package umad

import (
	"errors"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// closePatience is the longest wait for the kernel to close a file. It first
// finishes the port's pending work, which can be a delivery to another file that
// hung firmware has locked, even in another process.
const closePatience = 250 * time.Millisecond

// A deviceFile is the descriptor of a umad device, and the rules for using it.
//
// The kernel runs an SMP of no hops in the firmware, inside the write and with
// the file locked. Every other call on the file, poll included, then sleeps for
// as long as the firmware hangs, and nothing can interrupt it. So:
//
//   - The file is no [os.File]. The runtime's poller would sleep in it too, at
//     times with the world stopped.
//   - Callers wait for their turn here, where close can wake them.
//   - Polling and closing are left to goroutines that nobody has to wait for.
type deviceFile struct {
	fd   int
	wake int // an eventfd that ends the poll

	turn  chan struct{} // holds a token while fd is in use, and for good once it is released
	polls sync.WaitGroup
	ready chan error // the result of a poll

	// A caller sets mayHang before it looks at closed, and close does the
	// reverse, so at least one of them sees the other.
	mayHang, closed atomic.Bool
	closing         chan struct{}
}

func openDeviceFile(name string) (*deviceFile, error) {
	// O_NONBLOCK keeps a vector from blocking part of the way.
	const flags = unix.O_RDWR | unix.O_NONBLOCK | unix.O_CLOEXEC
	fd, err := unix.Open(name, flags, 0)
	for errors.Is(err, unix.EINTR) {
		fd, err = unix.Open(name, flags, 0)
	}
	if err != nil {
		return nil, err
	}
	wake, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return &deviceFile{
		fd: fd, wake: wake,
		turn: make(chan struct{}, 1), ready: make(chan error, 1), closing: make(chan struct{}),
	}, nil
}

// lock gives the caller the use of fd, unless the file is closed first. mayHang
// says that its calls can wait for firmware.
func (f *deviceFile) lock(mayHang bool) error {
	select {
	case f.turn <- struct{}{}:
	case <-f.closing:
		return fs.ErrClosed
	}
	f.mayHang.Store(mayHang)
	if f.closed.Load() {
		f.unlock()
		return fs.ErrClosed
	}
	return nil
}

func (f *deviceFile) unlock() {
	f.mayHang.Store(false)
	<-f.turn
}

// read calls try with the file locked, and again whenever there may be something
// to read, until it returns anything but EAGAIN. It takes one caller at a time.
func (f *deviceFile) read(try func() error) error {
	for {
		if err := f.lock(false); err != nil {
			return err
		}
		err := try()
		if !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR) {
			f.unlock()
			return err
		}
		f.polls.Go(func() { f.ready <- f.poll() })
		f.unlock()

		select {
		case err := <-f.ready:
			if err != nil {
				return err
			}
		case <-f.closing:
			return fs.ErrClosed
		}
	}
}

// poll waits until the file is readable or closed, or a signal arrives.
func (f *deviceFile) poll() error {
	fds := [...]unix.PollFd{{Fd: int32(f.fd), Events: unix.POLLIN}, {Fd: int32(f.wake), Events: unix.POLLIN}}
	_, err := unix.Ppoll(fds[:], nil, nil)
	switch {
	case errors.Is(err, unix.EINTR):
		return nil
	case fds[0].Revents&unix.POLLERR != 0:
		return unix.EIO // the device has been removed, and this is how a read says so
	}
	return err
}

// close wakes all who wait, and releases the descriptors. If a call in progress
// may hang, they are released when it ends, and close does not wait for that.
func (f *deviceFile) close() error {
	if f.closed.Swap(true) {
		return fs.ErrClosed
	}
	close(f.closing)
	one := [8]byte{1} // any count will do, so byte order does not matter
	_, err := unix.Write(f.wake, one[:])
	released := make(chan error, 1)
	go func() { released <- f.release() }()
	if f.mayHang.Load() {
		return err
	}
	select {
	case releaseErr := <-released:
		return errors.Join(err, releaseErr)
	case <-time.After(closePatience):
		return err
	}
}

// release closes the descriptors once no call is using their numbers.
func (f *deviceFile) release() error {
	f.turn <- struct{}{}
	f.polls.Wait()
	return errors.Join(unix.Close(f.fd), unix.Close(f.wake))
}
