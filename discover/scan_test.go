package discover_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

func TestScanEqualsTheTruth(t *testing.T) {
	for name, tree := range map[string]sim.FatTree{
		"classic":      smallTree(),
		"one switch":   {Leaves: 1, HostsPerLeaf: 3},
		"three levels": {Leaves: 2, Spines: 2, HostsPerLeaf: 2, Pods: 3, Cores: 4, LMC: 2},
		"ring":         sim.XDR(),
		"no ring":      planarTree(false),
		"two planes":   {Leaves: 2, Spines: 1, HostsPerLeaf: 2, Planes: 2},
		"81 ports":     {Leaves: 2, Spines: 2, HostsPerLeaf: 2, LeafPorts: 81, SpinePorts: 254},
	} {
		t.Run(name, func(t *testing.T) {
			fab, c := openClient(t, tree)
			checkEqual(t, fab.Topology(), scanWhole(t, c, nil))
			if n := fab.Counts(); n.MADs != n.DirectSMPs || n.Sets+n.Timeouts != 0 {
				t.Errorf("counts = %+v, want only Gets by direct route, all answered", n)
			}
		})
	}
}

func TestScanFromASwitch(t *testing.T) {
	fab, _ := openClient(t, smallTree())
	f := scanWhole(t, smp.New(fab.Node("spine1").Open(t, nil)), nil)
	checkEqual(t, fab.Topology(), f)
	if want := named(t, f, fab, "spine1").Port(0); f.Origin != want {
		t.Errorf("Origin = %v, want %v", f.Origin, want)
	}
}

func TestScanWithoutASubnetManager(t *testing.T) {
	fab, err := sim.New(smallTree(), &sim.Options{Unconfigured: true})
	if err != nil {
		t.Fatal(err)
	}
	defer fab.Close()
	f := scanWhole(t, smp.New(fab.Origin().Open(t, nil)), nil)
	checkEqual(t, fab.Topology(), f)
	if p := f.PortByLID(0); p != nil {
		t.Errorf("LID 0 belongs to %v", p)
	}
}

// leastRequests is one NodeInfo for the start, for each link to a host and for
// each end of a link between switches, and every other attribute once.
func leastRequests(f *discover.Fabric) int {
	probes := 1
	for a, b := range f.Links() {
		probes++
		if a.Node.IsSwitch() && b.Node.IsSwitch() {
			probes++
		}
	}
	return probes + f.Len() + len(slices.Collect(f.Switches())) + len(slices.Collect(f.Ports()))
}

func TestScanSendsTheLeastRequests(t *testing.T) {
	fab, c := openClient(t, sim.FatTree{Leaves: 32, Spines: 20, HostsPerLeaf: 20, SpinePorts: 40})
	fab.ResetCounts()
	var reports []discover.Progress
	f := scanWhole(t, c, &discover.Options{Progress: func(p discover.Progress) { reports = append(reports, p) }})
	sent, least := fab.Counts().MADs, leastRequests(f)
	if sent < least || sent > least*103/100 {
		t.Errorf("sent %d MADs, want within 3%% of %d", sent, least)
	}
	want := discover.Progress{Nodes: 692, Links: 1280, Requests: sent}
	if last := reports[len(reports)-1]; last != want || reports[0].Nodes >= want.Nodes {
		t.Errorf("progress went from %+v to %+v, want it to end at %+v", reports[0], last, want)
	}
}

func TestScanKeepsTheWindowFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fab, c := openClient(t, sim.FatTree{Leaves: 32, Spines: 20, HostsPerLeaf: 20, SpinePorts: 40})
		fab.Inject(sim.Rule{Delay: time.Millisecond})
		start := time.Now() // by synctest's clock, which so counts round trips
		f := scanWhole(t, c, nil)
		trips, least := int(time.Since(start)/time.Millisecond), leastRequests(f)/mad.DefaultSMPWindow
		if trips > least*115/100 {
			t.Errorf("the scan took %d round trips, and a window that was always full would take %d", trips, least)
		}
	})
}

