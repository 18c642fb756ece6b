package health

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/internal/group"
	"github.com/go-infiniband/ib/internal/text"
)

// missingAdapters compares each host with those whose names differ only in digits.
// Where the fabric has holes, an adapter may be behind one.
func missingAdapters(f *discover.Fabric) []Finding {
	if len(unsurePlanes(f)) > 0 {
		return nil
	}
	short := map[*discover.Machine]Finding{}
	named := slices.DeleteFunc(f.Machines(), func(m *discover.Machine) bool { return m.Name == "" })
	for _, peers := range group.By(named, stemOf) {
		var adapters census
		for _, m := range peers {
			adapters.add(linksOf(m))
		}
		usual := usualAdapters(peers, adapters.want())
		for _, m := range peers {
			// A host with one link beside hosts with many has another job.
			if have, want := linksOf(m), adapters.want(); len(peers) > 2 && adapters.isShort(have) && (have > 1 || want == 2) {
				short[m] = Finding{Kind: AdaptersMissing, Node: m.Adapters[0], Have: have, Want: want, Detail: fmt.Sprintf(
					"its host has %s, and hosts with like names have %d%s", plural(have, "adapter"), want, after("; it lacks ", lacking(m, usual)))}
			}
		}
	}
	var found []Finding
	for _, g := range f.Groups() {
		for _, m := range g.Machines {
			finding, ok := short[m]
			if !ok {
				continue
			}
			if leaves := otherLeaves(m, g); !hasUnnamed(leaves) {
				finding.Others = vacanciesBeside(m, leaves)
				found = append(found, finding)
			}
		}
	}
	return found
}

// usualAdapters returns the names that most of the hosts with all their links have, in order.
func usualAdapters(peers []*discover.Machine, links int) []string {
	hosts, whole := map[string]int{}, 0
	for _, m := range peers {
		if linksOf(m) == links {
			whole++
			for _, n := range m.Adapters {
				hosts[n.AdapterName()]++
			}
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(hosts)), func(name string) bool { return name == "" || 2*hosts[name] <= whole })
}

// lacking lists the names that none of a host's adapters has.
func lacking(m *discover.Machine, names []string) string {
	return text.List(slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return slices.ContainsFunc(m.Adapters, func(n *discover.Node) bool { return n.AdapterName() == name })
	}), strings.Clone)
}

func stemOf(m *discover.Machine) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(m.Name), unicode.IsDigit), "0")
}

// linksOf counts a host's ports that are up, so that an adapter with two counts twice
// whatever the format of the fabric.
func linksOf(m *discover.Machine) (links int) {
	for _, n := range m.Adapters {
		for range n.Endpoints() {
			links++
		}
	}
	return links
}

// otherLeaves returns the switches of m's group on which an adapter that it lacks would be.
func otherLeaves(m *discover.Machine, g *discover.Group) (leaves []*discover.Node) {
	has := map[*discover.Node]bool{}
	for _, n := range m.Adapters {
		for p := range n.Ports() {
			if p.Peer != nil {
				has[boxOf(p.Peer.Node)] = true
			}
		}
	}
	boxes := group.By(g.Switches, boxOf)
	for _, members := range boxes {
		if box := boxOf(members[0]); !has[box] || len(boxes) == 1 {
			leaves = append(leaves, box)
		}
	}
	return leaves
}

// hasUnnamed reports whether a switch has an adapter that may be that of any host.
func hasUnnamed(leaves []*discover.Node) bool {
	return slices.ContainsFunc(leaves, func(leaf *discover.Node) bool {
		return slices.ContainsFunc(portsOf(leaf), func(p *discover.Port) bool {
			return p.Peer != nil && p.Peer.Node.IsHost() && p.Peer.Node.HostName() == ""
		})
	})
}

// vacanciesBeside returns the ports that are down at the number where m is on its first leaf.
func vacanciesBeside(m *discover.Machine, leaves []*discover.Node) (vacant []*discover.Port) {
	end := firstEndpoint(m.Adapters[0])
	if end == nil || end.Peer == nil {
		return nil
	}
	for _, leaf := range leaves {
		if p := leaf.Port(plugOf(end.Peer).Number); isEmpty(p) {
			vacant = append(vacant, p)
		}
	}
	return vacant
}

// railFaults finds the hosts with an adapter on the leaf of another rail, where the
// leaves beside it have that adapter's own. A host with half the rails or fewer has
// another job, and its names say nothing.
func railFaults(f *discover.Fabric) (found []Finding) {
	for _, g := range f.Groups() {
		railOf, rails := map[*discover.Node]string{}, map[string]bool{}
		for _, leaf := range g.Switches {
			if rail := clearRail(f, leaf); g.Level == 1 && rail != "" {
				railOf[leaf], rails[rail] = rail, true
			}
		}
		for _, m := range g.Machines {
			if len(rails) < 2 || 2*len(m.Adapters) <= len(rails) {
				continue
			}
			var stray Finding
			var says []string
			for _, n := range m.Adapters {
				p, name := firstEndpoint(n), n.AdapterName()
				if p == nil || p.Peer == nil || !rails[name] || railOf[p.Peer.Node] == "" || railOf[p.Peer.Node] == name {
					continue
				}
				says = append(says, fmt.Sprintf("%s is on the rail of %s", name, railOf[p.Peer.Node]))
				if stray.Kind == 0 {
					stray = atWhole(OffRail, p)
					stray.Peer = p.Peer
				} else {
					stray.Others = append(stray.Others, p.Peer)
				}
			}
			if stray.Kind != 0 {
				stray.Detail = strings.Join(says, ", and ")
				if stray.Others != nil {
					stray.Detail += ", at"
				}
				found = append(found, stray)
			}
		}
	}
	return found
}

// clearRail returns the rail of a leaf if three in four of its named adapters have
// it. A bare majority can come by chance where cables were plugged in any order.
func clearRail(f *discover.Fabric, leaf *discover.Node) string {
	rail, named, agree := f.Rail(leaf), 0, 0
	for p := range leaf.Ports() {
		if p.Peer == nil || p.Peer.Node.AdapterName() == "" {
			continue
		}
		named++
		if p.Peer.Node.AdapterName() == rail {
			agree++
		}
	}
	if 4*agree < 3*named || agree < 2 {
		return ""
	}
	return rail
}
