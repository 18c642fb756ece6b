package health_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/umad"
)

// mesh builds switches s0 and up, with the given links and numbers of hosts. The
// hosts have the first LIDs, and the ports after those of the links.
func mesh(t *testing.T, links [][2]int, hosts []int) *discover.Fabric {
	t.Helper()
	var b discover.Builder
	var errs []error
	used := map[*discover.Node]uint8{}
	add := func(kind umad.NodeType, guid umad.GUID, ports uint8, name string) *discover.Node {
		n, err := b.AddNode(mad.NodeInfo{NodeType: kind, NodeGUID: guid, PortGUID: guid, SystemImageGUID: guid, NumPorts: ports})
		if err != nil {
			t.Fatal(err)
		}
		n.SetDescription(name)
		return n
	}
	port := func(n *discover.Node) *discover.Port {
		used[n]++
		p, err := b.AddPort(n, used[n])
		if err != nil {
			t.Fatal(err)
		}
		return p
	}
	var switches []*discover.Node
	for i, count := range hosts {
		switches = append(switches, add(umad.NodeSwitch, 0x2c90300a00000+umad.GUID(i), uint8(count+16), fmt.Sprint("s", i)))
	}
	for _, link := range links {
		errs = append(errs, b.Connect(port(switches[link[0]]), port(switches[link[1]])))
	}
	var lid umad.LID
	for i, count := range hosts {
		for range count {
			guid := 0x2c90300b00000 + 2*umad.GUID(lid)
			p := port(add(umad.NodeCA, guid, 1, fmt.Sprint("h", int(lid))))
			lid++
			p.GUID, p.Info.LID, p.Known = guid+1, lid, p.Known|discover.KnownLID
			errs = append(errs, b.Connect(p, port(switches[i])))
		}
	}
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
	return b.Fabric(nil)
}

func ring(t *testing.T, switches, hostsEach int) *discover.Fabric {
	t.Helper()
	var links [][2]int
	for i := range switches {
		links = append(links, [2]int{i, (i + 1) % switches})
	}
	return mesh(t, links, slices.Repeat([]int{hostsEach}, switches))
}

var (
	pathRecord  = new(sa.PathRecord).Spec().ID
	slToVLTable = new(mad.SLToVLTable).Spec().ID
)

// setLevels makes the subnet administrator give each path a service level.
func setLevels(fab *sim.Fabric, level func(from, to umad.LID) uint8) {
	fab.Inject(sim.Rule{Class: mad.ClassSA, Attr: pathRecord, Method: mad.MethodGet, Edit: func(m mad.Message) {
		var path sa.PathRecord
		path.Decode(m.Data())
		path.SL = level(path.SLID, path.DLID)
		path.Encode(m.Data())
	}})
}

// setLanes makes a switch answer with other SL-to-VL tables.
func setLanes(fab *sim.Fabric, n *sim.Node, lane func(in, out, level uint8) uint8) {
	fab.Inject(sim.Rule{Node: n, Class: mad.ClassSubn, Attr: slToVLTable, Edit: func(m mad.Message) {
		var table mad.SLToVLTable
		for level := range table.VLs {
			table.VLs[level] = lane(uint8(m.Header().Modifier>>8), uint8(m.Header().Modifier), uint8(level))
		}
		table.Encode(m.Data())
	}})
}

// countReads counts the requests for an attribute.
func countReads(fab *sim.Fabric, class mad.Class, attr mad.AttrID) *int {
	count := new(int)
	fab.Inject(sim.Rule{Class: class, Attr: attr, Match: func(mad.Message) bool {
		*count++
		return false
	}})
	return count
}

// dateline gives level 1 to the paths around a ring of five that cross from s4 to s0.
func dateline(from, to umad.LID) uint8 {
	if max(from, to)-min(from, to) > 2 {
		return 1
	}
	return 0
}

