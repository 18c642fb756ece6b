package discover

import "slices"

// Tier returns how many links lie between a switch and the nearest host: 1 for a
// leaf and 2 for a spine. It is 0 for other nodes, and for a switch that leads to
// no host.
//
// So a spine with a host on it has tier 1, and an empty leaf tier 3. To find the
// switches that do the same job, use [Fabric.Groups].
func (n *Node) Tier() int { return n.tier }

func (f *Fabric) assignTiers() {
	for _, n := range f.nodes {
		n.tier = 0
	}
	for queue := slices.Collect(f.Hosts()); len(queue) > 0; queue = queue[1:] {
		for p := range queue[0].Ports() {
			if p.Peer != nil && p.Peer.Node.IsSwitch() && p.Peer.Node.tier == 0 {
				p.Peer.Node.tier = queue[0].tier + 1
				queue = append(queue, p.Peer.Node)
			}
		}
	}
}
