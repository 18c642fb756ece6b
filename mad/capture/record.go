package capture

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/go-infiniband/ib/umad"
)

// maxBacklog is how many bytes may wait for the writer: about 160,000 MADs.
const maxBacklog = 64 << 20

// A Recorder writes a capture of everything that is done through its [Recorder.Host].
//
// The traffic never waits for the capture, nor fails with it. If a write fails,
// the writer falls 64 MiB behind or the capture reaches [MaxSize], the capture
// ends there and [Recorder.Close] says so.
//
//ib:format opaque
type Recorder struct {
	inner   umad.Host
	blanker blanker
	file    io.Closer     // if the Recorder opened it
	done    chan struct{} // the writer has ended

	mu      sync.Mutex
	work    sync.Cond // there is a backlog, or nothing more will come
	backlog []byte    // whole blocks
	size    int64     // of what the writer has taken
	scratch []byte    // a message whose keys are being blanked
	ifaces  map[string]uint32
	conns   uint32
	sending []*sending
	closed  bool
	err     error // why the capture ended early
}

// Record starts a capture of host, which is this machine if nil, on w.
//
// It blanks the keys of the class headers, and those in the standard attributes
// and in this module's. Give it any attributes of your own that hold a key.
func Record(w io.Writer, host *umad.Host, own ...Attribute) *Recorder {
	secrets := secretsOf(own...)
	r := &Recorder{blanker: newBlanker(secrets), done: make(chan struct{}), ifaces: make(map[string]uint32)}
	if host != nil {
		r.inner = *host
	}
	if r.inner.Sysfs == nil {
		r.inner.Sysfs = os.DirFS("/sys")
	}
	r.work.L = &r.mu
	// editcap and mergecap refuse a file whose second block does not tell the link type.
	r.backlog = appendInterface(appendSection(nil), "unused")
	r.addNote(note{Op: opStart, Version: version, NoFirmware: r.inner.NoFirmware, Secrets: secrets})
	go r.writeLoop(w)
	return r
}

// Create is like [Record] for a file, which only its owner may then read. It
// refuses a file that is not empty, with an error that matches [fs.ErrExist].
func Create(name string, host *umad.Host, own ...Attribute) (*Recorder, error) {
	const private = 0o600
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE, private)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	switch {
	case err != nil, !info.Mode().IsRegular():
	case info.Size() > 0:
		err = fmt.Errorf("%s: %w, and a capture replaces nothing", name, fs.ErrExist)
	default:
		err = f.Chmod(private)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	r := Record(f, host, own...)
	r.file = f
	return r, nil
}

// Host returns the host to use in place of the recorded one. It goes on working,
// unrecorded, after [Recorder.Close].
func (r *Recorder) Host() *umad.Host {
	return &umad.Host{Sysfs: sysfs(r.readSysfs), Open: r.open, NoFirmware: r.inner.NoFirmware}
}

// Close ends the capture, waits until it is written, and closes the file of
// [Create]. An error means that the capture is cut short.
func (r *Recorder) Close() error {
	r.mu.Lock()
	if r.closed {
		r.mu.Unlock()
		return fmt.Errorf("capture: %w", fs.ErrClosed)
	}
	for _, s := range r.sending {
		r.addSent(s, len(s.packets)) // the firmware holds it
	}
	r.addNote(note{Op: opEnd})
	r.closed = true
	r.work.Signal()
	r.mu.Unlock()

	<-r.done
	err := r.err
	if r.file != nil {
		err = errors.Join(err, r.file.Close())
	}
	if err != nil {
		return fmt.Errorf("the capture is cut short: %w", err)
	}
	return nil
}

func (r *Recorder) writeLoop(w io.Writer) {
	defer close(r.done)
	var out []byte
	r.mu.Lock()
	defer r.mu.Unlock()
	for {
		for len(r.backlog) == 0 && r.active() {
			r.work.Wait()
		}
		if len(r.backlog) == 0 {
			return
		}
		out, r.backlog = r.backlog, out[:0]
		r.size += int64(len(out))
		r.mu.Unlock()
		_, err := w.Write(out)
		r.mu.Lock()
		if err != nil {
			r.err, r.backlog = err, nil
		}
	}
}

// The methods from here to note need the lock.

func (r *Recorder) active() bool { return !r.closed && r.err == nil }

// add appends blocks to the backlog, or ends the capture if they do not fit.
func (r *Recorder) add(appendBlocks func([]byte) []byte) {
	if !r.active() {
		return
	}
	longer := appendBlocks(r.backlog)
	switch {
	case len(longer) > maxBacklog:
		r.err = fmt.Errorf("its writer fell %d MiB behind the traffic", maxBacklog>>20)
	case r.size+int64(len(longer)) > MaxSize:
		r.err = errTooLarge
	case r.err == nil:
		r.backlog = longer
	}
	r.work.Signal()
}

func (r *Recorder) addNote(n note) {
	r.add(func(b []byte) []byte {
		n.Time = time.Now().UnixNano()
		text, _ := json.Marshal(n) // it holds only numbers and strings
		if len(text)+blockOverhead > maxBlock {
			r.err = fmt.Errorf("a note of %d bytes is too large", len(text))
		}
		// Spaces, unlike the zeros that pad other blocks, are valid JSON.
		text = append(text, "   "[:-len(text)&3]...)
		return endBlock(append(beginBlock(b, blockNote), text...), len(b))
	})
}

// blanked returns a copy of data without keys, valid until the next call.
func (r *Recorder) blanked(data []byte) []byte {
	r.scratch = append(r.scratch[:0], data...)
	r.blanker.blank(r.scratch)
	return r.scratch
}

func (r *Recorder) note(n note) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.addNote(n)
}

func (r *Recorder) readSysfs(what op, name string) (note, error) {
	n, err := ask(r.inner.Sysfs, what, name)
	n.Err = storeError(err)
	r.note(n)
	return n, err
}

// openByName does what host.Open does, even if that is nil. This machine's devices
// can be opened only by their ports.
func openByName(host *umad.Host, name string) (umad.Conn, error) {
	if host.Open != nil {
		return host.Open(name)
	}
	dir := "class/infiniband_mad/" + name
	device, deviceErr := fs.ReadFile(host.Sysfs, dir+"/ibdev")
	number, numberErr := fs.ReadFile(host.Sysfs, dir+"/port")
	port := umad.Port{Device: strings.TrimSuffix(string(device), "\n"), UMAD: name}
	_, err := fmt.Sscan(string(number), &port.Number)
	if err := cmp.Or(deviceErr, numberErr, err); err != nil {
		return nil, err
	}
	c, err := host.OpenPort(port)
	if cause, ok := errors.AsType[*fs.PathError](err); ok && !errors.Is(err, umad.ErrDeviceGone) {
		return nil, cause // the caller's own OpenPort adds the port and the advice
	}
	return c, err
}

func (r *Recorder) open(name string) (umad.Conn, error) {
	inner, err := openByName(&r.inner, name)
	if err != nil {
		r.note(note{Op: opOpen, Name: name, Err: storeError(err)})
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	iface, known := r.ifaces[name]
	if !known {
		iface = uint32(1 + len(r.ifaces))
		r.ifaces[name] = iface
		r.add(func(b []byte) []byte { return appendInterface(b, name) })
	}
	r.conns++
	r.addNote(note{Op: opOpen, Name: name, Conn: r.conns})
	return &tap{Conn: inner, rec: r, name: name, number: r.conns, iface: iface}, nil
}