const ringLoop = "credit-loop: s1 port 2, peer s2 port 1: a cycle of 5 links can deadlock on VL %d; the route from LID 1 to LID 3 leaves here, " +
	"and the cycle goes on by s2 port 2, s3 port 2, s4 port 2, s0 port 1"

func TestARingIsOneCreditLoopAndCostsFewReads(t *testing.T) {
	fab, pp := sim.Open(t, ring(t, 5, 1))
	paths, tables := countReads(fab, mad.ClassSA, pathRecord), countReads(fab, mad.ClassSubn, slToVLTable)
	r := checkRoutes(t, pp)
	if diff := cmp.Diff([]string{fmt.Sprintf(ringLoop, 0)}, routeFindings(r)); diff != "" || r.Err() != nil {
		t.Errorf("error %v\n%s", r.Err(), diff)
	}
	if *paths != 5 || *tables != 10 {
		t.Errorf("read %d paths and %d SL-to-VL tables", *paths, *tables)
	}
}

func TestVirtualLanesDecideACycle(t *testing.T) {
	for name, test := range map[string]struct {
		level func(from, to umad.LID) uint8
		lane  func(level uint8) uint8
		want  []string
	}{
		"a dateline":             {dateline, func(level uint8) uint8 { return level }, nil},
		"two levels on one lane": {dateline, func(uint8) uint8 { return 3 }, []string{fmt.Sprintf(ringLoop, 3)}},
		"all on level 2":         {func(_, _ umad.LID) uint8 { return 2 }, func(level uint8) uint8 { return level }, []string{fmt.Sprintf(ringLoop, 2)}},
		"all discarded":          {dateline, func(uint8) uint8 { return 15 }, nil},
	} {
		fab, pp := sim.Open(t, ring(t, 5, 1))
		setLevels(fab, test.level)
		setLanes(fab, nil, func(_, _, level uint8) uint8 { return test.lane(level) })
		r := checkRoutes(t, pp)
		if diff := cmp.Diff(test.want, routeFindings(r)); diff != "" || r.Err() != nil {
			t.Errorf("%s: error %v\n%s", name, r.Err(), diff)
		}
	}
}

func TestALoopIsFoundBeyondTheFirstHostOfEachSwitch(t *testing.T) {
	fab, pp := sim.Open(t, ring(t, 5, 3))
	setLevels(fab, func(from, to umad.LID) uint8 {
		if from%3 == 1 {
			return dateline((from-1)/3, (to-1)/3)
		}
		return 2 + uint8(from%3)/2
	})
	var lanes []uint8
	for _, f := range onRoutes(checkRoutes(t, pp)) {
		lanes = append(lanes, f.VL)
	}
	if diff := cmp.Diff([]uint8{2, 3}, lanes); diff != "" {
		t.Error(diff)
	}
}

func TestACycleWhoseLanesAreUnknownIsAHoleAndNoFinding(t *testing.T) {
	for name, report := range map[string]func(*sim.Fabric, *mad.PortPair) *health.Report{
		"saved tables": func(fab *sim.Fabric, _ *mad.PortPair) *health.Report { return judgeTables(fab) },
		"no administrator": func(fab *sim.Fabric, pp *mad.PortPair) *health.Report {
			fab.StopSM()
			return checkRoutes(t, pp)
		},
		"a switch that withholds its lanes": func(fab *sim.Fabric, pp *mad.PortPair) *health.Report {
			fab.Inject(sim.Rule{Node: fab.Node("s2"), Class: mad.ClassSubn, Attr: slToVLTable, Drop: true})
			return checkRoutes(t, pp)
		},
	} {
		r := report(sim.Open(t, ring(t, 5, 1)))
		open := routeCoverage(r).Holes
		if len(onRoutes(r)) != 0 || len(open) != 1 || !strings.Contains(open[0].What, "cycle of 5 links") || !errors.Is(r.Err(), mad.ErrPartial) {
			t.Errorf("%s: %q, holes %v", name, routeFindings(r), open)
		}
	}
}

