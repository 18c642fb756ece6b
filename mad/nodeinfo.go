package mad

import "github.com/go-infiniband/ib/umad"

//go:generate go run github.com/go-infiniband/ib/internal/cmd/madgen

// NodeInfo identifies a node, and the port by which the request entered it.
//
//mad:attribute class=ClassSubn id=0x0011 size=40
type NodeInfo struct {
	BaseVersion  uint8         `mad:"0,8"`
	ClassVersion uint8         `mad:"8,8"`
	NodeType     umad.NodeType `mad:"16,8"`
	// NumPorts counts the physical ports, so not a switch's port 0.
	NumPorts uint8 `mad:"24,8"`
	// SystemImageGUID is shared by the nodes of one chassis or adapter.
	SystemImageGUID umad.GUID `mad:"32,64"`
	NodeGUID        umad.GUID `mad:"96,64"`
	// PortGUID is that of port LocalPortNum; on a switch, that of port 0.
	PortGUID umad.GUID `mad:"160,64"`
	// PartitionCap is the length of an end port's P_Key table.
	PartitionCap uint16 `mad:"224,16"`
	DeviceID     uint16 `mad:"240,16"`
	Revision     uint32 `mad:"256,32"`
	// LocalPortNum is the port by which the request arrived.
	LocalPortNum uint8 `mad:"288,8"`
	// VendorID is the maker's OUI.
	VendorID uint32 `mad:"296,24"`
}

// HasMlnxExtPortInfo reports whether the node is a model known to answer
// [MlnxExtPortInfo]: those from SwitchX to Quantum and from ConnectX-3 to
// ConnectX-6. No capability bit says so.
func (n *NodeInfo) HasMlnxExtPortInfo() bool {
	const bull = 0x119f // sells the same chips under ids of its own
	id := n.DeviceID
	switch id {
	case 0xa2d2, 0xc738, 0xc739, 0xc73a, 0xc73b, 0xc839, 0xcb20, 0xcf08, 0xcf09, 0xd2f0:
		return true
	case 0x1b02, 0x1b33, 0x1b40, 0x1b41, 0x1b50, 0x1b60, 0x1b61, 0x1b73, 0x1b83, 0x1b93, 0x1b94, 0x1ba0,
		0x1bb4, 0x1bb5, 0x1bc4, 0x1bc5, 0x1bc6, 0x1bd0, 0x1bd1, 0x1bd2, 0x1bd3, 0x1bd4, 0x1bd5, 0x1bf0:
		return n.VendorID == bull
	}
	return id >= 0x1003 && id <= 0x101b
}

// HasGUID reports whether n was read from the port that guid names. A switch,
// which has one end port, also goes by its node GUID.
func (n *NodeInfo) HasGUID(guid umad.GUID) bool {
	return guid == n.PortGUID || guid == n.NodeGUID && n.NodeType == umad.NodeSwitch
}
