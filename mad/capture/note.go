package capture

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"syscall"
	"unicode"

	"github.com/go-infiniband/ib/umad"
)

// version is that of the stored form.
const version = 1

// A note is whatever a capture holds beside the MADs that travelled. It is
// stored as JSON, in a block that Wireshark passes over.
type note struct {
	Op op `json:"op"`
	// Time is in nanoseconds since 1970.
	Time int64 `json:"time"`

	// Of opStart.
	Version    int      `json:"version,omitzero"`
	NoFirmware bool     `json:"noFirmware,omitzero"`
	Secrets    []secret `json:"secrets,omitempty"`

	// Name is a path in sysfs, or the name of a device file.
	Name string `json:"name,omitzero"`
	// Conn numbers the files that were opened, from 1.
	Conn uint32 `json:"conn,omitzero"`
	// Envelope, as [envelope.appendTo] writes it, belongs to the packet in Data.
	Envelope []byte `json:"envelope,omitempty"`
	// Data is that packet, or the content of a file.
	Data    []byte       `json:"data,omitempty"`
	Entries []entry      `json:"entries,omitempty"`
	Err     *storedError `json:"error,omitempty"`
}

// An op is what a note tells of.
type op string

const (
	opStart op = "start"
	opEnd   op = "end"

	// These have an outcome that a replay looks up by Name.
	opRead     op = "read"
	opList     op = "list"
	opStat     op = "stat"
	opOpen     op = "open"
	opRegister op = "register"

	opTimeout op = "timeout" // the kernel's notice of one
	opRefused op = "refused" // a packet that was not sent
	opFailed  op = "failed"  // a file of no further use
)

// A storedError is an error's text, and what a program can ask of it.
type storedError struct {
	Text  string   `json:"text"`
	Kinds []string `json:"is,omitempty"`
}

// errorKinds names the errors that a stored one can still match. The names are
// part of the stored form, since the numbers differ between systems.
var errorKinds = [...]struct {
	name string
	err  error
}{
	{"closed", fs.ErrClosed}, {"device-gone", umad.ErrDeviceGone}, {"invalid", fs.ErrInvalid},
	{"not-exist", fs.ErrNotExist}, {"not-recorded", ErrNotRecorded}, {"permission", fs.ErrPermission},
	{"unsupported", errors.ErrUnsupported},
	{"EACCES", syscall.EACCES}, {"EAGAIN", syscall.EAGAIN}, {"EBUSY", syscall.EBUSY}, {"EINVAL", syscall.EINVAL},
	{"EIO", syscall.EIO}, {"ENODEV", syscall.ENODEV}, {"ENOENT", syscall.ENOENT}, {"ENOMEM", syscall.ENOMEM},
	{"ENXIO", syscall.ENXIO}, {"EPERM", syscall.EPERM}, {"EPIPE", syscall.EPIPE},
	{"EPROTONOSUPPORT", syscall.EPROTONOSUPPORT}, {"ETIMEDOUT", syscall.ETIMEDOUT},
}

func storeError(err error) *storedError {
	if err == nil {
		return nil
	}
	s := &storedError{Text: err.Error()}
	for _, kind := range errorKinds {
		if errors.Is(err, kind.err) {
			s.Kinds = append(s.Kinds, kind.name)
		}
	}
	return s
}

// asError returns nil for nil.
func (s *storedError) asError() error {
	if s == nil {
		return nil
	}
	// The file may be a stranger's, and the text goes to a terminal.
	e := &replayedError{text: strings.Map(printable, s.Text)}
	for _, kind := range errorKinds {
		if slices.Contains(s.Kinds, kind.name) {
			e.kinds = append(e.kinds, kind.err)
		}
	}
	return e
}

func printable(r rune) rune {
	if unicode.IsPrint(r) {
		return r
	}
	return ' '
}

type replayedError struct {
	text  string
	kinds []error
}

func (e *replayedError) Error() string        { return e.text }
func (e *replayedError) Is(target error) bool { return slices.Contains(e.kinds, target) }
