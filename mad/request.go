package mad

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/go-infiniband/ib/internal/wire"
	"github.com/go-infiniband/ib/umad"
)

// A Request is one MAD to send and, for most methods, a reply to wait for.
type Request struct {
	To Addr
	// Method is MethodGet if left zero. A Send or a Trap is complete once sent.
	Method Method
	// Attr is encoded into the request, unless this package defines it and its
	// Get has no payload, as with PortInfo. The reply is decoded into it, except
	// that a table goes only into a [Raw]. After an error it is unchanged.
	Attr     Attribute
	Modifier uint32

	// Class overrides the class of Attr.
	Class Class
	// Key goes into the header, and is refused in a class that has no room for
	// it. Zero leaves the choice to [Config.MKeys] or [Config.ClassKeys].
	Key Key
	// ComponentMask marks the fields of Attr that count, in [ClassSA].
	ComponentMask uint64

	// Timeout and Attempts override those of the [Config]. One timeout must
	// cover the whole of an RMPP transfer.
	//
	// A write, such as a Set or a Delete, is sent once, and waits as long as all
	// the attempts of a read. Unanswered, it fails with [ErrOutcomeUnknown]. Give it
	// more Attempts only if doing it twice is the same as doing it once.
	Timeout  time.Duration
	Attempts int

	// ReadOnly says that the request changes nothing although its Method may, as
	// when a Set carries a question. It is then sent, repeated and failed like a Get.
	ReadOnly bool
}

// writes reports whether r may alter its receiver.
func (r *Request) writes() bool { return r.Method.changes() && !r.ReadOnly }

// A call is a Request on its way. Its batch owns it until it is submitted and
// again once it is delivered; between the two, the engine's lock guards it.
type call struct {
	Request
	spec  Spec
	least int        // the fewest bytes of data that the reply may have
	local *localPort // what was known of the local port when the call began

	batch *Batch
	done  func(error)
	keep  *Message    // receives a copy of the reply
	index int         // in batch.pending, which the batch alone touches
	queue *writeQueue // waits for this call to end

	lane   *lane
	window *window
	dest   *destination
	agent  umad.AgentID
	remote umad.Address
	key    Key // as sent
	// withGRH adds a global route header. That and a key for each port need the
	// destination's GUID, and askedPath says that the SA has been asked for it.
	withGRH, needsGUID, askedPath bool

	msg  Message // the request, then the reply
	buf  [umad.MADSize]byte
	next *call // in a callQueue

	tid          uint32
	sameTID      bool      // the next attempt keeps it
	deadline     time.Time // of the attempt
	slowAt       time.Time // when to set the call aside; zero once that is done
	slow         bool      // it has been set aside
	began, ended time.Time
	resting      bool   // waiting out a busy status
	epoch        uint32 // the window's, when the first attempt was sent
	sent         int
	failures     int // attempts that got no usable reply
	busy         int
	redirects    int
	lost         bool // an attempt timed out
	unsure       bool // an attempt may have been carried out without our knowing
	followed     bool // sent again after the subnet manager moved
	smChecked    bool // it has failed, and whether a subnet manager runs has been asked
	delivered    bool
	abandoned    bool // the batch no longer waits for it
	err          error
}

// describe fills in what c asks for, so that even its refusal can be named, and
// refuses what cannot be sent as given.
func (c *call) describe(cfg *Config) error {
	c.Method = cmp.Or(c.Method, MethodGet)
	if c.writes() && (c.Attempts == 0 || c.Attempts == 1) {
		c.Attempts, c.Timeout = 1, cmp.Or(c.Timeout, cfg.patience())
	}
	c.Timeout = min(cmp.Or(c.Timeout, cfg.Timeout), maxTimeout)
	c.Attempts = cmp.Or(c.Attempts, cfg.Attempts)
	if c.Attr == nil {
		return badRequest("the request has no attribute")
	}
	c.spec = c.Attr.Spec()
	c.Class = cmp.Or(c.Class, c.spec.Class)
	if raw, ok := c.Attr.(*Raw); ok && !c.Method.isTable() {
		c.least = raw.Attr.Size
	} else if !c.Method.isTable() {
		c.least = c.spec.Size
	}
	switch {
	case c.Class == 0:
		return badRequest("the attribute belongs to several classes: set Request.Class")
	case c.Method.IsResponse():
		return badRequest("a response cannot be sent as a request")
	case c.Timeout < 0 || c.Attempts < 0:
		return badRequest("the timeout and the number of attempts must not be negative")
	case !c.To.IsValid():
		return badRequest("the request has no destination")
	case c.To.path.Len() > MaxHops:
		return badRequest("a direct route has at most %d hops", MaxHops)
	case c.To.name >= nameGUID && c.To.name != nameSM && c.To.GUID() == 0:
		return badRequest("no port has the GUID 0")
	case c.To.sl > maxSL:
		return badRequest("service level %d is above %d", c.To.sl, maxSL)
	case c.Key != 0 && c.Class.keyOffset() == 0:
		return badRequest("class %#02x has no room for a key", c.Class.ID())
	case c.ComponentMask != 0 && c.Class.ID() != wire.ClassSA:
		return badRequest("only subnet administration has a component mask")
	}
	if v, ok := c.Attr.(Validator); ok {
		if err := v.Validate(); err != nil {
			return err
		}
	}
	return c.Class.check()
}

