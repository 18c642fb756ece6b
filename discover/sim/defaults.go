package sim

import (
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// This file holds the values that a topology need not give.

const ouiMellanox = 0x0002c9

// The capabilities of recent devices, less the bits that follow from their speeds.
const (
	speedCapabilities                       = umad.CapExtendedSpeeds | umad.CapCapabilityMask2
	adapterCapabilities umad.CapabilityMask = 0xa751e848 &^ speedCapabilities
	switchCapabilities  umad.CapabilityMask = 0xe450c848 &^ speedCapabilities
)

// deviceID returns the model that brought in a speed.
func deviceID(kind umad.NodeType, s speed.Speed) uint16 {
	adapter, sw := uint16(0x1003), uint16(0xc738) // ConnectX-3 and SwitchX
	switch s {
	case speed.EDR:
		adapter, sw = 0x1017, 0xcf08
	case speed.HDR:
		adapter, sw = 0x101b, 0xd2f0
	case speed.NDR:
		adapter, sw = 0x1021, 0xd2f2
	case speed.XDR:
		adapter, sw = 0x1023, 0xd2f4
	}
	if kind == umad.NodeSwitch {
		return sw
	}
	return adapter
}

func defaultPartitionCap(kind umad.NodeType) uint16 {
	if kind == umad.NodeSwitch {
		return 8
	}
	return 128
}

func defaultSwitchInfo() mad.SwitchInfo {
	return mad.SwitchInfo{
		LinearFDBCap: uint16(umad.MaxUnicastLID) + 1, MulticastFDBCap: 4096, MulticastFDBTop: umad.MaxUnicastLID,
		LifeTimeValue: 18, PartitionEnforcementCap: 32,
		InboundEnforcementCap: true, OutboundEnforcementCap: true, FilterRawInboundCap: true, FilterRawOutboundCap: true,
		EnhancedPort0: true,
	}
}

// setDefaultLink gives p the fields of a link that is down.
func (p *Port) setDefaultLink() {
	i := &p.info
	i.PortState, i.PortPhysicalState, i.LinkDownDefaultState = umad.StateDown, umad.PhysPolling, umad.PhysPolling
	i.MTUCap, i.NeighborMTU, i.VLCap, i.OperationalVLs = mad.MTU4096, mad.MTU4096, mad.VLs4, mad.VLs4
	i.VLHighLimit, i.VLArbitrationHighCap, i.VLArbitrationLowCap = 4, 8, 8
	i.LocalPhyErrors, i.OverrunErrors = 8, 8
	if !p.isEnd() {
		i.VLStallCount, i.HOQLife = 7, 16
	}
}

// setDefaultManagement gives an end port the fields that are not its link's.
func (p *Port) setDefaultManagement(fastest speed.Speed) {
	i := &p.info
	i.GIDPrefix, i.SubnetTimeout, i.RespTimeValue = umad.DefaultSubnetPrefix, 18, 16
	i.CapabilityMask, i.GUIDCap = adapterCapabilities, 8
	if p.node.sw != nil {
		i.CapabilityMask, i.GUIDCap = switchCapabilities, 1
	}
	if fastest >= speed.EDR {
		i.CapabilityMask |= umad.CapCapabilityMask2
		i.CapabilityMask2 = mad.Cap2PortInfoExtended
	}
	if fastest >= speed.NDR && p.node.sw != nil {
		i.CapabilityMask2 |= mad.Cap2SwitchPortStateTable
	}
}

// ratesUpTo returns what a port supports whose best is the given rate.
func ratesUpTo(best speed.Rate) speed.Rates {
	widths := speed.WidthsOf(speed.X1, best.Width, min(best.Width, speed.X4))
	if best.Width > speed.X2 && best.Speed >= speed.HDR {
		widths |= speed.WidthsOf(speed.X2)
	}
	return speed.Rates{Widths: widths, Speeds: speed.UpTo(best.Speed)}
}
