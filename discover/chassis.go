package discover

import (
	"cmp"
	"slices"

	"github.com/go-infiniband/ib/internal/vote"
	"github.com/go-infiniband/ib/umad"
)

// Chassis returns the switches that are the planes of one device, n among them,
// in the order of their planes. It is nil unless n is a switch that is in one
// plane, and another of its planes was seen.
//
// They are recognized by a shared system image GUID, or else by the hosts that
// they have in common.
func (n *Node) Chassis() []*Node { return slices.Clone(n.chassis) }

// assignChassis groups the switches, which must have their planes.
func (f *Fabric) assignChassis() {
	for _, n := range f.nodes {
		n.chassis = nil
	}
	if len(f.planes) == 0 {
		return
	}
	f.groupSwitches(func(n *Node) umad.GUID { return n.Info.SystemImageGUID })
	f.groupSwitches(func(n *Node) umad.GUID { return n.hostsSwitch(f.planes[0]) })
}

// hostsSwitch returns the switch that most of n's hosts are cabled to by the
// given plane, or zero.
func (n *Node) hostsSwitch(plane uint8) umad.GUID {
	var switches []umad.GUID
	for p := range n.Ports() {
		if p.Peer == nil || !p.Peer.Node.Planarized() {
			continue
		}
		if q := p.Peer.Node.Port(plane); q != nil && q.Peer != nil {
			switches = append(switches, q.Peer.Node.GUID)
		}
	}
	return vote.Majority(switches)
}

// groupSwitches makes a chassis of the ungrouped switches that have one key,
// unless the key is zero or two of them are in one plane.
func (f *Fabric) groupSwitches(key func(*Node) umad.GUID) {
	groups := map[umad.GUID][]*Node{}
	for n := range f.Switches() {
		if n.plane == 0 || n.chassis != nil {
			continue
		}
		if k := key(n); k != 0 {
			groups[k] = append(groups[k], n)
		}
	}
	for _, members := range groups {
		slices.SortFunc(members, func(a, b *Node) int { return cmp.Compare(a.plane, b.plane) })
		distinct := slices.CompactFunc(slices.Clone(members), func(a, b *Node) bool { return a.plane == b.plane })
		if len(members) < 2 || len(distinct) < len(members) {
			continue
		}
		for _, n := range members {
			n.chassis = members
		}
	}
}

// findDeadPlanes marks the hosts' planes that have no link in the whole fabric,
// although the management ring of their switch would have led to it.
func (f *Fabric) findDeadPlanes() {
	explored := map[*Node]bool{}
	for _, n := range f.nodes {
		if n.IsSwitch() || n.Info.NumPorts > maxPlanes || !n.Planarized() {
			continue
		}
		var absent uint8
		for i := range n.Info.NumPorts {
			if !slices.Contains(f.planes, i+1) {
				absent |= 1 << i
			}
		}
		if absent == 0 {
			continue
		}
		for _, sw := range switchesNextTo(n) {
			if _, met := explored[sw]; !met {
				explored[sw] = sw.plane != 0 && sw.ringIsExplored()
			}
			if explored[sw] {
				n.dead = absent
			}
		}
	}
}

// ringIsExplored reports whether n has a management ring, and every link of the
// nodes on it was followed.
func (n *Node) ringIsExplored() bool {
	members := []*Node{n}
	for i := 0; i < len(members); i++ {
		for _, p := range members[i].ports[1:] {
			switch {
			case p == nil || p.Peer == nil && !p.IsDown():
				return false
			case p.withinSystem() && !slices.Contains(members, p.Peer.Node):
				members = append(members, p.Peer.Node)
			}
		}
	}
	return len(members) > 1 || n.Port(ringForward).IsDown() && n.Port(ringBack).IsDown()
}