func TestScanFollowsThePairsWindows(t *testing.T) {
	for _, tt := range []struct {
		tree      sim.FatTree
		smp, node int
		mostTrips int
	}{
		{sim.FatTree{Leaves: 32, Spines: 20, HostsPerLeaf: 20, SpinePorts: 40}, 256, 16, 40},
		{sim.FatTree{Leaves: 1, HostsPerLeaf: 2, LeafPorts: 254}, 256, 256, 12},
	} {
		synctest.Test(t, func(t *testing.T) {
			fab, _ := openClient(t, tt.tree)
			c := smp.New(fab.Origin().Open(t, &mad.Config{SMPWindow: tt.smp, NodeWindow: tt.node}))
			fab.Inject(sim.Rule{Delay: time.Millisecond})
			start := time.Now() // by synctest's clock
			checkEqual(t, fab.Topology(), scanWhole(t, c, nil))
			if trips := int(time.Since(start) / time.Millisecond); trips > tt.mostTrips {
				t.Errorf("windows of %d and %d: %d round trips, want at most %d", tt.smp, tt.node, trips, tt.mostTrips)
			}
		})
	}
}

func TestRoutesAreShortestAndRepeatable(t *testing.T) {
	fab, c := openClient(t, sim.XDR())
	routes := func() (routes []string) {
		for p := range scanWhole(t, c, nil).Ports() {
			if !p.IsEndPort() {
				continue
			}
			path, ok := p.Path()
			info, err := c.NodeInfo(t.Context(), mad.ToPath(path))
			if !ok || err != nil || info.NodeGUID != p.Node.GUID || path.Len() > 4 {
				t.Errorf("path %v of %v reaches %v, %v", path, p, info.NodeGUID, err)
			}
			if p.Node.IsHost() && path.Len() > 0 && info.LocalPortNum != p.Number {
				t.Errorf("path %v of %v arrives by port %d", path, p, info.LocalPortNum)
			}
			routes = append(routes, fmt.Sprint(p, path, p.Node.Info.LocalPortNum, p.Info.LocalPortNum))
		}
		return routes
	}
	first := routes()
	fab.Inject(sim.Rule{Node: fab.Node("spine0"), Delay: time.Millisecond})
	if diff := cmp.Diff(first, routes()); diff != "" {
		t.Errorf("routes depend on timing:\n%s", diff)
	}
}

func TestPartialScanOfAFarHost(t *testing.T) {
	fab, c := openClient(t, sim.FatTree{Leaves: 32, Spines: 20, HostsPerLeaf: 20})
	host := fab.Node("host637").Port(1)
	fab.ResetCounts()
	f := scanWhole(t, c, &discover.Options{From: mad.ToGUID(host.GUID()), Hops: 1})
	if sent := fab.Counts().MADs; sent > 30 {
		t.Errorf("sent %d MADs, want at most 30", sent)
	}
	peer, cabled := f.Origin.Peer, host.Peer()
	if f.Len() != 2 || f.Origin.GUID != host.GUID() || peer.Node.GUID != cabled.Node().GUID() || peer.Number != cabled.Number() {
		t.Errorf("found %d nodes, with %v linked to %v; want %v linked to %v", f.Len(), f.Origin, peer, host, cabled)
	}
	if peer.LID() != cabled.LID() || peer.Rate() != cabled.Rate() {
		t.Errorf("the switch port has LID %v and rate %v, want %v and %v", peer.LID(), peer.Rate(), cabled.LID(), cabled.Rate())
	}
}

func TestHopLimit(t *testing.T) {
	fab, c := openClient(t, smallTree())
	for _, tt := range []struct {
		from               string
		hops, nodes, links int
	}{
		{"", 1, 2, 1}, {"", 2, 6, 5}, {"", 3, 9, 14}, {"", 4, 15, 20},
		{"host0", 1, 2, 1}, {"host1", 2, 6, 5}, {"host7", 3, 9, 14}, {"host7", 0, 15, 20},
		{"leaf2", 1, 6, 5}, {"spine1", 1, 5, 4}, {"spine1", 2, 15, 20},
	} {
		opts := discover.Options{Hops: tt.hops}
		if tt.from != "" {
			opts.From = mad.ToLID(fab.Node(tt.from).LID())
		}
		f := scanWhole(t, c, &opts)
		if links := len(linkNames(f)); f.Len() != tt.nodes || links != tt.links {
			t.Errorf("%d hops from %q: %d nodes and %d links, want %d and %d", tt.hops, tt.from, f.Len(), links, tt.nodes, tt.links)
		}
	}
	if f, err := discover.Scan(t.Context(), c, &discover.Options{Hops: -1}); f != nil || err == nil {
		t.Errorf("a negative limit gave %v, %v", f, err)
	}
}