const maxSL = 15

func badRequest(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrBadRequest, fmt.Sprintf(format, args...))
}

// newMessage returns a zeroed message of the class, in buf if it fits, with
// room for an attribute. One that needs RMPP is marked for it.
func newMessage(buf []byte, class Class, spec Spec) (Message, error) {
	offset := cmp.Or(spec.Offset, class.DataOffset())
	room := umad.MADSize - offset
	if class.isSMP() {
		room = wire.SMPDataSize
	}
	switch {
	case spec.Size < 0 || offset < HeaderSize || offset > umad.MADSize:
		return nil, badRequest("the attribute has an invalid size or offset (%d, %d)", spec.Size, offset)
	case spec.Size <= room:
		return buf[:umad.MADSize], nil
	case !class.HasRMPP():
		return nil, badRequest("the attribute has %d bytes, and a MAD of its class holds %d", spec.Size, room)
	}
	m := make(Message, offset+spec.Size)
	wire.MarkRMPP(m, 0, 0, 0) // the kernel fills in the rest
	return m, nil
}

// encode builds the request, all but its transaction id.
func (c *call) encode() error {
	m, err := newMessage(c.buf[:], c.Class, c.spec)
	if err != nil {
		return err
	}
	h := Header{
		BaseVersion: wire.BaseVersion, ClassID: c.Class.ID(), ClassVersion: c.Class.Version(),
		Method: c.Method, AttrID: c.spec.ID, Modifier: c.Modifier,
	}
	switch {
	case c.isDirected():
		h.ClassID, h.ClassSpecific = wire.ClassDirected, uint16(c.To.path.Len())
		source := umad.PermissiveLID
		if c.To.route == routeThen {
			source = c.local.LID
		}
		binary.BigEndian.PutUint16(m[wire.DrSLIDOffset:], uint16(source))
		binary.BigEndian.PutUint16(m[wire.DrDLIDOffset:], uint16(umad.PermissiveLID))
		copy(m[wire.PathOffset+1:], c.To.path.hops)
	case c.Class.ID() == wire.ClassSA:
		binary.BigEndian.PutUint64(m[wire.SAMaskOffset:], c.ComponentMask)
	case c.Class.hasOUI():
		binary.BigEndian.PutUint32(m[wire.OUIOffset:], c.Class.OUI())
	}
	h.Encode(m)
	if c.hasPayload() {
		c.Attr.Encode(m.data(c.Class, c.spec.Offset))
	}
	if off := c.Class.keyOffset(); c.key != 0 {
		if m.uint(off, 8) != 0 {
			return badRequest("the attribute lies where the key goes")
		}
		binary.BigEndian.PutUint64(m[off:], uint64(c.key))
	}
	c.msg = m
	return nil
}

// hasPayload reports false for the Gets that the specification leaves empty.
// What is in their attribute is an earlier reply, perhaps with a node's M_Key.
func (c *call) hasPayload() bool {
	switch c.Attr.(type) {
	case *NodeDescription, *NodeInfo, *SwitchInfo, *PortInfo, *PortInfoExtended, *MlnxExtPortInfo, *GUIDInfo, *PKeyTable,
		*SLToVLTable, *VLArbitrationTable, *LinearForwardingTable, *MulticastForwardingTable, *SwitchPortStateTable:
		return c.Method != MethodGet
	}
	return true
}

