package health_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// A workshop builds fabrics that the simulator's fat tree cannot.
type workshop struct {
	t     *testing.T
	b     discover.Builder
	nodes map[string]*discover.Node
	used  map[string]uint8
}

func newWorkshop(t *testing.T) *workshop {
	return &workshop{t: t, nodes: map[string]*discover.Node{}, used: map[string]uint8{}}
}

// port returns the next free port of a node. A name with a space is an adapter's.
func (w *workshop) port(name string) *discover.Port {
	n := w.nodes[name]
	if n == nil {
		guid := umad.GUID(0x1000 + 16*len(w.nodes))
		info := mad.NodeInfo{NodeGUID: guid, PortGUID: guid, NodeType: umad.NodeSwitch, NumPorts: 64}
		if _, err := fmt.Sscan(name, new(string), new(string)); err == nil {
			info.NodeType, info.NumPorts = umad.NodeCA, 1
		}
		n, _ = w.b.AddNode(info)
		n.SetDescription(name)
		n.Known |= discover.KnownIDs
		w.nodes[name] = n
		for number := uint8(1); n.IsSwitch() && number <= 64; number++ {
			p, _ := w.b.AddPort(n, number)
			p.Known, p.Info.PortState = discover.KnownState, umad.StateDown
		}
	}
	w.used[name]++
	p, err := w.b.AddPort(n, w.used[name])
	if err != nil {
		w.t.Fatal(err)
	}
	p.Known &^= discover.KnownState
	return p
}

func (w *workshop) cable(a, b string, s speed.Speed) {
	p, q := w.port(a), w.port(b)
	if err := w.b.Connect(p, q); err != nil {
		w.t.Fatal(err)
	}
	p.SetRate(speed.Rate{Width: speed.X4, Speed: s})
	q.SetRate(speed.Rate{Width: speed.X4, Speed: s})
}

// leaf adds a switch with hosts, and with cables to each of the switches above.
func (w *workshop) leaf(name string, hosts, cables int, above ...string) {
	for _, spine := range above {
		for range cables {
			w.cable(name, spine, speed.NDR)
		}
	}
	for i := range hosts {
		w.cable(fmt.Sprintf("%s-n%d mlx5_0", name, i), name, speed.NDR)
	}
}

func (w *workshop) compute(leaves int) {
	for i := range leaves {
		w.leaf(fmt.Sprint("leaf", i), 8, 2, "spine0", "spine1", "spine2", "spine3")
	}
}

// hosts adds hosts with like names to one switch, each with a number of adapters.
func (w *workshop) hosts(adapters ...int) {
	for i, n := range adapters {
		for rail := range n {
			w.cable(fmt.Sprintf("node%d mlx5_%d", i, rail), "sw", speed.NDR)
		}
	}
}

