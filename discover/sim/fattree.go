package sim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// A FatTree describes a fabric of two or three levels, or a single switch.
//
// Its nodes are named host0, leaf0, spine0 and core0 upwards, across all pods.
// With planes, each switch is a node per plane, from "leaf0/U1", or just
// "leaf0", to "leaf0/U4", unless it is a prism. The hosts' adapters have the
// first LIDs, in order, and the very first runs the subnet manager.
//
// A switch's links downwards start at port 1, and those upwards end at its last
// port. At the top level, half of the links are at each end.
type FatTree struct {
	// Leaves and Spines count the switches of one pod. Every leaf has a link to
	// every spine of its pod. A single leaf needs no spine.
	Leaves, Spines int
	HostsPerLeaf   int
	// Pods and Cores make three levels. Cores is a multiple of Spines: each
	// core has a link to one spine of every pod.
	Pods, Cores int
	// Rails is the number of adapters in each host, described as "host0 mlx5_0",
	// "host0 mlx5_1" and so on. Zero is 1. Leaves is a multiple of it: each run of
	// that many leaves serves HostsPerLeaf hosts, whose adapter K is on its leaf K.
	Rails int

	// Planes is 2 or 4 for planarized hosts and switches. Zero or 1 is classic.
	Planes int
	// Ring joins the planes of each switch by two more ports, which are 145 and
	// 146 after 144. Without it no MAD can change planes.
	Ring bool
	// PrismLeaves and PrismSpines make that many of the leaves, and of the spines
	// and then the cores, a prism: one node that carries all planes, with no ring.
	// It has a port for each plane of a cable, so the second cable of four planes
	// takes ports 5 to 8. LeafPorts and SpinePorts count its cables.
	PrismLeaves, PrismSpines int
	// Rate is that of every link. By default it is 4xNDR, or with planes four
	// lanes of XDR shared among them.
	Rate speed.Rate
	// LMC gives each host 1<<LMC LIDs.
	LMC uint8
	// LeafPorts and SpinePorts are the number of ports of a leaf, and of a
	// spine or a core. By default a switch has only those that it needs.
	LeafPorts, SpinePorts int

	// Index sets the tree's GUIDs apart from those of trees with another Index, so
	// that a host can span them. Their names, LIDs and subnet prefix repeat.
	Index uint8
}

// XDR returns the built-in planarized fabric: four hosts with a ConnectX-8-like
// adapter of four planes, two leaves, and two spines of 144 ports that are
// modelled on the Quantum-3.
func XDR() FatTree {
	return FatTree{Leaves: 2, Spines: 2, HostsPerLeaf: 2, Planes: 4, Ring: true, LeafPorts: 6, SpinePorts: 144}
}

// NDR returns the built-in classic fabric: four hosts, two leaves and two spines.
func NDR() FatTree {
	return FatTree{Leaves: 2, Spines: 2, HostsPerLeaf: 2, LeafPorts: 6, SpinePorts: 4}
}

const (
	firstHostGUID   umad.GUID = 0x0002c903_00100000
	firstSwitchGUID umad.GUID = 0x0002c903_00800000
	maxPorts                  = 254
)

// guid returns the tree's GUID at an offset from the first of its kind.
func (t FatTree) guid(first umad.GUID, offset int) umad.GUID {
	return first + umad.GUID(t.Index)<<24 + umad.GUID(offset)
}

