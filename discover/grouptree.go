package discover

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// A tree knows the group of each switch that has one.
type tree map[*Node]*Group

// growTree returns the groups above hosts, each after its children.
func growTree(hosts []*Group) (all []*Group) {
	wide := dropWideSwitches(hosts)
	t := tree{}
	for tier, level := hosts, 1; len(tier) > 0; level++ {
		parents := t.group(tier)
		joining := t.joiningSwitches(parents)
		for _, b := range parents {
			b.Level = level
			for _, sw := range b.Switches {
				b.uplinks = append(b.uplinks, slices.DeleteFunc(switchesNextTo(sw), func(n *Node) bool { return !joining[n] })...)
			}
		}
		t.adoptStrays(tier)
		all = append(all, parents...)
		tier = parents
	}
	return append(all, t.joinRoots(all, wide)...)
}

// joiningSwitches tells which of the switches that have no group yet lead from a
// group of the tier to another. The rest, such as an empty leaf, are no tier above.
func (t tree) joiningSwitches(tier []*Group) map[*Node]bool {
	joining := map[*Node]bool{}
	for _, b := range tier {
		for _, start := range b.Switches {
			for _, first := range switchesNextTo(start) {
				if _, met := joining[first]; !met && t[first] == nil {
					t.explore(first, b, joining)
				}
			}
		}
	}
	return joining
}

// explore marks the switches with no group that are cabled together with first,
// by whether they touch any group but from.
func (t tree) explore(first *Node, from *Group, joining map[*Node]bool) {
	region, joins := []*Node{first}, false
	joining[first] = false
	for i := 0; i < len(region); i++ {
		for _, sw := range switchesNextTo(region[i]) {
			if _, met := joining[sw]; t[sw] != nil {
				joins = joins || t[sw] != from
			} else if !met {
				joining[sw] = false
				region = append(region, sw)
			}
		}
	}
	for _, sw := range region {
		joining[sw] = joins
	}
}

func switchesNextTo(n *Node) (switches []*Node) {
	for p := range n.Ports() {
		if p.Peer != nil && p.Peer.Node.IsSwitch() {
			switches = append(switches, p.Peer.Node)
		}
	}
	return switches
}

// distinct returns each of the switches once, by GUID.
func distinct(switches []*Node) []*Node {
	return slices.Compact(slices.SortedFunc(slices.Values(switches), compareNodes))
}

// group gives a parent to each group of a tier that has uplinks, and returns
// the parents in the order of their first children.
//
// Groups with the same uplinks go together. The commonest sets of uplinks
// found the parents. Any other joins the one that it overlaps most, unless more
// of its uplinks have no parent yet. So a missing or stray cable neither splits
// a group nor merges two.
func (t tree) group(tier []*Group) (parents []*Group) {
	type cabling struct {
		uplinks []*Node
		users   int
		parent  *Group
	}
	var cablings []*cabling
	byKey, of := map[string]*cabling{}, map[*Group]*cabling{}
	for _, b := range tier {
		uplinks := distinct(b.uplinks)
		if len(uplinks) == 0 {
			continue
		}
		var key []byte
		for _, sw := range uplinks {
			key = binary.BigEndian.AppendUint64(key, uint64(sw.GUID))
		}
		c := byKey[string(key)]
		if c == nil {
			c = &cabling{uplinks: uplinks}
			byKey[string(key)] = c
			cablings = append(cablings, c)
		}
		of[b] = c
		c.users++
	}
	slices.SortStableFunc(cablings, func(a, b *cabling) int {
		return cmp.Or(cmp.Compare(b.users, a.users), cmp.Compare(len(b.uplinks), len(a.uplinks)))
	})
	for _, c := range cablings {
		free := slices.DeleteFunc(slices.Clone(c.uplinks), func(sw *Node) bool { return t[sw] != nil })
		parent, shared := commonest(c.uplinks, func(sw *Node) *Group { return t[sw] })
		if shared < len(free) {
			parent = &Group{}
		}
		c.parent = parent
		parent.Switches = append(parent.Switches, free...)
		for _, sw := range free {
			t[sw] = parent
		}
	}
	for _, b := range tier {
		if c := of[b]; c != nil {
			c.parent.adopt(b)
			if len(c.parent.Machines)+len(c.parent.Children) == 1 {
				parents = append(parents, c.parent)
			}
		}
	}
	return parents
}

// commonest returns the group that most switches lead to, and how many do.
func commonest(switches []*Node, groupOf func(*Node) *Group) (best *Group, count int) {
	votes := map[*Group]int{}
	for _, sw := range switches {
		if b := groupOf(sw); b != nil {
			votes[b]++
			if votes[b] > votes[best] {
				best = b
			}
		}
	}
	return best, votes[best]
}

// adoptStrays puts a group with no uplinks beside its neighbors. Such is a
// spine with a management host on it, which makes it a leaf.
func (t tree) adoptStrays(tier []*Group) {
	for _, b := range tier {
		if b.Parent != nil {
			continue
		}
		var neighbors []*Node
		for _, sw := range b.Switches {
			neighbors = append(neighbors, switchesNextTo(sw)...)
		}
		parent, _ := commonest(neighbors, func(sw *Node) *Group {
			if other := t[sw]; other != nil && other.Level == b.Level {
				return other.Parent
			}
			return nil
		})
		if parent != nil {
			parent.adopt(b)
		}
	}
}

// joinRoots returns a new top for each set of trees that are cabled together or
// share a wide switch.
func (t tree) joinRoots(all []*Group, wide [][]*Group) (tops []*Group) {
	next := map[*Group][]*Group{}
	join := func(a, b *Group) {
		if from, to := a.root(), b.root(); from != to {
			next[from] = append(next[from], to)
			next[to] = append(next[to], from)
		}
	}
	for _, b := range all {
		for _, sw := range b.Switches {
			for _, neighbor := range switchesNextTo(sw) {
				if t[neighbor] != nil {
					join(b, t[neighbor])
				}
			}
		}
	}
	for _, hosts := range wide {
		for _, h := range hosts {
			join(hosts[0], h)
		}
	}
	for _, b := range all {
		if b.Parent != nil || next[b] == nil {
			continue
		}
		top := &Group{}
		for queue := []*Group{b}; len(queue) > 0; queue = queue[1:] {
			if r := queue[0]; r.Parent == nil {
				top.adopt(r)
				top.Level = max(top.Level, r.Level+1)
				queue = append(queue, next[r]...)
			}
		}
		tops = append(tops, top)
	}
	return tops
}
