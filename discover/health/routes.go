package health

import (
	"cmp"
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

// InspectRoutes follows the forwarding tables, given by the node GUID of their
// switch, from every switch to every LID of f, and returns the routes that do not
// arrive. It takes time in proportion to switches times LIDs. [Evidence.Judge] adds
// credit loops and unbalanced uplinks.
//
// One finding has all the LIDs and places that go wrong together: a LID that every
// switch lacks is one, and so are all the routes into links that are down.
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
	return brokenRoutes(newRouteMap(f, tables))
}

func brokenRoutes(m *routeMap) []Finding {
	c := &routeCheck{routeMap: m, lastWalk: make([]int, len(m.hops)), foundAt: map[routeFault]int{}}
	for d := range m.destinations() {
		c.check(d)
	}
	slices.SortFunc(c.found, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Node.GUID, b.Node.GUID), cmp.Compare(a.LIDs[0], b.LIDs[0]))
	})
	return joinCauses(c.found)
}

type routeCheck struct {
	*routeMap
	walks    int   // so far, over all LIDs
	lastWalk []int // by switch: the last that came by

	found   []Finding // one for each place
	foundAt map[routeFault]int
}

// A routeFault is a place where routes go wrong.
type routeFault struct {
	kind Kind
	hop  int32
	port uint8  // that of a dead end
	loop uint64 // a hash of the other switches of a loop
}

// check walks from every switch. A walk stops at a switch that an earlier one
// for this LID has passed, so each switch is visited once. The routes that must
// work go first, so that a fault which they share with the others is reported.
func (c *routeCheck) check(d *destination) {
	before, toEnd := c.walks, carriesTraffic(d.owner.Node)
	for _, required := range [...]bool{true, false} {
		for i := range c.hops {
			h := &c.hops[i]
			if c.lastWalk[i] <= before && (!required || (toEnd || h.hasEnds) && d.sharesPlane(h)) {
				c.walk(int32(i), d, before, required)
			}
		}
	}
}

func (c *routeCheck) walk(at int32, d *destination, before int, required bool) {
	c.walks++
	for {
		if c.lastWalk[at] == c.walks {
			c.reportLoop(at, d)
		}
		if c.lastWalk[at] > before {
			return
		}
		c.lastWalk[at] = c.walks
		if out := c.onward(at, d.entries[at], 0); out >= 0 {
			at = c.channels[out].to
			continue
		}
		if table := c.hops[at].table; table != nil && required {
			if port, known := table.Port(d.lid); known {
				c.judgeEnd(at, port, d)
			}
		}
		return
	}
}

// judgeEnd reports a route that leaves the switches anywhere but at its owner.
func (c *routeCheck) judgeEnd(hop int32, port uint8, d *destination) {
	n := c.hops[hop].node
	p := n.Port(port)
	kind := RoutingDeadEnd
	switch {
	case port == smp.NoPort:
		kind, p = UnreachableLID, nil
	case port > n.Info.NumPorts:
		port = smp.NoPort // all such ports are one place
	case port == 0:
		if p == d.owner || !p.Known.Has(discover.KnownLID) {
			return
		}
	case p != nil && p.Peer != nil:
		if sameEndpoint(p.Peer, d.owner) || !p.Peer.Known.Has(discover.KnownLID) {
			return
		}
	case !p.IsDown():
		return // the scan did not see the far end
	}
	c.report(routeFault{kind: kind, hop: hop, port: port}, d.lid, func() Finding {
		if p == nil {
			return Finding{Kind: kind, Node: n, Plane: n.Plane()}
		}
		return at(kind, p)
	})
}

// reportLoop reports the loop through a switch, starting from its first member. Loops
// that differ only in which of parallel links they take are one.
func (c *routeCheck) reportLoop(member int32, d *destination) {
	out := func(i int32) int32 { return c.onward(i, d.entries[i], 0) }
	next := func(i int32) int32 { return c.channels[out(i)].to }
	first := member
	for i := next(member); i != member; i = next(i) {
		first = min(first, i)
	}
	fault := routeFault{kind: RoutingLoop, hop: first}
	for i := next(first); i != first; i = next(i) {
		fault.loop = fault.loop*65537 + uint64(i)
	}
	c.report(fault, d.lid, func() Finding {
		f := at(RoutingLoop, c.port(out(first)))
		for i := next(first); i != first; i = next(i) {
			f.Others = append(f.Others, c.port(out(i)))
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
