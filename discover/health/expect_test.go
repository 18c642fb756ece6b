package health_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

var planNoise = regexp.MustCompile(` \(0x[[:xdigit:]]{16}\)`)

// planVerdict returns the findings on a plan, then its holes and what was passed over.
func planVerdict(e *health.Evidence, plan *health.Plan) (lines []string) {
	found, coverage := health.JudgePlan(e, plan)
	port := func(p *discover.Port) string { return fmt.Sprint(short(p.Node), ":", p.Number) }
	for _, f := range found {
		line := f.Kind.String() + ":"
		if f.Port != nil {
			line += " " + port(f.Port)
		}
		line += " " + f.Detail
		for _, p := range f.Others {
			line += " " + port(p)
		}
		lines = append(lines, line)
	}
	for _, h := range coverage.Holes {
		lines = append(lines, "hole: "+h.Error())
	}
	for _, h := range coverage.Unchecked {
		lines = append(lines, "unchecked: "+h.Error())
	}
	for i := range lines {
		lines[i] = planNoise.ReplaceAllString(lines[i], "")
	}
	return lines
}

// rowsOf makes a plan of rows such as "host0,mlx5_0,leaf0,1", on lines from 1.
func rowsOf(rows ...string) *health.Plan {
	plan := new(health.Plan)
	for i, row := range rows {
		c := strings.Split(row, ",")
		plan.Cables = append(plan.Cables, health.Cable{
			A: health.CableEnd{Node: c[0], Port: c[1]}, Z: health.CableEnd{Node: c[2], Port: c[3]}, Line: i + 1,
		})
	}
	return plan
}

// planOf lists each plane of each cable by names.
func planOf(f *discover.Fabric) *health.Plan {
	end := func(p *discover.Port) string {
		if !p.Node.IsSwitch() {
			return p.Node.HostName() + "," + p.Node.AdapterName()
		}
		name, _, _ := strings.Cut(strings.TrimPrefix(p.Node.Description, "MF0;"), ":")
		return fmt.Sprint(name, ",Port ", p.Number)
	}
	var rows []string
	for a, z := range f.Links() {
		if a.Plane() == 1 || len(f.Planes()) == 0 {
			rows = append(rows, end(a)+","+end(z))
		}
	}
	return rowsOf(rows...)
}

// sockets returns the planes of a cable's end in the simulator.
func sockets(fab *sim.Fabric, name string, number uint8) (ports []*sim.Port) {
	n := fab.Node(name)
	for plane := range uint8(4) {
		if n.Planarized() {
			ports = append(ports, n.Port(plane+1))
		} else if unit, err := fab.Lookup(fmt.Sprint(name, "/U", plane+1)); err == nil {
			ports = append(ports, unit.Port(number))
		}
	}
	if ports == nil {
		ports = append(ports, n.Port(number))
	}
	return ports
}

func exchange(a, b []*sim.Port) {
	for i := range a {
		x, y := a[i].Peer(), b[i].Peer()
		a[i].Connect(y)
		b[i].Connect(x)
	}
}

func eachUnit(fab *sim.Fabric, name string, do func(*sim.Node)) {
	for _, p := range sockets(fab, name, 1) {
		do(p.Node())
	}
}

var citation = regexp.MustCompile(` \(lines? [\d, -]+ of the plan\)|(lines? [\d, -]+|\d+ cables?) of the plan`)

