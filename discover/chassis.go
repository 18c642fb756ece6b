package discover

import (
	"cmp"
	"slices"

	"github.com/go-infiniband/ib/internal/vote"
	"github.com/go-infiniband/ib/umad"
)

// Chassis returns the switches that are the planes of one device, n among them,
// in the order of their planes. It is nil unless n is a switch of a planarized
// fabric, and another of its planes was seen.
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

// ChassisPort returns the port with the given number on one plane of n's chassis.
// The ports that have one number share a cable. It is nil if the port was not
// seen, or n has no chassis.
func (n *Node) ChassisPort(plane, number uint8) *Port {
	for _, member := range n.chassis {
		if member.plane == plane {
			return member.Port(number)
		}
	}
	return nil
}