// A node that is first found by a long way must still be explored as far as its
// true distance allows.
func TestHopLimitWhenTheShortWayIsSlow(t *testing.T) {
	s := sketch{t: t}
	host, a, b, c := s.node(umad.NodeCA, 1, "host"), s.node(umad.NodeSwitch, 4, "a"), s.node(umad.NodeSwitch, 4, "b"), s.node(umad.NodeSwitch, 4, "c")
	s.cable(host, 1, a, 1)
	s.cable(a, 2, b, 1)
	s.cable(b, 2, c, 1)
	s.cable(a, 3, c, 2)
	s.cable(c, 3, s.node(umad.NodeCA, 1, "far"), 1)
	fab, client := openClient(t, s.fabric())
	fab.Inject(sim.Rule{Node: fab.Node("a"), Attr: attrPortInfo, Delay: 30 * time.Millisecond, Match: ofPort(3)})
	checkEqual(t, fab.Topology(), scanWhole(t, client, &discover.Options{Hops: 3}))
}

func TestHostsBackToBack(t *testing.T) {
	s := sketch{t: t}
	s.cable(s.node(umad.NodeCA, 2, "near"), 2, s.node(umad.NodeCA, 2, "far"), 1)
	fab, c := openClient(t, s.fabric())
	for _, opts := range []*discover.Options{
		nil,
		{From: mad.ToPath(mad.NewPath(2)), Hops: 1},
		{From: mad.ToGUID(fab.Node("far").Port(1).GUID()), Hops: 1},
		{From: mad.ToLID(fab.Node("near").LID()), Hops: 1},
	} {
		if diff := cmp.Diff(linkNames(fab.Topology()), linkNames(scanWhole(t, c, opts))); diff != "" {
			t.Errorf("options %+v:\n%s", opts, diff)
		}
	}
}

func TestKindsOfNodes(t *testing.T) {
	long := strings.Repeat("0123456789abcdef", 4)
	s := sketch{t: t}
	local := s.node(umad.NodeCA, 2, "abc_1")
	sw := s.node(umad.NodeSwitch, 81, `a "quoted" # switch`)
	s.cable(local, 1, sw, 1)
	s.cable(local, 2, sw, 2)
	s.cable(sw, 20, sw, 21)
	s.cable(s.node(umad.NodeRouter, 1, "router"), 1, sw, 3)
	for i, description := range []string{"abc_11", long, "same", "same", "Mellanox Technologies Aggregation Node"} {
		s.cable(s.node(umad.NodeCA, 1, description), 1, sw, uint8(77+i))
	}
	fab, c := openClient(t, s.fabric())
	fab.Node("abc_11").Port(1).SetLID(0)
	fab.Node("router").Port(1).SetLID(umad.PermissiveLID)
	f := scanWhole(t, c, nil)
	checkEqual(t, fab.Topology(), f)

	var hosts []string
	for n := range f.Hosts() {
		hosts = append(hosts, n.Description)
	}
	if diff := cmp.Diff([]string{"abc_1", "abc_11", long, "same", "same"}, hosts); diff != "" {
		t.Errorf("hosts:\n%s", diff)
	}
	for description, want := range map[string]int{"abc_1": 1, "abc": 0, "same": 2, long: 1, sw.Description: 1} {
		if got := f.NodesNamed(description); len(got) != want {
			t.Errorf("NodesNamed(%q) = %v, want %d nodes", description, got, want)
		}
	}
	if p, q := f.PortByLID(0), f.PortByLID(umad.PermissiveLID); p != nil || q != nil {
		t.Errorf("the LIDs that mean none belong to %v and %v", p, q)
	}
	second := f.Origin.Node.Port(2)
	if path, _ := second.Path(); path != mad.NewPath(1, 2) {
		t.Errorf("the other local port is at %v, want it reached through the switch", path)
	}
}