func TestFabricsThatAreIrregularByDesignHaveNoFinding(t *testing.T) {
	for name, build := range map[string]func(*workshop){
		"a service leaf": func(w *workshop) { w.compute(4); w.leaf("login", 3, 1, "spine0", "spine1") },
		"storage leaves with half the uplinks": func(w *workshop) {
			w.compute(6)
			w.leaf("store0", 8, 1, "spine0", "spine1", "spine2", "spine3")
			w.leaf("store1", 8, 1, "spine0", "spine1", "spine2", "spine3")
		},
		"a few leaves with more uplinks": func(w *workshop) {
			w.compute(7)
			w.leaf("fast0", 8, 3, "spine0", "spine1", "spine2", "spine3")
			w.leaf("fast1", 8, 3, "spine0", "spine1", "spine2", "spine3")
		},
		"many hosts with one of two adapters": func(w *workshop) { w.hosts(2, 1, 2, 1, 2, 1, 2, 2) },
		"two hosts that differ":               func(w *workshop) { w.hosts(4, 3) },
		"a login node with a like name":       func(w *workshop) { w.hosts(4, 4, 4, 1) },
		"a storage host on any rails": func(w *workshop) {
			for i := range 4 * 6 {
				w.cable(fmt.Sprintf("gpu%d mlx5_%d", i/4, i%4), fmt.Sprint("rail", i%4), speed.NDR)
			}
			w.cable("store mlx5_0", "rail2", speed.NDR)
			w.cable("store mlx5_1", "rail3", speed.EDR)
		},
		"an empty leaf":          func(w *workshop) { w.compute(4); w.leaf("spare", 0, 1, "spine0", "spine1") },
		"a switch behind a leaf": func(w *workshop) { w.compute(4); w.leaf("old", 8, 1, "leaf2") },
		"a spine with a host":    func(w *workshop) { w.compute(5); w.leaf("spine1", 1, 0) },
		"slower hosts":           func(w *workshop) { w.compute(3); w.cable("tape1 mlx5_0", "leaf1", speed.EDR) },
		"a director": func(w *workshop) {
			for line := range 6 {
				w.leaf(fmt.Sprint("L", line), line%3*4, 3, "S1", "S2")
			}
			for i := range 4 {
				w.leaf(fmt.Sprint("edge", i), 8, 2, fmt.Sprint("L", i), fmt.Sprint("L", i+1))
			}
		},
		"a torus": func(w *workshop) {
			at := func(x, y int) string { return fmt.Sprintf("s%d-%d", x%4, y%3) }
			for i := range 12 {
				w.leaf(at(i/3, i), 1+i%4, 2, at(i/3+1, i), at(i/3, i+1))
			}
		},
		"a dragonfly": func(w *workshop) {
			for i := range 12 {
				w.leaf(fmt.Sprint("s", i), 2+i%3, 0)
				for j := range i {
					if i/4 == j/4 || i%4 == j%4 && i%4 < 3 {
						w.cable(fmt.Sprint("s", i), fmt.Sprint("s", j), speed.NDR)
					}
				}
			}
		},
		"a dragonfly of trees": func(w *workshop) {
			for i := range 12 {
				w.leaf(fmt.Sprint("leaf", i), 4, 2, fmt.Sprint("a", i/4), fmt.Sprint("b", i/4))
			}
			for i := range 3 {
				w.cable(fmt.Sprint("a", i), fmt.Sprint("a", (i+1)%3), speed.NDR)
				w.cable(fmt.Sprint("b", i), fmt.Sprint("b", (i+1)%3), speed.NDR)
			}
		},
		"two adapters in any order": func(w *workshop) {
			r := rand.New(rand.NewPCG(1, 2))
			w.leaf("a", 0, 4, "top")
			w.leaf("b", 0, 4, "top")
			for i := range 24 {
				first := r.IntN(2)
				w.cable(fmt.Sprintf("n%d mlx5_%d", i, first), "a", speed.NDR)
				w.cable(fmt.Sprintf("n%d mlx5_%d", i, 1-first), "b", speed.NDR)
			}
		},
		"hosts of two kinds with like names": func(w *workshop) { w.hosts(1, 4, 1, 4, 2, 4, 2, 4) },
		"adapters with the factory's name": func(w *workshop) {
			w.compute(3)
			w.nodes["leaf0-n1 mlx5_0"].SetDescription("MT4129 ConnectX7   Mellanox Technologies")
			w.nodes["leaf1-n1 mlx5_0"].SetDescription("MT4129 ConnectX7   Mellanox Technologies")
		},
	} {
		w := newWorkshop(t)
		build(w)
		if found := health.Inspect(w.b.Fabric(nil)); len(found) > 0 {
			t.Errorf("%s: %q", name, describe(found))
		}
	}
}

// A SHARP node has fewer virtual lanes than its switch.
func TestASimulatedLinkHasTheLanesOfItsLesserEnd(t *testing.T) {
	w := newWorkshop(t)
	w.hosts(1, 1)
	p := w.nodes["node1 mlx5_0"].Port(1)
	p.Known, p.Info.VLCap = p.Known|discover.KnownVLCap, mad.VLs2
	_, pp := sim.Open(t, w.b.Fabric(nil))
	f := scan(t, pp)
	if found := health.Inspect(f); len(found) > 0 || f.Node(p.Node.GUID).Port(1).Peer.Info.OperationalVLs != mad.VLs2 {
		t.Errorf("%q", describe(found))
	}
}

