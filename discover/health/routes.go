package health

import (
	"cmp"
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

// InspectRoutes follows the forwarding tables, given by the node GUID of their
// switch, from every switch to every LID of f. It returns one finding for each
// place where routes go wrong, with all the LIDs that suffer there, and takes
// time in proportion to switches times LIDs.
//
// A loop is always a fault. A missing route or a dead end is one if a host or
// router is at either end of the route and the two ends share a plane: fat-tree
// and up/down routing leave some switches without a route to each other.
//
// On a switch that carries several planes, an entry may name any plane of a cable,
// and is followed as it stands.
//
// A route that meets a table or a link that is not known, or that ends at a port
// whose LID is not, is not judged. Nor is a LID that has two owners.
func InspectRoutes(f *discover.Fabric, tables map[umad.GUID]smp.LFT) []Finding {
	c := newRouteCheck(f, tables)
	owners := mapLIDs(f)
	for i, owner := range owners.owner {
		if i%tileLIDs == 0 {
			c.loadTile(i)
		}
		if lid := umad.LID(i); owner != nil && !owners.isShared(lid) {
			c.checkLID(lid, owner)
		}
	}
	slices.SortFunc(c.found, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Node.GUID, b.Node.GUID), cmp.Compare(a.LIDs[0], b.LIDs[0]))
	})
	return c.found
}

// A hop is a switch as the check sees it.
type hop struct {
	node    *discover.Node
	table   *smp.LFT // nil if it is not known
	next    []int32  // by port: the switch behind it, or -1
	regions []int    // for each of its planes, a number shared by the switches that the plane connects
	hasEnds bool     // a host or a router is cabled to it
	walk    int      // the last walk that came by
}

type routeCheck struct {
	hops  []hop
	index map[*discover.Node]int32
	walks int // so far, over all LIDs

	// tile holds, for each LID of a run and each switch, the next switch or -1.
	// Walks jump between switches, and would miss the cache in every whole table.
	tile    []int32
	regions []int // those that the current LID's owner is cabled to

	found   []Finding
	foundAt map[routeFault]int
}

// A routeFault is a place where routes go wrong.
type routeFault struct {
	kind Kind
	hop  int32
	port uint8
	loop uint64 // tells apart the loops that share a first port
}

func newRouteCheck(f *discover.Fabric, tables map[umad.GUID]smp.LFT) *routeCheck {
	c := &routeCheck{index: map[*discover.Node]int32{}, foundAt: map[routeFault]int{}}
	for n := range f.Switches() {
		c.index[n] = int32(len(c.hops))
		h := hop{node: n, next: slices.Repeat([]int32{-1}, int(n.Info.NumPorts)+1)}
		if table, ok := tables[n.GUID]; ok {
			h.table = &table
		}
		c.hops = append(c.hops, h)
	}
	for i := range c.hops {
		h := &c.hops[i]
		for p := range h.node.Ports() {
			if p.Peer != nil && p.Peer.Node.IsSwitch() {
				h.next[p.Number] = c.index[p.Peer.Node]
			} else if p.Peer != nil && carriesTraffic(p.Peer.Node) {
				h.hasEnds = true
			}
		}
	}
	planes := f.Planes()
	if len(planes) == 0 {
		planes = []uint8{0}
	}
	for _, plane := range planes {
		c.markRegions(plane)
	}
	return c
}

const tileLIDs = 64

func (c *routeCheck) loadTile(first int) {
	if c.tile == nil {
		c.tile = make([]int32, tileLIDs*len(c.hops))
	}
	for i := range c.hops {
		h := &c.hops[i]
		var ports []uint8
		if h.table != nil {
			ports = h.table.Ports[min(first, len(h.table.Ports)):]
		}
		for n := range tileLIDs {
			next := int32(-1)
			if n < len(ports) && ports[n] != smp.NoPort && int(ports[n]) < len(h.next) {
				next = h.next[ports[n]]
			}
			c.tile[n*len(c.hops)+i] = next
		}
	}
}

// carriesTraffic reports whether n is known to be a host or a router. An adapter
// on a switch's last port, with no description, may be an aggregation node.
func carriesTraffic(n *discover.Node) bool {
	if n.Type == umad.NodeCA && !n.Known.Has(discover.KnownDescription) {
		p := n.Port(1)
		return p == nil || p.Peer == nil || p.Peer.Number != p.Peer.Node.Info.NumPorts
	}
	return !n.IsSwitch() && !n.IsAggregation()
}

// markRegions numbers the connected parts of a plane. A switch that is not in one
// plane alone belongs to each that reaches it, other than by a management ring.
func (c *routeCheck) markRegions(plane uint8) {
	marked := make([]bool, len(c.hops))
	var mark func(i int32, region int)
	mark = func(i int32, region int) {
		h := &c.hops[i]
		if marked[i] || h.node.Plane() != 0 && h.node.Plane() != plane {
			return
		}
		marked[i], h.regions = true, append(h.regions, region)
		for number, next := range h.next {
			if next < 0 {
				continue
			}
			if p := h.node.Port(uint8(number)); carries(p, plane) && carries(p.Peer, plane) {
				mark(next, region)
			}
		}
	}
	for i := range c.hops {
		mark(int32(i), i<<8|int(plane))
	}
}