// Each fault gives the same words whether the plan has names or GUIDs, and whether
// the cables have planes or not.
func TestPlanTellsEachCauseOnce(t *testing.T) {
	for _, c := range []struct {
		name  string
		fault func(*sim.Fabric)
		want  []string
	}{
		{"healthy", func(*sim.Fabric) {}, nil},
		{"a cable between switches is cut", func(fab *sim.Fabric) { cut(fab, "leaf1", 7) }, []string{
			"link-missing: leaf1:7 has no link, and should lead to spine0 port 2",
		}},
		{"a spine is dead", func(fab *sim.Fabric) { eachUnit(fab, "spine1", (*sim.Node).Kill) }, []string{
			"node-missing: spine1 is not in the fabric; it should be cabled to leaf0:8 leaf1:8 leaf2:8 leaf3:8",
		}},
		{"a leaf is dead", func(fab *sim.Fabric) { eachUnit(fab, "leaf3", (*sim.Node).Kill) }, []string{
			"node-missing: leaf3 is not in the fabric, nor is what hangs on it: host3 mlx5_1, host4 mlx5_1, host5 mlx5_1; it should be cabled to spine0:4 spine1:4",
		}},
		{"both leaves of some hosts are dead", func(fab *sim.Fabric) {
			eachUnit(fab, "leaf2", (*sim.Node).Kill)
			eachUnit(fab, "leaf3", (*sim.Node).Kill)
		}, []string{
			"node-missing: leaf2 is not in the fabric, nor is what hangs on it: host3, host4, host5; it should be cabled to spine0:3 spine1:3",
			"node-missing: leaf3 is not in the fabric; it should be cabled to spine0:4 spine1:4",
		}},
		{"a host is off", func(fab *sim.Fabric) { cut(fab, "leaf2", 1); cut(fab, "leaf3", 1) }, []string{
			"node-missing: host3 is not in the fabric; it should be cabled to leaf2:1 leaf3:1",
		}},
		{"an adapter is unplugged", func(fab *sim.Fabric) { cut(fab, "leaf3", 1) }, []string{
			"link-missing: leaf3:1 has no link, and should lead to host3 mlx5_1",
		}},
		{"two hosts' cables are swapped", func(fab *sim.Fabric) { exchange(sockets(fab, "leaf2", 1), sockets(fab, "leaf2", 2)) }, []string{
			"link-miscabled: leaf2:1 host3 mlx5_0 and host4 mlx5_0 are swapped: exchange this cable with the one in leaf2:2",
		}},
		{"a host's two cables are swapped", func(fab *sim.Fabric) { exchange(sockets(fab, "leaf2", 1), sockets(fab, "leaf3", 1)) }, []string{
			"link-miscabled: leaf2:1 host3 mlx5_0 and host3 mlx5_1 are swapped: exchange this cable with the one in leaf3:1",
		}},
		{"two uplinks are swapped", func(fab *sim.Fabric) { exchange(sockets(fab, "leaf2", 7), sockets(fab, "leaf2", 8)) }, []string{
			"link-miscabled: leaf2:7 spine0 port 3 and spine1 port 3 are swapped: exchange this cable with the one in leaf2:8",
		}},
		{"two hosts are swapped", func(fab *sim.Fabric) {
			exchange(sockets(fab, "leaf2", 1), sockets(fab, "leaf2", 2))
			exchange(sockets(fab, "leaf3", 1), sockets(fab, "leaf3", 2))
		}, []string{
			"link-miscabled: host3 and host4 are swapped: each has the 2 cables of the other",
		}},
		{"three cables are rotated", func(fab *sim.Fabric) {
			exchange(sockets(fab, "leaf2", 1), sockets(fab, "leaf2", 2))
			exchange(sockets(fab, "leaf2", 2), sockets(fab, "leaf2", 3))
		}, []string{
			"link-miscabled: leaf2:1 3 cables are in each other's ports: this one should lead to host3 mlx5_0, and the others are at leaf2:2 leaf2:3",
		}},
		{"a cable is moved", func(fab *sim.Fabric) { exchange(sockets(fab, "leaf2", 1), sockets(fab, "leaf2", 5)) }, []string{
			"link-miscabled: host3:1 should lead to leaf2 port 1",
		}},
		{"a cable is added", func(fab *sim.Fabric) {
			for i, p := range sockets(fab, "leaf2", 5) {
				p.Connect(sockets(fab, "leaf3", 5)[i])
			}
		}, []string{
			"link-unexpected: leaf2:5 the plan has no such cable",
		}},
		{"a leaf has hung", func(fab *sim.Fabric) { eachUnit(fab, "leaf3", (*sim.Node).Hang) }, []string{
			"hole: : leaf3 was not seen, and may be behind spine1 port 4, where the fabric has a hole",
		}},
	} {
		for _, planes := range []int{1, 4} {
			fab, pp := sim.Open(t, sim.FatTree{Leaves: 4, Spines: 2, HostsPerLeaf: 3, Rails: 2, LeafPorts: 8, Planes: planes, Ring: planes > 1})
			good := fab.Topology()
			c.fault(fab)
			e := &health.Evidence{Fabric: scan(t, pp)}
			for form, plan := range map[string]*health.Plan{"names": planOf(good), "saved": {Fabric: good}} {
				got := planVerdict(e, plan)
				for i := range got {
					got[i] = strings.ReplaceAll(citation.ReplaceAllString(got[i], ""), "/U1", "")
				}
				if diff := cmp.Diff(c.want, got); diff != "" {
					t.Errorf("%s, %d planes, %s:\n%s", c.name, planes, form, diff)
				}
			}
		}
	}
}

