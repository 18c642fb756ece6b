package sim

import (
	"cmp"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

func (r *smpRequest) portInfo() mad.Status {
	p := r.port(r.modifier)
	if p == nil {
		return mad.StatusInvalidValue
	}
	var (
		status mad.Status
		phys   umad.PhysState
		want   mad.PortInfo
	)
	if r.set {
		want.Decode(r.data)
		if p.accepts(&want) {
			p.configure(&want)
			phys = p.command(&want)
		} else {
			status = mad.StatusInvalidValue
		}
	}
	info := p.portInfo()
	info.LocalPortNum = r.at.number
	if phys != 0 {
		info.PortState, info.PortPhysicalState = umad.StateDown, phys
	}
	if r.hideKey {
		info.MKey = 0
	}
	info.Encode(r.blank())
	return status
}

// isEnd reports whether a Set of p's PortInfo writes the fields of an end port.
func (p *Port) isEnd() bool { return p.node.sw == nil || p.number == 0 }

// accepts reports whether all of a Set is valid. If not, none of it applies.
func (p *Port) accepts(want *mad.PortInfo) bool {
	have := &p.info
	switch want.PortState {
	case 0, umad.StateDown:
	case umad.StateArmed, umad.StateActive:
		if have.PortState != want.PortState-1 {
			return false
		}
	default:
		return false
	}
	if p.isEnd() {
		end := &p.end().info
		if want.LID > umad.MaxUnicastLID && want.LID != end.LID ||
			want.MasterSMLID > umad.MaxUnicastLID && want.MasterSMLID != end.MasterSMLID {
			return false
		}
	}
	view := p.speeds()
	return want.PortPhysicalState <= umad.PhysDisabled && want.LinkDownDefaultState <= umad.PhysPolling &&
		(want.NeighborMTU <= have.MTUCap || want.NeighborMTU == have.NeighborMTU) &&
		(want.OperationalVLs <= have.VLCap || want.OperationalVLs == have.OperationalVLs) &&
		canEnable(want.LinkWidthEnabled, have.LinkWidthEnabled, have.LinkWidthSupported, mad.LinkWidthAll) &&
		canEnable(want.LinkSpeedEnabled, have.LinkSpeedEnabled, have.LinkSpeedSupported, mad.LinkSpeedAll) &&
		(!view.HasExt() || want.LinkSpeedExtEnabled == mad.LinkSpeedExtDisabled ||
			canEnable(want.LinkSpeedExtEnabled, have.LinkSpeedExtEnabled, have.LinkSpeedExtSupported, mad.LinkSpeedExtAll)) &&
		(!view.HasExt2() || canEnable(want.LinkSpeedExtEnabled2, have.LinkSpeedExtEnabled2, have.LinkSpeedExtSupported2, 0))
}

func canEnable[T ~uint8](want, have, supported, all T) bool {
	return want == have || want == all || want&^supported == 0
}

// enable applies a field where zero means no change, and all what is supported.
func enable[T ~uint8](have *T, want, supported, all T) {
	if want == all {
		want = supported
	}
	*have = cmp.Or(want, *have)
}

// configure writes the settings of a Set. New rates wait for the link to train.
func (p *Port) configure(want *mad.PortInfo) {
	have := &p.info
	if p.isEnd() {
		copySettableManagement(&p.end().info, want)
	}
	enable(&have.LinkWidthEnabled, want.LinkWidthEnabled, have.LinkWidthSupported, mad.LinkWidthAll)
	enable(&have.LinkSpeedEnabled, want.LinkSpeedEnabled, have.LinkSpeedSupported, mad.LinkSpeedAll)
	if p.speeds().HasExt() {
		enable(&have.LinkSpeedExtEnabled, want.LinkSpeedExtEnabled, have.LinkSpeedExtSupported, mad.LinkSpeedExtAll)
	}
	if p.speeds().HasExt2() {
		have.LinkSpeedExtEnabled2 = cmp.Or(want.LinkSpeedExtEnabled2, have.LinkSpeedExtEnabled2)
	}
	have.LinkDownDefaultState = cmp.Or(want.LinkDownDefaultState, have.LinkDownDefaultState)
	have.NeighborMTU = cmp.Or(want.NeighborMTU, have.NeighborMTU)
	have.OperationalVLs = cmp.Or(want.OperationalVLs, have.OperationalVLs)
	have.VLHighLimit, have.VLStallCount, have.HOQLife = want.VLHighLimit, want.VLStallCount, want.HOQLife
	have.InitTypeReply = want.InitTypeReply
	have.LocalPhyErrors, have.OverrunErrors = want.LocalPhyErrors, want.OverrunErrors
	if !p.isEnd() {
		have.PartitionEnforcementInbound = want.PartitionEnforcementInbound
		have.PartitionEnforcementOutbound = want.PartitionEnforcementOutbound
		have.FilterRawInbound, have.FilterRawOutbound = want.FilterRawInbound, want.FilterRawOutbound
	}
}

// command carries out the state changes of a Set. If they take the link down,
// which waits until the response has left, it returns the physical state to report.
func (p *Port) command(want *mad.PortInfo) umad.PhysState {
	phys := want.PortPhysicalState
	if want.PortState == umad.StateDown && p.info.PortPhysicalState != umad.PhysDisabled {
		phys = cmp.Or(phys, umad.PhysPolling)
	}
	if phys == 0 || p.number == 0 {
		if want.PortState > umad.StateDown {
			p.changeState(want.PortState)
		}
		return 0
	}
	p.node.fab.later(func() {
		p.linkDown()
		p.info.PortPhysicalState = phys
		p.train()
	})
	return phys
}

func (r *smpRequest) portInfoExtended() mad.Status {
	if !r.at.end().info.CapabilityMask2.Has(mad.Cap2PortInfoExtended) {
		return mad.StatusUnsupportedAttribute
	}
	p := r.port(r.modifier)
	if p == nil {
		return mad.StatusInvalidValue
	}
	const fecIsSupported, fireCode, rs, rs544 = 1, 1 << mad.FECFireCode, 1 << mad.FECReedSolomon, 1 << mad.FECReedSolomon544
	info := mad.PortInfoExtended{CapabilityMask: fecIsSupported}
	rate, _ := p.speeds().Active()
	var want mad.PortInfoExtended
	want.Decode(r.data)
	for i, group := range []struct {
		speed              speed.Speed
		modes, want        uint16
		supported, enabled *uint16
	}{
		{speed.FDR, 1 | fireCode, want.FDRFECModeEnabled, &info.FDRFECModeSupported, &info.FDRFECModeEnabled},
		{speed.EDR, 1 | rs, want.EDRFECModeEnabled, &info.EDRFECModeSupported, &info.EDRFECModeEnabled},
		{speed.HDR, rs544, want.HDRFECModeEnabled, &info.HDRFECModeSupported, &info.HDRFECModeEnabled},
		{speed.NDR, rs544, want.NDRFECModeEnabled, &info.NDRFECModeSupported, &info.NDRFECModeEnabled},
	} {
		if !p.speeds().Supported().Speeds.Has(group.speed) {
			continue
		}
		if r.set && group.want&group.modes != 0 {
			p.ownTables().fecDisabled[i] = group.modes &^ group.want
		}
		*group.supported, *group.enabled = group.modes, group.modes
		if p.tables != nil {
			*group.enabled &^= p.tables.fecDisabled[i]
		}
	}
	switch {
	case rate.Speed >= speed.HDR:
		info.FECModeActive = mad.FECReedSolomon544
	case rate.Speed == speed.EDR:
		info.FECModeActive = mad.FECReedSolomon
	}
	info.Encode(r.blank())
	return 0
}

func (r *smpRequest) mlnxExtPortInfo() mad.Status {
	if n := &r.at.node.info; n.VendorID != ouiMellanox && !n.HasMlnxExtPortInfo() {
		return mad.StatusUnsupportedAttribute
	}
	p := r.port(r.modifier)
	if p == nil {
		return mad.StatusInvalidValue
	}
	var status mad.Status
	var want mad.MlnxExtPortInfo
	want.Decode(r.data)
	if r.set && want.StateChangeEnable&1 != 0 {
		if want.LinkSpeedEnabled&^p.mlnx.LinkSpeedSupported != 0 {
			status = mad.StatusInvalidValue
		} else {
			p.mlnx.LinkSpeedEnabled = want.LinkSpeedEnabled
		}
	}
	p.mlnx.Encode(r.blank())
	return status
}

// portStateTable answers for a switch. Ports that it lacks have state 0.
func (r *smpRequest) portStateTable() mad.Status {
	if r.set || !r.at.end().info.CapabilityMask2.Has(mad.Cap2SwitchPortStateTable) {
		return mad.StatusUnsupportedAttribute
	}
	var table mad.SwitchPortStateTable
	first, ports := int(r.modifier&1)*len(table.States), r.at.node.ports
	if first >= len(ports) {
		return mad.StatusInvalidValue
	}
	for i := range min(len(table.States), len(ports)-first) {
		table.States[i] = ports[first+i].info.PortState
	}
	table.Encode(r.blank())
	return 0
}
