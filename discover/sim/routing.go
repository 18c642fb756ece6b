package sim

import (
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
	return r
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
	var ports [255]uint8
	n := 0
	for _, link := range r.links[sw] {
		if nearest[64*link.sw] < hops {
			ports[n] = link.port
			n++
		}
	}
	// The second term keeps the levels of a tree from all making the same choice.
	port := ports[(int(lid)+int(lid)/n*int(hops))%n]
	if r.steered != nil {
		return r.steeredPort(sw, lid, port)
	}
	return port
}

// nearest returns the distances to the switch nearest to sw that delivers lid, and
// how far that is from sw.
func (r *routing) nearest(sw int32, lid umad.LID) (distances []uint8, hops uint8) {
	hops = unreachable
	for _, e := range r.last[lid] {
		if to := r.distancesTo(e.sw); to[64*sw] < hops {
			distances, hops = to, to[64*sw]
		}
	}
	return distances, hops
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