func TestSlowLinksAreFoundWithoutWhatPortsSupport(t *testing.T) {
	w := newWorkshop(t)
	for i := range 3 {
		w.leaf(fmt.Sprint("leaf", i), 2, 1, "spine0", "spine1")
		w.cable(fmt.Sprint("leaf", i), "spine2", [...]speed.Speed{speed.NDR, speed.HDR, speed.NDR}[i])
	}
	w.cable("a", "b", speed.EDR)
	w.cable("a", "b", speed.SDR)
	for rail := range 4 {
		w.cable(fmt.Sprint("gpu mlx5_", rail), "a", [...]speed.Speed{speed.HDR, speed.HDR, speed.EDR, speed.HDR}[rail])
	}
	want := []string{
		"link-slow: spine2 port 2, peer leaf1 port 5: runs at 4xHDR, and the links beside it at 4xNDR",
		"link-slow: a port 2, peer b port 2: runs at 4xSDR, and the links beside it at 4xEDR",
		"link-slow: gpu mlx5_2 port 1, peer a port 5: runs at 4xEDR, and the links beside it at 4xHDR",
	}
	if diff := cmp.Diff(want, describe(health.Inspect(w.b.Fabric(nil)))); diff != "" {
		t.Error(diff)
	}
}

// onPlanes calls do with a port on each plane of a switch.
func onPlanes(f *sim.Fabric, name string, port uint8, do func(*sim.Port)) {
	for plane := range 4 {
		do(f.Node(fmt.Sprintf("%s/U%d", name, plane+1)).Port(port))
	}
}

