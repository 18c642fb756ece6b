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
