package sim

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

const unreachable = 255 // a distance

// An exit is a switch port, given with the index of a switch: the one that it
// leads to in [routing.links], the one that it belongs to in [routing.last].
type exit struct {
	sw      int32
	port    uint8
	arrival uint8 // in links, the port at the far end
}

// A routing is the cabling and the LIDs as the subnet manager last saw them.
// It yields shortest-path forwarding entries on demand, because whole tables
// would take memory in proportion to switches times hosts.
type routing struct {
	links [][]exit // by switch: its links to other switches
	last  [][]exit // by LID: the switch ports that deliver it, one per plane
	// dist[d/64][64*s+d%64] is the number of links between switches s and d.
	dist [][]uint8
	// turn is, by LID, the number that picks one of several ways. The LIDs that
	// one switch delivers have consecutive ones, which spreads them evenly.
	turn []int
	leaf []bool // by switch: it delivers the LID of a host or a router

	switches []*Node
	// steered holds the entries chosen so far, by switch and LID. It is nil
	// unless the fabric has prisms.
	steered [][]uint8
}

func (f *Fabric) newRouting() *routing {
	r := &routing{
		links:    make([][]exit, len(f.switches)),
		dist:     make([][]uint8, (len(f.switches)+63)/64),
		last:     make([][]exit, 1),
		switches: f.switches,
	}
	if f.prisms {
		r.steered = make([][]uint8, len(f.switches))
	}
	for i, n := range f.switches {
		for p := range n.externalPorts() {
			if q := p.across(); q != nil && q.node.sw != nil {
				r.links[i] = append(r.links[i], exit{q.node.sw.index, p.number, q.number})
			}
		}
	}
	for end := range f.endPorts() {
		if !end.info.LID.IsUnicast() || end.node.silent() {
			continue
		}
		exits := end.lastHops()
		first := int(end.info.LID)
		top := min(first|(1<<end.info.LMC-1), int(umad.MaxUnicastLID))
		if top >= len(r.last) {
			r.last = append(r.last, make([][]exit, top+1-len(r.last))...)
		}
		for lid := first; lid <= top; lid++ {
			if r.last[lid] == nil {
				r.last[lid] = exits
			}
		}
	}
	r.assignTurns()
	return r
}

func (r *routing) assignTurns() {
	r.turn, r.leaf = make([]int, len(r.last)), make([]bool, len(r.links))
	var adapters []int
	for lid, exits := range r.last {
		r.turn[lid] = lid
		if len(exits) > 0 && exits[0].port != 0 {
			adapters = append(adapters, lid)
		}
		for _, e := range exits {
			if !r.leaf[e.sw] && e.port != 0 {
				r.leaf[e.sw] = !r.switches[e.sw].ports[e.port].peer.node.isAggregation()
			}
		}
	}
	if len(adapters) == 0 {
		return
	}
	first := adapters[0]
	slices.SortStableFunc(adapters, func(a, b int) int { return cmp.Compare(r.last[a][0].sw, r.last[b][0].sw) })
	for i, lid := range adapters {
		r.turn[lid] = first + i
	}
}

// lastHops returns the switch ports that deliver the LID of an end port.
func (p *Port) lastHops() []exit {
	if p.node.sw != nil {
		return []exit{{sw: p.node.sw.index}}
	}
	var exits []exit
	for link := range p.links() {
		if q := link.across(); q != nil && q.node.sw != nil {
			exits = append(exits, exit{sw: q.node.sw.index, port: q.number})
		}
	}
	return exits
}

func (r *routing) top() umad.LID { return umad.LID(len(r.last) - 1) }

// port returns the forwarding entry of switch sw for lid.
func (r *routing) port(sw int32, lid umad.LID) uint8 {
	if int(lid) >= len(r.last) {
		return smp.NoPort
	}
	if i := slices.IndexFunc(r.last[lid], func(e exit) bool { return e.sw == sw }); i >= 0 {
		return r.last[lid][i].port
	}
	nearest, hops := r.nearest(sw, lid)
	if hops == unreachable {
		return smp.NoPort
	}
	// A way through a leaf is taken only if there is none through a spine, since
	// routes that go down and up again make credit loops.
	var spines, leaves [255]uint8
	ports, viaLeaves := spines[:0], leaves[:0]
	for _, link := range r.links[sw] {
		switch {
		case nearest[64*link.sw] >= hops:
		case r.leaf[link.sw]:
			viaLeaves = append(viaLeaves, link.port)
		default:
			ports = append(ports, link.port)
		}
	}
	if len(ports) == 0 {
		ports = viaLeaves
	}
	if r.steered != nil {
		return r.steeredPort(sw, lid, r.switches[sw].pickCable(ports, r.turn[lid], hops))
	}
	return ports[pick(len(ports), r.turn[lid], hops)]
}

// pick chooses one of n ways. Its second term keeps the levels of a tree from all
// making the same choice.
func pick(n, turn int, hops uint8) int { return (turn + turn/n*int(hops)) % n }

// nearest returns the distances to the switch nearest to sw that delivers lid, and
// how far that is from sw. By way of a prism the other planes seem as near as its own.
func (r *routing) nearest(sw int32, lid umad.LID) (distances []uint8, hops uint8) {
	hops = unreachable
	for _, e := range r.last[lid] {
		to := r.distancesTo(e.sw)
		if to[64*sw] < hops || to[64*sw] == hops && r.steered != nil && r.samePlane(sw, e.sw) {
			distances, hops = to, to[64*sw]
		}
	}
	return distances, hops
}

func (r *routing) samePlane(a, b int32) bool {
	return r.switches[a].plane != 0 && r.switches[a].plane == r.switches[b].plane
}

// distancesTo returns a slice whose element 64*s is the distance from switch s
// to switch d. One breadth-first search serves 64 destinations, a bit for each.
func (r *routing) distancesTo(d int32) []uint8 {
	group := int(d / 64)
	if r.dist[group] == nil {
		n := len(r.links)
		dist := slices.Repeat([]uint8{unreachable}, 64*n)
		seen, front, next := make([]uint64, n), make([]uint64, n), make([]uint64, n)
		for s := 64 * group; s < min(64*group+64, n); s++ {
			front[s] = 1 << (s % 64)
		}
		for hops, growing := uint8(0), true; growing && hops < unreachable; hops++ {
			growing = false
			for s, reached := range front {
				reached &^= seen[s]
				if reached == 0 {
					continue
				}
				growing = true
				seen[s] |= reached
				for _, link := range r.links[s] {
					next[link.sw] |= reached
				}
				for ; reached != 0; reached &= reached - 1 {
					dist[64*s+bits.TrailingZeros64(reached)] = hops
				}
			}
			clear(front)
			front, next = next, front
		}
		r.dist[group] = dist
	}
	return r.dist[group][d%64:]
}
