package discover

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// A Builder assembles a [Fabric] from a source other than a scan. Add nodes
// and ports, fill in their attributes and Known sets, connect the ports, and
// call [Builder.Fabric]. The zero Builder is empty and ready to use.
type Builder struct {
	nodes  []*Node
	byGUID map[umad.GUID]*Node
}

// AddNode adds a node, of whose info it needs the GUID, the type and the
// number of ports. A switch gets its port 0 and an empty SwitchInfo.
func (b *Builder) AddNode(info mad.NodeInfo) (*Node, error) {
	if err := checkNodeInfo(&info); err != nil {
		return nil, err
	}
	if b.byGUID[info.NodeGUID] != nil {
		return nil, fmt.Errorf("two nodes have the GUID %v", info.NodeGUID)
	}
	n := &Node{GUID: info.NodeGUID, Type: info.NodeType, Info: info, ports: make([]*Port, int(info.NumPorts)+1)}
	if n.IsSwitch() {
		n.SwitchInfo = new(mad.SwitchInfo)
		n.port(0)
	}
	if b.byGUID == nil {
		b.byGUID = make(map[umad.GUID]*Node)
	}
	b.byGUID[n.GUID] = n
	b.nodes = append(b.nodes, n)
	return n, nil
}

func checkNodeInfo(info *mad.NodeInfo) error {
	switch {
	case info.NodeGUID == 0:
		return errors.New("a node has the GUID 0")
	case info.NodeType < umad.NodeCA || info.NodeType > umad.NodeRouter:
		return fmt.Errorf("node %v has the type %v", info.NodeGUID, info.NodeType)
	case info.NumPorts == 0:
		return fmt.Errorf("node %v has no ports", info.NodeGUID)
	}
	return nil
}

// Node returns the node that was added with the given GUID, or nil.
func (b *Builder) Node(guid umad.GUID) *Node { return b.byGUID[guid] }

// AddPort returns the port of n with the given number, adding it if it is new.
// A switch's ports get the PortGUID of its NodeInfo.
func (b *Builder) AddPort(n *Node, number uint8) (*Port, error) {
	if !n.hasPort(number) {
		return nil, fmt.Errorf("%v has no port %d: its ports are 1 to %d", n, number, n.Info.NumPorts)
	}
	return n.port(number), nil
}

func (n *Node) hasPort(number uint8) bool {
	return int(number) < len(n.ports) && (number != 0 || n.IsSwitch())
}

// port is AddPort for a number that is known to be valid.
func (n *Node) port(number uint8) *Port {
	if n.ports[number] == nil {
		p := &Port{Node: n, Number: number}
		if n.IsSwitch() {
			p.GUID = n.Info.PortGUID
		}
		n.ports[number] = p
	}
	return n.ports[number]
}

// Connect links two ports. It does nothing if they are linked already, and
// fails if either has another peer.
func (b *Builder) Connect(p, q *Port) error {
	switch {
	case p == q:
		return fmt.Errorf("%v cannot be linked to itself", p)
	case p.Number == 0 || q.Number == 0:
		return fmt.Errorf("cannot link %v to %v: port 0 has no cable", p, q)
	case p.Peer != nil && p.Peer != q:
		return fmt.Errorf("%v is linked to both %v and %v", p, p.Peer, q)
	case q.Peer != nil && q.Peer != p:
		return fmt.Errorf("%v is linked to both %v and %v", q, q.Peer, p)
	}
	p.Peer, q.Peer = q, p
	return nil
}

// Fabric puts the nodes in order, works out their planes and tiers, and returns
// the fabric, which leaves b empty. The origin may be nil.
func (b *Builder) Fabric(origin *Port) *Fabric {
	f := &Fabric{Origin: origin, nodes: b.nodes, byGUID: b.byGUID}
	*b = Builder{}
	slices.SortFunc(f.nodes, compareNodes)
	f.assignPlanes()
	f.assignChassis()
	f.findDeadPlanes()
	f.assignTiers()
	return f
}
