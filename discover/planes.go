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

// Plane returns the plane of a switch, from 1. It is 0 for a switch of a
// classic fabric and for any other node.
//
// No attribute that a scan reads states it. A switch is in the plane of most
// of the host ports cabled to it, or else of most of its neighbors.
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

// Plane returns the plane that p belongs to, from 1: its number on a
// planarized host, and its node's plane on a switch. It is 0 on a classic
// fabric, and for a link of the management ring, which joins the planes of one
// switch system.
func (p *Port) Plane() uint8 {
	switch {
	case p.Node.Planarized():
		return p.Number
	case p.withinSystem() && p.Node.plane != p.Peer.Node.plane:
		return 0
	}
	return p.Node.plane
}

// withinSystem reports whether p links two switches of one chassis. A system
// image GUID tells that, but some files lack it, and that the planes share one
// is only assumed. So the ring also shows by its pair of ports: 145 and 146 as
// on a Quantum-3, or any pair between two units of one managed switch.
func (p *Port) withinSystem() bool {
	if p.Peer == nil || !p.Node.IsSwitch() || !p.Peer.Node.IsSwitch() {
		return false
	}
	if system := p.Node.Info.SystemImageGUID; system != 0 && system == p.Peer.Node.Info.SystemImageGUID {
		return true
	}
	low, high := min(p.Number, p.Peer.Number), max(p.Number, p.Peer.Number)
	return low >= 145 && high <= 146 || high-low <= 1 && unitsOfOneSwitch(p.Node, p.Peer.Node)
}

// unitsOfOneSwitch reports whether a and b are described like
// "MF0;leaf0:Q3400_RA/U1" and "MF0;leaf0:Q3400_RA/U2".
func unitsOfOneSwitch(a, b *Node) bool {
	system, unit := nodename.Switch(a.Description)
	otherSystem, otherUnit := nodename.Switch(b.Description)
	return system == otherSystem && unit != otherUnit && strings.HasPrefix(unit, "U") && strings.HasPrefix(otherUnit, "U")
}

// assignPlanes spreads plane numbers from the hosts to the switches, one tier
// at a time. It goes by majority, so that a swapped cable shows as a link
// between two planes and does not relabel a switch.
func (f *Fabric) assignPlanes() {
	var tier []*Node
	for _, n := range f.nodes {
		if n.Planarized() {
			tier = append(tier, n)
			for p := range n.Ports() {
				if p.Peer != nil && !slices.Contains(f.planes, p.Number) {
					f.planes = append(f.planes, p.Number)
				}
			}
		}
	}
	slices.Sort(f.planes)
	for len(tier) > 0 {
		tier = spreadPlanes(tier)
	}
}

// spreadPlanes gives a plane to the switches next to tier that have none, and
// returns them.
func spreadPlanes(tier []*Node) []*Node {
	var next []*Node
	elected := make(map[*Node]uint8)
	for _, n := range tier {
		for p := range n.Ports() {
			if p.Peer == nil || p.withinSystem() {
				continue
			}
			if to := p.Peer.Node; to.IsSwitch() && to.plane == 0 && elected[to] == 0 {
				elected[to] = to.electPlane()
				next = append(next, to)
			}
		}
	}
	for _, n := range next {
		n.plane = elected[n]
	}
	return next
}

// electPlane returns the commonest plane among n's peers, and in a tie that of
// the lowest port. Links within a system may be the ring, and have no vote.
func (n *Node) electPlane() (best uint8) {
	var votes [256]uint8
	for _, p := range slices.Backward(n.ports) {
		if p == nil || p.Peer == nil || p.withinSystem() {
			continue
		}
		if plane := p.Peer.Plane(); plane != 0 {
			votes[plane]++
			if votes[plane] >= votes[best] {
				best = plane
			}
		}
	}
	return best
}
