package topofile

import (
	"fmt"
	"strings"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/internal/text"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// databaseGraph is the part of a [database] that becomes the fabric.
type databaseGraph struct {
	graph              discover.Builder
	numNodes, numPorts int

	ports  []*discover.Port              // those with a row in PORTS
	rates  map[*discover.Port]speed.Rate // of the same ports; zero if the row has none
	links  []databaseLink
	planes map[discover.PortID]uint8 // of each switch's port with a row in PORT_HIERARCHY_INFO
	labels map[discover.PortID]string
}

type databaseLink struct {
	line int
	a, b discover.PortID
}

func (d *database) takeNode(r *row) {
	var i mad.NodeInfo
	if !r.has(func() {
		number(r, "NodeGUID", 64, &i.NodeGUID)
		number(r, "NodeType", 8, &i.NodeType)
		number(r, "NumPorts", 8, &i.NumPorts)
	}) {
		r.refuse("it lacks NodeGUID, NodeType or NumPorts")
		return
	}
	ids := r.has(func() {
		number(r, "SystemImageGUID", 64, &i.SystemImageGUID)
		number(r, "VendorID", 24, &i.VendorID)
		number(r, "DeviceID", 16, &i.DeviceID)
	})
	rest := r.has(func() {
		number(r, "BaseVersion", 8, &i.BaseVersion)
		number(r, "ClassVersion", 8, &i.ClassVersion)
		number(r, "PortGUID", 64, &i.PortGUID)
		number(r, "PartitionCap", 16, &i.PartitionCap)
		number(r, "revision", 32, &i.Revision)
		number(r, "LocalPortNum", 8, &i.LocalPortNum)
	})
	n, err := d.graph.AddNode(i)
	if err != nil {
		r.refuse("its GUID is zero or an earlier row's, its type is unknown, or it has no ports")
		return
	}
	n.Known = knownIf(ids, discover.KnownIDs) | knownIf(ids && rest, discover.KnownNodeInfo)
	if description, ok := r.text("NodeDesc"); ok {
		n.SetDescription(strings.Clone(description))
	}
	d.numNodes++
	d.numPorts += int(i.NumPorts) + 1
	if d.numNodes > MaxNodes {
		d.lines.Fail(text.TooLarge(MaxNodes, "nodes"))
	}
	if d.numPorts > MaxPorts {
		d.lines.Fail(text.TooLarge(MaxPorts, "ports"))
	}
}

func (d *database) takeSwitch(r *row) {
	n := d.node(r, "NodeGUID")
	if n == nil {
		return
	}
	if !n.IsSwitch() || n.Known.Has(discover.KnownEnhancedPort0) {
		r.refuse("its node is no switch, or has an earlier row")
		return
	}
	i := n.SwitchInfo
	n.Known |= knownIf(r.flag("ENP0", &i.EnhancedPort0), discover.KnownEnhancedPort0)
	number(r, "LinearFDBCap", 16, &i.LinearFDBCap)
	number(r, "RandomFDBCap", 16, &i.RandomFDBCap)
	number(r, "MCastFDBCap", 16, &i.MulticastFDBCap)
	number(r, "LinearFDBTop", 16, &i.LinearFDBTop)
	number(r, "DefPort", 8, &i.DefaultPort)
	number(r, "DefMCastPriPort", 8, &i.DefaultMulticastPrimaryPort)
	number(r, "DefMCastNotPriPort", 8, &i.DefaultMulticastNotPrimaryPort)
	number(r, "LifeTimeValue", 5, &i.LifeTimeValue)
	r.flag("PortStateChange", &i.PortStateChange)
	number(r, "OptimizedSLVLMapping", 2, &i.OptimizedSLToVLMappingProgramming)
	number(r, "LidsPerPort", 16, &i.LIDsPerPort)
	number(r, "PartEnfCap", 16, &i.PartitionEnforcementCap)
	r.flag("InbEnfCap", &i.InboundEnforcementCap)
	r.flag("OutbEnfCap", &i.OutboundEnforcementCap)
	r.flag("FilterRawInbCap", &i.FilterRawInboundCap)
	r.flag("FilterRawOutbCap", &i.FilterRawOutboundCap)
	number(r, "MCastFDBTop", 16, &i.MulticastFDBTop)
	n.Known |= knownIf(r.absent == 0, discover.KnownSwitchInfo)
}

func (d *database) takePort(r *row) {
	id, ok := d.port(r, "NodeGuid", "PortNum")
	if !ok {
		return
	}
	p := d.addPort(id)
	if _, again := d.rates[p]; again {
		r.refuse("its port has an earlier row")
		return
	}
	if !p.Node.IsSwitch() {
		number(r, "PortGuid", 64, &p.GUID)
	}
	i := &p.Info
	state := r.has(func() {
		number(r, "PortState", 4, &i.PortState)
		number(r, "PortPhyState", 4, &i.PortPhysicalState)
	})
	lid, lmc := number(r, "LID", 16, &i.LID), number(r, "LMC", 3, &i.LMC)
	vlCap := number(r, "VLCap", 4, &i.VLCap)
	rate, hasRate := r.activeRate(p)
	managed, linked := r.has(func() { r.management(i) }), r.has(func() { r.link(p) })
	p.Known = knownIf(state, discover.KnownState) | knownIf(vlCap, discover.KnownVLCap) |
		knownIf(lid, discover.KnownLID) | knownIf(lmc, discover.KnownLMC)

	// A field that means nothing on this port need not be there.
	managed = managed && lid && lmc || !p.IsEndPort()
	linked = linked && vlCap && (hasRate || p.IsDown()) || p.Number == 0
	p.Known |= knownIf(state && managed && linked, discover.KnownPortInfo)
	if d.rates == nil {
		d.rates = map[*discover.Port]speed.Rate{}
	}
	d.ports, d.rates[p] = append(d.ports, p), rate
}

// addPort returns a port that [database.port] has accepted.
func (d *database) addPort(id discover.PortID) *discover.Port {
	p, _ := d.graph.AddPort(d.graph.Node(id.Node), id.Number)
	return p
}

// management reads the fields that only an end port has, but for its M_Key.
func (r *row) management(i *mad.PortInfo) {
	number(r, "GIDPrfx", 64, &i.GIDPrefix)
	number(r, "MSMLID", 16, &i.MasterSMLID)
	number(r, "MSMSL", 4, &i.MasterSMSL)
	number(r, "CapMsk", 32, &i.CapabilityMask)
	if i.CapabilityMask.Has(umad.CapCapabilityMask2) {
		number(r, "CapMsk2", 16, &i.CapabilityMask2)
	}
	number(r, "DiagCode", 16, &i.DiagCode)
	number(r, "M_KeyLeasePeriod", 16, &i.MKeyLeasePeriod)
	number(r, "MKeyProtBits", 2, &i.MKeyProtectBits)
	number(r, "MKeyViolations", 16, &i.MKeyViolations)
	number(r, "PKeyViolations", 16, &i.PKeyViolations)
	number(r, "QKeyViolations", 16, &i.QKeyViolations)
	number(r, "InitType", 4, &i.InitType)
	number(r, "InitTypeReply", 4, &i.InitTypeReply)
	number(r, "GUIDCap", 8, &i.GUIDCap)
	r.flag("ClientReregister", &i.ClientReregister)
	number(r, "MulticastPKeyTrapSuppressionEnabled", 2, &i.MulticastPKeyTrapSuppressionEnabled)
	number(r, "SubnTmo", 5, &i.SubnetTimeout)
	number(r, "RespTimeValue", 5, &i.RespTimeValue)
}

// link reads the fields of a port with a cable, but for its state and active rate.
func (r *row) link(p *discover.Port) {
	i := &p.Info
	number(r, "LocalPortNum", 8, &i.LocalPortNum)
	number(r, "LinkWidthSup", 8, &i.LinkWidthSupported)
	number(r, "LinkWidthEn", 8, &i.LinkWidthEnabled)
	var supported, enabled speedMask
	number(r, "LinkSpeedSup", 32, &supported)
	number(r, "LinkSpeedEn", 32, &enabled)
	i.LinkSpeedSupported, i.LinkSpeedExtSupported, i.LinkSpeedExtSupported2 = supported.base(), supported.ext()&15, supported.ext2()&3
	i.LinkSpeedEnabled, i.LinkSpeedExtEnabled, i.LinkSpeedExtEnabled2 = enabled.base(), enabled.ext()&31, enabled.ext2()&7
	if supported.mlnx() != 0 && p.Mlnx == nil {
		p.Mlnx = new(mad.MlnxExtPortInfo)
	}
	if p.Mlnx != nil {
		p.Mlnx.LinkSpeedSupported, p.Mlnx.LinkSpeedEnabled = supported.mlnx(), enabled.mlnx()
	}
	number(r, "LinkDownDefState", 4, &i.LinkDownDefaultState)
	number(r, "NMTU", 4, &i.NeighborMTU)
	number(r, "MTUCap", 4, &i.MTUCap)
	number(r, "OpVLs", 4, &i.OperationalVLs)
	number(r, "VLHighLimit", 8, &i.VLHighLimit)
	number(r, "VLArbHighCap", 8, &i.VLArbitrationHighCap)
	number(r, "VLArbLowCap", 8, &i.VLArbitrationLowCap)
	number(r, "VLStallCnt", 3, &i.VLStallCount)
	number(r, "HoQLife", 5, &i.HOQLife)
	r.flag("PartEnfInb", &i.PartitionEnforcementInbound)
	r.flag("PartEnfOutb", &i.PartitionEnforcementOutbound)
	r.flag("FilterRawInb", &i.FilterRawInbound)
	r.flag("FilterRawOutb", &i.FilterRawOutbound)
	number(r, "LocalPhyError", 4, &i.LocalPhyErrors)
	number(r, "OverrunErrs", 4, &i.OverrunErrors)
	number(r, "MaxCreditHint", 16, &i.MaxCreditHint)
	number(r, "LinkRoundTripLatency", 24, &i.LinkRoundTripLatency)
}

// A speedMask joins the four groups of a port's speeds, a byte for each.
type speedMask uint32

func (m speedMask) base() mad.LinkSpeed     { return mad.LinkSpeed(m & 15) }
func (m speedMask) ext() mad.LinkSpeedExt   { return mad.LinkSpeedExt(m >> 8) }
func (m speedMask) mlnx() mad.MlnxLinkSpeed { return mad.MlnxLinkSpeed(m >> 16) }
func (m speedMask) ext2() mad.LinkSpeedExt2 { return mad.LinkSpeedExt2(m >> 24) }

// activeRate reads the active width and speeds into p. The rate that it returns
// does not depend on the capabilities, which the file may lack.
func (r *row) activeRate(p *discover.Port) (rate speed.Rate, ok bool) {
	i := &p.Info
	var active speedMask
	if !number(r, "LinkWidthActv", 8, &i.LinkWidthActive) || !number(r, "LinkSpeedActv", 32, &active) {
		return rate, false
	}
	const known = 0x03_01_0f_0f
	if active&^known != 0 {
		if i.PortState.IsUp() {
			r.problems.add(r.line, "LinkSpeedActv of PORTS is not a known speed; the port is kept without a rate")
		}
		return rate, false
	}
	i.LinkSpeedActive, i.LinkSpeedExtActive, i.LinkSpeedExtActive2 = active.base(), active.ext(), active.ext2()
	if active.mlnx() != 0 {
		p.Mlnx = &mad.MlnxExtPortInfo{LinkSpeedActive: active.mlnx()}
	}
	capable := mad.PortInfo{CapabilityMask: umad.CapExtendedSpeeds | umad.CapCapabilityMask2, CapabilityMask2: mad.Cap2ExtendedSpeeds2}
	return speed.Port{Info: i, Port0: &capable, Mlnx: p.Mlnx}.Last(), true
}

func (d *database) takeLink(r *row) {
	a, ok := d.port(r, "NodeGuid1", "PortNum1")
	if !ok {
		return
	}
	b, ok := d.port(r, "NodeGuid2", "PortNum2")
	if !ok {
		return
	}
	d.links = append(d.links, databaseLink{r.line, a, b})
	if len(d.links) > MaxPorts {
		d.lines.Fail(text.TooLarge(MaxPorts, "links"))
	}
}

// takePlace reads where a switch's port is on the front panel, and in which plane.
func (d *database) takePlace(r *row) {
	id, ok := d.port(r, "NodeGUID", "PortNum")
	if !ok || id.Number == 0 || !d.graph.Node(id.Node).IsSwitch() {
		return
	}
	if d.planes == nil {
		d.planes, d.labels = map[discover.PortID]uint8{}, map[discover.PortID]string{}
	}
	var plane uint8
	before := r.problems.count()
	number(r, "Plane", 8, &plane)
	if r.problems.count() == before {
		d.planes[id] = plane
	}

	var label []string
	for _, column := range [...]string{"Cage", "Port", "Split"} {
		var part uint16
		number(r, column, 16, &part)
		if part == 0 {
			break
		}
		label = append(label, fmt.Sprint(part))
	}
	if label != nil {
		d.labels[id] = strings.Join(label, "/")
	}
}

// fabric builds the graph, once all rows are in.
func (d *database) fabric() *discover.Fabric {
	d.settleRates()
	for _, l := range d.links {
		a, b := d.addPort(l.a), d.addPort(l.b)
		if a.IsDown() || b.IsDown() {
			d.add(l.line, "a row of LINKS is left out: PORTS says that one of its ends is down")
		} else if d.graph.Connect(a, b) != nil {
			d.add(l.line, "a row of LINKS is left out: one of its ends is port 0, or has another link")
		}
	}
	f := d.graph.Fabric(nil)
	if planes := d.statedPlanes(f); len(planes) > 0 {
		f = f.WithPlanes(planes)
	}
	if d.section == nil {
		d.reportGaps(f)
	}
	f, _ = d.finish(f) // the fabric holds the error
	return f
}

// settleRates makes each port report the rate of its row. The speeds in a whole
// PortInfo count only beside the capabilities of the end port, so it cannot stay
// whole without those.
func (d *database) settleRates() {
	const parts = discover.KnownLID | discover.KnownLMC | discover.KnownState | discover.KnownVLCap
	for _, p := range d.ports {
		rate := d.rates[p]
		if p.Known.Has(discover.KnownPortInfo) && p.EndPort().Known.Has(discover.KnownPortInfo) &&
			(p.Number == 0 || p.IsDown() || p.Rate() == rate) {
			continue
		}
		p.Known &= parts
		if rate.IsValid() && p.Number != 0 {
			p.SetRate(rate)
		}
	}
}

// statedPlanes returns the planes of the switches that have some, and a row for each link.
func (d *database) statedPlanes(f *discover.Fabric) map[discover.PortID]uint8 {
	stated := map[discover.PortID]uint8{}
	for n := range f.Switches() {
		some, all := false, true
		for p := range n.Ports() {
			plane, listed := d.planes[p.ID()]
			some = some || plane != 0
			all = all && (listed || p.Peer == nil || p.Peer.Node.IsAggregation())
		}
		for p := range n.Ports() {
			if plane, listed := d.planes[p.ID()]; listed && some && all {
				stated[p.ID()] = plane
			}
		}
	}
	return stated
}

// reportGaps adds a hole for the sections and rows that every database should have.
func (d *database) reportGaps(f *discover.Fabric) {
	before := d.count()
	for _, name := range [...]string{"PORTS", "LINKS"} {
		if _, begun := d.whole[name]; !begun {
			d.add(0, "the database has no section %s; it may be cut short", name)
		}
	}
	if d.count() > before {
		return
	}
	for n := range f.Nodes() {
		unknown := 0
		if n.IsSwitch() {
			unknown = int(n.Info.NumPorts) + 1
		}
		for p := range n.Ports() {
			if known := p.Known.Has(discover.KnownState); known && n.IsSwitch() {
				unknown--
			} else if !known && !n.IsSwitch() {
				unknown++
			}
		}
		if unknown > 0 {
			cause := Problem{Reason: fmt.Sprintf("PORTS has no state for %d of its ports", unknown)}
			f.Holes = append(f.Holes, discover.Hole{Node: n, What: "PortInfo", Err: cause})
		}
	}
}
