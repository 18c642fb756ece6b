package sim

import (
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/umad"
)

// A prism is a switch node that carries all planes, those of each cable on a run
// of ports. Its forwarding table names any one port of a run, and a packet leaves
// by the port of that run that is in its own plane.

func (n *Node) isPrism() bool { return n.sw != nil && n.sw.prism }

// loadRuns gives the ports of a switch the planes that they have in its topology.
func (n *Node) loadRuns(from *discover.Node) {
	for p := range from.Ports() {
		planes := uint8(len(p.Siblings()))
		for i := range planes {
			q := &n.ports[p.Number-p.Plane()+1+i]
			q.plane, q.planes = i+1, planes
			n.sw.prism, n.fab.prisms = true, true
		}
	}
}

// run returns the ports of a switch that are the planes of p's cable, or p alone.
func (p *Port) run() []Port {
	if p.planes == 0 {
		return p.node.ports[p.number:][:1]
	}
	return p.node.ports[p.number-p.plane+1:][:p.planes]
}

// steer returns the port by which a packet that entered a switch at p leaves, given
// the table's entry. Planes 3 and 4 leave a run of two by planes 1 and 2.
func (p *Port) steer(entry uint8) uint8 {
	named := p.node.port(entry)
	if p.plane == 0 || named == nil || named.plane == 0 {
		return entry
	}
	return named.run()[(p.plane-1)%named.planes].number
}

// forwards returns the port by which a packet for lid that entered a switch at p leaves.
func (p *Port) forwards(lid umad.LID) uint8 { return p.steer(p.node.forwards(lid)) }

// pickCable chooses one of a switch's ports, which are in order, so that each cable
// gets an even share however many of its planes are among them.
func (n *Node) pickCable(ports []uint8, turn int, hops uint8) uint8 {
	var starts []int
	for i, number := range ports {
		if i == 0 || n.ports[number].run()[0].number > ports[i-1] {
			starts = append(starts, i)
		}
	}
	cables := len(starts)
	i := pick(cables, turn, hops)
	starts = append(starts, len(ports))
	planes := ports[starts[i]:starts[i+1]]
	return planes[turn/cables%len(planes)]
}

// steeredPort is [routing.port] for a fabric with prisms, where the first link
// settles the plane of a packet that has none. It takes the usual port if that
// plane leads all the way, and otherwise the next of the shortest ways that does.
func (r *routing) steeredPort(sw int32, lid umad.LID, usual uint8) uint8 {
	if r.steered[sw] == nil {
		r.steered[sw] = make([]uint8, len(r.last))
	}
	entry := &r.steered[sw][lid]
	if *entry != 0 {
		return *entry
	}
	*entry = usual
	links := r.links[sw]
	first := slices.IndexFunc(links, func(e exit) bool { return e.port == usual })
	for i := range links {
		if link := links[(first+i)%len(links)]; r.delivers(sw, link, lid) {
			*entry = link.port
			break
		}
	}
	return *entry
}

// delivers reports whether a packet that leaves sw by link gets nearer to lid with
// every hop, and arrives.
func (r *routing) delivers(sw int32, link exit, lid umad.LID) bool {
	_, before := r.nearest(sw, lid)
	if _, after := r.nearest(link.sw, lid); after >= before {
		return false
	}
	out := r.switches[link.sw].ports[link.arrival].steer(r.port(link.sw, lid))
	if slices.Contains(r.last[lid], exit{sw: link.sw, port: out}) {
		return true
	}
	i := slices.IndexFunc(r.links[link.sw], func(e exit) bool { return e.port == out })
	return i >= 0 && r.delivers(link.sw, r.links[link.sw][i], lid)
}
