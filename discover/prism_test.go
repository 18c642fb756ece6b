package discover_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
)

func prismTree(leaves, spines int) sim.FatTree {
	tree := planarTree(true)
	tree.PrismLeaves, tree.PrismSpines = leaves, spines
	return tree
}

func TestPrisms(t *testing.T) {
	for _, tree := range []sim.FatTree{prismTree(2, 2), prismTree(2, 0), prismTree(0, 2), prismTree(1, 1)} {
		fab, c := openClient(t, tree)
		f := scanWhole(t, c, nil)
		checkEqual(t, fab.Topology(), f)
		for p := range f.Ports() {
			if !p.Node.IsSwitch() || p.Node.Chassis() != nil || p.Number == 0 {
				continue
			}
			if want := (p.Number-1)%4 + 1; p.Node.Plane() != 0 || p.Plane() != want || p.Peer.Plane() != want || p.Siblings()[want-1] != p {
				t.Errorf("%v is in plane %d and its peer in %d, want %d", p, p.Plane(), p.Peer.Plane(), want)
			}
		}
		var groups []string
		for _, g := range f.Groups() {
			groups = append(groups, fmt.Sprint(len(g.Machines), len(g.Children)))
		}
		if want := []string{"2 0", "2 0", "0 2"}; !slices.Equal(groups, want) {
			t.Errorf("%+v: machines and children of the groups: %q, want %q", tree, groups, want)
		}

		to := mad.ToLID(fab.Node("host3").LID())
		for plane := uint8(1); plane <= 4 && tree.PrismLeaves == 2; plane++ {
			routed, err := c.Route(t.Context(), to.OnPlane(plane))
			if err != nil {
				t.Fatal(err)
			}
			if info, err := c.NodeInfo(t.Context(), routed); err != nil || info.LocalPortNum != plane {
				t.Errorf("%+v: plane %d arrives by port %d, error %v", tree, plane, info.LocalPortNum, err)
			}
		}
		if got := aggregates(scanWhole(t, c, &discover.Options{From: to, Hops: 1})); !slices.Equal(got, []string{"800 []"}) {
			t.Errorf("%+v: around a host: %v", tree, got)
		}
	}
}
