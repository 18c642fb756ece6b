package dr_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/dr"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// line has one way between any two nodes: leaves have hosts on 1 and 2, and the spine on 3.
var line = sim.FatTree{Leaves: 2, Spines: 1, HostsPerLeaf: 2, Planes: 4}

func at(fab *sim.Fabric, name string) mad.Addr { return mad.ToLID(fab.Node(name).LID()) }

// way returns hops as "in>name>out".
func way(hops []dr.Hop) string {
	var words []string
	for _, h := range hops {
		name, _, _ := strings.Cut(strings.TrimPrefix(h.Description.Text(), "MF0;"), ":")
		words = append(words, fmt.Sprintf("%d>%s>%d", h.In, strings.Fields(name)[0], h.Out))
	}
	return strings.Join(words, " ")
}

func TestTraceFollowsTheTables(t *testing.T) {
	fab, pp := sim.Open(t, sim.FatTree{Pods: 2, Cores: 4, Leaves: 2, Spines: 2, HostsPerLeaf: 2, Rate: sim.XDR().Rate})
	nodes, rng := slices.Collect(fab.Nodes()), rand.New(rand.NewPCG(1, 1))
	for range 200 {
		from, to := nodes[rng.IntN(len(nodes))], nodes[rng.IntN(len(nodes))]
		want := []umad.GUID{from.GUID()}
		for n := from; n != to; want = append(want, n.GUID()) {
			out := uint8(1)
			if n.Info().NodeType == umad.NodeSwitch {
				out = n.Route(to.LID())
			}
			n = n.Port(out).Peer().Node()
		}
		hops, err := dr.Trace(t.Context(), smp.New(pp), mad.ToLID(from.LID()), mad.ToGUID(to.Info().PortGUID))
		var got []umad.GUID
		for _, h := range hops {
			got = append(got, h.NodeGUID)
		}
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Fatalf("%v to %v: %v: %s", from, to, err, diff)
		}
	}
	if n := fab.Counts().LIDRoutedSMPs; n > 0 {
		t.Errorf("%d LID-routed SMPs", n)
	}
}

func TestFailedTraceReturnsTheHopsSoFar(t *testing.T) {
	const toSpine = "1>host3>1 2>leaf1>3 2>spine0>"
	for want, tt := range map[string]struct {
		fault func(*sim.Fabric)
		err   error
	}{
		toSpine + "1 3>leaf0>2 1>host1>1": {func(*sim.Fabric) {}, nil},
		toSpine + "1 3>leaf0>2":           {func(f *sim.Fabric) { f.Node("host1").Port(1).Cut() }, smp.ErrLinkDown},
		toSpine + "0":                     {func(f *sim.Fabric) { f.Node("spine0").SetRoute(2, 255) }, smp.ErrNoEntry},
		toSpine + "2":                     {func(f *sim.Fabric) { f.Node("spine0").SetRoute(2, 2) }, smp.ErrLoop},
		"1>host3>1 2>leaf1>3":             {func(f *sim.Fabric) { f.Node("leaf1").Port(3).SetState(umad.StateArmed) }, dr.ErrNotActive},
	} {
		fab, pp := sim.Open(t, line)
		tt.fault(fab)
		hops, err := dr.Trace(t.Context(), smp.New(pp), at(fab, "host3"), at(fab, "host1"))
		if got := way(hops); got != want || !errors.Is(err, tt.err) || errors.Is(err, mad.ErrPartial) != (tt.err != nil) {
			t.Errorf("got %s, %v; want %s, %v", got, err, want, tt.err)
		}
	}
}

func TestPaths(t *testing.T) {
	fab, pp := sim.Open(t, line)
	c := smp.New(pp)
	if path, err := dr.PathTo(t.Context(), c, 4); err != nil || path.String() != "0,1,3,2,2" {
		t.Errorf("got %v, %v", path, err)
	}
	for _, tt := range []struct {
		start    mad.Path
		lid      umad.LID
		want     string
		switches int
	}{
		{mad.NewPath(2, 3), 4, "0,2,3,2,2", 2},
		{mad.NewPath(3, 3, 2, 1), 4, "0,3,3,2,2", 1},
		{mad.NewPath(1, 3, 2, 1), 2, "0,1,3,2,3,1,2", 3},
		{mad.NewPath(1, 2), 2, "0,1,2", 1},
	} {
		fab.ResetCounts()
		path, err := dr.PathFrom(t.Context(), c, tt.start, tt.lid)
		if n := fab.Counts().MADs; err != nil || path.String() != tt.want || n > 3*tt.switches+3 {
			t.Errorf("from %v to %v: %v in %d MADs, %v", tt.start, tt.lid, path, n, err)
		}
	}
	if _, err := dr.PathTo(t.Context(), c, 0xc000); err == nil || !strings.Contains(err.Error(), "not a unicast LID") {
		t.Errorf("a multicast LID gave %v", err)
	}
}

func TestTraceMulticast(t *testing.T) {
	fab, pp := sim.Open(t, line)
	const group = 0xc005
	fab.RouteMulticast(group, fab.Node("host3").Port(1), fab.Node("host1").Port(1))
	trace := func(to string) (string, error) {
		hops, err := dr.TraceMulticast(t.Context(), smp.New(pp), at(fab, "host3"), at(fab, to), group)
		return way(hops), err
	}
	if got, err := trace("host1"); err != nil || got != "1>host3>1 2>leaf1>3 2>spine0>1 3>leaf0>2 1>host1>1" {
		t.Errorf("got %s, %v", got, err)
	}
	if got, err := trace("host0"); !errors.Is(err, dr.ErrNotReached) || got != "1>host3>1 2>leaf1>3 2>spine0>1 3>leaf0>0" {
		t.Errorf("to a host that is no member: %s, %v", got, err)
	}
	var top umad.LID
	fab.Node("spine0").EditSwitchInfo(func(s *mad.SwitchInfo) { top, s.MulticastFDBTop = s.MulticastFDBTop, 0xc004 })
	if got, err := trace("host1"); !errors.Is(err, dr.ErrNotReached) {
		t.Errorf("through an entry above the table's top: %s, %v", got, err)
	}
	fab.Node("spine0").EditSwitchInfo(func(s *mad.SwitchInfo) { s.MulticastFDBTop = top })
	fab.Inject(sim.Rule{Node: fab.Node("spine0"), Attr: new(mad.MulticastForwardingTable).Spec().ID, Drop: true})
	if got, err := trace("host1"); !errors.Is(err, mad.ErrTimeout) || errors.Is(err, dr.ErrNotReached) || !errors.Is(err, mad.ErrPartial) {
		t.Errorf("through a table that cannot be read: %s, %v", got, err)
	}
}