func TestEachBreakOfSymmetryIsOneFinding(t *testing.T) {
	const why = "; the firmware says: No signal arrives. (code 57)"
	wide := sim.FatTree{Leaves: 4, Spines: 3, HostsPerLeaf: 2}
	rails := sim.FatTree{Leaves: 4, Rails: 4, Spines: 2, HostsPerLeaf: 5}
	planes := sim.FatTree{Leaves: 3, Spines: 3, HostsPerLeaf: 1, Planes: 4, Ring: true, SpinePorts: 4}
	pods := sim.FatTree{Pods: 3, Leaves: 3, Spines: 3, Cores: 3, HostsPerLeaf: 1}
	for name, test := range map[string]faultTest{
		"an uplink": {wide, func(f *sim.Fabric) { f.Node("leaf2").Port(4).Cut() }, []string{
			"uplinks-missing: leaf2: has 2 uplinks, and its peers have 3; look at its port 4; and spine1 port 3" + why + " [with 2 link-down]",
		}},
		"the only other uplink": {sim.NDR(), func(f *sim.Fabric) { f.Node("leaf1").Port(5).Cut() }, []string{
			"uplinks-missing: leaf1: has 1 uplink, and its peers have 2; look at its port 5; and spine0 port 4" + why + " [with 2 link-down]",
		}},
		"all planes of an uplink": {planes, func(f *sim.Fabric) { onPlanes(f, "leaf1", 2, (*sim.Port).Cut) }, []string{
			"uplinks-missing: leaf1/U1: has 2 uplinks, and its peers have 3; look at its port 2; and spine0/U1 port 2" + why + " [with 8 link-down]",
		}},
		"a dead spine": {wide, func(f *sim.Fabric) { f.Node("spine1").Kill() }, []string{
			"link-down: leaf0 port 4: the link is down: No signal arrives. (code 57); the cause: lost lane alignment [with the same on 3 more switches]",
		}},
		"a hung spine": {wide, func(f *sim.Fabric) { f.Node("spine1").Hang() }, []string{
			"peer-silent: leaf0 port 4: the link is up, but the node behind it has hung or needs an M_Key [with the same on 3 more switches]",
		}},
		"a dead spine of one pod": {pods, func(f *sim.Fabric) { f.Node("spine4").Kill() }, []string{
			"uplinks-missing: leaf3: has 2 uplinks, and its peers have 3; look at its port 3; the firmware says: No signal arrives. (code 57) [with 3 link-down, the same on 2 more switches]",
			"link-down: core1 port 2: the link is down: No signal arrives. (code 57); the cause: lost lane alignment",
		}},
		"swapped adapters": {rails, func(f *sim.Fabric) { swap(f.Node("host3 mlx5_1").Port(1), f.Node("host3 mlx5_2").Port(1)) }, []string{
			"off-rail: host3 mlx5_1 port 1, peer leaf2 port 4: mlx5_1 is on the rail of mlx5_2, and mlx5_2 is on the rail of mlx5_1, at leaf1 port 4",
		}},
		"an adapter": {rails, func(f *sim.Fabric) { f.Node("host3 mlx5_2").Kill() }, []string{
			"adapters-missing: host3: its host has 3 adapters, and hosts with like names have 4; it lacks mlx5_2; look at leaf2 port 4; the firmware says: No signal arrives. (code 57) [with 1 link-down]",
		}},
		"a dead rail": {sim.FatTree{Leaves: 8, Rails: 4, Spines: 2, HostsPerLeaf: 3}, func(f *sim.Fabric) { f.Node("leaf6").Kill() }, []string{
			"adapters-missing: host3: its host has 3 adapters, and hosts with like names have 4; it lacks mlx5_2 [with 2 more]",
			"link-down: spine0 port 7: the link is down: No signal arrives. (code 57); the cause: lost lane alignment [with the same on 1 more switch]",
		}},
		"an adapter without its name": {rails, func(f *sim.Fabric) {
			f.Node("host3 mlx5_2").SetDescription("MT4129 ConnectX7   Mellanox Technologies")
		}, nil},
		"a hung adapter": {rails, func(f *sim.Fabric) { f.Node("host3 mlx5_2").Hang() }, []string{
			"peer-silent: leaf2 port 4: the link is up, but the node behind it has hung or needs an M_Key",
		}},
		"a ring": {planes, func(f *sim.Fabric) { f.Node("spine1/U2").Port(5).Cut() }, []string{
			"ring-broken: spine1/U2 port 5: the management ring is down here and at spine1/U3 port 6; the firmware says: No signal arrives. (code 57) [with 2 link-down]",
		}},
		"a ring beside a cage": {sim.FatTree{Leaves: 3, Spines: 1, HostsPerLeaf: 1, Planes: 4, Ring: true}, func(f *sim.Fabric) {
			f.Node("spine0/U2").Port(4).Cut()
		}, []string{
			"ring-broken: spine0/U2 port 4: the management ring is down here and at spine0/U3 port 5" + why + " [with 2 link-down]",
		}},
		"a loopback": {sim.NDR(), func(f *sim.Fabric) { f.Node("leaf1").Port(3).Connect(f.Node("leaf1").Port(4)) }, []string{
			"loopback-cable: leaf1 port 3, peer leaf1 port 4: the cable comes back to the same device",
		}},
		"disabled ports": {sim.NDR(), func(f *sim.Fabric) {
			for _, number := range []uint8{3, 4} {
				f.Node("leaf1").Port(number).Edit(func(i *mad.PortInfo) { i.PortPhysicalState = umad.PhysDisabled })
			}
		}, []string{"port-disabled: leaf1 port 3: is disabled; likewise its port 4"}},
		"one name twice": {sim.XDR(), func(f *sim.Fabric) { f.Node("host3").SetDescription("host1 mlx5_0") }, []string{
			"duplicate-name: host1 port 1, plane 1, peer leaf0/U1 port 2: another host is named \"host1\" too, at host1 port 1",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			fab, pp := sim.Open(t, test.tree)
			if found := judge(t, pp, health.CheckOptions{}).Findings; len(found) > 0 {
				t.Errorf("while healthy: %q", describe(found))
			}
			test.inject(fab)
			fab.Reroute()
			found := judge(t, pp, health.CheckOptions{SkipCounters: true, SkipRoutes: true}).Findings
			if diff := cmp.Diff(test.want, describe(found)); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
		})
	}
}
