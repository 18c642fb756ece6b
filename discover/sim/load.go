package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// madeNodes holds the nodes of a topology by their GUIDs.
type madeNodes map[umad.GUID]*Node

// load makes the nodes and cables of a topology.
func (f *Fabric) load(source *discover.Fabric) madeNodes {
	made := make(madeNodes, source.Len())
	for from := range source.Nodes() {
		made[from.GUID] = f.addNode(from)
	}
	portOf := func(p *discover.Port) *Port { return &made[p.Node.GUID].ports[p.Number] }
	for a, b := range source.Links() {
		p, q := portOf(a), portOf(b)
		p.peer, q.peer = q, p
		p.ring = a.Node.Plane() != 0 && b.Node.Plane() != 0 && a.Plane() == 0
		q.ring = p.ring
		p.agreeOnLanes(a, q)
		q.agreeOnLanes(b, p)
	}
	for _, d := range source.Duplicates {
		if original := source.Node(d.GUID); original != nil && d.Behind != nil && d.Number != 0 && d.Number <= original.Info.NumPorts {
			f.addDuplicate(original, d.Number, portOf(d.Behind))
		}
	}
	for end := range f.endPorts() {
		if end.node.info.NodeType == umad.NodeCA && end.inService() {
			f.groups[broadcastLID] = append(f.groups[broadcastLID], end)
		}
	}

	f.origin = f.nodes[0]
	if source.Origin != nil {
		f.origin = made[source.Origin.Node.GUID]
		return made
	}
	for host := range source.Hosts() {
		if made[host.GUID].firstPort().peer != nil {
			f.origin = made[host.GUID]
			break
		}
	}
	return made
}

func (f *Fabric) addNode(from *discover.Node) *Node {
	n := &Node{
		fab: f, info: from.Info, desc: mad.NewNodeDescription(from.RawDescription()),
		ports: make([]Port, int(from.Info.NumPorts)+1), planarized: from.Planarized(), plane: from.Plane(),
	}
	f.nodes, f.planarized = append(f.nodes, n), f.planarized || n.planarized
	if n.planarized {
		f.planes = max(f.planes, n.info.NumPorts)
	}
	for i := range n.ports {
		n.ports[i].node, n.ports[i].number = n, uint8(i)
	}

	var best speed.Rate
	for p := range from.Ports() {
		if p.IsUp() && p.Number != 0 {
			rate := linkRate(p)
			best = speed.Rate{Width: max(best.Width, rate.Width), Speed: max(best.Speed, rate.Speed)}
		}
	}
	best = orDefault(best)
	if !from.Known.Has(discover.KnownIDs) {
		n.info.VendorID, n.info.DeviceID, n.info.SystemImageGUID = ouiMellanox, deviceID(from.Type, best.Speed), from.GUID
	}
	if !from.Known.Has(discover.KnownNodeInfo) {
		n.info.BaseVersion, n.info.ClassVersion, n.info.PartitionCap = 1, 1, defaultPartitionCap(from.Type)
	}
	if from.IsSwitch() {
		n.sw = &switchState{index: int32(len(f.switches)), info: defaultSwitchInfo()}
		f.switches = append(f.switches, n)
		if from.Known.Has(discover.KnownSwitchInfo) {
			n.sw.info = *from.SwitchInfo
		} else if from.Known.Has(discover.KnownEnhancedPort0) {
			n.sw.info.EnhancedPort0 = from.SwitchInfo.EnhancedPort0
		}
	}

	for end := range n.endPorts() {
		end.loadManagement(from, best)
	}
	for i := range n.ports {
		if p := n.port(uint8(i)); p != nil {
			p.loadLink(from.Port(p.number), best)
		}
	}
	if from.IsSwitch() && from.Plane() == 0 {
		n.loadRuns(from)
	}
	return n
}

// linkRate returns the rate of a link that is up, as far as either end tells.
func linkRate(p *discover.Port) speed.Rate {
	rate := p.Rate()
	if !rate.IsValid() && p.Peer != nil {
		far := p.Peer.Rate()
		rate = speed.Rate{Width: cmp.Or(rate.Width, far.Width), Speed: cmp.Or(rate.Speed, far.Speed)}
	}
	return orDefault(rate)
}

func orDefault(r speed.Rate) speed.Rate {
	return speed.Rate{Width: cmp.Or(r.Width, speed.X4), Speed: cmp.Or(r.Speed, speed.QDR)}
}

// loadManagement gives an end port its GUID, its LID and its capabilities.
func (p *Port) loadManagement(node *discover.Node, best speed.Rate) {
	p.setDefaultManagement(best.Speed)
	from := node.Port(p.number)
	if p.node.planarized {
		for plane := range node.Ports() {
			if from == nil || !from.LID().IsUnicast() {
				from = plane
			}
		}
	}
	p.guid = node.GUID + umad.GUID(p.number)
	if from == nil {
		return
	}
	p.guid = cmp.Or(from.GUID, p.guid)
	if from.Known.Has(discover.KnownPortInfo) {
		copyManagement(&p.info, &from.Info)
	}
	p.info.LID, p.info.LMC = from.LID(), from.LMC()&7
}

