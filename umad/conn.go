package umad

import (
	"errors"
	"fmt"
	"time"
)

// MADSize is the length of one management datagram.
const MADSize = 256

// ErrDeviceGone is matched by the errors of a [Conn] whose device has been
// removed. The Conn is of no further use; look the port up again.
var ErrDeviceGone = errors.New("the InfiniBand device has been removed")

// A Conn is one open umad file: the boundary between this module and the
// kernel, or a simulator that keeps the kernel's contract.
//
// One goroutine at a time may call Recv; every other method is safe for
// concurrent use. After Close, every method fails with an error that matches
// [io/fs.ErrClosed]. The kernel's refusals match their [syscall.Errno].
type Conn interface {
	// Register adds an agent. It fails with EPROTONOSUPPORT if the port lacks
	// the agent's queue pair.
	Register(Agent) (AgentID, error)

	// Unregister removes an agent and silently drops its requests in flight.
	Unregister(AgentID) error

	// Send sends packets in order, and keeps no reference to their data. It
	// returns how many it sent; if that is not all, err says why packets[n]
	// was refused. A packet that was sent may still never be answered, nor
	// time out.
	Send(packets []Packet) (n int, err error)

	// Recv waits for at least one packet and returns how many it stored. It
	// reuses the capacity of each packet's Data, and allocates for a message
	// that does not fit. Either n is positive or err is not nil.
	Recv(packets []Packet) (n int, err error)

	// Close releases the file and its agents, and unblocks Recv. It does not
	// wait for another call in progress, nor for hung firmware: the release
	// then follows when they end.
	Close() error
}

// An AgentID names an agent within its [Conn].
type AgentID uint32

// An Agent describes the MADs that one user of a [Conn] sends and receives.
type Agent struct {
	// QP is the local queue pair: 0 for subnet management, 1 for all else.
	QP uint32
	// Class and ClassVersion select the management class.
	Class, ClassVersion uint8
	// OUI selects the vendor within classes 0x30 to 0x4f.
	OUI uint32
	// Methods lists the requests that the agent receives unsolicited. A client
	// lists none: replies to its own requests always arrive.
	Methods []uint8
	// RMPP has the kernel segment and reassemble multi-packet messages.
	RMPP bool
}

// A Packet is one message with its addressing.
//
//ib:format summary summary
type Packet struct {
	// Agent is the sender of an outgoing packet, the receiver of an incoming one.
	Agent AgentID
	// Addr is the destination of an outgoing packet, the source of an incoming
	// one. It can be used as it is to send the answer.
	Addr Address
	// Timeout is how long the kernel waits for the reply to an outgoing
	// request. With none, the reply is dropped.
	Timeout time.Duration
	// Retries is how many more copies the kernel sends, Timeout apart.
	Retries int
	// TimedOut marks an incoming packet as the notice that a request got no
	// reply. Data then starts with the request's 24-byte header.
	TimedOut bool
	// Data is the MAD, or a whole RMPP message: the first segment's headers,
	// then all the data. The kernel replaces the upper half of a request's
	// transaction id.
	Data []byte
}

func (p Packet) summary() string {
	return fmt.Sprintf("{Agent:%d Addr:%+v Timeout:%v Retries:%d TimedOut:%t Data:%d bytes}",
		p.Agent, p.Addr, p.Timeout, p.Retries, p.TimedOut, len(p.Data))
}

// An Address locates the remote end of a [Packet].
type Address struct {
	LID       LID    // PermissiveLID for a direct route
	QP        uint32 // the remote queue pair
	QKey      uint32 // ignored by the kernel on send
	SL        uint8  // service level
	PathBits  uint8  // the low bits of the local LID
	PKeyIndex uint16 // into the local port's P_Key table
	GRH       GRH    // zero within a subnet
}

// A GRH is a global route header. The zero GRH means that a packet has none.
type GRH struct {
	GID          GID // the remote end
	GIDIndex     uint8
	HopLimit     uint8
	TrafficClass uint8
	FlowLabel    uint32
}