// mayGetRMPP reports whether the reply to c may come by RMPP. The kernel swallows
// such a reply if it has seen its transaction id before, so each attempt needs its own.
func (c *call) mayGetRMPP() bool {
	return c.Class.HasRMPP() && (c.Class.ID() != wire.ClassSA || c.Method.isTable())
}

// wait returns how long the next attempt waits. One that cannot take the replies
// to those before it makes up for that by waiting, at the last, as long as all.
func (c *call) wait() time.Duration {
	if c.mayGetRMPP() && c.failures == c.Attempts-1 {
		return patience(c.Timeout, c.Attempts)
	}
	return c.Timeout
}

// mayRepeat reports whether c can be sent once more without acting twice.
func (c *call) mayRepeat() bool { return !c.writes() || !c.unsure || c.Attempts > 1 }

func (c *call) isDirected() bool { return c.Class.isSMP() && c.To.route != routeNone }

// check returns the status of a reply, or an error if it does not answer c.
// The kernel has compared only the transaction id and the class.
func (c *call) check(reply Message) (Status, error) {
	h, sent := reply.Header(), c.msg.Header()
	if c.isDirected() {
		h.Status &^= wire.DirectionBit
	}
	switch {
	case h.ClassID != sent.ClassID:
		return 0, fmt.Errorf("%w: it has class %#02x", ErrBadReply, h.ClassID)
	case h.AttrID != sent.AttrID:
		return 0, fmt.Errorf("%w: it holds attribute %#04x", ErrBadReply, uint16(h.AttrID))
	case h.Status != 0:
		return h.Status, nil
	case h.Method != c.Method.Response():
		return 0, fmt.Errorf("%w: its method is %v", ErrBadReply, h.Method)
	case c.Class.isSMP() && h.Modifier != sent.Modifier:
		return 0, fmt.Errorf("%w: its modifier is %#x", ErrBadReply, h.Modifier)
	case len(reply) < cmp.Or(c.spec.Offset, c.Class.DataOffset())+c.least:
		return 0, fmt.Errorf("%w: it has only %d bytes", ErrBadReply, len(reply))
	}
	// The attribute of an abandoned call is the caller's again.
	if checker, ok := c.Attr.(ReplyChecker); ok && !c.abandoned {
		if err := checker.CheckReply(reply.data(c.Class, c.spec.Offset)); err != nil {
			return 0, fmt.Errorf("%w: %w", ErrBadReply, err)
		}
	}
	return 0, nil
}

// decode hands a checked reply to the caller.
func (c *call) decode() {
	if c.Method.isOneWay() {
		return
	}
	raw, isRaw := c.Attr.(*Raw)
	if isRaw || !c.Method.isTable() {
		c.Attr.Decode(c.msg.data(c.Class, c.spec.Offset))
	}
	if isRaw && c.Class.ID() == wire.ClassSA {
		raw.RecordSize = c.msg.RecordSize()
	}
	if c.keep != nil {
		*c.keep = append(Message(nil), c.msg...)
	}
}

// opError describes the failure of c.
func (c *call) opError(cause error) error {
	if c.lane != nil && c.lane.local != nil && errors.Is(cause, ErrTimeout) && c.spec.ID != new(SMInfo).Spec().ID {
		cause = fmt.Errorf("%w from the local adapter: has its firmware hung?", cause) // SMInfo is a program's to answer
	}
	if c.unsure && c.writes() {
		cause = fmt.Errorf("%w; %w", cause, ErrOutcomeUnknown)
	}
	return &OpError{
		Device: c.device(), Class: c.Class, Method: c.Method, Attr: c.attrName(), Modifier: c.Modifier,
		To: c.To, Attempts: c.sent, Err: cause,
	}
}

func (c *call) attrName() string {
	if c.spec.Name == "" {
		return fmt.Sprintf("attribute %#04x", uint16(c.spec.ID))
	}
	return c.spec.Name
}

// device names the local device of c.
func (c *call) device() string {
	if c.lane != nil {
		return c.lane.port.Device
	}
	return c.batch.pp.pair.GSI.Device
}

// A callQueue is a first-in, first-out list of calls.
type callQueue struct {
	head, tail *call
}

func (q *callQueue) push(c *call) {
	c.next = nil
	if q.head == nil {
		q.head = c
	} else {
		q.tail.next = c
	}
	q.tail = c
}

// pop returns nil if q is empty.
func (q *callQueue) pop() *call {
	c := q.head
	if c != nil {
		q.head = c.next
	}
	return c
}
