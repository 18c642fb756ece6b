package sim

import (
	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/umad"
)

// Topology returns the truth that a scan from [Fabric.Origin] should find: every
// node that links which are up lead to, and all their attributes but keys and
// direct routes. It sends no MAD, so it sees through hung nodes, rules and keys.
func (f *Fabric) Topology() *discover.Fabric {
	f.lock()
	defer f.unlock()
	s := survey{nodes: map[*Node]*discover.Node{}}
	origin := f.origin.firstPort()
	s.add(origin)
	for link := range origin.end().links() {
		s.follow(link)
	}
	for ; len(s.switches) > 0; s.switches = s.switches[1:] {
		for p := range s.switches[0].externalPorts() {
			s.follow(p)
		}
	}
	graph := s.graph.Fabric(s.add(origin))
	graph.Duplicates = s.duplicates
	return graph
}

type survey struct {
	graph      discover.Builder
	nodes      map[*Node]*discover.Node
	switches   []*Node // to be gone through, but for the origin
	duplicates []discover.Duplicate
}

func (s *survey) follow(p *Port) {
	near := s.add(p)
	q := p.peer
	if near == nil || q == nil || !p.info.PortState.IsUp() || !q.info.PortState.IsUp() {
		return
	}
	isNew := s.nodes[q.node] == nil
	far := s.add(q)
	if far == nil {
		s.duplicates = append(s.duplicates, discover.Duplicate{GUID: q.node.info.NodeGUID, Number: q.number, Behind: near})
		return
	}
	near.Peer, far.Peer = far, near
	if isNew && q.node.sw != nil {
		s.add(q.end())
		s.switches = append(s.switches, q.node)
	}
}

// add returns the graph's port for p, or nil if another node has its node's GUID.
func (s *survey) add(p *Port) *discover.Port {
	n := s.nodes[p.node]
	if n == nil {
		var err error
		n, err = s.graph.AddNode(p.nodeInfo())
		if err != nil {
			return nil
		}
		s.nodes[p.node] = n
		n.Known = discover.KnownNodeInfo
		n.SetDescription(p.node.desc.Text())
		if n.Type == umad.NodeSwitch {
			*n.SwitchInfo = p.node.sw.info
			n.Known |= discover.KnownSwitchInfo
		}
	}
	port, err := s.graph.AddPort(n, p.number)
	if err != nil || port.Known != 0 {
		return port
	}
	port.GUID, port.Info, port.Known = p.end().guid, p.portInfo(), discover.KnownPortInfo
	port.Info.MKey = 0
	if mlnx := p.mlnx; mlnx.LinkSpeedSupported|mlnx.LinkSpeedActive != 0 {
		port.Mlnx = &mlnx
	}
	return port
}