func cut(fab *sim.Fabric, name string, number uint8) {
	for _, p := range sockets(fab, name, number) {
		p.Cut()
	}
}

// A bench builds a fabric by hand. A node is a switch if its description has no "mlx" or "HCA".
type bench struct {
	discover.Builder
	nodes map[string]*discover.Node
}

// node adds a node. What follows a "#" only tells it from others with its description.
func (b *bench) node(name string, device uint16, ports uint8) {
	if b.nodes == nil {
		b.nodes = map[string]*discover.Node{}
	}
	guid := umad.GUID(0x100 * (len(b.nodes) + 1))
	info := mad.NodeInfo{NodeGUID: guid, PortGUID: guid, NodeType: umad.NodeSwitch, NumPorts: ports, DeviceID: device}
	if strings.Contains(name, "mlx") || strings.Contains(name, "HCA") || strings.Contains(name, "ConnectX") {
		info.NodeType = umad.NodeCA
	}
	n, _ := b.AddNode(info)
	description, _, _ := strings.Cut(name, "#")
	n.SetDescription(description)
	n.Known |= discover.KnownIDs
	b.nodes[name] = n
	for i := range ports {
		if n.IsSwitch() {
			b.port(name, i+1).Info.PortState = umad.StateDown
		}
	}
}

func (b *bench) port(name string, number uint8) *discover.Port {
	if b.nodes[name] == nil && !strings.Contains(name, "mlx") && !strings.Contains(name, "HCA") {
		b.node(name, 0, 8)
	} else if b.nodes[name] == nil {
		b.node(name, 0, 2)
	}
	p, _ := b.AddPort(b.nodes[name], number)
	p.GUID, p.Known, p.Info.PortState = p.Node.GUID+umad.GUID(number), discover.KnownState, umad.StateActive
	return p
}

// cabled adds cables such as "h mlx5_0,1,leaf,3", and returns the fabric.
func (b *bench) cabled(cables ...string) *health.Evidence {
	for _, cable := range cables {
		c := strings.Split(cable, ",")
		p, _ := strconv.Atoi(c[1])
		q, _ := strconv.Atoi(c[3])
		if err := b.Connect(b.port(c[0], uint8(p)), b.port(c[2], uint8(q))); err != nil {
			panic(err)
		}
	}
	return &health.Evidence{Fabric: b.Fabric(nil)}
}

