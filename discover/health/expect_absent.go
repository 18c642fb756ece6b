package health

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/internal/text"
	"github.com/go-infiniband/ib/umad"
)

// An absentee is a host, an adapter or a switch of the plan that no node of the
// fabric answers to. That alone does not make it missing: it may be behind a hole,
// or be there without its name.
type absentee struct {
	plannedEnd // of its first cable
	cables     []*plannedCable

	// These are the ports at which the plan puts it, and what they show.
	places   []*discover.Port
	down     bool             // one of them is
	standIns []*discover.Node // nodes there that have other names, which the plan lacks
	unsure   error            // why it may be there after all

	doubted bool        // the plan has it behind one that may be there
	missing bool        // it is reported, by itself or as behind another
	behind  []*absentee // those that only it led to
}

// judgeAbsent judges the cables that have an absent end.
func (c *comparison) judgeAbsent() {
	byKey, all := c.absentees()
	spread := func(from *absentee, take func(*absentee) bool) {
		for queue := []*absentee{from}; len(queue) > 0; queue = queue[1:] {
			for _, cable := range queue[0].cables {
				for _, end := range cable.ends {
					next := byKey[end.key]
					if end.absent() && queue[0].typ != umad.NodeCA && take(next) {
						queue = append(queue, next)
					}
				}
			}
		}
	}
	open := func(a *absentee) bool { return a.unsure == nil && !a.missing && !a.down && a.standIns == nil }
	var heads []*absentee
	declare := func(head *absentee, sure func(*absentee) bool) {
		head.missing, heads = true, append(heads, head)
		spread(head, func(a *absentee) bool {
			if !open(a) || !sure(a) {
				return false
			}
			a.missing, head.behind = true, append(head.behind, a)
			return true
		})
	}

	for _, a := range all {
		if a.unsure != nil || a.standIns != nil {
			spread(a, func(next *absentee) bool {
				fresh := open(next) && !next.doubted
				next.doubted = next.doubted || fresh
				return fresh
			})
		}
	}
	for _, a := range all {
		if a.unsure == nil && (a.down || a.standIns != nil) {
			declare(a, func(next *absentee) bool { return !next.doubted })
		}
	}
	// No port tells of the rest, so only the fabric as a whole can.
	doubt := c.doubtOfAbsence()
	slices.SortStableFunc(all, func(a, b *absentee) int { return cmp.Compare(len(b.cables), len(a.cables)) })
	for _, a := range all {
		if open(a) && doubt(a) == nil {
			declare(a, func(next *absentee) bool { return doubt(next) == nil })
		}
	}
	for _, a := range all {
		if open(a) {
			a.unsure = doubt(a)
		}
	}

	for _, head := range heads {
		c.found = append(c.found, c.missingFinding(head))
	}
	for _, cable := range c.cables {
		c.judgeLooseCable(cable, byKey)
	}
}

// absentees collects the absent ends of the cables, and looks at the other ends.
func (c *comparison) absentees() (byKey map[string]*absentee, all []*absentee) {
	byKey = map[string]*absentee{}
	for _, cable := range c.cables {
		for i, end := range cable.ends {
			if !end.absent() {
				continue
			}
			a := byKey[end.key]
			if a == nil {
				a = &absentee{plannedEnd: end}
				byKey[end.key], all = a, append(all, a)
			}
			a.cables, a.typ = append(a.cables, cable), cmp.Or(a.typ, end.typ)
			if near := cable.ends[1-i]; !near.absent() {
				c.lookFor(a, near)
			}
		}
	}
	return byKey, all
}

