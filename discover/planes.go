package discover

import (
	"slices"
	"strings"

	"github.com/go-infiniband/ib/internal/nodename"
	"github.com/go-infiniband/ib/internal/planes"
	"github.com/go-infiniband/ib/umad"
)

// Planes returns the numbers of the planes in which the fabric has a link, in
// ascending order. A classic fabric has none.
func (f *Fabric) Planes() []uint8 { return slices.Clone(f.planes) }

// Plane returns the plane of a switch that is in only one, from 1. It is 0 for a
// switch that carries several planes or none, and for any other node.
//
// No attribute that a scan reads states it. Unless [Fabric.WithPlanes] says otherwise,
// a switch is in the plane of most of the host ports cabled to it, or else of most of
// its neighbors.
func (n *Node) Plane() uint8 { return n.plane }

// Planarized reports whether n is an adapter whose ports are the planes of
// one logical port. Such ports share a port GUID. Where only one of them was
// seen, it tells by running XDR on fewer than four lanes.
func (n *Node) Planarized() bool {
	if n.IsSwitch() || n.Info.NumPorts < 2 {
		return false
	}
	var evidence planes.Evidence[umad.GUID]
	for p := range n.Ports() {
		evidence.Add(p.GUID, p.Rate())
		if evidence.Certain() {
			break
		}
	}
	return evidence.Likely()
}

// Plane returns the plane that p belongs to, from 1. That is its number on a
// planarized host, its node's plane on a switch that is in one, and its place among
// its [Port.Siblings] on a switch that carries several.
//
// It is 0 on a classic fabric, for a classic or unused port of a switch that carries
// several planes, and for a link of the management ring, which joins the planes of
// one switch system.
func (p *Port) Plane() uint8 { return p.plane }

// Siblings returns the ports that share p's cable at this end, p among them. That of
// plane i+1 is at index i, or nil if it was not seen. They are the ports of a
// planarized host, a run of ports on a switch that carries several planes, or the
// ports with p's number on the nodes of a [Node.Chassis]. Any other port has none.
func (p *Port) Siblings() []*Port {
	n := p.Node
	if p.planes != 0 {
		return slices.Clone(n.ports[p.Number-p.plane+1:][:p.planes])
	}
	if p.plane == 0 || p.Number == 0 || n.chassis == nil {
		return nil
	}
	siblings := make([]*Port, n.chassis[len(n.chassis)-1].plane)
	for _, member := range n.chassis {
		siblings[member.plane-1] = member.Port(p.Number)
	}
	return siblings
}

// The ports of a Quantum-3's management ring.
const ringForward, ringBack = 145, 146

// onRingPorts reports whether p's link joins the ports of a Quantum-3's ring.
func (p *Port) onRingPorts() bool {
	return p.Peer != nil && min(p.Number, p.Peer.Number) == ringForward && max(p.Number, p.Peer.Number) == ringBack
}

// withinSystem reports whether p links two switches of one chassis. A system
// image GUID tells that, but some files lack it. So the ring also shows by its pair
// of ports: 145 and 146 as on a Quantum-3, or any pair between two units of one
// managed switch. A prism is a chassis by itself.
func (p *Port) withinSystem() bool {
	if p.Peer == nil || !p.Node.IsSwitch() || !p.Peer.Node.IsSwitch() || p.Node.prism || p.Peer.Node.prism {
		return false
	}
	if system := p.Node.Info.SystemImageGUID; system != 0 && system == p.Peer.Node.Info.SystemImageGUID {
		return true
	}
	low, high := min(p.Number, p.Peer.Number), max(p.Number, p.Peer.Number)
	return low >= ringForward && high <= ringBack || high-low <= 1 && unitsOfOneSwitch(p.Node, p.Peer.Node)
}

// unitsOfOneSwitch reports whether a and b are described like
// "MF0;leaf0:Q3400_RA/U1" and "MF0;leaf0:Q3400_RA/U2".
func unitsOfOneSwitch(a, b *Node) bool {
	system, unit := nodename.Switch(a.Description)
	otherSystem, otherUnit := nodename.Switch(b.Description)
	return system == otherSystem && unit != otherUnit && strings.HasPrefix(unit, "U") && strings.HasPrefix(otherUnit, "U")
}

// assignPlanes gives the ports their planes, and the fabric the list of them.
func (f *Fabric) assignPlanes() {
	f.inferPlanes()
	for p := range f.Ports() {
		if p.Peer != nil && p.plane != 0 && !slices.Contains(f.planes, p.plane) {
			f.planes = append(f.planes, p.plane)
		}
	}
	slices.Sort(f.planes)
}

// inferPlanes spreads plane numbers from the hosts, and the switches that state
// theirs, one tier at a time. It goes by majority, so that a swapped cable shows as a link
// between two planes and does not relabel a switch.
func (f *Fabric) inferPlanes() {
	var tier []*Node
	for _, n := range f.nodes {
		if n.Planarized() {
			tier = append(tier, n)
			for p := range n.Ports() {
				p.plane, p.planes = p.Number, n.Info.NumPorts
			}
		} else if stated := n.statedPlanes(); stated != nil {
			tier = append(tier, n)
			n.takeStatedPlanes(stated)
		}
	}
	for len(tier) > 0 {
		tier = spreadPlanes(tier)
	}
	for p := range f.Ports() {
		if p.plane != 0 && p.StatedPlane == nil && p.withinSystem() && p.Node.plane != p.Peer.Node.plane {
			p.plane = 0
		}
	}
}

// spreadPlanes gives planes to the switches next to tier that have none, and
// returns them.
func spreadPlanes(tier []*Node) []*Node {
	var next []*Node
	elected := make(map[*Node]uint8) // 0 for a prism
	for _, n := range tier {
		for p := range n.Ports() {
			if p.Peer.offeredPlane() == 0 {
				continue
			}
			to := p.Peer.Node
			if _, met := elected[to]; to.IsSwitch() && to.plane == 0 && !to.prism && !met {
				elected[to] = to.electPlane()
				next = append(next, to)
			}
		}
	}
	for _, n := range next {
		n.plane, n.prism = elected[n], elected[n] == 0
		for p := range n.Ports() {
			p.plane = n.plane
		}
	}
	for _, n := range next {
		if n.prism {
			n.assignRuns()
		}
	}
	return next
}

// offeredPlane returns the plane at the far end of p, which may be nil. A link
// within a system may be the ring, and offers none.
func (p *Port) offeredPlane() uint8 {
	if p == nil || p.Peer == nil || p.Peer.plane == 0 || p.withinSystem() {
		return 0
	}
	return p.Peer.plane
}

// electPlane returns the commonest plane among n's peers, and in a tie that of
// the lowest port. It returns 0 for a prism.
func (n *Node) electPlane() (best uint8) {
	if n.looksLikePrism() {
		return 0
	}
	var votes [256]uint8
	for _, p := range slices.Backward(n.ports) {
		if plane := p.offeredPlane(); plane != 0 {
			votes[plane]++
			if votes[plane] >= votes[best] {
				best = plane
			}
		}
	}
	return best
}
