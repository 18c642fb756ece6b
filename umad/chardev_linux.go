package umad

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"unsafe"

	"golang.org/x/sys/unix"
)

// maxBatch is the number of packets in one system call.
const maxBatch = 64

// A charDevice is an open /dev/infiniband/umadN.
//
// The kernel treats each element of a vector as a read or write of its own, and
// stops at the first that fails or is short. It reports an error only if that
// is the first element.
type charDevice struct {
	name string
	file *deviceFile

	// The file's lock guards the rest.
	agents map[AgentID]bool
	out    []byte
	outVec [maxBatch][]byte
	in     [maxBatch * frameSize]byte
	inVec  [maxBatch]unix.Iovec
}

func openDevice(name string) (Conn, error) { return openFile(devDir + name) }

func openFile(name string) (Conn, error) {
	f, err := openDeviceFile(name)
	if errors.Is(err, unix.ENXIO) {
		err = fmt.Errorf("%w (%w)", ErrDeviceGone, err)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	d := &charDevice{name: name, file: f, agents: map[AgentID]bool{}}
	for i := range d.inVec {
		d.inVec[i].Base = &d.in[i*frameSize]
		d.inVec[i].SetLen(frameSize)
	}
	return d, nil
}

func (d *charDevice) Register(a Agent) (AgentID, error) {
	const op = "register an agent on"
	if err := d.file.lock(true); err != nil {
		return 0, d.fail(op, err, false)
	}
	defer d.file.unlock()
	req, err := newAgentRequest(a)
	if err == nil {
		err = d.ioctl(ioctlRegister, unsafe.Pointer(req))
	}
	if err != nil {
		return 0, d.fail(op, err, errors.Is(err, unix.EPIPE))
	}
	d.agents[AgentID(req.id)] = true
	return AgentID(req.id), nil
}

func (d *charDevice) Unregister(id AgentID) error {
	const op = "unregister an agent on"
	if err := d.file.lock(true); err != nil {
		return d.fail(op, err, false)
	}
	defer d.file.unlock()
	if err := d.ioctl(ioctlUnregister, unsafe.Pointer(&id)); err != nil {
		return d.fail(op, err, d.agents[id] && errors.Is(err, unix.EINVAL))
	}
	delete(d.agents, id)
	return nil
}

func (d *charDevice) ioctl(request uintptr, arg unsafe.Pointer) error {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(d.file.fd), request, uintptr(arg))
	if errno != 0 {
		return errno
	}
	return nil
}

func (d *charDevice) Send(packets []Packet) (n int, err error) {
	if err := d.file.lock(true); err != nil {
		return 0, d.fail("write", err, false)
	}
	defer d.file.unlock()
	// Writes never wait for room, so they need no poll.
	for n < len(packets) && err == nil {
		var sent int
		sent, err = d.write(packets[n:min(n+maxBatch, len(packets))])
		n += sent
	}
	if err != nil {
		// An unknown agent gives EIO as well.
		return n, d.fail("write", err, errors.Is(err, unix.EIO) && d.agents[packets[n].Agent])
	}
	return n, nil
}

// write sends some of the packets. When it stops short, the next call starts at
// the refused packet and so learns the reason.
func (d *charDevice) write(packets []Packet) (n int, err error) {
	buf, vec := d.out[:0], d.outVec[:len(packets)]
	for i := range packets {
		start := len(buf)
		buf = appendFrame(buf, &packets[i])
		vec[i] = buf[start:]
	}
	if len(buf) <= maxBatch*frameSize { // do not keep an RMPP message's megabytes
		d.out = buf
	}
	defer clear(vec)

	written, err := unix.Writev(d.file.fd, vec)
	if errors.Is(err, unix.EINTR) {
		return 0, nil
	}
	for ; n < len(vec) && written >= len(vec[n]); n++ {
		written -= len(vec[n])
	}
	if n == 0 && err == nil {
		err = io.ErrShortWrite
	}
	return n, err
}

func (d *charDevice) Recv(packets []Packet) (n int, err error) {
	if len(packets) == 0 {
		return 0, d.fail("read", io.ErrShortBuffer, false)
	}
	err = d.file.read(func() (err error) {
		n, err = d.read(packets)
		return err
	})
	if err != nil {
		return 0, d.fail("read", err, errors.Is(err, unix.EIO))
	}
	return n, nil
}

func (d *charDevice) read(packets []Packet) (n int, err error) {
	size, _, errno := unix.Syscall(unix.SYS_READV, uintptr(d.file.fd), uintptr(unsafe.Pointer(&d.inVec)), uintptr(min(len(packets), maxBatch)))
	switch errno {
	case 0:
	case unix.ENOSPC:
		return d.readLong(&packets[0])
	default:
		return 0, errno
	}
	for rest := d.in[:size]; len(rest) >= headerSize; n++ {
		frame := rest[:min(len(rest), frameSize)]
		data := append(packets[n].Data[:0], frame[headerSize:]...)
		packets[n] = decodeHeader(frame)
		packets[n].Data = data
		rest = rest[len(frame):]
	}
	if n == 0 {
		return 0, io.ErrUnexpectedEOF
	}
	return n, nil
}

// readLong reads the RMPP message that did not fit. The kernel has filled in
// its header, and put it back at the front of the queue.
func (d *charDevice) readLong(p *Packet) (int, error) {
	frame := p.Data[:cap(p.Data)]
	if need := frameLength(d.in[:]); len(frame) < need {
		frame = make([]byte, need)
	}
	size, err := unix.Read(d.file.fd, frame)
	if err != nil {
		return 0, err
	}
	*p = decodeHeader(frame)
	p.Data = frame[:copy(frame, frame[headerSize:size])]
	return 1, nil
}

func (d *charDevice) Close() error {
	if err := d.file.close(); err != nil {
		return &fs.PathError{Op: "close", Path: d.name, Err: err}
	}
	return nil
}

// fail wraps the error of an operation. gone says that it means a removed device.
func (d *charDevice) fail(op string, err error, gone bool) error {
	if d.file.closed.Load() {
		err = fs.ErrClosed
	} else if gone {
		err = fmt.Errorf("%w (%w)", ErrDeviceGone, err)
	}
	return &fs.PathError{Op: op, Path: d.name, Err: err}
}
