package ibsim

import (
	"encoding/binary"
	"fmt"
	"net"

	"github.com/go-infiniband/ib/internal/wire"
	"github.com/go-infiniband/ib/umad"
)

var be, native = binary.BigEndian, binary.NativeEndian

// socketAddr returns an address in the abstract namespace. ibsim counts a
// closing NUL as part of every name.
func socketAddr(base, role string, number uint32) *net.UnixAddr {
	return &net.UnixAddr{Net: "unixgram", Name: fmt.Sprintf("@%s:%s%d\x00", base, role, number)}
}

func controlAddr(base string) *net.UnixAddr {
	return &net.UnixAddr{Net: "unixgram", Name: "@" + base + ":ctl\x00"}
}

// checkName refuses a name whose longest socket address would not fit.
func checkName(name string) error {
	const longest = 80
	if name == "" || len(name) > longest {
		return fmt.Errorf("ibsim: a socket name has 1 to %d bytes, not %d", longest, len(name))
	}
	return nil
}

// A controlKind is the type of a control message.
type controlKind uint32

const (
	ctlRefused controlKind = iota // in a reply: the request failed
	ctlConnect
	ctlDisconnect
	ctlPort
	ctlVendor
	ctlGID
	ctlGUID
	ctlNodeInfo
	ctlPortInfo
	ctlSetIsSM
	ctlPKeys
)

// The control messages of the extension, with which a client receives requests.
const (
	ctlRegister   controlKind = 0x100 + iota // marshalAgent's payload; the reply holds the agent's id
	ctlUnregister                            // that id
)

// marshalAgent lays out the class, its version and the RMPP flag, then the OUI
// at 4 and one bit for each method at 8.
func marshalAgent(a umad.Agent) payload {
	p := payload{0: a.Class, 1: a.ClassVersion}
	if a.RMPP {
		p[2] = 1
	}
	native.PutUint32(p[4:], a.OUI)
	for _, method := range a.Methods {
		p[8+method/8] |= 1 << (method % 8)
	}
	return p
}

func parseAgent(p payload) umad.Agent {
	a := umad.Agent{QP: wire.QP(p[0]), Class: p[0], ClassVersion: p[1], RMPP: p[2] != 0, OUI: native.Uint32(p[4:])}
	for method := range uint8(128) {
		if p[8+method/8]&(1<<(method%8)) != 0 {
			a.Methods = append(a.Methods, method)
		}
	}
	return a
}

const (
	controlSize  = 80
	controlMagic = 0xdeadbeef
	payloadSize  = 64
)

type payload [payloadSize]byte

// A control is a request or reply on the control socket.
type control struct {
	slot uint32
	kind controlKind
	data payload
}

func (c *control) marshal() []byte {
	b := make([]byte, 0, controlSize)
	for _, word := range [...]uint32{controlMagic, c.slot, uint32(c.kind), payloadSize} {
		b = native.AppendUint32(b, word)
	}
	return append(b, c.data[:]...)
}

func parseControl(b []byte) (c control, ok bool) {
	if len(b) != controlSize || native.Uint32(b) != controlMagic {
		return c, false
	}
	return control{slot: native.Uint32(b[4:]), kind: controlKind(native.Uint32(b[8:])), data: payload(b[16:])}, true
}

// Offsets in the payload of ctlConnect.
const (
	connectKey  = 0 // the client's key; in the reply, its slot
	connectIsSM = 8
	connectNode = 12
	nodeIDSize  = 32

	// ibsim leaves the remaining bytes alone. A Client puts extensionOffer
	// there, and a Server answers with extensionAccept and the port GUID. The
	// two then exchange whole RMPP messages, and ctlRegister.
	connectExtension = 48
	connectPortGUID  = 52
	extensionOffer   = 0x676f3f31
	extensionAccept  = 0x676f2131
)

// Offsets in the reply to ctlVendor.
const (
	vendorID       = 0
	vendorDevice   = 4
	vendorRevision = 8
	vendorFirmware = 16
)

const (
	packetSize = 32 + umad.MADSize
	batchSize  = 64
	// statusDropped is Linux's ETIMEDOUT.
	statusDropped = 110
	// maxMessage bounds an RMPP message, well above a 48,000-node table.
	maxMessage = 256 << 20
)

// A packet is one datagram on a data socket.
type packet [packetSize]byte

func (p *packet) destLID() umad.LID   { return umad.LID(be.Uint16(p[0:])) }
func (p *packet) sourceLID() umad.LID { return umad.LID(be.Uint16(p[4:])) }
func (p *packet) destQP() uint32      { return be.Uint32(p[8:]) }
func (p *packet) sourceQP() uint32    { return be.Uint32(p[12:]) }
func (p *packet) dropped() bool       { return be.Uint32(p[16:]) != 0 }
func (p *packet) mad() []byte         { return p[32:] }

// length returns how many bytes of the MAD count. With the extension it can
// exceed one MAD, and the following packets then hold the rest.
func (p *packet) length() uint64 { return be.Uint64(p[24:]) }

func (p *packet) setDropped()     { be.PutUint32(p[16:], statusDropped) }
func (p *packet) setLength(n int) { be.PutUint64(p[24:], uint64(n)) }

// fill overwrites the whole packet with as much of message as fits.
func (p *packet) fill(to, from umad.Address, message []byte) {
	clear(p[:32])
	be.PutUint16(p[0:], uint16(to.LID))
	be.PutUint16(p[4:], uint16(from.LID))
	be.PutUint32(p[8:], to.QP)
	be.PutUint32(p[12:], from.QP)
	n := copy(p.mad(), message)
	clear(p.mad()[n:])
	p.setLength(n)
}

// writeRest sends what follows the first MAD of a long message.
func writeRest(out *batch, message []byte) error {
	for rest := message[umad.MADSize:]; len(rest) > 0; {
		n := 0
		for ; n < batchSize && len(rest) > 0; n++ {
			out.packets[n].fill(umad.Address{}, umad.Address{}, rest)
			rest = rest[min(len(rest), umad.MADSize):]
		}
		if _, err := out.write(n); err != nil {
			return err
		}
	}
	return nil
}

// An assembler finds the messages in a stream of packets.
type assembler struct {
	extended bool
	first    packet
	message  []byte
	missing  int
}

// add returns the first packet of a message that p completes, or nil. If the
// message is longer than one MAD, it returns the whole of it too.
func (a *assembler) add(p *packet) (first *packet, long []byte) {
	if a.missing == 0 {
		length := p.length()
		if !a.extended || length <= umad.MADSize || length > maxMessage {
			return p, nil
		}
		a.first, a.missing = *p, int(length)
	}
	part := p.mad()[:min(a.missing, umad.MADSize)]
	a.message = append(a.message, part...)
	if a.missing -= len(part); a.missing > 0 {
		return nil, nil
	}
	long, a.message = a.message, nil
	return &a.first, long
}
