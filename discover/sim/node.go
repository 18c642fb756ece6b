package sim

import (
	"fmt"
	"iter"
	"time"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// A Node is a simulated switch, adapter or router.
//
//ib:format string
type Node struct {
	fab  *Fabric
	info mad.NodeInfo // less what depends on the port of arrival
	desc mad.NodeDescription
	// ports is indexed by number. Port 0 is the management port of a switch and
	// the aggregated port of a planarized adapter, and otherwise unused.
	ports      []Port
	sw         *switchState // nil unless the node is a switch
	planarized bool
	plane      uint8 // of a switch, or zero

	killed, hung   bool
	removed, noSMI bool // of the devices that a host sees
	needsGRH       bool
	firmwareBack   time.Time // when hung firmware recovers
	counts         Counts
	mounts         map[mad.Class]*mount
	wire           *Wire

	// The state of the built-in agents, which each makes when it first needs it.
	perf *perfState
	cc   map[*Port]*ccEnd // by end port
	mlx  *mlxState
}

// GUID returns the node GUID.
func (n *Node) GUID() umad.GUID { return n.Info().NodeGUID }

// Info returns the node's NodeInfo, as seen through its first port.
func (n *Node) Info() mad.NodeInfo {
	n.fab.lock()
	defer n.fab.unlock()
	return n.firstPort().nodeInfo()
}

// Description returns the node's description.
func (n *Node) Description() mad.NodeDescription {
	n.fab.lock()
	defer n.fab.unlock()
	return n.desc
}

// SetDescription changes the node's description to the first 64 bytes of text.
// The node tells its subnet manager by a trap.
func (n *Node) SetDescription(text string) {
	n.fab.lock()
	defer n.fab.unlock()
	n.desc = mad.NewNodeDescription(text)
	n.raiseNewDescription()
}

// String returns the node's description.
func (n *Node) String() string { return n.Description().String() }

// Planarized reports whether n is an adapter whose ports are the planes of one
// aggregated port, with one GUID and one LID.
func (n *Node) Planarized() bool { return n.planarized }

// LID returns the LID of a switch, or of the first cabled port of another node.
func (n *Node) LID() umad.LID {
	n.fab.lock()
	defer n.fab.unlock()
	return n.firstPort().end().info.LID
}

// SetGUID changes the node GUID, and moves the port GUIDs by as much. Giving
// it another node's makes a duplicate.
func (n *Node) SetGUID(guid umad.GUID) {
	n.fab.lock()
	defer n.fab.unlock()
	for end := range n.endPorts() {
		end.guid += guid - n.info.NodeGUID
	}
	n.info.NodeGUID = guid
}

// Port returns a port by its number. Only a switch has a port 0; on a
// planarized adapter the numbers are planes. It panics if there is no such port.
func (n *Node) Port(number uint8) *Port {
	p := n.port(number)
	if p == nil {
		panic(fmt.Sprintf("sim: %q has no port %d", n, number))
	}
	return p
}

func (n *Node) port(number uint8) *Port {
	if int(number) >= len(n.ports) || number == 0 && n.sw == nil {
		return nil
	}
	return &n.ports[number]
}

// firstPort returns the port that stands for the node.
func (n *Node) firstPort() *Port {
	if n.sw != nil {
		return &n.ports[0]
	}
	for p := range n.externalPorts() {
		if p.peer != nil {
			return p
		}
	}
	return &n.ports[1]
}

// externalPorts yields the ports that can take a cable.
func (n *Node) externalPorts() iter.Seq[*Port] { return each(n.ports[1:]) }

// endPorts yields the ports that have a GUID and a LID of their own.
func (n *Node) endPorts() iter.Seq[*Port] {
	if n.hasOneEnd() {
		return each(n.ports[:1])
	}
	return n.externalPorts()
}

func (n *Node) hasOneEnd() bool { return n.sw != nil || n.planarized }

// silent reports whether n neither answers nor forwards.
func (n *Node) silent() bool { return n.killed || n.hung }

func each(ports []Port) iter.Seq[*Port] {
	return func(yield func(*Port) bool) {
		for i := range ports {
			if !yield(&ports[i]) {
				return
			}
		}
	}
}
