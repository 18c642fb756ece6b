package topofile

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// fabric builds what a settled draft is certain of.
func (d *draft) fabric() (*discover.Fabric, error) {
	var b discover.Builder
	for _, n := range d.nodes {
		if n.unusable {
			continue
		}
		if err := d.buildNode(&b, n); err != nil {
			return nil, formatError("line %d: %v", cmp.Or(n.line, n.mentioned), err)
		}
	}
	for _, c := range d.claims {
		if c.from.peer == nil {
			continue
		}
		if err := b.Connect(c.from.built, c.to.built); err != nil {
			return nil, formatError("line %d: %v", c.line, err)
		}
	}
	d.applyNotes(&b)
	f := b.Fabric(d.findOrigin(&b))
	if f.Len() == 0 {
		return nil, d.nothing("no usable node found")
	}
	return d.finish(f)
}

func (d *draft) buildNode(b *discover.Builder, dn *draftNode) error {
	n, err := b.AddNode(dn.info())
	if err != nil {
		return err
	}
	whole := d.records && dn.line != 0
	n.SetDescription(strings.Clone(dn.description))
	n.Known = knownIf(dn.described, discover.KnownDescription) | knownIf(dn.ids.given, discover.KnownIDs)
	if n.IsSwitch() {
		n.SwitchInfo.EnhancedPort0 = dn.enhanced
		n.Known |= knownIf(whole, discover.KnownEnhancedPort0)
		dn.setAddress(n.Port(0), dn.lid, dn.lmc, whole)
		setState(n.Port(0), true)
	}
	for number, dp := range dn.ports {
		// A switch's record lists every link, so its other ports are down. An
		// adapter's other ports may be up on another subnet.
		seen := dp != nil && (dp.line != 0 || dp.peer != nil)
		down := dp == nil && whole && n.IsSwitch() && number <= int(dn.numPorts) && !d.notesLost && !dn.cut && !dn.hasNote(uint8(number))
		if number == 0 || !seen && !down {
			continue
		}
		p, err := b.AddPort(n, uint8(number))
		if err != nil {
			return err
		}
		setState(p, seen && (dp.says != nil || dp.peer != nil))
		if seen {
			dp.build(p, whole && dp.line != 0)
		}
		if d.notesLost && p.IsDown() {
			p.Known &^= discover.KnownState
		}
	}
	return nil
}

// hasNote reports whether a note gives the state of the port.
func (n *draftNode) hasNote(number uint8) bool {
	return slices.ContainsFunc(n.noted, func(r portsNote) bool { return r.First <= number && number <= r.Last })
}

// info returns the node's NodeInfo, as read through its first port.
func (n *draftNode) info() mad.NodeInfo {
	info := mad.NodeInfo{
		NodeType: n.typ, NodeGUID: n.ids.guid, SystemImageGUID: n.ids.imageGUID,
		NumPorts: cmp.Or(n.numPorts, uint8(len(n.ports)-1)), // with no count, the highest port named
		VendorID: n.ids.vendor, DeviceID: n.ids.device,
	}
	if n.typ == umad.NodeSwitch {
		info.PortGUID = cmp.Or(n.ids.portGUID, n.ids.guid)
		return info
	}
	if n.numPorts == 0 && info.NumPorts == 3 && n.id.name == "" {
		info.NumPorts = 4 // adapters have 1, 2 or 4 ports, and a last plane that is down has no line
	}
	for _, p := range n.ports {
		if p != nil && (p.line != 0 || p.peer != nil) {
			info.PortGUID, info.LocalPortNum = p.portGUID(), p.number
			break
		}
	}
	return info
}

// portGUID returns the GUID of an adapter's port. In a file written for ibsim,
// one that is left out means the node's GUID plus the port's number.
func (p *draftPort) portGUID() umad.GUID {
	if p.guid == 0 && p.node.id.name != "" {
		return p.node.ids.guid + umad.GUID(p.number)
	}
	return p.guid
}

func (p *draftPort) build(to *discover.Port, hasLMC bool) {
	p.built = to
	if to.IsEndPort() {
		to.GUID = p.portGUID()
		p.node.setAddress(to, p.lid, p.lmc, hasLMC)
	}
	if p.rate != (speed.Rate{}) {
		to.SetRate(p.rate)
	}
	if p.baseSpeed != 0 && p.rate.Speed >= speed.FDR {
		to.Info.LinkSpeedActive = mad.LinkSpeed(p.baseSpeed)
	}
	to.Info.VLCap = mad.VLs(p.vlCap)
	to.Known |= knownIf(p.vlCap != 0, discover.KnownVLCap)
}

// setAddress gives a port of n its LID. A file for ibsim need not have any.
func (n *draftNode) setAddress(p *discover.Port, lid umad.LID, lmc uint8, hasLMC bool) {
	if n.id.name != "" && lid == 0 {
		return
	}
	setAddress(p, lid, lmc, hasLMC)
}

func setAddress(p *discover.Port, lid umad.LID, lmc uint8, hasLMC bool) {
	p.Info.LID, p.Info.LMC = lid, lmc
	p.Known |= discover.KnownLID | knownIf(hasLMC, discover.KnownLMC)
}

// setState gives a port the usual state of one that is up, or down. The text
// does not tell Active from Init, nor Polling from Disabled.
func setState(p *discover.Port, up bool) {
	p.Info.PortState, p.Info.PortPhysicalState = umad.StateDown, umad.PhysPolling
	if up {
		p.Info.PortState, p.Info.PortPhysicalState = umad.StateActive, umad.PhysLinkUp
	}
	p.Known |= discover.KnownState
}

func knownIf(cond bool, k discover.Known) discover.Known {
	if cond {
		return k
	}
	return 0
}

// findOrigin returns the port of the "Initiated from" line, or nil.
func (d *draft) findOrigin(b *discover.Builder) *discover.Port {
	if d.originLine == 0 {
		return nil
	}
	n := b.Node(d.origin)
	if n == nil {
		d.add(d.originLine, "the file has no node %v; the fabric has no origin", d.origin)
		return nil
	}
	unlinked := n.Info.PortGUID == 0
	for p := range n.Ports() {
		unlinked = false
		if p.GUID == d.originPort || n.IsSwitch() {
			n.Info.PortGUID, n.Info.LocalPortNum = p.GUID, p.Number
			return p
		}
	}
	if !unlinked {
		d.add(d.originLine, "node %v has no port %v; the fabric has no origin", d.origin, d.originPort)
	}
	return nil
}
