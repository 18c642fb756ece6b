package health

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/go-infiniband/ib/discover"
)

// A stray is a planned cable of which at least one end leads elsewhere.
type stray struct {
	*plannedCable
	ports   [2]*discover.Port // at its ends; nil if not seen
	grouped bool
}

// judgeCables judges the cables whose ends are both in the fabric.
func (c *comparison) judgeCables() {
	var strays []*stray
	byCable := map[*plannedCable]*stray{}
	for _, cable := range c.cables {
		a, z := cable.ends[0], cable.ends[1]
		if a.absent() || z.absent() {
			continue
		}
		p, q := c.lead(a.socket, z.socket), c.lead(z.socket, a.socket)
		switch toZ, toA := c.far(p), c.far(q); {
		case toZ == z.socket && toA == a.socket:
		case toZ != z.socket && toZ.device != nil || toA != a.socket && toA.device != nil:
			byCable[cable] = &stray{plannedCable: cable, ports: [2]*discover.Port{p, q}}
			strays = append(strays, byCable[cable])
		case p.IsDown():
			f := linkMissing(p, z, cable)
			f.Peer = q
			c.found = append(c.found, f)
		case q.IsDown():
			c.found = append(c.found, linkMissing(q, a, cable))
		default:
			c.skip(cable.line, fmt.Errorf("the fabric has a hole where %s and %s should meet", a.owner, z.owner))
			continue
		}
		c.judged++
	}

	// Cables that have taken each other's ports have one cause.
	var swaps []swap
	for _, first := range strays {
		if first.grouped {
			continue
		}
		first.grouped = true
		group := []*stray{first}
		for i := 0; i < len(group); i++ {
			for _, p := range group[i].ports {
				if next := byCable[c.claimed[c.far(p)]]; next != nil && !next.grouped {
					next.grouped, group = true, append(group, next)
				}
			}
		}
		if s, ok := c.asSwap(group); ok {
			swaps = append(swaps, s)
		} else {
			c.found = append(c.found, c.tangle(group))
		}
	}
	c.reportSwaps(swaps)
}

func linkMissing(p *discover.Port, far plannedEnd, cable *plannedCable) Finding {
	f := miscabled(p, far, cable)
	f.Kind, f.Detail = LinkMissing, "has no link, and "+f.Detail
	return f
}

func miscabled(p *discover.Port, far plannedEnd, cable *plannedCable) Finding {
	f := at(LinkMiscabled, p)
	f.Plane = 0 // p speaks for all planes
	f.Planned, f.Lines = far.text, linesOf(cable)
	f.Detail = "should lead to " + far.text + cite(cable)
	return f
}

// tangle returns the finding for one stray cable, or for several that are no swap.
func (c *comparison) tangle(group []*stray) Finding {
	var each []Finding
	for _, s := range group {
		var wrong []int // the ends that lead elsewhere, a switch's first
		for i, p := range s.ports {
			if far := c.far(p); far.device != nil && far != s.ends[1-i].socket {
				wrong = append(wrong, i)
			}
		}
		if len(wrong) == 2 && !s.ports[0].Node.IsSwitch() {
			slices.Reverse(wrong)
		}
		f := miscabled(s.ports[wrong[0]], s.ends[1-wrong[0]], s.plannedCable)
		if len(wrong) == 2 {
			f.Detail += ", which is cabled to"
			f.Others = []*discover.Port{s.ports[wrong[1]].Peer}
		}
		each = append(each, f)
	}
	if len(each) == 1 {
		return each[0]
	}
	f := each[0]
	f.Detail = fmt.Sprintf("%d cables are in each other's ports: this one should lead to %s%s, and the others are at",
		len(each), f.Planned, cite(group[0].plannedCable))
	f.Others, f.Also = nil, each[1:]
	for _, other := range f.Also {
		f.Others = append(f.Others, other.Port)
	}
	return f
}

// A swap is two cables of which each leads where the other should. It can be undone
// at either side: ports[i] are the two ports of side i, and ends[i] their names.
type swap struct {
	cables [2]*plannedCable
	ports  [2][2]*discover.Port
	ends   [2][2]plannedEnd
}

func (c *comparison) asSwap(group []*stray) (s swap, ok bool) {
	if len(group) != 2 {
		return s, false
	}
	x, y := group[0], group[1]
	for side := range 2 {
		// End 0 of x and this side of y belong together.
		if c.far(x.ports[0]) == y.ends[1-side].socket && c.far(y.ports[side]) == x.ends[1].socket {
			return swap{
				cables: [2]*plannedCable{x.plannedCable, y.plannedCable},
				ports:  [2][2]*discover.Port{{x.ports[0], y.ports[side]}, {x.ports[1], y.ports[1-side]}},
				ends:   [2][2]plannedEnd{{x.ends[0], y.ends[side]}, {x.ends[1], y.ends[1-side]}},
			}, !slices.Contains(x.ports[:], nil) && !slices.Contains(y.ports[:], nil)
		}
	}
	return s, false
}