// loadLink gives a port the state and rates of from, which may be nil.
func (p *Port) loadLink(from *discover.Port, best speed.Rate) {
	if from != nil && from.Known.Has(discover.KnownPortInfo) {
		management := p.info
		p.info = from.Info
		if p.end() == p {
			copyManagement(&p.info, &management)
		}
		if from.Mlnx != nil {
			p.mlnx = *from.Mlnx
		}
		return
	}
	p.setDefaultLink()
	active := speed.Rate{Width: best.Width, Speed: speed.SDR}
	switch {
	case p.number == 0:
		active = best
		p.info.PortState, p.info.PortPhysicalState = umad.StateActive, umad.PhysLinkUp
	case from != nil && from.IsUp():
		best = linkRate(from)
		active = best
		p.info.PortState, p.info.PortPhysicalState = umad.StateActive, umad.PhysLinkUp
	}
	p.speeds().SetSupported(ratesUpTo(best))
	p.speeds().SetActive(active)
	if from == nil {
		return
	}
	if from.Known.Has(discover.KnownState) {
		p.info.PortState, p.info.PortPhysicalState = from.Info.PortState, from.Info.PortPhysicalState
	}
	if from.Known.Has(discover.KnownVLCap) {
		p.info.VLCap, p.info.OperationalVLs = from.Info.VLCap, min(from.Info.VLCap, p.info.OperationalVLs)
	}
}

// agreeOnLanes gives p no more virtual lanes than its peer has, as a subnet manager
// does, unless the topology says how many it has.
func (p *Port) agreeOnLanes(from *discover.Port, peer *Port) {
	if !from.Known.Has(discover.KnownPortInfo) && peer.info.OperationalVLs != 0 {
		p.info.OperationalVLs = min(p.info.OperationalVLs, peer.info.OperationalVLs)
	}
}

// addDuplicate adds a second node like original. All that a scan learns of one
// is the link by which it was met.
func (f *Fabric) addDuplicate(original *discover.Node, number uint8, behind *Port) {
	n := f.addNode(original)
	for p := range n.externalPorts() {
		p.info.PortState, p.info.PortPhysicalState = umad.StateDown, umad.PhysPolling
	}
	for end := range n.endPorts() {
		end.info.LID = 0
		end.info.CapabilityMask &^= umad.CapIsSM
	}
	p := &n.ports[number]
	p.peer, behind.peer = behind, p
	p.info.PortState, p.info.PortPhysicalState = behind.info.PortState, behind.info.PortPhysicalState
	p.speeds().SetActive(behind.speeds().Last())
}

// configure does what the subnet manager had done, where the topology does not
// tell: it assigns the LIDs that are missing, and routes.
func (f *Fabric) configure(saved map[umad.GUID]smp.LFT) error {
	for end := range f.endPorts() {
		if !end.inService() {
			continue
		}
		f.assignLID(end)
		if !end.info.LID.IsUnicast() {
			return fmt.Errorf("no LID is left for %q port %d", end.node.desc, end.number)
		}
	}
	master := f.origin.firstPort().end()
	for end := range f.endPorts() {
		if end.owns(f.origin.firstPort().end().info.MasterSMLID) {
			master = end
			break
		}
	}
	f.addManager(master, mad.SMMaster, 0)
	for end := range f.endPorts() {
		if end != master && end.info.CapabilityMask.Has(umad.CapIsSM) {
			f.addManager(end, mad.SMStandby, 0)
		}
		if end.info.LID.IsUnicast() {
			end.info.MasterSMLID = cmp.Or(end.info.MasterSMLID, master.info.LID)
		}
	}
	f.reroute()

	byGUID := make(map[umad.GUID]*Node, len(f.switches))
	for _, n := range slices.Backward(f.switches) {
		byGUID[n.info.NodeGUID] = n
	}
	for _, guid := range slices.Sorted(maps.Keys(saved)) {
		n, table := byGUID[guid], saved[guid]
		if n == nil {
			return fmt.Errorf("the routes have a table for %v, which is not a switch of the topology", guid)
		}
		if len(table.Ports) > int(umad.MaxUnicastLID)+1 {
			return fmt.Errorf("the table of %v has %d entries, more than there are LIDs", guid, len(table.Ports))
		}
		n.loadLFT(table)
	}
	return nil
}

// loadLFT gives a switch a saved table. An entry that is unread there must not
// pass for a missing route.
func (n *Node) loadLFT(table smp.LFT) {
	sw := n.sw
	sw.lft, sw.info.LinearFDBTop = append([]uint8{}, table.Ports...), table.Top()
	if len(table.Unread) == 0 {
		return
	}
	sw.unread = make([]bool, len(sw.lft))
	for lid := umad.LID(1); int(lid) < len(sw.lft); lid++ {
		if _, known := table.Port(lid); !known {
			sw.lft[lid], sw.unread[lid] = n.fab.routes.port(sw.index, lid), true
		}
	}
}

// unconfigure takes back all that a subnet manager had done.
func (f *Fabric) unconfigure() {
	for _, n := range f.nodes {
		for p := range each(n.ports) {
			i := &p.info
			i.LID, i.MasterSMLID, i.LMC, i.PortState = 0, 0, 0, min(i.PortState, umad.StateInit)
			i.CapabilityMask &^= umad.CapIsSM
		}
		if sw := n.sw; sw != nil {
			sw.info.LinearFDBTop, sw.info.MulticastFDBTop, sw.info.PortStateChange = 0, 0, true
		}
	}
}