func TestPlanFindsPortsByLabel(t *testing.T) {
	const quantum, quantum2, quantum3 = 0xd2f0, 0xd2f2, 0xd2f4
	for _, c := range []struct {
		device uint16
		ports  uint8
		labels map[string]int // 0 if the row cannot be matched
	}{
		{quantum, 41, map[string]int{"3": 3, "03": 3, "3.0": 3, "Port 21": 21, "port21": 21, "1/3": 3, "IB1/3": 3, "42": 0, "0": 0, "1/3/2": 0, "2/1": 0, "sw1p2": 0, "eth0": 0}},
		{quantum, 81, map[string]int{"5": 5, "1/3": 5, "1/3/2": 6, "3/2": 6, "1/1": 1, "1/2": 0, "1/3/3": 0}},
		{quantum2, 65, map[string]int{"3": 3, "1/2/1": 3, "1/32/2": 64, "2/1": 3, "1/2": 2, "1/3": 3, "sw2p1": 3, "1/2/3": 0, "1/34/1": 0, "1/2/1/2": 0, "2/2/1": 0}},
		{quantum2, 129, map[string]int{"1/2/1": 5, "1/2/1/2": 6, "1/2/2/1": 7}},
		{quantum3, 148, map[string]int{"sw1p1": 1, "SW72P2": 144, "sw2p1pl3": 3, "sw2p1s2": 0, "sw0p1": 0, "swB1p1": 0}},
	} {
		for label, number := range c.labels {
			var b bench
			b.node("MF0;sw:X/U1", c.device, c.ports)
			e := b.cabled(fmt.Sprint("h mlx5_0,1,MF0;sw:X/U1,", max(number, 1)))
			got := planVerdict(e, rowsOf("h,mlx5_0,SW,"+label))
			if number != 0 && got != nil || number == 0 && (len(got) != 2 || !strings.HasPrefix(got[1], "hole: line 1 of the plan")) {
				t.Errorf("%s on %#x with %d ports: got %q, want port %d", label, c.device, c.ports, got, number)
			}
		}
	}

	var b bench
	b.node("sw", quantum2, 65)
	e := b.cabled("h mlx5_0,1,sw,9")
	e.Labels = map[health.PortID]string{{Node: 0x100, Number: 9}: "2/1"}
	if got := planVerdict(e, rowsOf("h,mlx5_0,sw,1/2/1")); got != nil {
		t.Errorf("by the switch's own label: %q", got)
	}
}

