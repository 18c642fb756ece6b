package mad

import "github.com/go-infiniband/ib/umad"

// NoPort is the entry of a LID that a switch does not forward.
const NoPort uint8 = 255

// LinearForwardingTable is one block of a switch's unicast routes. The attribute
// modifier is the block number, LID/64.
//
//mad:attribute class=ClassSubn id=0x0019 size=64
type LinearForwardingTable struct {
	// Ports holds the output port for each LID of the block, or [NoPort].
	Ports [64]uint8 `mad:"0,8,64"`
}

// MulticastForwardingTable is one block of a switch's multicast routes, for 16
// of its ports. The attribute modifier has the position, port/16, in its top 4
// bits, and the block number, (LID-0xc000)/32, in its low 9.
//
//mad:attribute class=ClassSubn id=0x001b size=64
type MulticastForwardingTable struct {
	// PortMasks has, for each LID of the block, bit n set for port 16×position+n.
	PortMasks [32]uint16 `mad:"0,16,32"`
}

// SwitchPortStateTable is the logical states of 128 ports of a switch that has
// [Cap2SwitchPortStateTable]. The attribute modifier is the block number, port/128.
//
//mad:attribute class=ClassSubn id=0x0034 size=64
type SwitchPortStateTable struct {
	States [128]umad.PortState `mad:"0,4,128"`
}

// PKeyTable is one block of a port's partition keys. The attribute modifier has
// the block number in its low 16 bits and, on a switch, the port in its high 16.
//
//mad:attribute class=ClassSubn id=0x0016 size=64
type PKeyTable struct {
	PKeys [32]umad.PKey `mad:"0,16,32"`
}

// GUIDInfo is one block of a port's GUIDs. The attribute modifier is the block number.
//
//mad:attribute class=ClassSubn id=0x0014 size=64
type GUIDInfo struct {
	GUIDs [8]umad.GUID `mad:"0,64,8"`
}

// SLToVLTable gives the virtual lane of each service level. On a switch the
// attribute modifier is the input port times 256 plus the output port.
//
//mad:attribute class=ClassSubn id=0x0017 size=8
type SLToVLTable struct {
	VLs [16]uint8 `mad:"0,4,16"`
}

// VLArbitrationTable is one block of a port's arbitration tables. The attribute
// modifier has the port in its low 16 bits and the block in its high 16: 1 and 2
// for low priority, 3 and 4 for high.
//
//mad:attribute class=ClassSubn id=0x0018 size=64
type VLArbitrationTable struct {
	Entries [32]VLWeight `mad:"0,16,32"`
}

// A VLWeight is one turn in a [VLArbitrationTable].
//
//mad:layout size=2
type VLWeight struct {
	VL uint8 `mad:"4,4"`
	// Weight is how much the lane may send in its turn, in units of 64 bytes.
	Weight uint8 `mad:"8,8"`
}
