package trap

import (
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// PortUp says that the subnet manager can now reach an end port. The planes
// of a host count as one port.
//
//mad:layout size=54
type PortUp struct {
	GID umad.GID `mad:"48,128"`
}

// PortDown says that the subnet manager can no longer reach an end port. The
// loss of one plane of a host, or of a link between switches, gives only a
// [LinkStateChange].
//
//mad:layout size=54
type PortDown struct {
	GID umad.GID `mad:"48,128"`
}

// GroupCreated says that a multicast group was created.
//
//mad:layout size=54
type GroupCreated struct {
	MGID umad.GID `mad:"48,128"`
}

// GroupDeleted says that a multicast group was deleted.
//
//mad:layout size=54
type GroupDeleted struct {
	MGID umad.GID `mad:"48,128"`
}

// LinkStateChange says that some port of a switch went up or down.
//
//mad:layout size=54
type LinkStateChange struct {
	LID umad.LID `mad:"0,16"` // the switch's
}

// LinkIntegrity says that a port's physical errors reached its threshold.
//
//mad:layout size=54
type LinkIntegrity struct {
	LID  umad.LID `mad:"16,16"`
	Port uint8    `mad:"32,8"`
}

// BufferOverrun says that a port's receive overruns reached its threshold.
//
//mad:layout size=54
type BufferOverrun struct {
	LID  umad.LID `mad:"16,16"`
	Port uint8    `mad:"32,8"`
}

// FlowControlTimeout says that a switch port's flow control updates stopped.
//
//mad:layout size=54
type FlowControlTimeout struct {
	LID  umad.LID `mad:"16,16"`
	Port uint8    `mad:"32,8"`
}

// LocalChange says that a port's capabilities or other settings changed
// without the subnet manager's doing.
//
//mad:layout size=54
type LocalChange struct {
	LID umad.LID `mad:"16,16"`
	// OtherLocalChanges says that the fields ending in Changed count.
	OtherLocalChanges       bool                `mad:"47,1"`
	CapabilityMask          umad.CapabilityMask `mad:"48,32"`
	CapabilityMask2Changed  bool                `mad:"90,1"`
	HierarchyInfoChanged    bool                `mad:"91,1"`
	SMPriorityChanged       bool                `mad:"92,1"`
	LinkSpeedEnabledChanged bool                `mad:"93,1"`
	LinkWidthEnabledChanged bool                `mad:"94,1"`
	NodeDescriptionChanged  bool                `mad:"95,1"`
	CapabilityMask2         mad.CapabilityMask2 `mad:"96,16"`
}

// SystemImageGUIDChange says that a node has a new system image GUID.
//
//mad:layout size=54
type SystemImageGUIDChange struct {
	LID             umad.LID  `mad:"16,16"`
	SystemImageGUID umad.GUID `mad:"48,64"`
}

// BadMKey says that a port refused an SMP for its M_Key.
//
//mad:layout size=54
type BadMKey struct {
	// LID is the SMP's source.
	LID      umad.LID   `mad:"16,16"`
	DRSLID   umad.LID   `mad:"32,16"`
	Method   mad.Method `mad:"48,8"`
	AttrID   mad.AttrID `mad:"64,16"`
	Modifier uint32     `mad:"80,32"`
	MKey     mad.Key    `mad:"112,64"`
	// Directed says that the SMP came by direct route, which the rest describes.
	Directed      bool      `mad:"184,1"`
	PathTruncated bool      `mad:"185,1"`
	HopCount      uint8     `mad:"186,6"`
	ReturnPath    [30]uint8 `mad:"192,240"`
}

// BadPKey says that a port dropped a packet for its P_Key.
//
//mad:layout size=54
type BadPKey struct {
	// SLID and DLID are the packet's source and destination.
	SLID     umad.LID `mad:"16,16"`
	DLID     umad.LID `mad:"32,16"`
	Key      uint32   `mad:"48,32"` // the P_Key in the packet
	SL       uint8    `mad:"80,4"`
	SourceQP uint32   `mad:"88,24"`
	DestQP   uint32   `mad:"120,24"`
	// SGID and DGID are zero unless the packet had a global route header.
	SGID umad.GID `mad:"144,128"`
	DGID umad.GID `mad:"272,128"`
}

// BadQKey says that a port dropped a packet for its Q_Key.
//
//mad:layout size=54
type BadQKey struct {
	// SLID and DLID are the packet's source and destination.
	SLID     umad.LID `mad:"16,16"`
	DLID     umad.LID `mad:"32,16"`
	Key      uint32   `mad:"48,32"` // the Q_Key in the packet
	SL       uint8    `mad:"80,4"`
	SourceQP uint32   `mad:"88,24"`
	DestQP   uint32   `mad:"120,24"`
	// SGID and DGID are zero unless the packet had a global route header.
	SGID umad.GID `mad:"144,128"`
	DGID umad.GID `mad:"272,128"`
}
