package health_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/discover/topofile"
)

// planesOf describes the plane and the siblings of each linked port.
func planesOf(f *discover.Fabric) map[string]string {
	planes := map[string]string{}
	for p := range f.Ports() {
		if p.Peer != nil {
			planes[fmt.Sprintf("%s:%d", short(p.Node), p.Number)] = fmt.Sprint(p.Node.Plane(), p.Plane(), len(p.Siblings()), p.Node.Tier())
		}
	}
	return planes
}

func TestStatedPlanesWinOverInference(t *testing.T) {
	fab, pp := sim.Open(t, sim.XDR())
	for _, name := range []string{"host2", "host3"} { // all the hosts of leaf1
		p, q := fab.Node(name).Port(2), fab.Node(name).Port(3)
		peerP, peerQ := p.Peer(), q.Peer()
		p.Connect(peerQ)
		q.Connect(peerP)
	}
	fab.Reroute()
	fab.Node("host1").Hang()
	inferred := scan(t, pp)
	links, _ := health.NewSweeper(pp).Links(t.Context(), inferred, nil)
	stated, chip := inferred.WithPlanes(links.Planes()), fab.Node("leaf1/U2").GUID()
	if before, after := inferred.Node(chip).Plane(), stated.Node(chip).Plane(); before != 3 || after != 2 {
		t.Errorf("the chip of plane 2 is inferred to be in %d, and stated to be in %d", before, after)
	}
	var blamed []string
	for _, finding := range health.Inspect(stated) {
		if finding.Kind == health.PlaneMiscabled {
			blamed = append(blamed, fmt.Sprintf("%s:%d", short(finding.Node), finding.Port.Number))
		}
	}
	slices.Sort(blamed)
	if diff := cmp.Diff([]string{"host2:2", "host2:3", "host3:2", "host3:3"}, blamed); diff != "" {
		t.Errorf("miscabled (-want +got):\n%s", diff)
	}
	h := stated.Holes[0]
	if stated.Err().Error() != inferred.Err().Error() || h.Port != stated.Node(h.Node.GUID).Port(h.Port.Number) || !stated.Scanned() {
		t.Errorf("the holes are %v", stated.Err())
	}

	var file bytes.Buffer
	if err := topofile.WriteSnapshot(&file, stated); err != nil {
		t.Fatal(err)
	}
	loaded, _ := topofile.Read(&file)
	if diff := cmp.Diff(planesOf(stated), planesOf(loaded)); diff != "" {
		t.Errorf("after saving (-want +got):\n%s", diff)
	}
}

func TestStatedPlanesAgreeWithSoundCabling(t *testing.T) {
	prisms := sim.FatTree{Leaves: 2, Spines: 2, HostsPerLeaf: 2, Planes: 4, PrismLeaves: 2, PrismSpines: 1}
	for i, tree := range []sim.FatTree{sim.NDR(), sim.XDR(), prisms} {
		_, pp := sim.Open(t, tree)
		f, s := scan(t, pp), health.NewSweeper(pp)
		links, err := s.Links(t.Context(), f, nil)
		planes := links.Planes()
		if diff := cmp.Diff(planesOf(f), planesOf(f.WithPlanes(planes))); diff != "" || err != nil {
			t.Errorf("tree %d: %v (-inferred +stated):\n%s", i, err, diff)
		}
		for p := range f.Ports() {
			if p.Node.IsSwitch() && p.Peer != nil && planes[p.ID()] != p.Plane() {
				t.Errorf("tree %d: %v states plane %d", i, p, planes[p.ID()])
			}
		}
		some, _ := s.Links(t.Context(), f, &health.PhysicalOptions{Ports: func(id health.PortID) bool { return id.Number == 1 }})
		if len(some.Planes()) > 0 {
			t.Errorf("tree %d: one port speaks for its switch: %v", i, some.Planes())
		}
	}
}
