package health

import (
	"iter"
	"math/bits"
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/umad"
)

// traffic is the routes between hosts and routers, which are those that can fill a
// link's buffers. A switch sends and receives only management packets, and the
// routes of every fat tree to and from its spines have cycles.
type traffic struct {
	*routeMap
	sources  []source
	private  []bool            // by switch: other tables than the one that was read may apply
	circling map[umad.LID]bool // the LIDs in routing loops, which have their findings
}

// A source is the ports of a switch whose hosts' packets all take the same routes.
type source struct {
	hop   int32
	plane uint8 // as in a channel
	ports []*discover.Port
}

// A flow is the packets from one LID to another, on all planes.
type flow struct{ from, to umad.LID }

// A turn is a channel and the next of a route. A packet in the first waits for
// room in the second.
type turn struct{ from, to int32 }

func newTraffic(m *routeMap, routing map[umad.GUID]mlx.Routing, broken []Finding) *traffic {
	t := &traffic{routeMap: m, private: make([]bool, len(m.hops)), circling: map[umad.LID]bool{}}
	for _, f := range broken {
		if f.Kind == RoutingLoop {
			for _, lid := range f.LIDs {
				t.circling[lid] = true
			}
		}
	}
	for i, h := range m.hops {
		t.private[i] = routing[h.node.GUID].PrivateTables
		first := len(t.sources)
		for p := range h.node.Ports() {
			if p.Peer == nil || !carriesTraffic(p.Peer.Node) || !p.Peer.LID().IsUnicast() {
				continue
			}
			plane := m.channels[h.first+int32(p.Number)].plane
			n := slices.IndexFunc(t.sources[first:], func(s source) bool { return s.plane == plane })
			if n < 0 {
				n = len(t.sources) - first
				t.sources = append(t.sources, source{hop: int32(i), plane: plane})
			}
			t.sources[first+n].ports = append(t.sources[first+n].ports, p)
		}
	}
	return t
}

// step is [routeMap.onward], except that a route ends where its table is in doubt.
func (t *traffic) step(at int32, entry, plane uint8) int32 {
	if t.private[at] {
		return -1
	}
	return t.onward(at, entry, plane)
}

// trees yields each destination of traffic with its sources, which share a plane with it.
func (t *traffic) trees() iter.Seq2[*destination, []*source] {
	return func(yield func(*destination, []*source) bool) {
		var sources []*source
		for d := range t.destinations() {
			if !carriesTraffic(d.owner.Node) || t.circling[d.lid] {
				continue
			}
			sources = sources[:0]
			for i := range t.sources {
				if s := &t.sources[i]; d.sharesPlane(&t.hops[s.hop]) {
					sources = append(sources, s)
				}
			}
			if !yield(d, sources) {
				return
			}
		}
	}
}

// eachTurn calls visit once for each LID and each turn that packets for it take,
// with one source of those packets. A walk stops where it joins an earlier one, so
// this takes time in proportion to switches times LIDs.
func (t *traffic) eachTurn(visit func(turn, *source, umad.LID)) {
	passed := make([]umad.LID, len(t.channels))
	for d, sources := range t.trees() {
		for _, s := range sources {
			for c := t.step(s.hop, d.entries[s.hop], s.plane); c >= 0 && passed[c] != d.lid; {
				passed[c] = d.lid
				in := &t.channels[c]
				next := t.step(in.to, d.entries[in.to], in.arrival)
				if next >= 0 {
					visit(turn{c, next}, s, d.lid)
				}
				c = next
			}
		}
	}
}

// route yields the channels between switches that a packet for lid takes after it has
// entered by a switch's port, each with the port by which it entered that switch.
func (t *traffic) route(in *discover.Port, lid umad.LID) iter.Seq2[*discover.Port, int32] {
	return func(yield func(*discover.Port, int32) bool) {
		at := t.channels[t.channelOf(in)]
		hop, plane := at.from, at.plane
		for range t.hops { // one that is longer goes in circles
			c := t.step(hop, t.hops[hop].entry(lid), plane)
			if c < 0 || !yield(in, c) {
				return
			}
			in, hop, plane = t.port(c).Peer, t.channels[c].to, t.channels[c].arrival
		}
	}
}

// dependencies returns the graph whose vertices are the channels and whose edges are
// the turns. Only if it has a cycle can the traffic deadlock.
func (t *traffic) dependencies() digraph {
	exits := make([][4]uint64, len(t.channels)) // a bit for each port of the next switch
	t.eachTurn(func(u turn, _ *source, _ umad.LID) {
		port := u.to - t.hops[t.channels[u.to].from].first
		exits[u.from][port/64] |= 1 << (port % 64)
	})
	g := make(digraph, len(t.channels))
	for c, set := range exits {
		for i, word := range set {
			g[c] = slices.Grow(g[c], bits.OnesCount64(word))
			for ; word != 0; word &= word - 1 {
				g[c] = append(g[c], t.hops[t.channels[c].to].first+int32(64*i+bits.TrailingZeros64(word)))
			}
		}
	}
	return g
}
