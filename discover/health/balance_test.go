package health_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/umad"
)

// favorFirstUplink sends all that a leaf has for the first LIDs of other leaves up one link.
func favorFirstUplink(leaf *sim.Node, lids umad.LID) {
	first := uint8(1)
	for leaf.Port(first).Peer().Node().Info().NodeType != umad.NodeSwitch {
		first++
	}
	for lid := umad.LID(1); lid <= lids; lid++ {
		if leaf.Route(lid) > first {
			leaf.SetRoute(lid, first)
		}
	}
}

func TestUnbalancedUplinks(t *testing.T) {
	classic := sim.FatTree{Leaves: 3, Spines: 4, HostsPerLeaf: 12}
	prisms := sim.FatTree{Leaves: 3, Spines: 4, HostsPerLeaf: 12, Planes: 4, PrismLeaves: 3, PrismSpines: 4}
	for name, test := range map[string]struct {
		tree   sim.FatTree
		damage func(*sim.Fabric)
		want   []string
	}{
		"all on one": {classic, func(fab *sim.Fabric) { favorFirstUplink(fab.Node("leaf1"), 36) }, []string{
			"uplinks-unbalanced: leaf1 port 13, peer spine0 port 2: has the routes to 24 LIDs, where an even share of the uplinks is 6",
		}},
		"a few more on one": {classic, func(fab *sim.Fabric) { favorFirstUplink(fab.Node("leaf1"), 4) }, nil},
		"all planes of one": {prisms, func(fab *sim.Fabric) { favorFirstUplink(fab.Node("leaf1"), 36) }, []string{
			"uplinks-unbalanced: leaf1/U1 port 49, plane 1, peer spine0/U1 port 5: has the routes to 24 LIDs, where an even share of the uplinks is 6",
		}},
		"spines that came back": {classic, func(fab *sim.Fabric) {
			fab.Node("spine2").Kill()
			fab.Node("spine3").Kill()
			fab.Reroute()
			fab.Node("spine2").Revive()
			fab.Node("spine3").Revive()
			for lid := umad.LID(1); lid <= 39; lid++ {
				for _, spine := range []string{"spine2", "spine3"} {
					fab.Node(spine).SetRoute(lid, fab.Node("spine0").Route(lid))
				}
			}
			for _, leaf := range []string{"leaf0", "leaf1", "leaf2"} {
				fab.Node(leaf).SetRoute(42, 15)
				fab.Node(leaf).SetRoute(43, 16)
			}
			fab.Node("spine2").SetRoute(42, 0)
			fab.Node("spine3").SetRoute(43, 0)
		}, []string{
			"uplinks-unbalanced: leaf0 port 13, peer spine0 port 1: has the routes to 12 LIDs, where an even share of the uplinks is 6; " +
				"also overloaded: leaf1 port 13, leaf2 port 13",
		}},
		"the only way to a leaf": {classic, func(fab *sim.Fabric) {
			for port := uint8(14); port <= 16; port++ {
				fab.Node("leaf2").Port(port).Cut()
			}
			fab.Reroute()
		}, nil},
		"adaptive routing": {classic, func(fab *sim.Fabric) {
			favorFirstUplink(fab.Node("leaf1"), 36)
			fab.Node("leaf1").SetFirmware(sim.Firmware{AdaptiveRouting: true})
		}, nil},
	} {
		fab, pp := sim.Open(t, test.tree)
		test.damage(fab)
		if diff := cmp.Diff(test.want, routeFindings(checkRoutes(t, pp))); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}
