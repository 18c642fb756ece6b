package sa

import (
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// A Record is a row of one of the SA's tables.
type Record interface {
	NodeRecord | PortInfoRecord | SwitchInfoRecord | LinkRecord | SMInfoRecord |
		LFTRecord | MFTRecord | SLToVLRecord | VLArbitrationRecord | PKeyRecord | GUIDInfoRecord |
		PathRecord | MCMemberRecord | ServiceRecord | InformInfoRecord
}

// A NodeRecord describes a node as seen through one end port. A switch has one,
// and an adapter has one for each port.
//
//mad:attribute class=mad.ClassSA id=0x0011 size=108
type NodeRecord struct {
	LID             umad.LID            `mad:"0,16"`
	NodeInfo        mad.NodeInfo        `mad:"32,320"`
	NodeDescription mad.NodeDescription `mad:"352,512"`
}

// A PortInfoRecord describes one port. A query for a CapabilityMask or a
// CapabilityMask2 matches the ports that have at least those capabilities.
//
//mad:attribute class=mad.ClassSA id=0x0012 size=68
type PortInfoRecord struct {
	// EndPortLID is the port's base LID; on a switch, that of port 0.
	EndPortLID umad.LID `mad:"0,16"`
	PortNum    uint8    `mad:"16,8"`
	// Options selects nothing. In a query it may be [KnowsExtendedSpeeds].
	Options  uint8        `mad:"24,8"`
	PortInfo mad.PortInfo `mad:"32,512"`
}

// KnowsExtendedSpeeds is the bit of [PortInfoRecord.Options] that asks for the
// base link speeds as they are. Without it, an SA may show QDR there for a port
// that runs at FDR or above.
const KnowsExtendedSpeeds = 0x80

// A LinkRecord is one direction of a link. The LIDs are those of the end ports.
//
//mad:attribute class=mad.ClassSA id=0x0020 size=6
type LinkRecord struct {
	FromLID  umad.LID `mad:"0,16"`
	FromPort uint8    `mad:"16,8"`
	ToPort   uint8    `mad:"24,8"`
	ToLID    umad.LID `mad:"32,16"`
}

// An SMInfoRecord describes a subnet manager, master or standby.
//
//mad:attribute class=mad.ClassSA id=0x0018 size=28
type SMInfoRecord struct {
	LID    umad.LID   `mad:"0,16"`
	SMInfo mad.SMInfo `mad:"32,192"`
}

// An LFTRecord is a switch's output ports for the 64 LIDs from 64*Block.
//
//mad:attribute class=mad.ClassSA id=0x0015 size=72
type LFTRecord struct {
	LID   umad.LID                  `mad:"0,16"`
	Block uint16                    `mad:"16,16"`
	Table mad.LinearForwardingTable `mad:"64,512"`
}

// An MFTRecord is a switch's port masks for the 32 multicast LIDs from
// 0xc000+32*Block, and the 16 ports from 16*Position.
//
//mad:attribute class=mad.ClassSA id=0x0017 size=72
type MFTRecord struct {
	LID      umad.LID                     `mad:"0,16"`
	Position uint8                        `mad:"16,4"`
	Block    uint16                       `mad:"23,9"`
	Table    mad.MulticastForwardingTable `mad:"64,512"`
}

// An SLToVLRecord maps service levels to virtual lanes between two ports of a
// switch, or at an adapter's port.
//
//mad:attribute class=mad.ClassSA id=0x0013 size=16
type SLToVLRecord struct {
	LID        umad.LID        `mad:"0,16"`
	InputPort  uint8           `mad:"16,8"`
	OutputPort uint8           `mad:"24,8"`
	Table      mad.SLToVLTable `mad:"64,64"`
}

// A VLArbitrationRecord is a block of a port's arbitration tables: 1 and 2 are
// of low priority, 3 and 4 of high.
//
//mad:attribute class=mad.ClassSA id=0x0036 size=72
type VLArbitrationRecord struct {
	LID        umad.LID               `mad:"0,16"`
	OutputPort uint8                  `mad:"16,8"`
	Block      uint8                  `mad:"24,8"`
	Table      mad.VLArbitrationTable `mad:"64,512"`
}

// A PKeyRecord is 32 entries of a port's P_Key table. An SA gives these only to
// a client with its SM_Key.
//
//mad:attribute class=mad.ClassSA id=0x0033 size=72
type PKeyRecord struct {
	LID     umad.LID      `mad:"0,16"`
	Block   uint16        `mad:"16,16"`
	PortNum uint8         `mad:"32,8"`
	Table   mad.PKeyTable `mad:"64,512"`
}

// A GUIDInfoRecord is eight of an end port's GUIDs.
//
//mad:attribute class=mad.ClassSA id=0x0030 size=72
type GUIDInfoRecord struct {
	LID      umad.LID     `mad:"0,16"`
	Block    uint8        `mad:"16,8"`
	GUIDInfo mad.GUIDInfo `mad:"64,512"`
}

// A PathRecord holds what one port needs to send to another. A query names each
// end by LID or by GID; one that names neither asks for all pairs of ports,
// which on a large subnet is more than an SA will give.
//
//mad:attribute class=mad.ClassSA id=0x0035 size=64
type PathRecord struct {
	ServiceID  uint64   `mad:"0,64"`
	DGID       umad.GID `mad:"64,128"`
	SGID       umad.GID `mad:"192,128"`
	DLID       umad.LID `mad:"320,16"`
	SLID       umad.LID `mad:"336,16"`
	RawTraffic bool     `mad:"352,1"`
	FlowLabel  uint32   `mad:"356,20"`
	HopLimit   uint8    `mad:"376,8"`
	TClass     uint8    `mad:"384,8"`
	Reversible bool     `mad:"392,1"`
	// NumbPath is, in a query, the most paths wanted for each pair of ports.
	NumbPath               uint8     `mad:"393,7"`
	PKey                   umad.PKey `mad:"400,16"`
	QoSClass               uint16    `mad:"416,12"`
	SL                     uint8     `mad:"428,4"`
	MTUSelector            Selector  `mad:"432,2"`
	MTU                    mad.MTU   `mad:"434,6"`
	RateSelector           Selector  `mad:"440,2"`
	Rate                   Rate      `mad:"442,6"`
	PacketLifeTimeSelector Selector  `mad:"448,2"`
	// PacketLifeTime is n in a lifetime of 4.096 µs × 2ⁿ.
	PacketLifeTime uint8 `mad:"450,6"`
	// Preference ranks the paths between two ports; 0 is best.
	Preference uint8 `mad:"456,8"`
}

// An MCMemberRecord is a port's membership of a multicast group, with the
// group's parameters. To a client without its SM_Key an SA shows one record for
// each group, with PortGID and JoinState zero.
//
//mad:attribute class=mad.ClassSA id=0x0038 size=52
type MCMemberRecord struct {
	MGID                   umad.GID  `mad:"0,128"`
	PortGID                umad.GID  `mad:"128,128"`
	QKey                   uint32    `mad:"256,32"`
	MLID                   umad.LID  `mad:"288,16"`
	MTUSelector            Selector  `mad:"304,2"`
	MTU                    mad.MTU   `mad:"306,6"`
	TClass                 uint8     `mad:"312,8"`
	PKey                   umad.PKey `mad:"320,16"`
	RateSelector           Selector  `mad:"336,2"`
	Rate                   Rate      `mad:"338,6"`
	PacketLifeTimeSelector Selector  `mad:"344,2"`
	PacketLifeTime         uint8     `mad:"346,6"`
	SL                     uint8     `mad:"352,4"`
	FlowLabel              uint32    `mad:"356,20"`
	HopLimit               uint8     `mad:"376,8"`
	Scope                  uint8     `mad:"384,4"`
	JoinState              JoinState `mad:"388,4"`
	// ProxyJoin says that another port made the join. The specification has it in
	// the top bit of its byte, and OpenSM on a little-endian machine in the
	// bottom one. Either is read, and OpenSM's is written.
	ProxyJoin bool `mad:"392,8"`
}

// A ServiceRecord advertises a service at a port.
//
//mad:attribute class=mad.ClassSA id=0x0031 size=176
type ServiceRecord struct {
	ServiceID   uint64    `mad:"0,64"`
	ServiceGID  umad.GID  `mad:"64,128"`
	ServicePKey umad.PKey `mad:"192,16"`
	// ServiceLease is the seconds left, or all ones for ever.
	ServiceLease uint32 `mad:"224,32"`
	// ServiceKey is the upper and the lower half of a 128-bit key.
	ServiceKey [2]mad.Key `mad:"256,64,2"`
	// ServiceName is text of the same form as a node's description.
	ServiceName   mad.NodeDescription `mad:"384,512"`
	ServiceData8  [16]uint8           `mad:"896,8,16"`
	ServiceData16 [8]uint16           `mad:"1024,16,8"`
	ServiceData32 [4]uint32           `mad:"1152,32,4"`
	ServiceData64 [2]uint64           `mad:"1280,64,2"`
}

// An InformInfoRecord is a port's subscription to traps.
//
//mad:attribute class=mad.ClassSA id=0x00f3 size=60
type InformInfoRecord struct {
	SubscriberGID umad.GID `mad:"0,128"`
	// Enum tells one subscriber's records apart.
	Enum       uint16         `mad:"128,16"`
	InformInfo mad.InformInfo `mad:"192,288"`
}
