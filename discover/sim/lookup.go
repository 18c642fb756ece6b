package sim

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-infiniband/ib/internal/nodename"
	"github.com/go-infiniband/ib/umad"
)

// Node is [Fabric.Lookup] for a name that must exist. It panics if it does not.
func (f *Fabric) Node(name string) *Node {
	n, err := f.Lookup(name)
	if err != nil {
		panic(err)
	}
	return n
}

// Lookup returns the one node that a name means. In order of preference, that is
//
//   - its whole description;
//   - its node GUID or a port GUID, after "0x" or as in "S-0002c90300800000";
//   - the first word of its description or its host name, such as "host0" for "host0 mlx5_0";
//   - for a managed switch described as "MF0;leaf0:Q3400_RA/U2", "leaf0/U2".
//     The name alone, "leaf0", means U1, which is plane 1 in a [FatTree].
func (f *Fabric) Lookup(name string) (*Node, error) {
	f.lock()
	defer f.unlock()
	guid := guidInName(name)
	for _, means := range []func(*Node) bool{
		func(n *Node) bool { return n.desc.Text() == name },
		func(n *Node) bool { return guid != 0 && n.info.NodeGUID == guid },
		func(n *Node) bool { return guid != 0 && n.hasPortGUID(guid) },
		func(n *Node) bool { return isShortFor(name, n.desc.Text()) },
	} {
		var found []*Node
		for _, n := range f.nodes {
			if means(n) {
				found = append(found, n)
			}
		}
		if len(found) == 1 {
			return found[0], nil
		}
		if len(found) > 1 {
			a, b := found[0], found[1]
			return nil, fmt.Errorf("sim: %q names %d nodes, such as %q (%v) and %q (%v)",
				name, len(found), a.desc.Text(), a.info.NodeGUID, b.desc.Text(), b.info.NodeGUID)
		}
	}
	return nil, fmt.Errorf("sim: no node is named %q: give a description or a GUID, such as %q or %v",
		name, f.origin.desc.Text(), f.origin.info.NodeGUID)
}

// guidInName returns the GUID that a name spells, or zero. A short word such as
// "a1" is taken for a host's name, not for a number.
func guidInName(name string) umad.GUID {
	if len(name) == 18 && name[1] == '-' {
		name = name[2:]
	}
	if len(name) < 16 && !strings.HasPrefix(name, "0x") {
		return 0
	}
	guid, _ := umad.ParseGUID(name)
	return guid
}

func (n *Node) hasPortGUID(guid umad.GUID) bool {
	for end := range n.endPorts() {
		if end.guid == guid {
			return true
		}
	}
	return false
}

func isShortFor(name, description string) bool {
	system, _, _ := strings.Cut(name, "/") // finding it first spares most nodes the parsing
	return strings.Contains(description, system) && slices.Contains(nodename.Short(description), name)
}
