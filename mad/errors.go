package mad

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-infiniband/ib/umad"
)

// The causes that an [OpError] matches, beside a [Status], a context's error,
// [umad.ErrDeviceGone] and the errors of the operating system.
var (
	// ErrTimeout means that every attempt went unanswered.
	ErrTimeout = errors.New("no reply")
	// ErrBadRequest means that nothing was sent, because a request or one of its
	// values is not valid. The clients of every class refuse with it.
	ErrBadRequest = errors.New("bad request")
	// ErrBadReply means that the answer was malformed, or not to the question.
	ErrBadReply = errors.New("bad reply")
	// ErrOutcomeUnknown accompanies another cause when a request that changes
	// its receiver may have been carried out all the same.
	ErrOutcomeUnknown = errors.New("the change may or may not have been made")
	// ErrNoSM means that the local port knows no subnet manager, or that the one
	// it names does not even give its ClassPortInfo. That is asked, with the
	// [Config]'s timeout, after a request to [ToSM] in [ClassSA] has timed out or
	// met [StatusUnsupportedAttribute].
	ErrNoSM = errors.New("no subnet manager")
	// ErrNoPath means that the subnet administrator knows no way to a port.
	ErrNoPath = errors.New("no port has this address, or none shares a partition with this one in which either is a full member")
	// ErrLocalRefusal means that the local adapter refused an SMP to itself.
	ErrLocalRefusal = errors.New("the local adapter refused the SMP: the M_Key is wrong, the function is restricted, or the firmware has failed")
	// ErrLIDRouted means that an SMP without a direct route was refused, since
	// the pair sends only direct ones. Package smp finds the route.
	ErrLIDRouted = errors.New("this port sends SMPs by direct route only; resolve the address with smp.Client.Resolve")
)

// ErrPartial is matched by every error that comes beside a usable result with
// holes in it, such as a scan that missed some nodes or a table that was cut
// short. The error itself lists what is missing; see [umad.PartialErrorOf].
var ErrPartial = umad.ErrPartial

// An OpError is the failure of one request. Every error from
// [PortPair.Do] and [Batch.Go] has this type.
//
//ib:json errors
type OpError struct {
	Device   string // the local one
	Class    Class
	Method   Method
	Attr     string // the attribute's name
	Modifier uint32
	To       Addr
	Attempts int   // how many MADs were sent
	Err      error // the cause
}

// Error names the device, the method, the attribute, the destination and the cause.
func (e *OpError) Error() string {
	var b strings.Builder
	if e.Device != "" {
		b.WriteString(e.Device + ": ")
	}
	fmt.Fprintf(&b, "%v%v(%s", e.Class, e.Method, e.Attr)
	if e.Modifier != 0 {
		fmt.Fprintf(&b, ", %#x", e.Modifier)
	}
	fmt.Fprintf(&b, ") to %v: %v", e.To.takenBy(e.Class), e.Err)
	if status := Status(0); e.Class == ClassSA && errors.As(e.Err, &status) && status.saText() != "" {
		fmt.Fprintf(&b, " (%s)", status.saText())
	}
	if e.Attempts > 1 {
		fmt.Fprintf(&b, " (%d attempts)", e.Attempts)
	}
	return b.String()
}

// Unwrap returns the cause.
func (e *OpError) Unwrap() error { return e.Err }

// Timeout reports whether the cause is [ErrTimeout].
func (e *OpError) Timeout() bool { return errors.Is(e.Err, ErrTimeout) }
