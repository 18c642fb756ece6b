package health

import (
	"cmp"
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/internal/group"
)

// tiers knows which way is up in a fabric, and which switches do the same job. A
// fabric that is no tree, such as a torus, has neither.
type tiers struct {
	fabric *discover.Fabric
	level  map[*discover.Node]int
	// rows holds the switches of each level below one group. Each row has one node
	// for a chassis.
	rows []row
}

type row struct {
	level int
	top   *discover.Group
	boxes []*discover.Node
}

func newTiers(f *discover.Fabric) *tiers {
	t := &tiers{fabric: f, level: map[*discover.Node]int{}}
	groups := f.Groups()
	// A plane of a leaf looks like a spine if it has lost its hosts, so the lowest counts.
	for _, g := range groups {
		for _, n := range g.Switches {
			t.setLevel(n, min(g.Level, cmp.Or(t.level[n], g.Level)))
		}
	}
	placed := map[*discover.Node]bool{}
	type place struct {
		parent *discover.Group
		level  int
	}
	for _, siblings := range group.By(groups, func(g *discover.Group) place { return place{g.Parent, g.Level} }) {
		r := row{level: siblings[0].Level, top: siblings[0]}
		for r.top.Parent != nil {
			r.top = r.top.Parent
		}
		for _, g := range siblings {
			for _, n := range g.Switches {
				if box := boxOf(n); t.level[box] == g.Level && !placed[box] {
					placed[box] = true
					r.boxes = append(r.boxes, box)
				}
			}
		}
		r.boxes = t.liftHubs(r)
		t.rows = append(t.rows, r)
	}
	t.addLoneSpines()
	return t
}

// setLevel puts all planes of a switch on a level.
func (t *tiers) setLevel(n *discover.Node, level int) {
	for _, member := range membersOf(n) {
		t.level[member] = level
	}
}

// addLoneSpines finds the spines that are in no group because they serve the leaves
// of only one, as in a small fabric with rails.
func (t *tiers) addLoneSpines() {
	r := row{level: 2}
	isLeaf := func(p *discover.Port) bool { return p.Peer != nil && t.level[p.Peer.Node] == 1 }
	for n := range t.fabric.Switches() {
		if t.level[n] != 0 || n.Tier() != 2 || !slices.ContainsFunc(portsOf(boxOf(n)), isLeaf) {
			continue
		}
		r.boxes = append(r.boxes, boxOf(n))
		t.setLevel(n, 2)
	}
	t.rows = append(t.rows, r)
}

// liftHubs returns a row without the switches that are cabled to most of the others,
// which it moves up a level. Such is a spine with a few hosts on it.
func (t *tiers) liftHubs(r row) []*discover.Node {
	inRow := make(map[*discover.Node]bool, len(r.boxes))
	for _, box := range r.boxes {
		inRow[box] = true
	}
	return slices.DeleteFunc(r.boxes, func(box *discover.Node) bool {
		neighbors := map[*discover.Node]bool{}
		for _, p := range portsOf(box) {
			if p.Peer != nil && p.Peer.Node.IsSwitch() && inRow[boxOf(p.Peer.Node)] {
				neighbors[boxOf(p.Peer.Node)] = true
			}
		}
		delete(neighbors, box)
		if 2*len(neighbors) <= len(inRow) {
			return false
		}
		t.setLevel(box, r.level+1)
		return true
	})
}

func membersOf(box *discover.Node) []*discover.Node {
	if members := box.Chassis(); members != nil {
		return members
	}
	return []*discover.Node{box}
}

// portsOf returns the ports of all planes of a switch, but for port 0.
func portsOf(box *discover.Node) (ports []*discover.Port) {
	for _, n := range membersOf(box) {
		for p := range n.Ports() {
			if p.Number != 0 {
				ports = append(ports, p)
			}
		}
	}
	return ports
}

func (t *tiers) isUplink(p *discover.Port) bool {
	level, isManagement := t.level[p.Node], p.Node.Plane() != 0 && p.Plane() == 0
	return level > 0 && p.Peer != nil && !isManagement && t.level[p.Peer.Node] > level
}