// withDefaults checks t and fills in its defaults.
func (t FatTree) withDefaults() (FatTree, error) {
	counts := []int{t.Leaves, t.Spines, t.HostsPerLeaf, t.Pods, t.Cores, t.Rails, t.LeafPorts, t.SpinePorts, t.PrismLeaves, t.PrismSpines}
	t.Pods, t.Rails, t.Planes = cmp.Or(t.Pods, 1), cmp.Or(t.Rails, 1), cmp.Or(t.Planes, 1)
	switch {
	case slices.Min(counts) < 0 || slices.Max(counts) > int(umad.MaxUnicastLID):
		return t, fmt.Errorf("every count must be from 0 to %d", umad.MaxUnicastLID)
	case t.Leaves == 0 || t.HostsPerLeaf == 0:
		return t, errors.New("it needs Leaves and HostsPerLeaf")
	case t.Spines == 0 && (t.Leaves > 1 || t.Cores > 0):
		return t, errors.New("it needs Spines, unless it is a single leaf")
	case t.Pods > 1 && t.Cores == 0:
		return t, errors.New("it needs Cores to join its Pods")
	case t.Cores > 0 && t.Cores%t.Spines != 0:
		return t, fmt.Errorf("%d Cores are not a multiple of %d Spines", t.Cores, t.Spines)
	case t.Leaves%t.Rails != 0:
		return t, fmt.Errorf("%d Leaves are not a multiple of %d Rails", t.Leaves, t.Rails)
	case t.Planes != 1 && t.Planes != 2 && t.Planes != 4:
		return t, fmt.Errorf("%d Planes: want 1, 2 or 4", t.Planes)
	case t.Ring && t.Planes == 1:
		return t, errors.New("a Ring needs Planes")
	case t.PrismLeaves+t.PrismSpines > 0 && t.Planes == 1:
		return t, errors.New("a prism needs Planes")
	case int64(t.PrismLeaves) > int64(t.Pods)*int64(t.Leaves) || int64(t.PrismSpines) > int64(t.Pods)*int64(t.Spines)+int64(t.Cores):
		return t, errors.New("it has fewer switches than PrismLeaves or PrismSpines")
	case t.LMC > 7:
		return t, fmt.Errorf("LMC %d is above 7", t.LMC)
	}
	t.Rate.Width = cmp.Or(t.Rate.Width, speed.Width(4/t.Planes))
	if t.Planes > 1 {
		t.Rate.Speed = cmp.Or(t.Rate.Speed, speed.XDR)
	}
	t.Rate.Speed = cmp.Or(t.Rate.Speed, speed.NDR)
	if !t.Rate.IsValid() {
		return t, fmt.Errorf("invalid Rate %v", t.Rate)
	}
	if total := speed.Width(t.Planes) * t.Rate.Width; !total.IsValid() {
		return t, fmt.Errorf("%d Planes of %v make a port of no known width", t.Planes, t.Rate.Width)
	}
	leaves := int64(t.Pods) * int64(t.Leaves)
	switches := (leaves + int64(t.Pods)*int64(t.Spines) + int64(t.Cores)) * int64(t.Planes)
	switches -= int64(t.PrismLeaves+t.PrismSpines) * int64(t.Planes-1)
	if lids := (leaves*int64(t.HostsPerLeaf)+1)<<t.LMC - 1 + switches; lids > int64(umad.MaxUnicastLID) {
		return t, fmt.Errorf("it needs %d LIDs, and a subnet has %d", lids, umad.MaxUnicastLID)
	}
	return t, nil
}

// A level is the switches at one height of the tree.
type level struct {
	name            string
	count, prisms   int
	down, up, ports int                // of each, less the ring
	nodes           [][]*discover.Node // by switch, and plane unless it is a prism
}

func (l *level) downPort(i int) int {
	if l.up == 0 && l.name != "leaf" && i >= (l.down+1)/2 {
		return l.ports - l.down + i + 1
	}
	return i + 1
}

func (l *level) upPort(i int) int { return l.ports - l.up + i + 1 }

// A treeBuilder keeps its first error, and does nothing after it.
type treeBuilder struct {
	FatTree
	graph    discover.Builder
	err      error
	switches int
	nextLID  umad.LID
}

func (t FatTree) build() (*discover.Fabric, error) {
	t, err := t.withDefaults()
	if err != nil {
		return nil, err
	}
	leaves := level{name: "leaf", count: t.Pods * t.Leaves, down: t.HostsPerLeaf, up: t.Spines, ports: t.LeafPorts}
	spines := level{name: "spine", count: t.Pods * t.Spines, down: t.Leaves, up: t.Cores / max(1, t.Spines), ports: t.SpinePorts}
	cores := level{name: "core", count: t.Cores, down: t.Pods, ports: t.SpinePorts}
	leaves.prisms, spines.prisms, cores.prisms = t.PrismLeaves, t.PrismSpines, t.PrismSpines-spines.count
	adapters := leaves.count * t.HostsPerLeaf
	b := &treeBuilder{FatTree: t, nextLID: umad.LID(adapters+1) << t.LMC}
	for _, l := range []*level{&leaves, &spines, &cores} {
		b.addLevel(l)
		if b.err != nil {
			return nil, b.err
		}
	}
	for i := range adapters {
		host, rail := i/t.Rails, i%t.Rails
		adapter := b.addAdapter(i, fmt.Sprintf("host%d mlx5_%d", host, rail))
		leaf := leaves.nodes[host/t.HostsPerLeaf*t.Rails+rail]
		for plane := range t.Planes {
			b.cable(b.port(adapter, plane+1), b.plane(leaf, leaves.downPort(host%t.HostsPerLeaf), plane))
		}
	}
	for plane := range t.Planes {
		for i, leaf := range leaves.nodes {
			for up := range leaves.up {
				spine := spines.nodes[i/t.Leaves*t.Spines+up]
				b.cable(b.plane(leaf, leaves.upPort(up), plane), b.plane(spine, spines.downPort(i%t.Leaves), plane))
			}
		}
		for i, spine := range spines.nodes {
			for up := range spines.up {
				core := cores.nodes[i%t.Spines*spines.up+up]
				b.cable(b.plane(spine, spines.upPort(up), plane), b.plane(core, cores.downPort(i/t.Spines), plane))
			}
		}
	}
	if b.err != nil {
		return nil, b.err
	}
	return b.graph.Fabric(b.graph.Node(t.guid(firstHostGUID, 0)).Port(1)), nil
}