// carries reports whether a port of a switch is in a plane, or open to all.
func carries(p *discover.Port, plane uint8) bool {
	return p.Plane() == plane || p.Plane() == 0 && p.Node.Plane() == 0
}

// sharesPlane reports whether h is connected to the current LID's owner.
func (c *routeCheck) sharesPlane(h *hop) bool {
	for _, region := range h.regions {
		if slices.Contains(c.regions, region) {
			return true
		}
	}
	return false
}

// checkLID walks from every switch. A walk stops at a switch that an earlier one
// for this LID has passed, so each switch is visited once. The routes that must
// work go first, so that a fault which they share with the others is reported.
func (c *routeCheck) checkLID(lid umad.LID, owner *discover.Port) {
	c.regions = c.regions[:0]
	if owner.Node.IsSwitch() {
		c.regions = append(c.regions, c.hops[c.index[owner.Node]].regions...)
	} else {
		for p := range owner.Node.Ports() {
			if sameEndpoint(p, owner) && p.Peer != nil && p.Peer.Node.IsSwitch() {
				c.regions = append(c.regions, c.hops[c.index[p.Peer.Node]].regions...)
			}
		}
	}
	before, toEnd := c.walks, carriesTraffic(owner.Node)
	for _, required := range [...]bool{true, false} {
		for i := range c.hops {
			h := &c.hops[i]
			if h.walk <= before && (!required || (toEnd || h.hasEnds) && c.sharesPlane(h)) {
				c.walk(int32(i), lid, owner, before, required)
			}
		}
	}
}

func sameEndpoint(p, owner *discover.Port) bool {
	return p == owner || p.Node == owner.Node && p.Node.Planarized()
}

func (c *routeCheck) walk(at int32, lid umad.LID, owner *discover.Port, before int, required bool) {
	c.walks++
	next := c.tile[int(lid)%tileLIDs*len(c.hops):]
	for {
		h := &c.hops[at]
		if h.walk == c.walks {
			c.reportLoop(at, lid)
		}
		if h.walk > before {
			return
		}
		h.walk = c.walks
		if next[at] >= 0 {
			at = next[at]
			continue
		}
		if h.table != nil && required {
			if port, known := h.table.Port(lid); known {
				c.judgeEnd(at, port, lid, owner)
			}
		}
		return
	}
}

// judgeEnd reports a route that leaves the switches anywhere but at its owner.
func (c *routeCheck) judgeEnd(hop int32, port uint8, lid umad.LID, owner *discover.Port) {
	n := c.hops[hop].node
	p := n.Port(port)
	kind := RoutingDeadEnd
	switch {
	case port == smp.NoPort:
		kind, p = UnreachableLID, nil
	case port > n.Info.NumPorts:
	case port == 0:
		if p == owner || !p.Known.Has(discover.KnownLID) {
			return
		}
	case p != nil && p.Peer != nil:
		if sameEndpoint(p.Peer, owner) || !p.Peer.Known.Has(discover.KnownLID) {
			return
		}
	case !p.IsDown():
		return // the scan did not see the far end
	}
	c.report(routeFault{kind: kind, hop: hop, port: port}, lid, func() Finding {
		if p == nil {
			return Finding{Kind: kind, Node: n, Plane: n.Plane()}
		}
		return at(kind, p)
	})
}

// reportLoop reports the loop through a switch, starting from its first member.
func (c *routeCheck) reportLoop(member int32, lid umad.LID) {
	out := func(i int32) (port uint8, next int32) {
		port = c.hops[i].table.Ports[lid]
		return port, c.hops[i].next[port]
	}
	first := member
	for _, i := out(member); i != member; _, i = out(i) {
		first = min(first, i)
	}
	port, second := out(first)
	fault := routeFault{kind: RoutingLoop, hop: first, port: port}
	for i := second; i != first; {
		var port uint8
		port, i = out(i)
		fault.loop = fault.loop*257 + uint64(port)
	}
	c.report(fault, lid, func() Finding {
		f := at(RoutingLoop, c.hops[first].node.Port(port))
		for i := second; i != first; {
			port, next := out(i)
			f.Others = append(f.Others, c.hops[i].node.Port(port))
			i = next
		}
		return f
	})
}

func (c *routeCheck) report(fault routeFault, lid umad.LID, describe func() Finding) {
	i, ok := c.foundAt[fault]
	if !ok {
		i = len(c.found)
		c.foundAt[fault] = i
		c.found = append(c.found, describe())
	}
	c.found[i].LIDs = append(c.found[i].LIDs, lid)
}