// A cabling is the cables of one switch, with one port for each.
type cabling struct {
	box    *discover.Node
	up     []*discover.Port
	down   int
	unsure int // cables that lead to something unseen
}

func (t *tiers) cablingOf(box *discover.Node) cabling {
	c := cabling{box: box}
	for _, planes := range group.By(portsOf(box), plugOf) {
		i := slices.IndexFunc(planes, func(p *discover.Port) bool { return p.Peer != nil })
		switch {
		case i >= 0 && t.isUplink(planes[i]):
			c.up = append(c.up, planes[i])
		case i >= 0 && !isRing(planes[i]) && !planes[i].Peer.Node.IsAggregation():
			c.down++
		case i < 0 && slices.ContainsFunc(planes, func(p *discover.Port) bool { return !p.IsDown() }):
			c.unsure++
		}
	}
	return c
}

// missingUplinks compares each switch with those of its model and level in its tree.
func (t *tiers) missingUplinks() []Finding {
	if lacksUnknownPart(t.fabric) {
		return nil
	}
	type job struct {
		level int
		top   *discover.Group
		model model
	}
	var all []cabling
	jobs := map[*discover.Node]job{}
	for _, r := range t.rows {
		for _, box := range r.boxes {
			if c := t.cablingOf(box); len(c.up) > 0 {
				all = append(all, c)
				jobs[box] = job{r.level, r.top, modelOf(box)}
			}
		}
	}
	var found []Finding
	for _, peers := range group.By(all, func(c cabling) job { return jobs[c.box] }) {
		found = append(found, shortOfUplinks(peers)...)
	}
	slices.SortStableFunc(found, func(a, b Finding) int { return (b.Want - b.Have) - (a.Want - a.Have) })
	return found
}

func shortOfUplinks(peers []cabling) (found []Finding) {
	var uplinks census
	var users [256]int // of each port number, as an uplink
	mostDown := 0
	for _, c := range peers {
		uplinks.add(len(c.up))
		mostDown = max(mostDown, c.down)
		for _, p := range c.up {
			users[plugOf(p).Number]++
		}
	}
	want := uplinks.want()
	for _, c := range peers {
		have := len(c.up)
		isService := 2*have <= want && 2*c.down <= mostDown // it has few uplinks for few hosts
		if have+c.unsure >= want || !uplinks.isShort(have) || isService {
			continue
		}
		short := Finding{Kind: UplinksMissing, Node: c.box, Have: have, Want: want}
		for p := range c.box.Ports() {
			if isEmpty(p) && 2*users[p.Number] >= len(peers) {
				short.Others = append(short.Others, p)
			}
		}
		short.Others = append(short.Others, vacanciesAbove(c, peers)...)
		found = append(found, short)
	}
	return found
}

// isEmpty reports whether p, which may be nil, is down with all planes of its cable.
func isEmpty(p *discover.Port) bool { return p.IsDown() && farEnd(p) == nil }

// vacanciesAbove returns the ports that are down on the switches above c's, where
// most of those have a cable from it.
func vacanciesAbove(c cabling, peers []cabling) (vacant []*discover.Port) {
	above := map[*discover.Node]bool{}
	var users [256]int
	for _, p := range c.up {
		above[boxOf(p.Peer.Node)] = true
		users[plugOf(p.Peer).Number]++
	}
	linked := len(above)
	// A switch to which c has no cable left is known by the peers that share the others.
	for _, peer := range peers {
		if len(peer.up) > len(c.up) && slices.ContainsFunc(peer.up, func(p *discover.Port) bool { return above[boxOf(p.Peer.Node)] }) {
			for _, p := range peer.up {
				above[boxOf(p.Peer.Node)] = true
			}
			break
		}
	}
	for box := range above {
		for p := range box.Ports() {
			if isEmpty(p) && 2*users[p.Number] > linked {
				vacant = append(vacant, p)
			}
		}
	}
	slices.SortFunc(vacant, (*discover.Port).Compare)
	return vacant
}
