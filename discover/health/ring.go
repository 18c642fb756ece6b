package health

import (
	"slices"

	"github.com/go-infiniband/ib/discover"
)

// isRing reports whether p is a link of the ring that joins the planes of a switch.
func isRing(p *discover.Port) bool {
	return p.Peer != nil && p.Plane() == 0 && p.Node.Plane() != 0 && p.Peer.Node != p.Node && boxOf(p.Peer.Node) == boxOf(p.Node)
}

// ringFaults finds the switches with a port down whose number the rings of that
// model use.
func ringFaults(f *discover.Fabric) []Finding {
	numbers := map[model][]uint8{}
	for n := range f.Switches() {
		for p := range n.Ports() {
			if m := modelOf(n); isRing(p) && !slices.Contains(numbers[m], p.Number) {
				numbers[m] = append(numbers[m], p.Number)
			}
		}
	}
	var found []Finding
	for n := range f.Switches() {
		if len(numbers) == 0 || boxOf(n) != n {
			continue
		}
		var down []*discover.Port
		for _, member := range n.Chassis() {
			for _, number := range numbers[modelOf(member)] {
				if p := member.Port(number); p.IsDown() {
					down = append(down, p)
				}
			}
		}
		if len(down) > 0 {
			found = append(found, Finding{Kind: RingBroken, Node: down[0].Node, Port: down[0], Others: down[1:]})
		}
	}
	return found
}