func TestLinksOfOneLaneNeedNoReading(t *testing.T) {
	fab, _ := sim.Open(t, ring(t, 5, 1))
	for i := range 10 {
		fab.Node(fmt.Sprint("s", i/2)).Port(uint8(i%2 + 1)).Edit(func(info *mad.PortInfo) { info.OperationalVLs = mad.VLs1 })
	}
	r := judgeTables(fab)
	if diff := cmp.Diff([]string{fmt.Sprintf(ringLoop, 0)}, routeFindings(r)); diff != "" || r.Err() != nil {
		t.Errorf("error %v\n%s", r.Err(), diff)
	}
}

func TestTooManyPathsAreNotAskedFor(t *testing.T) {
	const hostsEach = 90
	fab, pp := sim.Open(t, ring(t, 5, hostsEach))
	setLevels(fab, func(from, to umad.LID) uint8 { return dateline((from-1)/hostsEach, (to-1)/hostsEach) })
	paths := countReads(fab, mad.ClassSA, pathRecord)
	r := checkRoutes(t, pp)
	said := slices.ContainsFunc(routeCoverage(r).Unchecked, func(h discover.Hole) bool { return strings.Contains(h.Error(), "more than 65536 paths") })
	if len(onRoutes(r)) != 0 || !said || *paths != 5 || r.Err() != nil {
		t.Errorf("%q, %d paths read, %v", routeFindings(r), *paths, routeCoverage(r))
	}
}

func TestOtherWaysToForwardLimitTheAnswer(t *testing.T) {
	for firmware, loops := range map[*sim.Firmware]int{{AdaptiveRouting: true}: 1, {PrivateLFTs: true}: 0} {
		fab, pp := sim.Open(t, ring(t, 5, 1))
		fab.Node("s2").SetFirmware(*firmware)
		r := checkRoutes(t, pp)
		limits := routeCoverage(r).Unchecked
		if len(onRoutes(r)) != loops || len(limits) != 1 || !errors.Is(limits[0], health.ErrMultipath) || !strings.Contains(limits[0].What, "credit loops") {
			t.Errorf("%+v: %q, unchecked %v", firmware, routeFindings(r), limits)
		}
	}
}

// towards returns the port of a switch that leads to another.
func towards(from, to *sim.Node) uint8 {
	for number := uint8(1); ; number++ {
		if peer := from.Port(number).Peer(); peer != nil && peer.Node() == to {
			return number
		}
	}
}

// makeCreditLoop sends one host of leaf1 and one of leaf0 by way of both spines and
// the other leaf, in the plane with the given suffix. All routes still arrive.
func makeCreditLoop(fab *sim.Fabric, plane string) {
	node := func(name string) *sim.Node { return fab.Node(name + plane) }
	for _, way := range [][5]string{{"leaf2", "spine0", "leaf0", "spine1", "leaf1"}, {"leaf2", "spine1", "leaf1", "spine0", "leaf0"}} {
		lid := node(way[4]).Port(1).Peer().LID()
		for i := range 4 {
			node(way[i]).SetRoute(lid, towards(node(way[i]), node(way[i+1])))
		}
	}
}

func TestACreditLoopInATreeIsPlacedWhereARouteClimbsAgain(t *testing.T) {
	const loop = "credit-loop: leaf0%[1]s port 6%[2]s, peer spine1%[1]s port 1: a cycle of 4 links can deadlock on VL 0; the route from LID 9 to LID 5 " +
		"comes down and climbs again here, and the cycle goes on by spine1%[1]s port 2, leaf1%[1]s port 5, spine0%[1]s port 1"
	tree := sim.FatTree{Leaves: 3, Spines: 2, HostsPerLeaf: 4}
	fab, pp := sim.Open(t, tree)
	makeCreditLoop(fab, "")
	if diff := cmp.Diff([]string{fmt.Sprintf(loop, "", "")}, routeFindings(checkRoutes(t, pp))); diff != "" {
		t.Error(diff)
	}

	tree.Planes, tree.Ring = 4, true
	fab, pp = sim.Open(t, tree)
	makeCreditLoop(fab, "/U2")
	makeCreditLoop(fab, "/U4")
	want := []string{fmt.Sprintf(loop, "/U2", ", plane 2"), fmt.Sprintf(loop, "/U4", ", plane 4")}
	if diff := cmp.Diff(want, routeFindings(checkRoutes(t, pp))); diff != "" {
		t.Error(diff)
	}
}