func TestPlanMatchesNamesOrNamesTheRow(t *testing.T) {
	const unmanaged, director = "Quantum Mellanox Technologies", "MF0;dir:MCS8500/"
	const nothing = "hole: the plan: none of its cables could be judged"
	for _, c := range []struct {
		name         string
		cables, rows []string
		names        map[umad.GUID]string
		want         []string
	}{
		{name: "the ways to name an adapter",
			cables: []string{"a.site mlx5_0,1,leaf,1", "b mlx5_2,1,leaf,2", "c HCA-2,1,leaf,3", "d mlx5_0,1,leaf,4", "e mlx4_0,1,leaf,5", "e mlx4_0,2,leaf,6", "f mlx4_0,2,leaf,7"},
			rows:   []string{"A.other.org,MLX5_0,leaf,1", "b,3,leaf,2", "c,2,leaf,3", "server 4,D mlx5_0,leaf,4", "e,mlx4_0 P1,leaf,5", "leaf,6,e,mlx4_0/2", "f,mlx4_0,0x200,7"}},
		{name: "an adapter by its interface",
			cables: []string{"a mlx5_0,1,leaf,1", "b mlx5_0,1,leaf,2"}, rows: []string{"a,ib0,leaf,1", "b,mlx5_0,leaf,2"},
			want: []string{
				`hole: line 1 of the plan: a ib0: the adapters of that host are mlx5_0`,
			}},
		{name: "a bad port hides no other cable of its switch",
			cables: []string{"a mlx5_0,1,leaf,1", "b mlx5_0,1,leaf,2", "localhost HCA-2,1,leaf,3"}, rows: []string{"a,1,leaf,99", "localhost,HCA-2,leaf,3"},
			want: []string{"link-unexpected: b:1 the plan has no such cable", "hole: line 1 of the plan: leaf port 99: the switch has ports 1 to 8"}},
		{name: "a director",
			cables: []string{"leaf,1," + director + "L06/U2,1", "leaf,2," + director + "L06/U1,1", director + "L06/U1,8," + director + "S01/U1,1"},
			rows:   []string{"leaf,Port 1,DIR,Blade 06_Port 2/1", "leaf,Port 2,DIR,Blade 6_Port 1/1"}},
		{name: "a director without one blade",
			cables: []string{"leaf,1," + director + "L06/U2,1"},
			rows:   []string{"leaf,1,dir,Blade 6_Port 2/1", "leaf,2,dir,Blade 7_Port 1/1", "leaf,3,dir,Blade 7_Port 2/1"},
			want: []string{
				`node-missing: dir/L07 (lines 2-3 of the plan) is not in the fabric; it should be cabled to leaf:2 leaf:3`,
			}},
		{name: "unmanaged switches",
			cables: []string{"a mlx5_0,1," + unmanaged + "#1,1", "b mlx5_0,1," + unmanaged + "#2,1", unmanaged + "#1,8," + unmanaged + "#3,1", unmanaged + "#2,8," + unmanaged + "#3,2"},
			rows:   []string{"a,1,leaf1,1", "b,1,leaf2,1", "leaf1,Port 8,spine,Port 1", "leaf2,Port 8,spine,Port 2"},
			want: []string{
				nothing,
				`hole: lines 1, 3 of the plan: no node is called leaf1, and "Quantum Mellanox Technologies" is in its place; name it in a node-name map`,
				`hole: lines 2, 4 of the plan: no node is called leaf2, and "Quantum Mellanox Technologies" is in its place; name it in a node-name map`,
			}},
		{name: "unmanaged switches with a map",
			cables: []string{"a mlx5_0,1," + unmanaged + "#1,1", "b mlx5_0,1," + unmanaged + "#2,1", unmanaged + "#1,8," + unmanaged + "#2,8"},
			rows:   []string{"a,1,leaf1,1", "b,1,leaf2,1", "leaf1,8,leaf2,8"}, names: map[umad.GUID]string{0x200: "leaf1", 0x400: "Leaf2"}},
		{name: "a shared description",
			cables: []string{"a mlx5_0,1,leaf#1,1", "b mlx5_0,1,leaf#2,1"}, rows: []string{"a,1,leaf,1", "b,1,leaf,1"},
			want: []string{
				nothing,
				`hole: lines 1-2 of the plan: "leaf" may be any of "leaf", "leaf"; tell them apart in a node-name map`,
			}},
		{name: "a host that has not named its adapter",
			cables: []string{"a mlx5_0,1,leaf,1", "localhost mlx5_0,1,leaf,2"}, rows: []string{"a,1,leaf,1", "b,1,leaf,2"},
			want: []string{
				`hole: line 2 of the plan: no node is called b, and "localhost mlx5_0" is in its place; name it in a node-name map`,
			}},
		{name: "a switch with another name",
			cables: []string{"a mlx5_0,1,leaf07,1", "b mlx5_0,1,leaf07,2"}, rows: []string{"a,1,leaf7,1", "b,1,leaf7,2"},
			want: []string{
				`node-missing: leaf7 (lines 1-2 of the plan) is not in the fabric; in its place is "leaf07"; it should be cabled to a:1 b:1`,
			}},
		{name: "a leaf and its hosts, in a plan of hosts",
			cables: []string{"a mlx5_0,1,leaf1,1", "leaf1,8,spine,1"}, rows: []string{"a,mlx5_0,leaf1,1", "b,mlx5_0,leaf2,1", "c,mlx5_0,leaf2,2"},
			want: []string{
				`node-missing: leaf2 (lines 2-3 of the plan) is not in the fabric, nor is what hangs on it: b, c`,
				`unchecked: cables between switches: the plan has none`,
			}},
		{name: "nodes that the plan lacks",
			cables: []string{"a mlx5_0,1,leaf1,1", "b mlx5_0,1,leaf1,2", "b mlx5_1,1,leaf1,3", "c mlx5_0,1,leaf2,1", "d mlx5_0,1,leaf2,2"}, rows: []string{"a,1,leaf1,1"},
			want: []string{
				`link-unexpected: b:1 the plan has none of the 2 cables of this node; the others lead to leaf1:3`,
				`link-unexpected: leaf2:1 the plan has none of the 2 cables of this node; the others lead to d:1`,
			}},
		{name: "rows that contradict each other",
			cables: []string{"a mlx5_0,1,leaf,1", "b mlx5_0,1,leaf,2", "c mlx5_0,1,leaf,3"},
			rows:   []string{"a,1,leaf,1", "b,1,leaf,1", "c,1,leaf,3", "leaf,Port 3,c,mlx5_0", "leaf,4,leaf,4"},
			want: []string{
				`hole: lines 1-2 of the plan: the plan has more than one cable in a port of leaf`,
				`hole: line 5 of the plan: both ends of the cable are the same port`,
			}},
		{name: "another fabric's plan", cables: []string{"a mlx5_0,1,leaf,1"}, rows: []string{"x,1,y,1"},
			want: []string{
				`hole: the plan: it names no node of this fabric; its first cable is from x port 1 to y port 1`,
			}},
		{name: "an empty plan", cables: []string{"a mlx5_0,1,leaf,1"}, want: []string{nothing}},
	} {
		plan := rowsOf(c.rows...)
		plan.Names = c.names
		if got := planVerdict(new(bench).cabled(c.cables...), plan); !slices.Equal(got, c.want) {
			t.Errorf("%s:\n%s", c.name, cmp.Diff(c.want, got))
		}
	}
}

