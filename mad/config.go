package mad

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/go-infiniband/ib/umad"
)

// The defaults of a [Config].
const (
	DefaultTimeout    = time.Second
	DefaultAttempts   = 4
	DefaultSMPWindow  = 32
	DefaultNodeWindow = 2
	DefaultGMPWindow  = 64
)

// The kernel has 512 receive buffers for all the users of a queue pair, and
// drops replies beyond them.
const maxWindow = 256

// maxTimeout replaces longer ones, whose deadlines could overflow.
const maxTimeout = 24 * time.Hour

// A Config says which port [Open] opens and how it sends. The zero value of
// each field selects its default.
type Config struct {
	// Host is the machine whose devices are used. Nil is this one.
	Host *umad.Host
	// Device names either device of a pair. By default the best pair that can
	// be opened is used.
	Device string
	// Port is a port of Device. A port of an SMI device is a plane.
	Port uint8
	// Plane confines a planarized pair to one plane. By default all planes are
	// open, and an address that names none uses the first whose link is up.
	Plane uint8
	// NeedSMI passes over the pairs that cannot send SMPs. Without it such a
	// pair opens, and only its SMPs fail.
	NeedSMI bool

	// Routing says how SMPs travel.
	Routing Routing
	// MKeys gives the M_Key of each SMP. A [Key] serves for a whole fabric.
	MKeys MKeys
	// ClassKeys gives the keys of other classes, such as congestion control and
	// the vendor class 0x0a, for requests that bring none.
	ClassKeys map[Class]KeyTable
	// PKey is the partition of requests other than SMPs. The port's full
	// membership is used if it has one. By default it is the default partition,
	// or for a limited member of that, whichever the path to each port has.
	PKey umad.PKey
	// SMLID is where [ToSM] leads, instead of the subnet manager that the local
	// port knows.
	SMLID umad.LID

	// Timeout is how long a request waits before it is sent again, up to a day. A
	// late reply to an earlier attempt still counts.
	Timeout time.Duration
	// Attempts is how often a request is sent before it fails with [ErrTimeout].
	Attempts int

	// SMPWindow is the most SMPs in flight, over all planes. One that has gone
	// unanswered for an eighth of the timeout stops counting. SMPs have no flow
	// control, so a larger window can make switches drop them, the subnet
	// manager's included.
	SMPWindow int
	// NodeWindow is the most SMPs in flight to one GUID, by whatever routes, or
	// to one address that has none.
	NodeWindow int
	// GMPWindow is the most requests of the other classes in flight. At most 4
	// go to one port. Subnet administration has up to 16 more.
	GMPWindow int

	// Logger receives a debug record for each attempt. Nil logs nothing.
	Logger *slog.Logger
	// Observer, if set, is told of each request as it ends, with the context of its
	// caller and on that goroutine. It also sees the requests that the SDK makes to
	// resolve and confirm an address. It must be safe for concurrent use.
	Observer func(context.Context, Exchange)
}

// withDefaults checks c, which may be nil, and fills in its defaults.
func (c *Config) withDefaults() (Config, error) {
	var out Config
	if c != nil {
		out = *c
	}
	out.Timeout = min(cmp.Or(out.Timeout, DefaultTimeout), maxTimeout)
	out.Attempts = cmp.Or(out.Attempts, DefaultAttempts)
	out.SMPWindow = cmp.Or(out.SMPWindow, DefaultSMPWindow)
	out.NodeWindow = cmp.Or(out.NodeWindow, DefaultNodeWindow)
	out.GMPWindow = cmp.Or(out.GMPWindow, DefaultGMPWindow)
	if out.MKeys == nil {
		out.MKeys = Key(0)
	}
	for class := range out.ClassKeys {
		if class.isSMP() || class.keyOffset() == 0 {
			return out, fmt.Errorf("class %#02x takes no key from ClassKeys", class.ID())
		}
	}
	windows := []int{out.SMPWindow, out.NodeWindow, out.GMPWindow}
	switch {
	case out.Timeout < 0 || out.Attempts < 0:
		return out, errors.New("the timeout and the number of attempts must not be negative")
	case slices.Min(windows) < 0 || slices.Max(windows) > maxWindow:
		return out, fmt.Errorf("a window must be between 1 and %d", maxWindow)
	case out.Routing > RoutingLID:
		return out, fmt.Errorf("invalid routing %v", out.Routing)
	}
	return out, nil
}

// patience returns how long a request waits in all.
func (c *Config) patience() time.Duration { return patience(c.Timeout, c.Attempts) }

func patience(timeout time.Duration, attempts int) time.Duration {
	return timeout * min(time.Duration(attempts), maxTimeout/timeout)
}

// A KeyTable holds the keys of one class, for [Config.ClassKeys].
type KeyTable struct {
	// Ports holds keys by port GUID. If it has any, a request to a bare LID first
	// asks the subnet administrator whose LID that is.
	Ports map[umad.GUID]Key
	// Default is the key of every other port.
	Default Key
}

// MKeys gives the M_Key that a node expects. It is called for every SMP,
// perhaps from several goroutines, and must not block.
//
// Unless it is a single [Key], [RoutingAuto] sends every SMP by direct route,
// because a route tells which port will answer before that port is asked.
type MKeys interface {
	// MKey returns the key for an SMP that leaves the local port from.
	MKey(from *umad.Port, to Addr) Key
}

// MKey returns k, so that a Key is the [MKeys] of a fabric with one key.
func (k Key) MKey(*umad.Port, Addr) Key { return k }

// Routing says how an SMP reaches a port that is named by LID or GUID.
type Routing uint8

const (
	// RoutingAuto uses direct routes on a planarized pair or an XDR port, where
	// LID-routed SMPs are not valid, and LID routing elsewhere. A classic port that
	// is cabled to an XDR switch turns to direct routes when a read by LID times out.
	RoutingAuto Routing = iota
	// RoutingDirect always uses direct routes.
	RoutingDirect
	// RoutingLID always uses LID routing.
	RoutingLID
)

// String returns "auto", "direct" or "lid".
func (r Routing) String() string {
	if r > RoutingLID {
		return fmt.Sprintf("unknown(%d)", uint8(r))
	}
	return [...]string{"auto", "direct", "lid"}[r]
}

// MarshalText returns the form of [Routing.String], and refuses an unknown value.
func (r Routing) MarshalText() ([]byte, error) {
	if r > RoutingLID {
		return nil, fmt.Errorf("%d is not a valid mad.Routing", r)
	}
	return []byte(r.String()), nil
}

// UnmarshalText accepts "auto", "direct" or "lid".
func (r *Routing) UnmarshalText(text []byte) error {
	for v := range RoutingLID + 1 {
		if v.String() == string(text) {
			*r = v
			return nil
		}
	}
	return fmt.Errorf("invalid routing %q: want auto, direct or lid", text)
}
