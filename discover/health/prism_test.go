package health_test

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// prisms has two leaves and two spines, of which so many are prisms. On a leaf
// that is one, the hosts are on ports 1 to 8 and the spines on 13 to 20.
func prisms(t *testing.T, leaves, spines int) *discover.Fabric {
	t.Helper()
	fab, _ := sim.Open(t, sim.FatTree{
		Leaves: 2, Spines: 2, HostsPerLeaf: 2, LeafPorts: 5, Planes: 4, Ring: true, PrismLeaves: leaves, PrismSpines: spines,
	})
	return fab.Topology()
}

// mixedPorts is two prisms with ports of every kind, in runs that start anywhere,
// and with a classic cable beside the two of four planes that join them.
func mixedPorts(t *testing.T) *discover.Fabric {
	t.Helper()
	var b discover.Builder
	var guid umad.GUID
	node := func(kind umad.NodeType, ports uint8, name string) *discover.Node {
		guid += 0x100
		n, err := b.AddNode(mad.NodeInfo{NodeType: kind, NumPorts: ports, NodeGUID: guid, PortGUID: guid})
		if err != nil {
			t.Fatal(err)
		}
		n.SetDescription(name)
		return n
	}
	cable := func(planes uint8, near *discover.Node, i uint8, far *discover.Node, j uint8) {
		rate := speed.Rate{Width: speed.X1, Speed: speed.XDR}
		if planes == 1 {
			rate = speed.Rate{Width: speed.X4, Speed: speed.NDR}
		}
		for plane := range planes {
			p, _ := b.AddPort(near, i+plane)
			q, _ := b.AddPort(far, j+plane)
			if err := b.Connect(p, q); err != nil {
				t.Fatal(err)
			}
			p.GUID = near.GUID
			p.SetRate(rate)
			q.SetRate(rate)
		}
	}
	left, right := node(umad.NodeSwitch, 24, "left"), node(umad.NodeSwitch, 24, "right")
	for i, sw := range []*discover.Node{left, right} {
		cable(4, node(umad.NodeCA, 4, fmt.Sprint("four", i)), 1, sw, 1)
		cable(1, node(umad.NodeCA, 1, fmt.Sprint("classic", i)), 1, sw, 5)
		cable(2, node(umad.NodeCA, 2, fmt.Sprint("two", i)), 1, sw, 6)
	}
	cable(4, left, 8, right, 13)
	cable(4, left, 12, right, 17)
	cable(1, left, 16, right, 21)
	return b.Fabric(nil)
}

func prismFabrics(t *testing.T) map[string]*discover.Fabric {
	twoPlanes, _ := sim.Open(t, sim.FatTree{Pods: 2, Leaves: 2, Spines: 1, Cores: 2, HostsPerLeaf: 1, Planes: 2, PrismLeaves: 4, PrismSpines: 4})
	return map[string]*discover.Fabric{
		"all": prisms(t, 2, 2), "leaves": prisms(t, 2, 0), "spines": prisms(t, 0, 2), "one of each": prisms(t, 1, 1),
		"two planes": twoPlanes.Topology(), "mixed ports": mixedPorts(t),
	}
}

func checkAll(t *testing.T, pp *mad.PortPair) ([]string, error) {
	t.Helper()
	found, err := check(t.Context(), smp.New(pp), scan(t, pp), &health.CheckOptions{
		SkipPhysical: true,
	})
	return describe(found), err
}

func TestHealthyPrismsHaveNoFinding(t *testing.T) {
	for name, topology := range prismFabrics(t) {
		fab, _ := sim.Open(t, topology)
		for host := range topology.Hosts() {
			pp := fab.Node(host.Description).Open(t, nil)
			if found, err := checkAll(t, pp); found != nil || err != nil {
				t.Errorf("%s, from %v: %q, error %v", name, host, found, err)
			}
			// A fabric that is not fresh has every LID confirmed.
			if _, err := health.NewSweeper(pp).Sweep(t.Context(), fab.Topology(), nil); err != nil {
				t.Errorf("%s, from %v: %v", name, host, err)
			}
		}
		var text, drawing bytes.Buffer
		if err := topofile.WriteText(&text, fab.Topology(), nil); err != nil {
			t.Fatal(err)
		}
		saved, err := topofile.Read(&text)
		if err != nil {
			t.Fatal(err)
		}
		if err := topofile.WriteDOT(&drawing, saved, nil); err != nil {
			t.Fatal(err)
		}
		if found := health.Inspect(saved); found != nil || strings.Contains(drawing.String(), "#d00000") {
			t.Errorf("%s, saved: %q\n%s", name, describe(found), &drawing)
		}
	}
}

