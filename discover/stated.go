package discover

import (
	"slices"

	"github.com/go-infiniband/ib/umad"
)

// WithPlanes returns a copy of f in which switches' ports are in the planes that the
// switches have stated, whatever their cabling suggests. Plane 0 is none. The planes
// of other switches are inferred anew, and statements that f holds already are kept.
//
// Give all the linked ports of a switch or none, since one whose ports state a
// single plane is taken to be in it. Ports that are not a switch's in f, and planes
// above 4, are passed over. health.LinkResult.Planes gives such a map.
func (f *Fabric) WithPlanes(stated map[PortID]uint8) *Fabric {
	b := Builder{byGUID: make(map[umad.GUID]*Node, len(f.nodes))}
	for _, n := range f.nodes {
		c := new(*n)
		c.plane, c.prism, c.dead, c.tier, c.ports = 0, false, 0, 0, make([]*Port, len(n.ports))
		b.byGUID[c.GUID], b.nodes = c, append(b.nodes, c)
		for p := range n.Ports() {
			q := new(*p)
			q.Node, q.plane, q.planes, c.ports[p.Number] = c, 0, 0, q
			if plane, ok := stated[p.ID()]; ok && n.IsSwitch() && p.Number != 0 && plane <= maxPlanes {
				q.StatedPlane = &plane
			}
		}
	}
	copyOf := func(p *Port) *Port {
		if p == nil || b.Node(p.Node.GUID) == nil {
			return nil
		}
		return b.Node(p.Node.GUID).Port(p.Number)
	}
	for p := range f.Ports() {
		copyOf(p).Peer = copyOf(p.Peer)
	}
	holes, duplicates := slices.Clone(f.Holes), slices.Clone(f.Duplicates)
	for i, h := range holes {
		if h.Node != nil {
			holes[i].Node, holes[i].Port = b.Node(h.Node.GUID), copyOf(h.Port)
		}
	}
	for i, d := range duplicates {
		duplicates[i].Behind = copyOf(d.Behind)
	}
	g := b.Fabric(copyOf(f.Origin))
	g.Duplicates, g.Time, g.Holes, g.Stopped, g.scanned = duplicates, f.Time, holes, f.Stopped, f.scanned
	return g
}

// stated returns the plane that p's switch has stated for it. p may be nil.
func (p *Port) stated() (plane uint8, ok bool) {
	if p == nil || p.StatedPlane == nil || *p.StatedPlane > maxPlanes || !p.Node.IsSwitch() {
		return 0, false
	}
	return *p.StatedPlane, true
}

// statedPlanes returns the planes that n's ports state, each once.
func (n *Node) statedPlanes() (planes []uint8) {
	for _, p := range n.ports {
		if plane, _ := p.stated(); plane != 0 && !slices.Contains(planes, plane) {
			planes = append(planes, plane)
		}
	}
	return planes
}

// takeStatedPlanes gives n and its ports their planes, of which they state at least one.
func (n *Node) takeStatedPlanes(planes []uint8) {
	n.plane, n.prism = planes[0], len(planes) > 1
	if n.prism {
		n.plane = 0
	}
	for p := range n.Ports() {
		p.plane, p.planes = n.plane, 0
		if plane, ok := p.stated(); ok {
			p.plane = plane
		}
	}
	// On a prism, the planes of a cable count up from 1.
	for first := 1; n.prism && first < len(n.ports); first++ {
		length := 0
		for first+length < len(n.ports) && n.ports[first+length] != nil && int(n.ports[first+length].plane) == length+1 {
			length++
		}
		if length == 2 || length == maxPlanes {
			for _, p := range n.ports[first : first+length] {
				p.planes = uint8(length)
			}
		}
	}
}
