package discover

import (
	"cmp"
	"slices"
)

// dropWideSwitches takes from the hosts' uplinks each switch that spans the leaves
// of several groups, as one for storage does. It says nothing of a host's place,
// unless the host has no other. The result lists the hosts of each such switch.
func dropWideSwitches(hosts []*Group) (wide [][]*Group) {
	var switches []*Node
	members := map[*Node][]*Group{}
	for _, h := range hosts {
		for _, sw := range h.uplinks {
			if members[sw] == nil {
				switches = append(switches, sw)
			}
			members[sw] = append(members[sw], h)
		}
	}
	isWide := map[*Node]bool{}
	slices.SortStableFunc(switches, func(a, b *Node) int { return cmp.Compare(len(members[a]), len(members[b])) })
	for _, sw := range switches {
		if spansGroups(sw, members, isWide, len(hosts)) {
			isWide[sw] = true
			wide = append(wide, members[sw])
		}
	}
	for _, h := range hosts {
		if narrow := slices.DeleteFunc(slices.Clone(h.uplinks), func(sw *Node) bool { return isWide[sw] }); len(narrow) > 0 {
			h.uplinks = narrow
		}
	}
	return wide
}

// spansGroups reports whether smaller switches divide most of sw's hosts among
// them. A switch with one host may be that of a stray cable, and counts only
// against one that touches all the hosts.
func spansGroups(sw *Node, members map[*Node][]*Group, isWide map[*Node]bool, allHosts int) bool {
	own := members[sw]
	shared := map[*Node][]*Group{}
	var parts []*Node
	for _, h := range own {
		for _, other := range h.uplinks {
			if size := len(members[other]); isWide[other] || size >= len(own) || size == 1 && len(own) < allHosts {
				continue
			}
			if shared[other] == nil {
				parts = append(parts, other)
			}
			shared[other] = append(shared[other], h)
		}
	}
	slices.SortStableFunc(parts, func(a, b *Node) int { return cmp.Compare(len(shared[b]), len(shared[a])) })
	covered, groups := map[*Group]bool{}, 0
	for _, part := range parts {
		fresh := slices.DeleteFunc(shared[part], func(h *Group) bool { return covered[h] })
		if 2*len(fresh) <= len(members[part]) {
			continue // another rail of a group, or a leaf that is mostly elsewhere
		}
		groups++
		for _, h := range fresh {
			covered[h] = true
		}
	}
	return groups > 1 && 2*len(covered) > len(own)
}
