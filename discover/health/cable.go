package health

import (
	"github.com/go-infiniband/ib/discover"
)

// A socket is where a cable enters a switch.
type socket struct {
	// device is the switch, or the first of its chassis. It is nil for a switch
	// that is in one plane and has no known sibling.
	device *discover.Node
	number int // that of the port of plane 1
}

func socketOf(p *discover.Port) socket {
	n := p.Node
	if members := n.Chassis(); members != nil {
		return socket{members[0], int(p.Number)}
	}
	if n.Plane() == 0 && p.Plane() != 0 {
		return socket{n, int(p.Number) - int(p.Plane()) + 1}
	}
	return socket{nil, int(p.Number)}
}

// boxOf returns the node that stands for the device of n: the first of its chassis.
func boxOf(n *discover.Node) *discover.Node {
	if members := n.Chassis(); members != nil {
		return members[0]
	}
	return n
}

// plugOf names the end of the cable in p. It is the same for all planes of the cable.
func plugOf(p *discover.Port) PortID {
	if p.Node.Planarized() {
		return PortID{Node: p.Node.GUID, Number: 1}
	}
	return PortID{Node: boxOf(p.Node).GUID, Number: uint8(socketOf(p).number)}
}

// farEnd returns the peer of p, or else that of another plane of its cable, or nil.
func farEnd(p *discover.Port) *discover.Port {
	if p.Peer != nil {
		return p.Peer
	}
	for _, sibling := range p.Siblings() {
		if sibling != nil && sibling.Peer != nil {
			return sibling.Peer
		}
	}
	return nil
}

// cableOf names the cable in p. It is the same at both ends, if the fabric joins them.
func cableOf(p *discover.Port) PortID {
	if far := farEnd(p); far != nil && !p.Node.Planarized() && (far.Node.Planarized() || plugOf(far).Compare(plugOf(p)) < 0) {
		return plugOf(far)
	}
	return plugOf(p)
}

// reportsLink reports whether a fault of p's link is placed at p: at the host if
// there is one.
func reportsLink(p *discover.Port) bool {
	if p.Node.IsSwitch() != p.Peer.Node.IsSwitch() {
		return !p.Node.IsSwitch()
	}
	return p.Compare(p.Peer) < 0
}

// atLink returns a finding about p's link, placed at the end that reports it.
func atLink(kind Kind, p *discover.Port) Finding {
	if p.Peer != nil && !reportsLink(p) {
		p = p.Peer
	}
	return at(kind, p)
}