func TestPlanesOfMixedPorts(t *testing.T) {
	_, pp := sim.Open(t, mixedPorts(t))
	f := scan(t, pp)
	var got []string
	for n := range f.Switches() {
		planes := fmt.Sprint(n.Plane(), " ")
		for p := range n.Ports() {
			planes += fmt.Sprint(p.Plane())
		}
		got = append(got, planes)
	}
	for a := range f.AggregatePorts() {
		got = append(got, fmt.Sprint(short(a.Node), " ", a.DataGbps()))
	}
	want := []string{"0 0123401212341234000000000", "0 0123401200000123412340000", "four0 800", "two0 400", "four1 800", "two1 400"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestEachFaultOfAPrismIsFound(t *testing.T) {
	all, leaves, mixed := prisms(t, 2, 2), prisms(t, 2, 0), mixedPorts(t)
	cut := func(name string, ports ...uint8) func(*sim.Fabric) {
		return func(f *sim.Fabric) {
			for _, port := range ports {
				f.Node(name).Port(port).Cut()
			}
		}
	}
	for name, test := range map[string]struct {
		topology *discover.Fabric
		inject   func(*sim.Fabric)
		want     []string
	}{
		"plane down": {all, cut("host3", 1), []string{"plane-down: host3, plane 1, peer leaf1/U1 port 5: the link is down"}},
		"three planes down": {all, cut("host3", 1, 2, 4), []string{
			"plane-down: host3, plane 1, peer leaf1/U1 port 5: the link is down [with plane 2, plane 4]",
		}},
		"local plane down":  {all, cut("host0", 1), []string{"plane-down: host0 port 1, plane 1, peer leaf0/U1 port 1: the link is down"}},
		"one of two planes": {mixed, cut("two1", 1), []string{"plane-down: two1, plane 1, peer right port 6: the link is down"}},
		"between prisms":    {all, cut("leaf1", 13), []string{"plane-down: leaf1/U1 port 13, plane 1, peer spine0/U1 port 5: the link is down"}},
		"half a cable": {all, cut("leaf1", 19, 20), []string{
			"plane-down: leaf1/U1 port 19, plane 3, peer spine1/U1 port 7: the link is down [with plane 4]",
		}},
		"among parallel cables": {mixed, cut("left", 8), []string{"plane-down: left port 8, plane 1, peer right port 13: the link is down"}},
		"to four nodes":         {leaves, cut("leaf1", 14), []string{"plane-down: leaf1/U1 port 14, plane 2, peer spine0/U2 port 2: the link is down"}},
		"whole plane":           {all, func(f *sim.Fabric) { f.KillPlane(3) }, []string{"plane-down: plane 3: the whole plane is down"}},
		"whole plane, mixed":    {prisms(t, 1, 1), func(f *sim.Fabric) { f.KillPlane(1) }, []string{"plane-down: plane 1: the whole plane is down [with 2 ring-broken]"}},
		"slow plane": {all, func(f *sim.Fabric) { f.Node("host2").Port(3).Degrade(speed.Rate{Speed: speed.NDR}) }, []string{
			"plane-slow: host2 port 3, plane 3, peer leaf1/U1 port 3: runs at 1xNDR, and a sibling at 1xXDR [with 1 link-degraded]",
		}},
		"slow plane between prisms": {all, func(f *sim.Fabric) { f.Node("leaf0").Port(13).Degrade(speed.Rate{Speed: speed.NDR}) }, []string{
			"plane-slow: leaf0/U1 port 13, plane 1, peer spine0/U1 port 1: runs at 1xNDR, and a sibling at 1xXDR [with 1 link-degraded]",
		}},
		"split over two switches": {all, func(f *sim.Fabric) { f.Node("host1").Port(4).Connect(f.Node("leaf1").Port(12)) }, []string{
			"plane-miscabled: host1 port 4, plane 4, peer leaf1/U1 port 12: its siblings lead to leaf0/U1 port 5, leaf0/U1 port 6, leaf0/U1 port 7",
		}},
		"split between switches": {all, func(f *sim.Fabric) { swap(f.Node("leaf0").Port(14), f.Node("leaf0").Port(18)) }, []string{
			"plane-miscabled: leaf0/U1 port 14, plane 2, peer spine1/U1 port 2: its siblings lead to spine0/U1 port 1, spine0/U1 port 3, spine0/U1 port 4",
			"plane-miscabled: leaf0/U1 port 18, plane 2, peer spine0/U1 port 2: its siblings lead to spine1/U1 port 1, spine1/U1 port 3, spine1/U1 port 4",
		}},
		"planes crossed": {all, func(f *sim.Fabric) { swap(f.Node("host2").Port(1), f.Node("host2").Port(2)) }, []string{
			"plane-miscabled: host2 port 2, plane 2, peer leaf1/U1 port 1: leads into plane 1",
			"plane-miscabled: host2 port 1, plane 1, peer leaf1/U1 port 2: leads into plane 2",
		}},
	} {
		fab, pp := sim.Open(t, test.topology)
		test.inject(fab)
		fab.Reroute()
		found, err := checkAll(t, pp)
		if diff := cmp.Diff(test.want, found); diff != "" || err != nil && name != "whole plane, mixed" {
			t.Errorf("%s: error %v\n%s", name, err, diff)
		}
	}
}

func TestAHungHostOnAPrismIsOneFinding(t *testing.T) {
	fab, pp := sim.Open(t, prisms(t, 2, 2))
	fab.Node("host3").Hang()
	if found := health.Inspect(scan(t, pp)); len(found) != 1 || found[0].Kind != health.PeerSilent || len(found[0].Others) != 3 {
		t.Errorf("%q", describe(found))
	}
}

func TestRoutesThatCrossBothKindsOfSwitch(t *testing.T) {
	fab, pp := sim.Open(t, prisms(t, 1, 0))
	fab.Node("leaf0").SetRoute(3, smp.NoPort)
	fab.Node("spine1/U3").SetRoute(2, smp.NoPort)
	fab.Node("leaf0").SetRoute(1, 4) // any plane of the host will do
	f := scan(t, pp)
	want := []string{"unreachable-lid: leaf0/U1: has no route to LID 3", "unreachable-lid: spine1/U3, plane 3: has no route to LID 2"}
	if diff := cmp.Diff(want, describe(health.InspectRoutes(f, tablesOf(fab, f)))); diff != "" {
		t.Error(diff)
	}
}

func TestAPartOfPrismsGivesNoFalseFinding(t *testing.T) {
	for name, topology := range prismFabrics(t) {
		fab, pp := sim.Open(t, topology)
		inspect := func(ctx context.Context, what string, opts *discover.Options) {
			f, err := discover.Scan(ctx, smp.New(pp), opts)
			if f == nil {
				t.Fatal(err)
			}
			if found := health.Inspect(f); found != nil {
				t.Errorf("%s, %s: %q", name, what, describe(found))
			}
		}
		for n := range fab.Nodes() {
			for hops := 1; hops <= 3; hops++ {
				inspect(t.Context(), fmt.Sprint(hops, " hops from ", n), &discover.Options{From: mad.ToLID(n.LID()), Hops: hops})
			}
		}
		for requests := 5; requests < 300; requests += 7 {
			ctx, cancel := context.WithCancel(t.Context())
			inspect(ctx, fmt.Sprint("stopped after ", requests), &discover.Options{Progress: func(p discover.Progress) {
				if p.Requests > requests {
					cancel()
				}
			}})
			cancel()
		}
	}
}

// classicManager is sim.XDR as seen from a host without planes, on leaf0/U1.
func classicManager(t *testing.T) (*sim.Fabric, *mad.PortPair) {
	t.Helper()
	tree, _ := sim.Open(t, sim.XDR())
	var text bytes.Buffer
	if err := topofile.WriteText(&text, tree.Topology(), nil); err != nil {
		t.Fatal(err)
	}
	const uplink = "[5]\t\"S-0002c90300800020\"[1]"
	saved, err := topofile.Read(strings.NewReader(
		strings.Replace(text.String(), uplink, "[3]\t\"H-0000000000000777\"[1](777)\t# \"manager\" lid 100 4xNDR\n"+uplink, 1) +
			"\nCa\t1 \"H-0000000000000777\"\t# \"manager\"\n[1](777)\t\"S-0002c90300800000\"[3]\t# lid 100 lmc 0 \"leaf0\" lid 5 4xNDR\n"))
	if err != nil {
		t.Fatal(err)
	}
	fab, _ := sim.Open(t, saved)
	fab.MoveSM(fab.Node("manager"))
	return fab, fab.Node("manager").Open(t, nil)
}

func TestAWholeDeadPlaneFromAClassicHost(t *testing.T) {
	for _, dead := range [][]uint8{nil, {3}, {2}, {2, 3}} {
		fab, pp := classicManager(t)
		var want []string
		for _, plane := range dead {
			fab.KillPlane(plane)
			want = append(want, fmt.Sprintf("plane-down: plane %d: the whole plane is down", plane))
		}
		if want != nil {
			want[len(want)-1] += " [with 4 ring-broken]"
		}
		fab.Reroute()
		found, err := checkAll(t, pp)
		if diff := cmp.Diff(want, found); diff != "" || err != nil {
			t.Errorf("planes %v: error %v\n%s", dead, err, diff)
		}
		for a := range scan(t, pp).AggregatePorts() {
			if !slices.Equal(a.Missing(), dead) {
				t.Errorf("planes %v: %v misses %v", dead, a.Node, a.Missing())
			}
		}
	}
}

func TestAClassicHostReachesPlanarizedHostsByLID(t *testing.T) {
	for name, use := range map[string]func(c *smp.Client, host, leaf *sim.Node) error{
		"by LID": func(c *smp.Client, host, _ *sim.Node) error {
			_, err := c.NodeInfo(t.Context(), mad.ToLID(host.LID()))
			return err
		},
		"by GUID": func(c *smp.Client, host, _ *sim.Node) error {
			_, err := c.NodeInfo(t.Context(), mad.ToGUID(host.GUID()))
			return err
		},
		"beyond a switch": func(c *smp.Client, _, leaf *sim.Node) error {
			_, err := c.NodeInfo(t.Context(), mad.ToLID(leaf.LID()).Then(mad.NewPath(1)))
			return err
		},
		"resolved": func(c *smp.Client, host, _ *sim.Node) error {
			to, err := discover.Resolve(t.Context(), c, mad.ToLID(host.LID()))
			if err != nil {
				return err
			}
			return c.PortPair().Get(t.Context(), to, new(mad.NodeInfo), 0)
		},
	} {
		fab, pp := classicManager(t)
		for range 2 {
			if err := use(smp.New(pp), fab.Node("host2"), fab.Node("leaf1")); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
		if sent := fab.Counts().LIDRoutedSMPs; sent > pp.Attempts() {
			t.Errorf("%s: %d SMPs went by LID, more than the attempts of one", name, sent)
		}
	}
}

func TestAClassicHostScansAllPlanesAroundAHost(t *testing.T) {
	fab, pp := classicManager(t)
	f, err := discover.Scan(t.Context(), smp.New(pp), &discover.Options{From: mad.ToLID(fab.Node("host2").LID()), Hops: 1})
	if err != nil || f.Len() != 5 || !slices.Equal(hostRates(f), []float64{800}) {
		t.Errorf("%d nodes, rates %v, error %v", f.Len(), hostRates(f), err)
	}
}

func fromSA(t *testing.T, topology *discover.Fabric, aggregateLinks bool, inject func(*sim.Fabric)) *discover.Fabric {
	t.Helper()
	fab, err := sim.New(topology, &sim.Options{AggregateLinks: aggregateLinks})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(fab.Close)
	inject(fab)
	pp := fab.Origin().Open(t, nil)
	f, err := discover.FromSA(t.Context(), sa.New(pp, nil))
	if err != nil {
		t.Fatalf("aggregate links %v: %v", aggregateLinks, err)
	}
	if _, err := health.NewSweeper(pp).Sweep(t.Context(), f, nil); err != nil {
		t.Errorf("aggregate links %v: %v", aggregateLinks, err)
	}
	return f
}

func hostRates(f *discover.Fabric) (rates []float64) {
	for n := range f.Hosts() {
		for p := range n.Endpoints() {
			rates = append(rates, p.Rate().DataGbps())
			if a, ok := p.Aggregate(); ok {
				rates[len(rates)-1] = a.DataGbps()
			}
		}
	}
	return rates
}

func TestEitherKindOfLinkRecord(t *testing.T) {
	topologies := prismFabrics(t)
	topologies["four nodes"] = prisms(t, 0, 0)
	for name, topology := range topologies {
		t.Run(name, func(t *testing.T) {
			for _, aggregateLinks := range []bool{false, true} {
				f := fromSA(t, topology, aggregateLinks, func(*sim.Fabric) {})
				if diff := cmp.Diff(hostRates(topology), hostRates(f)); diff != "" {
					t.Errorf("aggregate links %v:\n%s", aggregateLinks, diff)
				}
				// Without planes, nothing says that the classic cable beside the others has another job.
				isClassic := func(x health.Finding) bool {
					return aggregateLinks && x.Kind == health.LinkSlow && x.Rate.Speed == speed.NDR
				}
				if found := slices.DeleteFunc(health.Inspect(f), isClassic); len(found) > 0 {
					t.Errorf("aggregate links %v: %q", aggregateLinks, describe(found))
				}
				for p := range f.Ports() {
					var want uint8
					if truth := topology.Node(p.Node.GUID).Port(p.Number); truth != nil && !aggregateLinks {
						want = truth.Plane()
					}
					if p.Plane() != want {
						t.Errorf("aggregate links %v: %v is in plane %d, want %d", aggregateLinks, p, p.Plane(), want)
					}
				}
			}
		})
	}
}

func TestAPlaneDownShowsOnlyInLinkRecordsByPlane(t *testing.T) {
	for leaves, peer := range map[int]string{0: "leaf1/U1 port 2", 2: "leaf1/U1 port 5"} {
		cut := func(f *sim.Fabric) {
			f.Node("host3").Port(1).Cut()
			f.Reroute()
		}
		f := fromSA(t, prisms(t, leaves, 0), false, cut)
		want := []string{"plane-down: host3, plane 1, peer " + peer + ": the link is down"}
		if diff := cmp.Diff(want, describe(health.Inspect(f))); diff != "" || hostRates(f)[3] != 600 {
			t.Errorf("rates %v\n%s", hostRates(f), diff)
		}
		if found := health.Inspect(fromSA(t, prisms(t, leaves, 0), true, cut)); found != nil {
			t.Errorf("with aggregate links: %q", describe(found))
		}
	}
}

func TestAPrismWhoseHostsMostlyLackAPlaneIsStillOne(t *testing.T) {
	for _, planes := range [][2]uint8{{1, 1}, {1, 2}, {2, 1}, {2, 2}} {
		fab, pp := sim.Open(t, sim.FatTree{Leaves: 2, Spines: 2, HostsPerLeaf: 3, Planes: 2, PrismLeaves: 2, PrismSpines: 2})
		fab.Node("host3").Port(planes[0]).Cut()
		fab.Node("host4").Port(planes[1]).Cut()
		found := health.Inspect(scan(t, pp))
		if diff := cmp.Diff(map[health.Kind]int{health.PlaneDown: 2}, countKinds(found)); diff != "" {
			t.Errorf("planes %v: %q", planes, describe(found))
		}
	}
}

// A daemon fills in the evidence itself.
func TestJudgeTakesThePlanesThatSwitchesState(t *testing.T) {
	fab, pp := sim.Open(t, sim.FatTree{Leaves: 2, Spines: 2, HostsPerLeaf: 2, Planes: 2, PrismLeaves: 2, PrismSpines: 1})
	fab.Node("host2").Port(1).Cut()
	fab.Node("host3").Port(1).Cut()
	fab.Reroute()
	f := scan(t, pp)
	links, err := health.NewSweeper(pp).Links(t.Context(), f, nil)
	if err != nil {
		t.Fatal(err)
	}
	e := &health.Evidence{Fabric: f, Links: links.Readings}
	found := e.Judge(nil).Findings
	if diff := cmp.Diff(map[health.Kind]int{health.PlaneDown: 2}, countKinds(found)); diff != "" {
		t.Errorf("%q", describe(found))
	}
	if e.Fabric != f || e.Links[0].Node != f.Node(e.Links[0].Node.GUID) {
		t.Error("the caller's evidence has changed")
	}
}
