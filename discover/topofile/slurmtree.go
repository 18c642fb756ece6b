package topofile

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/go-infiniband/ib/discover"
)

// A branch is a host, or a Slurm switch and the real ones that it stands for.
type branch struct {
	name     string
	level    int // 0 for a host and for a leaf
	switches []*discover.Node
	uplinks  []*discover.Node // the switches of the next tier that it is cabled to
	parent   *branch
	children []*branch // nil for a host
}

func (b *branch) adopt(child *branch) { child.parent, b.children = b, append(b.children, child) }

func (b *branch) root() *branch {
	for b.parent != nil {
		b = b.parent
	}
	return b
}

// A tree knows the branch of each switch that has one.
type tree map[*discover.Node]*branch

// growTree returns the branches above hosts, each after its children. One that only
// joins trees has no switches.
func growTree(hosts []*branch) (all []*branch) {
	for _, h := range hosts {
		h.uplinks = distinct(h.uplinks)
	}
	wide := dropWideSwitches(hosts)
	t := tree{}
	for tier, level := hosts, 0; len(tier) > 0; level++ {
		parents := t.group(tier)
		joining := t.joiningSwitches(parents)
		for _, b := range parents {
			b.level = level
			for _, sw := range b.switches {
				b.uplinks = append(b.uplinks, slices.DeleteFunc(switchesNextTo(sw), func(n *discover.Node) bool { return !joining[n] })...)
			}
		}
		t.adoptStrays(tier)
		all, tier = append(all, parents...), parents
	}
	return append(all, t.joinRoots(all, wide)...)
}

// joiningSwitches tells which of the switches that have no branch yet lead from a
// branch of the tier to another. The rest, such as an empty leaf, are no tier above.
func (t tree) joiningSwitches(tier []*branch) map[*discover.Node]bool {
	joining := map[*discover.Node]bool{}
	for _, b := range tier {
		for _, start := range b.switches {
			for _, first := range switchesNextTo(start) {
				if _, met := joining[first]; !met && t[first] == nil {
					t.explore(first, b, joining)
				}
			}
		}
	}
	return joining
}

// explore marks the switches with no branch that are cabled together with first,
// by whether they touch any branch but from.
func (t tree) explore(first *discover.Node, from *branch, joining map[*discover.Node]bool) {
	region, joins := []*discover.Node{first}, false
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

func switchesNextTo(n *discover.Node) (switches []*discover.Node) {
	for p := range n.Ports() {
		if p.Peer != nil && p.Peer.Node.IsSwitch() {
			switches = append(switches, p.Peer.Node)
		}
	}
	return switches
}

// distinct returns each of the switches once, by GUID.
func distinct(switches []*discover.Node) []*discover.Node {
	return slices.Compact(slices.SortedFunc(slices.Values(switches), func(a, b *discover.Node) int { return cmp.Compare(a.GUID, b.GUID) }))
}

// group gives a parent to each branch of a tier that has uplinks, and returns
// the parents in the order of their first children.
//
// Branches with the same uplinks go together. The commonest sets of uplinks
// found the parents. Any other joins the one that it overlaps most, unless more
// of its uplinks have no parent yet. So a missing or stray cable neither splits
// a group nor merges two.
func (t tree) group(tier []*branch) (parents []*branch) {
	type cabling struct {
		uplinks []*discover.Node
		users   int
		parent  *branch
	}
	var cablings []*cabling
	byKey, of := map[string]*cabling{}, map[*branch]*cabling{}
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
			byKey[string(key)], cablings = c, append(cablings, c)
		}
		of[b] = c
		c.users++
	}
	slices.SortStableFunc(cablings, func(a, b *cabling) int {
		return cmp.Or(cmp.Compare(b.users, a.users), cmp.Compare(len(b.uplinks), len(a.uplinks)))
	})
	for _, c := range cablings {
		free := slices.DeleteFunc(slices.Clone(c.uplinks), func(sw *discover.Node) bool { return t[sw] != nil })
		var shared int
		if c.parent, shared = commonest(c.uplinks, func(sw *discover.Node) *branch { return t[sw] }); shared < len(free) {
			c.parent = &branch{}
		}
		for _, sw := range free {
			t[sw], c.parent.switches = c.parent, append(c.parent.switches, sw)
		}
	}
	for _, b := range tier {
		if c := of[b]; c != nil {
			if c.parent.adopt(b); len(c.parent.children) == 1 {
				parents = append(parents, c.parent)
			}
		}
	}
	return parents
}

// commonest returns the branch that most switches lead to, and how many do.
func commonest(switches []*discover.Node, branchOf func(*discover.Node) *branch) (best *branch, count int) {
	votes := map[*branch]int{}
	for _, sw := range switches {
		if b := branchOf(sw); b != nil {
			if votes[b]++; votes[b] > votes[best] {
				best = b
			}
		}
	}
	return best, votes[best]
}

// adoptStrays puts a branch with no uplinks beside its neighbors. Such is a
// spine with a management host on it, which makes it a leaf to Slurm.
func (t tree) adoptStrays(tier []*branch) {
	for _, b := range tier {
		if b.parent != nil {
			continue
		}
		var neighbors []*discover.Node
		for _, sw := range b.switches {
			neighbors = append(neighbors, switchesNextTo(sw)...)
		}
		parent, _ := commonest(neighbors, func(sw *discover.Node) *branch {
			if other := t[sw]; other != nil && other.level == b.level {
				return other.parent
			}
			return nil
		})
		if parent != nil {
			parent.adopt(b)
		}
	}
}

// joinRoots returns a new top switch for each set of trees that are cabled
// together or share a wide switch, since Slurm runs a job only below one switch.
func (t tree) joinRoots(all []*branch, wide [][]*branch) (tops []*branch) {
	next := map[*branch][]*branch{}
	join := func(a, b *branch) {
		if from, to := a.root(), b.root(); from != to {
			next[from] = append(next[from], to)
			next[to] = append(next[to], from)
		}
	}
	for _, b := range all {
		for _, sw := range b.switches {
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
		if b.parent != nil || next[b] == nil {
			continue
		}
		top := &branch{}
		for queue := []*branch{b}; len(queue) > 0; queue = queue[1:] {
			if r := queue[0]; r.parent == nil {
				top.adopt(r)
				queue = append(queue, next[r]...)
			}
		}
		tops = append(tops, top)
	}
	return tops
}
