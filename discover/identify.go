package discover

import (
	"cmp"
	"slices"

	"github.com/go-infiniband/ib/umad"
)

// identifiedBy returns f with other's node GUID for each node that goes by the
// GUID of a port. Ports that belong to one node there are joined. If there is no
// such node it returns f itself, and otherwise a copy.
func (f *Fabric) identifiedBy(other *Fabric) *Fabric {
	owners := map[*Node]*Node{}
	for _, n := range f.nodes {
		if n.Known.Has(KnownIDs) {
			continue
		}
		if p := other.PortByGUID(n.GUID); p != nil && p.Node.Known.Has(KnownIDs) && p.Node.Type == n.Type && p.Node.GUID != n.GUID {
			owners[n] = p.Node
		}
	}
	if len(owners) == 0 {
		return f
	}

	b := Builder{byGUID: make(map[umad.GUID]*Node, len(f.nodes))}
	copies := map[*Port]*Port{}
	for _, n := range f.nodes {
		guid := cmp.Or(owners[n], n).GUID
		joined := b.byGUID[guid]
		if joined == nil {
			joined = new(*n)
			joined.GUID, joined.Info.NodeGUID, joined.ports = guid, guid, nil
			b.byGUID[guid], b.nodes = joined, append(b.nodes, joined)
		}
		if more := len(n.ports) - len(joined.ports); more > 0 {
			joined.ports, joined.Info.NumPorts = append(joined.ports, make([]*Port, more)...), n.Info.NumPorts
		}
		for p := range n.Ports() {
			if joined.Type != n.Type || joined.ports[p.Number] != nil {
				return f // the GUIDs have moved between nodes, which is a difference
			}
			c := new(*p)
			c.Node, joined.ports[p.Number], copies[p] = joined, c, c
		}
	}
	for p, c := range copies {
		c.Peer = copies[p.Peer]
	}
	holes := slices.Clone(f.Holes)
	for i, h := range holes {
		if h.Node != nil {
			holes[i].Node, holes[i].Port = b.Node(cmp.Or(owners[h.Node], h.Node).GUID), copies[h.Port]
		}
	}
	identified := b.Fabric(copies[f.Origin])
	identified.Time, identified.Holes, identified.Stopped = f.Time, holes, f.Stopped
	return identified
}
