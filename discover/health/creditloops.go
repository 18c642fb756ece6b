package health

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/umad"
)

// A credit loop is a cycle of channels, each on one virtual lane, in which the packets
// of each wait for room in the next. The search has three steps, and a later one runs
// only for what the one before has left open:
//
//  1. Find the cycles of the tables, whatever the lanes. A fat tree has none.
//  2. Learn the lanes of one flow for each turn of one cycle. Unless routing avoids
//     deadlock by service level, those close the loop.
//  3. Learn the lanes of every flow that takes a turn of any cycle.
//
// A loop is reported only if it is made of flows whose lanes are known.

// maxFlows bounds the third step, which has a flow for each pair of hosts.
const maxFlows = 1 << 16

var (
	errLanesUnread  = errors.New("service levels and SL-to-VL tables were not read")
	errTooManyFlows = passedOver(fmt.Sprintf("more than %d paths would have to be asked for", maxFlows))
)

// A knot is the cycles of one plane that share switches, and so are taken to have one
// cause. The two directions of a ring are one knot.
type knot struct {
	cycle []int32   // one of them
	loops []Finding // at most one for each lane
}

type loopCheck struct {
	*traffic
	lanes     *lanes
	component []int32 // by channel, as from [digraph.components]
	knots     []*knot
	knotOf    []*knot // by component
}

// creditLoops returns the credit loops, and names the cycles that may be some. It
// calls read, unless that is nil, to add to the lanes what it is about to need.
func creditLoops(t *traffic, known *lanes, read func(*loopCheck, []flow)) (found []Finding, open Coverage) {
	c := &loopCheck{traffic: t, lanes: known}
	c.findKnots()
	if len(c.knots) == 0 {
		return nil, open
	}
	try := func(flows []flow) (decided bool) {
		if read != nil {
			read(c, flows)
		}
		return c.findLoops(flows)
	}
	try(c.sample())
	var doubt error
	if flows, ok := c.openFlows(); !ok {
		doubt = cmp.Or[error](known.err, errTooManyFlows)
	} else if !try(flows) {
		doubt = cmp.Or(known.err, errLanesUnread)
	}
	for _, k := range c.knots {
		found = append(found, k.loops...)
		if len(k.loops) == 0 && doubt != nil {
			p := c.port(k.cycle[0])
			what := fmt.Sprintf("whether virtual lanes keep a cycle of %d links from being a credit loop", len(k.cycle))
			open.miss(p.Node, p, what, doubt)
		}
	}
	return found, open
}

func (c *loopCheck) findKnots() {
	g := c.dependencies()
	c.component = g.components()
	starts := c.starts(g, c.component)

	// leader is a union-find forest of the components.
	leader := make([]int32, len(starts))
	for i := range leader {
		leader[i] = int32(i)
	}
	find := func(i int32) int32 {
		for leader[i] != i {
			leader[i] = leader[leader[i]]
			i = leader[i]
		}
		return i
	}
	type place struct {
		hop   int32
		plane uint8
	}
	met := map[place]int32{}
	for ch, i := range c.component {
		if i == 0 {
			continue
		}
		here := place{c.channels[ch].from, c.port(int32(ch)).Plane()}
		if other, ok := met[here]; ok {
			leader[find(i)] = find(other)
		}
		met[here] = i
	}

	c.knotOf = make([]*knot, len(starts))
	for _, i := range c.component { // in the order of the switches
		if i == 0 {
			continue
		}
		root := find(i)
		if c.knotOf[root] == nil {
			c.knotOf[root] = &knot{cycle: g.cycle(starts[i].to, starts[i].from, c.component)}
			c.knots = append(c.knots, c.knotOf[root])
		}
		c.knotOf[i] = c.knotOf[root]
	}
}

// A vertex is a channel on a lane. That of lane 0 is the channel's own number.
func (c *loopCheck) vertex(channel int32, vl uint8) int32 {
	return int32(vl)*int32(len(c.channels)) + channel
}

func (c *loopCheck) split(vertex int32) (channel int32, vl uint8) {
	return vertex % int32(len(c.channels)), uint8(vertex / int32(len(c.channels)))
}

// starts returns, for each component of a graph of vertices, the edge at which to show
// a cycle. That is one which climbs again, if there is one.
func (c *loopCheck) starts(g digraph, component []int32) []turn {
	starts := []turn{{}}
	for v, i := range component {
		if i == 0 {
			continue
		}
		starts = append(starts, make([]turn, max(0, int(i)+1-len(starts)))...)
		for _, w := range g[v] {
			u := turn{int32(v), w}
			if component[w] == i && (starts[i] == turn{} || c.climbsAgain(u) && !c.climbsAgain(starts[i])) {
				starts[i] = u
			}
		}
	}
	return starts
}

// climbsAgain reports whether an edge comes down to a switch and goes up from it.
// Every cycle of a tree has such a turn, and no route should.
func (c *loopCheck) climbsAgain(u turn) bool {
	from, _ := c.split(u.from)
	to, _ := c.split(u.to)
	in, out := c.channels[from], c.channels[to]
	return c.hops[in.to].node.Tier() < min(c.hops[in.from].node.Tier(), c.hops[out.to].node.Tier())
}

