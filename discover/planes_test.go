package discover_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

func withAndWithoutRing(t *testing.T, test func(t *testing.T, ring bool)) {
	for _, ring := range []bool{false, true} {
		t.Run(fmt.Sprint("ring=", ring), func(t *testing.T) { test(t, ring) })
	}
}

func aggregates(f *discover.Fabric) (rates []string) {
	for a := range f.AggregatePorts() {
		rates = append(rates, fmt.Sprintf("%v %v", a.DataGbps(), a.Missing()))
		if unseen := a.Unseen(); unseen != nil {
			rates[len(rates)-1] += fmt.Sprintf(" unseen %v", unseen)
		}
	}
	return rates
}

func TestPlanes(t *testing.T) {
	withAndWithoutRing(t, func(t *testing.T, ring bool) {
		fab, c := openClient(t, planarTree(ring))
		fab.Node("host2").Port(3).Cut()
		// A swapped cable must not relabel the switches.
		a, b := fab.Node("leaf1/U1").Port(3), fab.Node("leaf1/U2").Port(3)
		x, y := a.Peer(), b.Peer()
		a.Connect(y)
		b.Connect(x)
		f := scanWhole(t, c, nil)

		if diff := cmp.Diff([]string{"800 []", "800 []", "600 [3]", "800 []"}, aggregates(f)); diff != "" {
			t.Errorf("aggregate ports:\n%s", diff)
		}
		if got := f.Planes(); !slices.Equal(got, []uint8{1, 2, 3, 4}) {
			t.Errorf("Planes() = %v", got)
		}
		for plane := uint8(1); plane <= 4; plane++ {
			for _, name := range []string{"leaf0", "leaf1", "spine1"} {
				if n := named(t, f, fab, fmt.Sprintf("%s/U%d", name, plane)); n.Plane() != plane {
					t.Errorf("%v is in plane %d", n, n.Plane())
				}
			}
		}
		for p, q := range f.Links() {
			onRing := p.Node.Info.SystemImageGUID == q.Node.Info.SystemImageGUID
			if onRing != (p.Plane() == 0) || q.Node.IsHost() && (p.Plane() != q.Number || q.Plane() != q.Number) {
				t.Errorf("%v is in plane %d, and %v in plane %d", p, p.Plane(), q, q.Plane())
			}
		}
	})
}

func TestLocalPlaneDown(t *testing.T) {
	withAndWithoutRing(t, func(t *testing.T, ring bool) {
		fab, c := openClient(t, planarTree(ring))
		fab.Origin().Port(1).Cut()
		f, err := discover.Scan(t.Context(), c, nil)
		want := []string{"600 [1]", "800 []", "800 []", "800 []"}
		if !ring {
			want = []string{"600 [1]", "600 [] unseen [1]", "600 [] unseen [1]", "600 [] unseen [1]"}
		}
		if diff := cmp.Diff(want, aggregates(f)); diff != "" {
			t.Errorf("aggregate ports:\n%s", diff)
		}
		if ring && err != nil || !ring && !errors.Is(err, discover.ErrPlaneDown) {
			t.Errorf("Scan: %v, want a hole only if the plane is out of sight", err)
		}
		local := f.Origin.Node
		if got := local.Port(1).Info.PortState; got != umad.StateDown || !f.Origin.IsUp() {
			t.Errorf("the local plane is %v, and the origin is %v", got, f.Origin)
		}
		if p := f.PortByLID(fab.Origin().LID()); p != local.Port(2) || f.PortByGUID(p.GUID) != p {
			t.Errorf("the local LID belongs to %v, want the first plane that is up", p)
		}
	})
}

func TestPlaneOutOfReachIsNotDown(t *testing.T) {
	const whole, unseen = "800 []", "600 [] unseen [2]"
	for name, tt := range map[string]struct {
		fault func(*sim.Fabric)
		want  []string
	}{
		"hung switch": {func(f *sim.Fabric) { f.Node("leaf1/U2").Hang() }, []string{whole, whole, unseen, unseen}},
		"no uplink": {func(f *sim.Fabric) {
			f.Node("leaf0/U2").Port(3).Cut()
			f.Node("leaf0/U2").Port(4).Cut()
		}, []string{whole, whole, unseen, unseen}},
		"one down, one hidden": {func(f *sim.Fabric) {
			f.Node("leaf1/U2").Hang()
			f.Node("host3").Port(4).Cut()
		}, []string{whole, whole, unseen, "400 [4] unseen [2]"}},
	} {
		fab, c := openClient(t, planarTree(false))
		tt.fault(fab)
		f, _ := discover.Scan(t.Context(), c, nil)
		if diff := cmp.Diff(tt.want, aggregates(f)); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestScanOfOnePlane(t *testing.T) {
	fab, _ := openClient(t, planarTree(false))
	f := scanWhole(t, smp.New(fab.Origin().Open(t, &mad.Config{Plane: 3})), nil)
	if got := f.Planes(); !slices.Equal(got, []uint8{3}) || f.Len() != 8 {
		t.Errorf("found %d nodes in the planes %v, want 8 in plane 3", f.Len(), got)
	}
	for p := range f.Ports() {
		if p.Plane() != 3 {
			t.Errorf("%v is in plane %d", p, p.Plane())
		}
	}
}

func TestPartialScanCoversAHostsPlanes(t *testing.T) {
	withAndWithoutRing(t, func(t *testing.T, ring bool) {
		fab, c := openClient(t, planarTree(ring))
		host := fab.Node("host3")
		to := mad.ToGUID(host.Port(1).GUID())
		f := scanWhole(t, c, &discover.Options{From: to, Hops: 1})
		if got := aggregates(f); !slices.Equal(got, []string{"800 []"}) || f.Len() != 5 {
			t.Errorf("found %d nodes and %v, want the host at 800 Gb/s and its four switches", f.Len(), got)
		}
		if f := scanWhole(t, c, &discover.Options{From: to.OnPlane(2), Hops: 1}); f.Len() != 2 || f.Origin.Plane() != 2 {
			t.Errorf("on plane 2: %d nodes around %v", f.Len(), f.Origin)
		}
		if f := scanWhole(t, c, &discover.Options{From: mad.ToLID(fab.Origin().LID()), Hops: 1}); f.Len() != 5 {
			t.Errorf("around the local host: %d nodes", f.Len())
		}

		host.Port(1).Cut()
		f, partial := scanPartial(t, c, &discover.Options{From: to, Hops: 1})
		if got := aggregates(f); !slices.Equal(got, []string{"600 [] unseen [1]"}) || !slices.Equal(holeNames(partial), []string{"host3 plane 1"}) {
			t.Errorf("with a plane down: %v, %v", got, partial)
		}
	})
}

func TestClassicFabricHasNoPlanes(t *testing.T) {
	s := sketch{t: t}
	host, sw := s.node(umad.NodeCA, 2, "host"), s.node(umad.NodeSwitch, 2, "switch")
	s.cable(host, 1, sw, 1)
	s.cable(host, 2, sw, 2)
	f := s.fabric()
	if _, ok := host.Port(2).Aggregate(); ok || len(f.Planes()) > 0 || host.Port(2).Plane() != 0 || sw.Plane() != 0 {
		t.Errorf("a two-port adapter passes for planarized, with the planes %v", f.Planes())
	}
}
