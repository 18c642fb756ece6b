package kernelrig

import (
	"errors"
	"io/fs"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// A driverFile is an open /dev/ibrig, and so one adapter of the guest.
type driverFile struct {
	file *os.File
	done chan struct{}

	mu  sync.Mutex
	err error // the first failure of the rig itself
}

func openDriver() (*driverFile, error) {
	f, err := os.OpenFile(driverPath, os.O_RDWR|unix.O_NONBLOCK, 0)
	return &driverFile{file: f, done: make(chan struct{})}, err
}

// serve passes each frame from the kernel to handle until the file is closed.
func (d *driverFile) serve(handle func(*frame)) {
	defer close(d.done)
	frames := make([]frame, 64)
	for {
		n, err := d.file.Read(frameBytes(frames))
		if err != nil {
			d.record(err)
			return
		}
		for i := range n / frameSize {
			handle(&frames[i])
		}
	}
}

func (d *driverFile) send(f frame) { d.record(d.write(f)) }

// write takes no lock on the file, since the kernel makes calls, which need
// writes of their own, from inside the write that creates the device.
func (d *driverFile) write(f frame) error {
	raw, err := d.file.SyscallConn()
	if err != nil {
		return err
	}
	if raw.Control(func(fd uintptr) { _, err = unix.Write(int(fd), frameBytes([]frame{f})) }) != nil {
		return fs.ErrClosed
	}
	return err
}

func (d *driverFile) record(err error) {
	if err == nil || errors.Is(err, fs.ErrClosed) {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.err == nil {
		d.err = err
	}
}

// close removes the adapter's devices, and returns the first failure if any.
func (d *driverFile) close() error {
	d.record(d.file.Close())
	<-d.done
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.err
}