// sample returns a flow for each turn of the cycle of each knot.
func (c *loopCheck) sample() (flows []flow) {
	wanted := slices.Repeat([]int32{-1}, len(c.channels)) // by channel: the next of its cycle
	for _, k := range c.knots {
		for i, ch := range k.cycle {
			wanted[ch] = k.cycle[(i+1)%len(k.cycle)]
		}
	}
	c.eachTurn(func(u turn, s *source, lid umad.LID) {
		if wanted[u.from] == u.to {
			wanted[u.from] = -1
			flows = append(flows, flow{s.ports[0].Peer.LID(), lid})
		}
	})
	return flows
}

// isOpen reports whether a turn is on a cycle of a knot that has no finding.
func (c *loopCheck) isOpen(u turn) bool {
	if u.from < 0 {
		return false
	}
	i := c.component[u.from]
	return i != 0 && i == c.component[u.to] && len(c.knotOf[i].loops) == 0
}

// openFlows returns the flows that take an open turn, unless there are too many.
func (c *loopCheck) openFlows() (flows []flow, ok bool) {
	if !slices.ContainsFunc(c.knots, func(k *knot) bool { return len(k.loops) == 0 }) {
		return nil, true
	}
	// The routes to a LID form a tree, so what lies ahead of a channel is worked out once.
	passed, ahead := make([]umad.LID, len(c.channels)), make([]bool, len(c.channels))
	var meetsOpenTurn func(ch int32, d *destination) bool
	meetsOpenTurn = func(ch int32, d *destination) bool {
		if ch >= 0 && passed[ch] != d.lid {
			passed[ch], ahead[ch] = d.lid, false
			in := &c.channels[ch]
			next := c.step(in.to, d.entries[in.to], in.arrival)
			ahead[ch] = next >= 0 && (c.isOpen(turn{ch, next}) || meetsOpenTurn(next, d))
		}
		return ch >= 0 && ahead[ch]
	}
	listed := map[flow]bool{} // the planes of a host are one flow
	for d, sources := range c.trees() {
		for _, s := range sources {
			if !meetsOpenTurn(c.step(s.hop, d.entries[s.hop], s.plane), d) {
				continue
			}
			for _, p := range s.ports {
				if f := (flow{p.Peer.LID(), d.lid}); !listed[f] {
					listed[f] = true
					flows = append(flows, f)
				}
			}
			if len(flows) > maxFlows {
				return nil, false
			}
		}
	}
	return flows, true
}

// eachOpenTurn calls visit with each open turn of a flow, and with the crossings that
// put the flow on its two channels.
func (c *loopCheck) eachOpenTurn(f flow, visit func(u turn, from, to crossing)) {
	for inlet := range inlets(c.owners.owner[f.from]) {
		u, last := turn{from: -1}, crossing{}
		for in, ch := range c.route(inlet, f.to) {
			u.to = ch
			this := crossing{in, c.port(ch)}
			if c.isOpen(u) {
				visit(u, last, this)
			}
			u.from, last = ch, this
		}
	}
}

// findLoops gives the open knots the loops that flows form, and reports whether
// the lanes of all those flows are known.
func (c *loopCheck) findLoops(flows []flow) (allKnown bool) {
	allKnown = true
	var g digraph
	takenBy := map[turn]flow{}
	for _, f := range flows {
		c.eachOpenTurn(f, func(u turn, from, to crossing) {
			fromVL, fromKnown := c.lanes.of(f, from)
			toVL, toKnown := c.lanes.of(f, to)
			allKnown = allKnown && fromKnown && toKnown
			u = turn{c.vertex(u.from, fromVL), c.vertex(u.to, toVL)}
			if _, taken := takenBy[u]; taken || !fromKnown || !toKnown || fromVL == dropVL || toVL == dropVL {
				return
			}
			takenBy[u] = f
			g = append(g, make(digraph, max(0, int(max(u.from, u.to))+1-len(g)))...)
			g[u.from] = append(g[u.from], u.to)
		})
	}
	component := g.components()
	for _, start := range c.starts(g, component)[1:] {
		ch, vl := c.split(start.to)
		k := c.knotOf[c.component[ch]]
		if !slices.ContainsFunc(k.loops, func(f Finding) bool { return f.VL == vl }) {
			k.loops = append(k.loops, c.describe(g.cycle(start.to, start.from, component), takenBy))
			slices.SortFunc(k.loops, func(a, b Finding) int { return cmp.Compare(a.VL, b.VL) })
		}
	}
	return allKnown
}

func (c *loopCheck) describe(cycle []int32, takenBy map[turn]flow) Finding {
	var ports []*discover.Port
	var lids []umad.LID
	first := turn{cycle[len(cycle)-1], cycle[0]}
	u := first
	for _, u.to = range cycle {
		ch, _ := c.split(u.to)
		ports, lids = append(ports, c.port(ch)), append(lids, takenBy[u].to)
		u.from = u.to
	}
	f := at(CreditLoop, ports[0])
	f.Others, f.LIDs = ports[1:], lids
	_, f.VL = c.split(first.to)
	how := "leaves here"
	if c.climbsAgain(first) {
		how = "comes down and climbs again here"
	}
	f.Detail = fmt.Sprintf("a cycle of %d links can deadlock on VL %d; the route from LID %v to LID %v %s, and the cycle goes on by",
		len(cycle), f.VL, takenBy[first].from, takenBy[first].to, how)
	return f
}