func TestScanOfARealCluster(t *testing.T) {
	file, err := os.Open(testenv.Sample(t, "ndr-622.txt"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	saved, err := topofile.Read(file)
	if err != nil {
		t.Fatal(err)
	}
	_, c := openClient(t, saved)
	f := scanWhole(t, c, nil)
	// Of its 582 adapters, 40 are aggregation nodes.
	if hosts, changes := len(slices.Collect(f.Hosts())), discover.Diff(saved, f); hosts != 542 || len(changes) > 0 || len(f.Planes()) > 0 {
		t.Errorf("found %d hosts in the planes %v, and the changes %v", hosts, f.Planes(), changes)
	}
}

func TestScanTellsFDR10FromQDR(t *testing.T) {
	for _, lane := range []speed.Speed{speed.QDR, speed.FDR10} {
		tree := smallTree()
		tree.Rate = speed.Rate{Width: speed.X4, Speed: lane}
		_, c := openClient(t, tree)
		for a, b := range scanWhole(t, c, nil).Links() {
			if a.Rate() != tree.Rate || b.Rate() != tree.Rate {
				t.Fatalf("%v runs at %v and %v, want %v", a, a.Rate(), b.Rate(), tree.Rate)
			}
		}
	}
	tree := smallTree()
	tree.Rate = speed.Rate{Width: speed.X4, Speed: speed.FDR10}
	fab, c := openClient(t, tree)
	fab.Inject(sim.Rule{Attr: attrMlnxInfo, Status: mad.StatusUnsupportedAttribute})
	scanWhole(t, c, nil) // a node need not have the vendor's attribute
}

func TestScanPastTheLongestRoute(t *testing.T) {
	s := sketch{t: t}
	last := s.node(umad.NodeCA, 2, "host")
	for i := range mad.MaxHops + 2 {
		next := s.node(umad.NodeSwitch, 2, fmt.Sprint("switch", i))
		s.cable(last, 2, next, 1)
		last = next
	}
	_, c := openClient(t, s.fabric())
	f, partial := scanPartial(t, c, nil)
	if f.Len() != 1+mad.MaxHops || len(partial.Holes) != 1 || !strings.Contains(partial.Error(), "at most 63 hops") {
		t.Errorf("found %d nodes, with %v", f.Len(), partial)
	}
}

func TestScanOfAProtectedFabric(t *testing.T) {
	fab, c := openClient(t, sim.XDR())
	fab.SetMKeys(2)
	keys, err := smp.ReadKeyFiles(fab.KeyFiles())
	if err != nil {
		t.Fatal(err)
	}
	f := scanWhole(t, smp.New(fab.Origin().Open(t, &mad.Config{MKeys: keys})), nil)
	if diff := cmp.Diff(linkNames(fab.Topology()), linkNames(f)); diff != "" {
		t.Errorf("with the keys:\n%s", diff)
	}
	for p := range f.Ports() {
		if p.Info.MKey != 0 {
			t.Fatalf("%v keeps its M_Key", p)
		}
	}

	// The local port is protected too.
	if _, err := discover.Scan(t.Context(), c, nil); !errors.Is(err, mad.ErrLocalRefusal) || !strings.Contains(err.Error(), "M_Key") {
		t.Errorf("without keys: %v, want a refusal that suggests them", err)
	}
	fab.Origin().Port(1).SetMKey(0, 0)
	if _, partial := scanPartial(t, c, nil); !strings.Contains(partial.Error(), "M_Key") {
		t.Errorf("without keys: %v, want them suggested", partial)
	}
}

func TestScanWithoutAnSMIDevice(t *testing.T) {
	fab, _ := openClient(t, sim.XDR())
	fab.Origin().RemoveSMI()
	f, err := discover.Scan(t.Context(), smp.New(fab.Origin().Open(t, nil)), nil)
	if f != nil || err == nil || !strings.Contains(err.Error(), "SMI") {
		t.Errorf("Scan = %v, %v; want an error about the SMI device", f, err)
	}
}

func BenchmarkScan(b *testing.B) {
	for _, pods := range []int{4, 40} {
		b.Run(fmt.Sprint(pods*1000, "hosts"), func(b *testing.B) {
			_, c := openClient(b, sim.FatTree{Leaves: 25, Spines: 20, HostsPerLeaf: 40, Pods: pods, Cores: 200})
			var progress discover.Progress
			var f *discover.Fabric
			b.ReportAllocs()
			for b.Loop() {
				var err error
				if f, err = discover.Scan(b.Context(), c, &discover.Options{Progress: func(p discover.Progress) { progress = p }}); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(progress.Requests), "MADs/op")
			b.ReportMetric(float64(progress.Requests)/float64(leastRequests(f)), "MADs/least")
		})
	}
}