// The entries name plane 1, and the packets of every plane follow them in their own.
func TestACreditLoopOfPrismsIsInEachPlane(t *testing.T) {
	fab, pp := sim.Open(t, sim.FatTree{Leaves: 3, Spines: 2, HostsPerLeaf: 4, Planes: 4, PrismLeaves: 3, PrismSpines: 2})
	makeCreditLoop(fab, "")
	var planes []uint8
	for _, f := range onRoutes(checkRoutes(t, pp)) {
		planes = append(planes, f.Plane)
		if f.Kind != health.CreditLoop || slices.ContainsFunc(f.Others, func(p *discover.Port) bool { return p.Plane() != f.Plane }) {
			t.Error(f)
		}
	}
	if diff := cmp.Diff([]uint8{1, 2, 3, 4}, planes); diff != "" {
		t.Error(diff)
	}
}

func TestHealthyTreesHaveSoundRoutesAndNoLaneIsRead(t *testing.T) {
	for _, tree := range []sim.FatTree{
		sim.NDR(), sim.XDR(),
		{Leaves: 5, Spines: 3, HostsPerLeaf: 7, LMC: 2},
		{Leaves: 2, Spines: 2, HostsPerLeaf: 16, Rails: 2},
		{Leaves: 8, Spines: 4, HostsPerLeaf: 8, Rails: 4, Planes: 4, Ring: true},
		{Leaves: 4, Spines: 3, HostsPerLeaf: 9, Planes: 4, PrismLeaves: 4, PrismSpines: 3},
		{Leaves: 4, Spines: 3, HostsPerLeaf: 9, Planes: 4, PrismLeaves: 2, PrismSpines: 1, Ring: true},
		{Leaves: 3, Spines: 6, HostsPerLeaf: 6, Planes: 2, PrismLeaves: 3},
		{Pods: 3, Leaves: 3, Spines: 3, Cores: 9, HostsPerLeaf: 9},
		{Pods: 2, Leaves: 2, Spines: 2, Cores: 4, HostsPerLeaf: 8, Planes: 4, Ring: true, PrismLeaves: 1, PrismSpines: 5},
	} {
		fab, pp := sim.Open(t, tree)
		tables := countReads(fab, mad.ClassSubn, slToVLTable)
		if r := checkRoutes(t, pp); len(onRoutes(r)) != 0 || r.Err() != nil || *tables != 0 {
			t.Errorf("%+v: %q, %d lane tables read, error %v", tree, routeFindings(r), *tables, r.Err())
		}
	}
}

// The simulator sends what is for a plane that a host lacks around the management ring.
func TestHostsThatLackPlanesMakeNoCreditLoop(t *testing.T) {
	fab, pp := sim.Open(t, sim.FatTree{Leaves: 4, Spines: 2, HostsPerLeaf: 8, Planes: 4, Ring: true})
	for host := 1; host < 32; host++ {
		for i := range 3 {
			fab.Node(fmt.Sprint("host", host)).Port(uint8((host/3+i)%4 + 1)).Cut()
		}
	}
	fab.Reroute()
	if r := checkRoutes(t, pp); len(onRoutes(r)) != 0 || len(routeCoverage(r).Holes) != 0 {
		t.Errorf("%q, %v", routeFindings(r), routeCoverage(r))
	}
}