func TestSavedPlanFollowsReplacedHardware(t *testing.T) {
	const unmanaged = "Quantum Mellanox Technologies"
	saved := new(bench).cabled("a mlx5_0,1,leaf,1", "leaf,8,"+unmanaged+",1").Fabric
	var b bench
	b.nodes = map[string]*discover.Node{"1": nil, "2": nil, "3": nil} // so that every GUID is new
	got := planVerdict(b.cabled("a mlx5_0,1,leaf,1", "leaf,8,"+unmanaged+",1"), &health.Plan{Fabric: saved})
	want := []string{`node-missing: "` + unmanaged + `" is not in the fabric; in its place is "` + unmanaged + `"; it should be cabled to leaf:8`}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestPartialSavedPlanDoesNotPass(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	fab.Node("host3").Hang()
	saved := scan(t, pp)
	fab.Node("host3").Revive()
	fab.Node("leaf0").Port(3).Connect(fab.Node("leaf1").Port(3))
	want := []string{
		"link-unexpected: leaf0:3 the plan has no such cable",
		"hole: the plan: the saved fabric is partial, and what it lacks is not judged",
	}
	if diff := cmp.Diff(want, planVerdict(&health.Evidence{Fabric: scan(t, pp)}, &health.Plan{Fabric: saved})); diff != "" {
		t.Error(diff)
	}
}

func TestPlanOfPlanes(t *testing.T) {
	tree := sim.XDR()
	tree.PrismLeaves = 1
	fab, pp := sim.Open(t, tree)
	saved := &health.Plan{Fabric: fab.Topology()}
	labels := rowsOf("host0,1,leaf0,sw1p1", "host1,1,leaf0,sw1p2", "host2,1,leaf1,sw1p1pl1", "host2,1,leaf1,sw1p1pl2", "host3,1,leaf1,sw1p2",
		"leaf0,sw3p1,spine0,sw1p1", "leaf0,sw3p2,spine1,sw1p1", "leaf1,sw3p1,spine0,sw72p2", "leaf1,sw3p2,spine1,sw72p2")
	check := func(plan *health.Plan, want ...string) {
		t.Helper()
		if diff := cmp.Diff(want, planVerdict(&health.Evidence{Fabric: scan(t, pp)}, plan)); diff != "" {
			t.Error(diff)
		}
	}
	check(labels)
	check(saved)

	// The check of planes reports these.
	fab.Node("host1").Port(1).Cut()
	fab.Node("leaf1/U2").Port(5).Cut()
	check(labels)
	check(saved)

	fab.Node("spine1/U1").Kill()
	check(labels)
	check(saved, "node-missing: MF0;spine1:Q3400_RA/U1 is not in the fabric, though other planes of its switch are, such as spine1/U2:0")
}

// Without hosts nothing tells the planes of a switch, and only the plan can miss one.
func TestPlanOfSwitchesWithoutHosts(t *testing.T) {
	var cables []string
	for _, unit := range "124" {
		cables = append(cables, fmt.Sprintf("MF0;a:Q3400_RA/U%c,1,MF0;b:Q3400_RA/U%[1]c,2", unit))
	}
	cables = append(cables, "MF0;a:Q3400_RA/U3,3,MF0;b:Q3400_RA/U3,3")
	got := planVerdict(new(bench).cabled(cables...), rowsOf("a,1,b,2"))
	want := []string{"link-missing: a/U3:1 has no link, and should lead to b port 2 (line 1 of the plan)", "link-unexpected: a/U3:3 the plan has no such cable"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// Whatever is done to the cables, a plan passes exactly if the links are the same, and
// has no more findings than there were causes to give them.
func TestPlanPassesOnlyTheSameCabling(t *testing.T) {
	links := func(f *discover.Fabric) (all []string) {
		for a, z := range f.Links() {
			all = append(all, fmt.Sprint(a.ID(), z.ID()))
		}
		return all
	}
	for seed := range uint64(150) {
		rng := rand.New(rand.NewPCG(seed, 1))
		fab, _ := sim.Open(t, sim.FatTree{Leaves: 4, Spines: 2, HostsPerLeaf: 3, Rails: 2, LeafPorts: 6})
		good := fab.Topology()
		pick := func() *sim.Port { return fab.Node(fmt.Sprint("leaf", 1+rng.IntN(3))).Port(uint8(1 + rng.IntN(6))) }
		faults := 1 + rng.IntN(3)
		for range faults {
			switch p, q := pick(), pick(); {
			case rng.IntN(4) == 0:
				p.Cut()
			case rng.IntN(8) == 0:
				p.Node().Kill()
			case p != q && p.Peer() != q && rng.IntN(4) == 0:
				p.Connect(q)
			case p != q && p.Peer() != q:
				exchange([]*sim.Port{p}, []*sim.Port{q})
			}
		}
		e := &health.Evidence{Fabric: fab.Topology()}
		for _, plan := range []*health.Plan{planOf(good), {Fabric: good}} {
			found, coverage := health.JudgePlan(e, plan)
			if slices.Equal(links(good), links(e.Fabric)) != (found == nil) || coverage.Holes != nil || len(found) > 3*faults {
				t.Errorf("seed %d, %d faults: %q", seed, faults, planVerdict(e, plan))
			}
		}
	}
}

func BenchmarkPlan(b *testing.B) {
	fab, _ := sim.Open(b, sim.FatTree{Leaves: 56, Spines: 72, HostsPerLeaf: 72, Planes: 4, Ring: true})
	e := &health.Evidence{Fabric: fab.Topology()}
	for name, plan := range map[string]*health.Plan{"names": planOf(e.Fabric), "saved": {Fabric: e.Fabric}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if found, coverage := health.JudgePlan(e, plan); found != nil || coverage.Holes != nil {
					b.Fatal(planVerdict(e, plan))
				}
			}
		})
	}
}
