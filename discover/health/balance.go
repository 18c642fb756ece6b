package health

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/umad"
)

// An uplink is unbalanced if it has more than skew times the load of the others, and
// at least slack LIDs more than its share.
const (
	skew  = 2
	slack = 4
)

// An uplink is a cable to a higher tier, with all its planes.
type uplink struct {
	channels []int32
	load     int     // the hosts' LIDs that the table sends by it
	share    float64 // how many it would have if each were spread over its shortest ways
}

// A fan is the uplinks of a switch.
type fan struct {
	hop     *hop
	uplinks []uplink
	byEntry [256]*uplink
}

// unbalancedUplinks returns one finding for all the switches whose tables favor an
// uplink, placed at the worst. A switch that has other ways to forward is left out.
func unbalancedUplinks(m *routeMap, routing map[umad.GUID]mlx.Routing) []Finding {
	var lids []umad.LID
	for i, owner := range m.owners.owner {
		if lid := umad.LID(i); owner != nil && carriesTraffic(owner.Node) && !m.owners.isShared(lid) {
			lids = append(lids, lid)
		}
	}
	// Counting is cheap, and clears nearly every switch. Only the rest need distances.
	var suspects []*fan
	for i := range m.hops {
		if h := &m.hops[i]; !routing[h.node.GUID].Multipath() {
			if f := newFan(m, h); f.looksUnbalanced(lids) {
				suspects = append(suspects, f)
			}
		}
	}
	if len(suspects) == 0 {
		return nil
	}
	homes := func(lid umad.LID) (hops []int) {
		for p := range inlets(m.owners.owner[lid]) {
			hops = append(hops, int(m.index[p.Node]))
		}
		return hops
	}
	neighbors := m.neighbors()
	for _, group := range alike(lids, homes) {
		distance := neighbors.distances(homes(group[0]))
		d := destination{regions: m.appendRegions(nil, m.owners.owner[group[0]])}
		for _, f := range suspects {
			if d.sharesPlane(f.hop) {
				f.weigh(m, group, distance)
			}
		}
	}

	var places []Finding
	for _, f := range suspects {
		if u := f.busiest(); u != nil {
			place := at(UplinksUnbalanced, m.port(u.channels[0]))
			place.Have, place.Want = u.load, int(math.Ceil(u.share-1e-6))
			places = append(places, place)
		}
	}
	if len(places) == 0 {
		return nil
	}
	slices.SortStableFunc(places, func(a, b Finding) int { return cmp.Compare(b.Have*a.Want, a.Have*b.Want) })
	worst := places[0]
	worst.Detail = fmt.Sprintf("has the routes to %d LIDs, where an even share of the uplinks is %d", worst.Have, worst.Want)
	for _, other := range places[1:] {
		worst.Others = append(worst.Others, other.Port)
	}
	if len(worst.Others) > 0 {
		worst.Detail += "; also overloaded:"
	}
	return []Finding{worst}
}

func newFan(m *routeMap, h *hop) *fan {
	f := &fan{hop: h}
	for port := int32(1); port <= int32(h.ports); {
		var u uplink
		width := int32(max(1, m.channels[h.first+port].planes))
		for c := h.first + port; c < h.first+min(port+width, int32(h.ports)+1); c++ {
			if to := m.channels[c].to; to >= 0 && m.hops[to].node.Tier() > h.node.Tier() {
				u.channels = append(u.channels, c)
			}
		}
		if u.channels != nil {
			f.uplinks = append(f.uplinks, u)
		}
		port += width
	}
	for i, u := range f.uplinks {
		for _, c := range u.channels {
			f.byEntry[c-h.first] = &f.uplinks[i]
		}
	}
	return f
}

// looksUnbalanced reports whether an uplink would be unbalanced if all were equally
// short ways to every LID. It leaves the uplinks unweighed.
func (f *fan) looksUnbalanced(lids []umad.LID) bool {
	if len(f.uplinks) < 2 {
		return false
	}
	total := 0
	for _, lid := range lids {
		if u := f.byEntry[f.hop.entry(lid)]; u != nil {
			u.load++
			total++
		}
	}
	for i := range f.uplinks {
		f.uplinks[i].share = float64(total) / float64(len(f.uplinks))
	}
	looks := f.busiest() != nil
	for i := range f.uplinks {
		f.uplinks[i].load, f.uplinks[i].share = 0, 0
	}
	return looks
}

// weigh adds LIDs that are at the given distance from each switch. Only those count
// for which the table has chosen one of several shortest ways.
func (f *fan) weigh(m *routeMap, lids []umad.LID, distance []int) {
	length := func(u *uplink) int {
		least := math.MaxInt
		for _, c := range u.channels {
			least = min(least, distance[m.channels[c].to])
		}
		return least
	}
	var ways []*uplink
	shortest := math.MaxInt - 1
	for i := range f.uplinks {
		u := &f.uplinks[i]
		if n := length(u); n < shortest {
			shortest, ways = n, append(ways[:0], u)
		} else if n == shortest {
			ways = append(ways, u)
		}
	}
	if len(ways) < 2 {
		return
	}
	chosen := 0
	for _, lid := range lids {
		if u := f.byEntry[f.hop.entry(lid)]; u != nil && length(u) == shortest {
			u.load++
			chosen++
		}
	}
	for _, u := range ways {
		u.share += float64(chosen) / float64(len(ways))
	}
}

// busiest returns the most loaded of the unbalanced uplinks, or nil.
func (f *fan) busiest() (worst *uplink) {
	total := 0.0
	for _, u := range f.uplinks {
		total += float64(u.load)
	}
	for i := range f.uplinks {
		u := &f.uplinks[i]
		load := float64(u.load)
		// Its load and that of the rest are each taken in proportion to their share.
		unbalanced := load-u.share > slack-1e-6 && load*(total-u.share) > skew*(total-load)*u.share
		if unbalanced && (worst == nil || u.load > worst.load) {
			worst = u
		}
	}
	return worst
}

// neighbors returns the graph of the switches and their links.
func (m *routeMap) neighbors() digraph {
	g := make(digraph, len(m.hops))
	for _, c := range m.channels {
		if c.to >= 0 {
			g[c.from] = append(g[c.from], c.to)
		}
	}
	return g
}