// lookFor notes what is cabled to near, where a should be.
func (c *comparison) lookFor(a *absentee, near plannedEnd) {
	p := c.lead(near.socket, socket{})
	if p != nil {
		a.places = append(a.places, p)
	}
	switch far := c.far(p).device; {
	case p.IsDown():
		a.down = true
	case p == nil && !near.device.IsSwitch():
		// A scan sees an adapter's ports only through their links.
	case far == nil:
		a.unsure = fmt.Errorf("%s was not seen, and may be behind %s, where the fabric has a hole", a.title(), near.text)
	case c.named[far]:
	case c.nameless(far):
		c.excused[far] = true
		if a.unsure == nil {
			a.unsure = fmt.Errorf("no node is called %s, and %v is in its place; name it in a node-name map", a.title(), far)
		}
	case !slices.Contains(a.standIns, far):
		c.excused[far] = true
		a.standIns = append(a.standIns, far)
	}
}

func (a *absentee) title() string {
	if a.adapter {
		return a.text
	}
	return a.owner
}

// doubtOfAbsence returns a function that says why a node may be in the fabric
// although no node has its name, or returns nil.
func (c *comparison) doubtOfAbsence() func(*absentee) error {
	whole := c.isWhole()
	nameless := map[umad.NodeType][]*discover.Node{} // type 0 has them all
	for n := range c.fabric.Nodes() {
		if c.device(n) == n && !c.named[n] && !n.IsAggregation() && c.nameless(n) {
			nameless[n.Type], nameless[0] = append(nameless[n.Type], n), append(nameless[0], n)
		}
	}
	excused := map[umad.NodeType]bool{}
	return func(a *absentee) error {
		switch {
		case !whole:
			return fmt.Errorf("%s was not seen, and the fabric has holes", a.title())
		case nameless[a.typ] == nil:
			return nil
		case !excused[a.typ]:
			excused[a.typ] = true
			for _, n := range nameless[a.typ] {
				c.excused[n] = true
			}
		}
		return fmt.Errorf("no node is called %s, but the fabric has %s with no name, such as %v; name them in a node-name map",
			a.title(), plural(len(nameless[a.typ]), "node"), nameless[a.typ][0])
	}
}

func (c *comparison) missingFinding(a *absentee) Finding {
	if a.adapter && len(a.places) > 0 && (a.down || a.standIns != nil) {
		if a.down {
			return linkMissing(a.places[0], a.plannedEnd, a.cables[0])
		}
		f := miscabled(a.places[0], a.plannedEnd, a.cables[0])
		f.Detail += ", which is not in the fabric"
		return f
	}
	f := Finding{Kind: NodeMissing, GUID: a.guid, Others: a.places, Planned: a.title(), Lines: linesOf(a.cables...)}
	f.Detail = a.title() + cite(a.cables...) + " is not in the fabric"
	if len(a.behind) > 0 {
		f.Detail += ", nor is what hangs on it: " + text.List(a.behind, (*absentee).title)
	}
	for _, other := range a.behind {
		f.Also = append(f.Also, c.missingFinding(other))
	}
	if len(a.standIns) > 0 {
		f.Detail += "; in its place is " + text.List(a.standIns, func(n *discover.Node) string { return fmt.Sprintf("%q (%v)", c.name(n), n.GUID) })
	}
	if len(a.places) > 0 {
		f.Detail += "; it should be cabled to"
	}
	return f
}

// judgeLooseCable judges what is left to say of a cable with an absent end.
func (c *comparison) judgeLooseCable(cable *plannedCable, absentees map[string]*absentee) {
	gone, near := cable.ends[0], cable.ends[1]
	if !gone.absent() {
		gone, near = near, gone
	}
	if !gone.absent() {
		return
	}
	a := absentees[gone.key]
	var p *discover.Port
	if !near.absent() {
		p = c.lead(near.socket, socket{})
	}
	far := c.far(p)
	_, farClaimed := c.claimed[far]
	switch {
	case c.named[far.device] && !farClaimed:
		c.found = append(c.found, miscabled(p, gone, cable))
	case a.missing || near.absent() && absentees[near.key].missing:
	case p.IsDown():
		c.found = append(c.found, linkMissing(p, gone, cable))
	default:
		c.skip(cable.line, a.unsure)
		return
	}
	c.judged++
}
