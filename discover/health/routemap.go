package health

import (
	"iter"
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

// A routeMap holds a fabric's switches and their tables in the form that the
// checks of routes walk. Switches and their ports go by index, and -1 is none.
type routeMap struct {
	hops     []hop
	channels []channel
	index    map[*discover.Node]int32
	owners   lidMap
}

// A hop is a switch.
type hop struct {
	node    *discover.Node
	table   *smp.LFT // nil if it is not known
	first   int32    // the channel of port 0, which those of the other ports follow
	ports   uint8
	regions []int // for each of its planes, a number shared by the switches that the plane connects
	hasEnds bool  // a host or a router is cabled to it
}

// A channel is one direction of a link: a switch's port, as a way out.
type channel struct {
	from, to int32 // switches; to is -1 if the port leads to none
	// On a switch that carries several planes, a cable takes a run of ports. This one
	// is in a plane, counted from 1, of a run of so many planes. Both are 0 elsewhere.
	plane, planes uint8
	arrival       uint8 // the plane of the channel that leads back
}

func newRouteMap(f *discover.Fabric, tables map[umad.GUID]smp.LFT) *routeMap {
	m := &routeMap{index: map[*discover.Node]int32{}, owners: mapLIDs(f)}
	for n := range f.Switches() {
		i := int32(len(m.hops))
		m.index[n] = i
		h := hop{node: n, first: int32(len(m.channels)), ports: n.Info.NumPorts}
		if table, ok := tables[n.GUID]; ok {
			h.table = &table
		}
		m.hops = append(m.hops, h)
		for range int(h.ports) + 1 {
			m.channels = append(m.channels, channel{from: i, to: -1})
		}
	}
	for i := range m.hops {
		m.connect(&m.hops[i])
	}
	planes := f.Planes()
	if len(planes) == 0 {
		planes = []uint8{0}
	}
	for _, plane := range planes {
		m.markRegions(plane)
	}
	return m
}

func (m *routeMap) connect(h *hop) {
	for p := range h.node.Ports() {
		c := &m.channels[h.first+int32(p.Number)]
		if h.node.Plane() == 0 && p.Plane() != 0 {
			c.planes = uint8(len(p.Siblings()))
			if c.planes != 0 {
				c.plane = p.Plane()
			}
		}
		switch {
		case p.Peer == nil:
		case p.Peer.Node.IsSwitch():
			c.to = m.index[p.Peer.Node]
			m.channels[m.channelOf(p.Peer)].arrival = c.plane
		case carriesTraffic(p.Peer.Node):
			h.hasEnds = true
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

// channelOf returns the channel of a switch's port.
func (m *routeMap) channelOf(p *discover.Port) int32 {
	return m.hops[m.index[p.Node]].first + int32(p.Number)
}

// port returns the port of a channel, or nil if it was not seen.
func (m *routeMap) port(c int32) *discover.Port {
	h := &m.hops[m.channels[c].from]
	return h.node.Port(uint8(c - h.first))
}

// onward returns the channel by which a switch sends a packet on to another switch,
// given its table's entry, or -1. On a switch that carries several planes the entry
// names a cable, and a packet that came in on a plane stays in it. Plane 0 takes the
// entry as it stands.
func (m *routeMap) onward(at int32, entry, plane uint8) int32 {
	h := &m.hops[at]
	if entry > h.ports || entry == smp.NoPort {
		return -1
	}
	c := h.first + int32(entry)
	if named := &m.channels[c]; plane != 0 && named.planes != 0 {
		c += int32((plane-1)%named.planes+1) - int32(named.plane)
	}
	if m.channels[c].to < 0 {
		return -1
	}
	return c
}

// entry returns the port to which a switch sends a LID, or [smp.NoPort].
func (h *hop) entry(lid umad.LID) uint8 {
	if h.table == nil || int(lid) >= len(h.table.Ports) {
		return smp.NoPort
	}
	return h.table.Ports[lid]
}

// markRegions numbers the connected parts of a plane. A switch that is not in one
// plane alone belongs to each that reaches it, other than by a management ring.
func (m *routeMap) markRegions(plane uint8) {
	marked := make([]bool, len(m.hops))
	var mark func(i int32, region int)
	mark = func(i int32, region int) {
		h := &m.hops[i]
		if marked[i] || h.node.Plane() != 0 && h.node.Plane() != plane {
			return
		}
		marked[i], h.regions = true, append(h.regions, region)
		for p := range h.node.Ports() {
			if next := m.channels[h.first+int32(p.Number)].to; next >= 0 && carries(p, plane) && carries(p.Peer, plane) {
				mark(next, region)
			}
		}
	}
	for i := range m.hops {
		mark(int32(i), i<<8|int(plane))
	}
}

// carries reports whether a port of a switch is in a plane, or open to all.
func carries(p *discover.Port, plane uint8) bool {
	return p.Plane() == plane || p.Plane() == 0 && p.Node.Plane() == 0
}

// inlets yields the ports of switches that an endpoint is cabled to: one, or one
// for each plane. A switch's is its own port 0.
func inlets(end *discover.Port) iter.Seq[*discover.Port] {
	return func(yield func(*discover.Port) bool) {
		if end.Node.IsSwitch() {
			yield(end)
			return
		}
		for p := range end.Node.Ports() {
			if sameEndpoint(p, end) && p.Peer != nil && p.Peer.Node.IsSwitch() && !yield(p.Peer) {
				return
			}
		}
	}
}

func sameEndpoint(p, end *discover.Port) bool {
	return p == end || p.Node == end.Node && p.Node.Planarized()
}

// appendRegions appends the regions that an endpoint is cabled to.
func (m *routeMap) appendRegions(regions []int, end *discover.Port) []int {
	for p := range inlets(end) {
		regions = append(regions, m.hops[m.index[p.Node]].regions...)
	}
	return regions
}

// A destination is a LID that has one owner.
type destination struct {
	lid     umad.LID
	owner   *discover.Port
	entries []uint8 // by switch
	regions []int   // those that the owner is cabled to
}

// sharesPlane reports whether h is connected to the owner.
func (d *destination) sharesPlane(h *hop) bool {
	for _, region := range h.regions {
		if slices.Contains(d.regions, region) {
			return true
		}
	}
	return false
}

// destinations yields each destination in the order of LIDs. One is valid until the next.
func (m *routeMap) destinations() iter.Seq[*destination] {
	// Walks jump between switches, and would miss the cache in every whole table. So
	// the tables are turned around, a tile of LIDs at a time.
	const tileLIDs = 64
	return func(yield func(*destination) bool) {
		var d destination
		tile := make([]uint8, tileLIDs*len(m.hops))
		for i, owner := range m.owners.owner {
			d.lid, d.owner = umad.LID(i), owner
			if i%tileLIDs == 0 {
				for h := range m.hops {
					for n := range tileLIDs {
						tile[n*len(m.hops)+h] = m.hops[h].entry(d.lid + umad.LID(n))
					}
				}
			}
			if owner == nil || m.owners.isShared(d.lid) {
				continue
			}
			d.entries = tile[i%tileLIDs*len(m.hops):][:len(m.hops)]
			d.regions = m.appendRegions(d.regions[:0], owner)
			if !yield(&d) {
				return
			}
		}
	}
}