func (b *treeBuilder) addLevel(l *level) {
	ring := 0
	if b.Ring {
		ring = 2
	}
	need := l.down + l.up
	l.ports = cmp.Or(l.ports, need)
	switch {
	case l.count == 0:
	case l.ports < need:
		b.err = fmt.Errorf("a %s needs %d ports, and is given %d", l.name, need, l.ports)
	case l.prisms > 0 && l.ports*b.Planes > maxPorts:
		b.err = fmt.Errorf("a %s that is a prism would have %d ports, and the most is %d", l.name, l.ports*b.Planes, maxPorts)
	case l.ports+ring > maxPorts:
		b.err = fmt.Errorf("a %s would have %d ports, and the most is %d", l.name, l.ports+ring, maxPorts)
	}
	for i := 0; i < l.count && b.err == nil; i++ {
		system := b.guid(firstSwitchGUID, 16*b.switches)
		b.switches++
		planes, model, ports := make([]*discover.Node, b.Planes), "Q3400_RA", l.ports+ring
		if i < l.prisms {
			planes, model, ports = planes[:1], "Q3200_RA", l.ports*b.Planes
		}
		for plane := range planes {
			description := fmt.Sprintf("%s%d", l.name, i)
			if b.Planes > 1 {
				description = fmt.Sprintf("MF0;%s:%s/U%d", description, model, plane+1)
			}
			n := b.addNode(umad.NodeSwitch, system+umad.GUID(plane), system, ports, description)
			b.address(n, 0, n.GUID, b.nextLID, 0)
			b.nextLID++
			planes[plane] = n
		}
		for plane, n := range planes {
			if b.Ring && len(planes) > 1 {
				b.cable(b.port(n, l.ports+1), b.port(planes[(plane+1)%b.Planes], l.ports+2))
			}
		}
		l.nodes = append(l.nodes, planes)
	}
}

func (b *treeBuilder) addAdapter(i int, description string) *discover.Node {
	guid := b.guid(firstHostGUID, 2*i)
	n := b.addNode(umad.NodeCA, guid, guid, b.Planes, description)
	if b.Planes == 1 {
		guid++
	}
	for plane := range b.Planes {
		b.address(n, plane+1, guid, umad.LID(i+1)<<b.LMC, b.LMC)
	}
	return n
}

func (b *treeBuilder) addNode(kind umad.NodeType, guid, system umad.GUID, ports int, description string) *discover.Node {
	n, err := b.graph.AddNode(mad.NodeInfo{
		NodeType: kind, NumPorts: uint8(ports), NodeGUID: guid, PortGUID: guid, SystemImageGUID: system,
		VendorID: ouiMellanox, DeviceID: deviceID(kind, b.Rate.Speed),
	})
	if err != nil {
		b.err = cmp.Or(b.err, err)
		return new(discover.Node)
	}
	n.Description, n.Known = description, discover.KnownDescription|discover.KnownIDs
	return n
}

func (b *treeBuilder) port(n *discover.Node, number int) (p *discover.Port) {
	if b.err == nil {
		p, b.err = b.graph.AddPort(n, uint8(number))
	}
	return p
}

func (b *treeBuilder) address(n *discover.Node, number int, guid umad.GUID, lid umad.LID, lmc uint8) {
	if p := b.port(n, number); p != nil {
		p.GUID, p.Info.LID, p.Info.LMC = guid, lid, lmc
		p.Known |= discover.KnownLID | discover.KnownLMC
	}
}

// plane returns the port of a switch for one plane of a cable. Planes count from 0.
func (b *treeBuilder) plane(nodes []*discover.Node, cable, plane int) *discover.Port {
	if len(nodes) < b.Planes {
		return b.port(nodes[0], (cable-1)*b.Planes+plane+1)
	}
	return b.port(nodes[plane], cable)
}

func (b *treeBuilder) cable(p, q *discover.Port) {
	if b.err == nil {
		p.SetRate(b.Rate)
		q.SetRate(b.Rate)
		b.err = b.graph.Connect(p, q)
	}
}
