package discover

import (
	"math"

	"github.com/go-infiniband/ib/speed"
)

// A prism is a switch node that carries all the planes of its cables, each
// cable on a run of two or four ports. This file infers which switches are
// prisms, and where their runs lie.

const maxPlanes = 4

// looksLikePrism reports whether most of the links that bring a plane to n lie
// next to another plane of the same cable.
func (n *Node) looksLikePrism() bool {
	lead := 0
	for p := range n.Ports() {
		if p.offeredPlane() == 0 {
			continue
		}
		vote := -1
		if p.isLastPlane() {
			vote = 0
		}
		for _, q := range n.ports[max(1, int(p.Number)-maxPlanes+1):min(int(p.Number)+maxPlanes, len(n.ports))] {
			if plane := q.offeredPlane(); plane != 0 && plane != p.Peer.plane && sameCable(p, q) {
				vote = 1
			}
		}
		lead += vote
	}
	return lead > 0
}

// isLastPlane reports whether p leads to the only linked plane of an adapter, and the
// ports that a prism would have for the others are down. That fits either kind of switch.
func (p *Port) isLastPlane() bool {
	host := p.Peer.Node
	if host.IsSwitch() {
		return false
	}
	for plane := 1; plane <= int(host.Info.NumPorts); plane++ {
		number := int(p.Number) + plane - int(p.Peer.Number)
		if number == int(p.Number) {
			continue
		}
		other := host.Port(uint8(plane))
		if other != nil && other.Peer != nil || number < 1 || number >= len(p.Node.ports) || !p.Node.ports[number].IsDown() {
			return false
		}
	}
	return true
}

// sameCable reports whether two ports of a switch lead where the planes of one
// cable would: to one adapter, to a like run of ports on one switch, or to one
// port number on two nodes of a chassis. Either may be nil.
func sameCable(p, q *Port) bool {
	if p == nil || q == nil || p.Peer == nil || q.Peer == nil {
		return false
	}
	a, b := p.Peer, q.Peer
	if a.Node == b.Node {
		return !a.Node.IsSwitch() || a.Number-b.Number == p.Number-q.Number
	}
	return a.Node.IsSwitch() && b.Node.IsSwitch() && a.Number == b.Number &&
		a.Node.Info.SystemImageGUID == b.Node.Info.SystemImageGUID
}

// The costs by which one division of a prism's ports is preferred to another.
// The first two only decide between divisions that take as many faults.
const (
	unalignedCost = 1    // a run does not end at a multiple of its length
	runCost       = 2    // there is one run more
	faultCost     = 1024 // a port of a run is down, or leads elsewhere than it should

	// halfCost is that of each plane of a two-plane link between switches, on a
	// switch that has four-plane ones. Half of such a cable is more likely down.
	halfCost = faultCost * 5 / 4
	// strayCost is that of a plane in no run, which is more than in one by itself.
	strayCost  = faultCost * 7 / 2
	impossible = math.MaxInt32 / 2
)

// assignRuns gives the ports of a prism their planes. Of all the ways to divide
// them into runs, it takes the one that needs the fewest faults to explain the links.
func (n *Node) assignRuns() {
	// cost[i] is the least for the ports from i on, and length[i] that of the run
	// that then starts at i, or 0.
	cost, length := make([]int, len(n.ports)+1), make([]int, len(n.ports))
	wide := n.hasWideTrunk()
	for i := len(n.ports) - 1; i > 0; i-- {
		cost[i] = cost[i+1]
		if n.ports[i].mustBePlane() {
			cost[i] += strayCost
		}
		for _, planes := range [...]int{maxPlanes, 2} {
			if i+planes > len(n.ports) {
				continue
			}
			total := runCost + misfit(n.ports[i:i+planes], wide) + cost[i+planes]
			if (i-1)%planes != 0 {
				total += unalignedCost
			}
			if total < cost[i] {
				cost[i], length[i] = total, planes
			}
		}
	}
	for i := 1; i < len(n.ports); i += max(1, length[i]) {
		if p := n.ports[i]; length[i] == 0 && p.mustBePlane() {
			p.plane = p.offeredPlane()
		}
		for j, p := range n.ports[i : i+length[i]] {
			if p != nil {
				p.plane, p.planes = uint8(j+1), uint8(length[i])
			}
		}
	}
}

// misfit returns the cost of taking run for the planes of one cable.
func misfit(run []*Port, wide bool) int {
	cost, faults, linked, together := 0, 0, 0, 0
	for i, p := range run {
		switch {
		case p == nil:
			continue
		case p.IsDown():
			faults++
			continue
		case !p.mayBePlane() || int(p.Rate().Width)*len(run) > maxPlanes:
			return impossible
		case p.Peer == nil:
			continue
		}
		linked++
		together = max(together, countSameCable(p, run))
		if plane := p.offeredPlane(); plane != 0 && int(plane) != i+1 {
			faults++
		}
		switch far := p.Peer.Node; {
		case !far.IsSwitch() && int(far.Info.NumPorts) != len(run):
			faults += maxPlanes // more than if all its other planes were down
		case far.IsSwitch() && wide && len(run) < maxPlanes:
			cost += halfCost
		}
	}
	return cost + faultCost*(faults+linked-together)
}

func countSameCable(p *Port, ports []*Port) (count int) {
	for _, q := range ports {
		if sameCable(p, q) {
			count++
		}
	}
	return count
}

// hasWideTrunk reports whether a cable to another switch has more than two planes.
func (n *Node) hasWideTrunk() bool {
	for i, p := range n.ports {
		if p.mustBePlane() && p.Peer != nil && p.Peer.Node.IsSwitch() &&
			countSameCable(p, n.ports[i:min(i+maxPlanes, len(n.ports))]) > 2 {
			return true
		}
	}
	return false
}

// mayBePlane reports whether nothing shows that a port of a prism is without planes.
func (p *Port) mayBePlane() bool {
	if p.Peer != nil && !p.Peer.Node.IsSwitch() {
		return p.Peer.plane != 0
	}
	return p.Rate().Width < speed.X4 && !p.onRingPorts()
}

// mustBePlane reports whether a port of a prism, which may be nil, has the link of a plane.
func (p *Port) mustBePlane() bool {
	if p == nil || p.Number == 0 || !p.mayBePlane() {
		return false
	}
	return p.Rate().Speed == speed.XDR || p.Peer != nil && p.Peer.planes != 0
}