// finding places a swap at the side where the plugs are nearest each other: on one
// switch, or else on switches.
func (s swap) finding() Finding {
	rank := func(side int) int {
		switch a, b := s.ends[side][0].device, s.ends[side][1].device; {
		case a == b && a.IsSwitch():
			return 2
		case a.IsSwitch() && b.IsSwitch():
			return 1
		}
		return 0
	}
	side := 0
	if rank(1) > rank(0) {
		side = 1
	}
	f := miscabled(s.ports[side][0], s.ends[1-side][0], s.cables[0])
	f.Others, f.Lines = []*discover.Port{s.ports[side][1]}, linesOf(s.cables[:]...)
	f.Detail = fmt.Sprintf("%s and %s are swapped%s: exchange this cable with the one in",
		s.ends[1-side][0].text, s.ends[1-side][1].text, cite(s.cables[:]...))
	return f
}

// reportSwaps reports each swap, or as one all those of two hosts or switches that
// have wholly changed places.
func (c *comparison) reportSwaps(swaps []swap) {
	cables := map[string]int{}
	for _, cable := range c.cables {
		cables[nameKey(cable.ends[0].owner)]++
		cables[nameKey(cable.ends[1].owner)]++
	}
	pairOf := func(s swap, side int) [2]string {
		a, b := nameKey(s.ends[side][0].owner), nameKey(s.ends[side][1].owner)
		return [2]string{min(a, b), max(a, b)}
	}
	between := map[[2]string]int{}
	for _, s := range swaps {
		between[pairOf(s, 0)]++
		between[pairOf(s, 1)]++
	}
	heads := map[[2]string]int{} // the index in c.found
	for _, s := range swaps {
		f := s.finding()
		side := slices.IndexFunc([]int{0, 1}, func(side int) bool {
			pair := pairOf(s, side)
			return pair[0] != pair[1] && between[pair] > 1 && between[pair] == max(cables[pair[0]], cables[pair[1]])
		})
		if side < 0 {
			c.found = append(c.found, f)
			continue
		}
		pair := pairOf(s, side)
		if _, begun := heads[pair]; !begun {
			heads[pair] = len(c.found)
			c.found = append(c.found, Finding{Kind: LinkMiscabled, Node: s.ends[side][0].device, Detail: fmt.Sprintf(
				"%s and %s are swapped: each has the %d cables of the other", s.ends[side][0].owner, s.ends[side][1].owner, between[pair])})
		}
		c.found[heads[pair]].Also = append(c.found[heads[pair]].Also, f)
	}
}

// findUnexpected reports the cables of which the plan names neither end. Those of one
// host or switch that the plan lacks are one finding.
func (c *comparison) findUnexpected() {
	planned := map[string]bool{}
	for n := range c.named {
		planned[c.owner(n)] = true
	}
	// strangerAt returns a key for the host or switch at p, or "" if the plan has it.
	strangerAt := func(p *discover.Port) string {
		switch n := c.device(p.Node); {
		case c.named[n]:
			return ""
		case n.IsSwitch() || n.HostName() == "" || planned[c.owner(n)]:
			return n.GUID.String()
		default:
			return c.owner(n)
		}
	}
	heads := map[string]int{} // the index in c.found
	c.eachCable(func(p, peer *discover.Port) {
		_, claimed := c.claimed[c.socket(p)]
		_, peerClaimed := c.claimed[c.socket(peer)]
		if claimed || peerClaimed || c.excused[c.device(p.Node)] || c.excused[c.device(peer.Node)] || !c.unlisted(p, peer) {
			return
		}
		stranger := cmp.Or(strangerAt(p), strangerAt(peer))
		if strangerAt(p) == "" && stranger != "" {
			p = peer
		}
		f := at(LinkUnexpected, p)
		f.Plane, f.Detail = 0, "the plan has no such cable"
		i, begun := heads[stranger]
		if stranger == "" || !begun {
			heads[stranger] = len(c.found)
			c.found = append(c.found, f)
			return
		}
		head := &c.found[i]
		head.Others, head.Also = append(head.Others, p.Peer), append(head.Also, f)
		head.Detail = fmt.Sprintf("the plan has none of the %d cables of this node; the others lead to", len(head.Also)+1)
	})
}
