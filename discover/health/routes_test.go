package health_test

import (
	stdcmp "cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

func tablesOf(fab *sim.Fabric, f *discover.Fabric) map[umad.GUID]smp.LFT {
	tables := map[umad.GUID]smp.LFT{}
	for n := range f.Switches() {
		sw, ports := fab.Node(n.GUID.String()), make([]uint8, n.SwitchInfo.LinearFDBTop+1)
		for lid := range ports {
			ports[lid] = sw.Route(umad.LID(lid))
		}
		tables[n.GUID] = smp.LFT{Ports: ports}
	}
	return tables
}

// A fault is a LID's trouble at one switch, or with a loop at each of its members.
type fault struct {
	Kind   health.Kind
	Switch umad.GUID
	LID    umad.LID
}

// walkAllPairs follows every route of a classic fabric by itself.
func walkAllPairs(f *discover.Fabric, tables map[umad.GUID]smp.LFT) map[fault]bool {
	faults := map[fault]bool{}
	for from := range f.Switches() {
		hasHost := slices.ContainsFunc(slices.Collect(from.Ports()), func(p *discover.Port) bool { return p.Peer != nil && p.Peer.Node.IsHost() })
		for to := range f.Ports() {
			if !to.IsEndPort() || !to.LID().IsUnicast() {
				continue
			}
			lid, required := to.LID(), hasHost || to.Node.IsHost()
			var path []*discover.Node
			for at := from; ; {
				if i := slices.Index(path, at); i >= 0 {
					for _, member := range path[i:] {
						faults[fault{health.RoutingLoop, member.GUID, lid}] = true
					}
					break
				}
				path = append(path, at)
				table := tables[at.GUID]
				entry, known := table.Port(lid)
				out := at.Port(entry)
				if out != nil && out.Peer != nil && out.Peer.Node.IsSwitch() {
					at = out.Peer.Node
					continue
				}
				if required && known && entry == smp.NoPort {
					faults[fault{health.UnreachableLID, at.GUID, lid}] = true
				} else if required && known && out != to && (out == nil || out.Peer != to) {
					addDeadEnd(faults, at, out, lid)
				}
				break
			}
		}
	}
	return faults
}

func faultsOf(found []health.Finding) map[fault]bool {
	faults := map[fault]bool{}
	for _, f := range found {
		for _, p := range append([]*discover.Port{stdcmp.Or(f.Port, f.Node.Port(0))}, f.Others...) {
			for _, lid := range f.LIDs {
				if f.Kind == health.RoutingDeadEnd {
					addDeadEnd(faults, p.Node, p, lid)
				} else {
					faults[fault{f.Kind, p.Node.GUID, lid}] = true
				}
			}
		}
	}
	return faults
}

// addDeadEnd keeps the switch and the LID of a link that is down apart, as its finding does.
func addDeadEnd(faults map[fault]bool, n *discover.Node, out *discover.Port, lid umad.LID) {
	if out != nil && out.Number != 0 && out.Peer == nil {
		faults[fault{Kind: health.RoutingDeadEnd, Switch: n.GUID}] = true
		faults[fault{Kind: health.RoutingDeadEnd, LID: lid}] = true
	} else {
		faults[fault{health.RoutingDeadEnd, n.GUID, lid}] = true
	}
}

func TestRouteCheckAgreesWithWalkingEveryPair(t *testing.T) {
	fab, _ := sim.Open(t, sim.FatTree{Pods: 2, Leaves: 2, Spines: 2, Cores: 4, HostsPerLeaf: 16, LeafPorts: 19})
	f := fab.Topology()
	switches := slices.Collect(f.Switches())
	kinds := map[health.Kind]bool{}
	for seed := range uint64(60) {
		rng, tables := rand.New(rand.NewPCG(seed, 0)), tablesOf(fab, f)
		for range 20 * seed {
			ports := tables[switches[rng.IntN(len(switches))].GUID].Ports
			ports[rng.IntN(len(ports))] = []uint8{0, 1, 2, 3, 4, 17, 18, 19, 20, smp.NoPort}[rng.IntN(10)]
		}
		found := health.InspectRoutes(f, tables)
		if diff := cmp.Diff(walkAllPairs(f, tables), faultsOf(found)); diff != "" {
			t.Fatalf("seed %d: -walked +found:\n%s", seed, diff)
		}
		for _, finding := range found {
			kinds[finding.Kind] = true
		}
	}
	if len(kinds) != 3 {
		t.Errorf("the damage caused only %v", kinds)
	}
}

func TestOneCauseOfBrokenRoutesIsOneFinding(t *testing.T) {
	everywhere := func(fab *sim.Fabric, lid umad.LID, port uint8) {
		for n := range fab.Topology().Switches() {
			fab.Node(n.GUID.String()).SetRoute(lid, port)
		}
	}
	wipe := func(n *sim.Node) {
		for lid := range umad.LID(12) {
			n.SetRoute(lid+1, smp.NoPort)
		}
	}
	for name, test := range map[string]struct {
		planes int
		damage func(*sim.Fabric)
		want   []string
	}{
		"a LID that all lack": {1, func(fab *sim.Fabric) { everywhere(fab, 2, smp.NoPort) }, []string{
			"unreachable-lid: leaf0: 5 switches have no route to LID 2; the others are leaf1 port 0, leaf2 port 0, spine0 port 0, spine1 port 0",
		}},
		"and one that one lacks": {1, func(fab *sim.Fabric) {
			everywhere(fab, 2, smp.NoPort)
			fab.Node("leaf2").SetRoute(3, smp.NoPort)
		}, []string{
			"unreachable-lid: leaf0: 5 switches have no route to LID 2; the others are leaf1 port 0, leaf2 port 0, spine0 port 0, spine1 port 0",
			"unreachable-lid: leaf2: has no route to LID 3",
		}},
		"two empty tables": {1, func(fab *sim.Fabric) {
			wipe(fab.Node("leaf1"))
			wipe(fab.Node("leaf2"))
		}, []string{"unreachable-lid: leaf1: 2 switches have no route to LIDs 1, 2, 3, 4, 5, 6 and 5 more; the others are leaf2 port 0"}},
		"a dead spine": {1, func(fab *sim.Fabric) { fab.Node("spine1").Kill() }, []string{
			"routing-dead-end: leaf0 port 4: 3 links that are down still have routes, to LIDs 1, 3, 5, 7, 9; the others are leaf1 port 4, leaf2 port 4",
		}},
		"both ends of a cut": {1, func(fab *sim.Fabric) { fab.Node("leaf1").Port(3).Cut() }, []string{
			"routing-dead-end: leaf1 port 3: 2 links that are down still have routes, to LIDs 2, 3, 4, 6, 8, 10; the others are spine0 port 2",
		}},
		"a routing loop, which is no credit loop": {1, func(fab *sim.Fabric) {
			fab.Node("leaf0").SetRoute(5, 3)
			fab.Node("spine0").SetRoute(5, 1)
		}, []string{"routing-loop: leaf0 port 3, peer spine0 port 1: packets for LID 5 come back through spine0 port 1"}},
		"a port that none has": {1, func(fab *sim.Fabric) { everywhere(fab, 2, 99) }, []string{
			"routing-dead-end: leaf0: 5 switches send LID 2 to a port that they do not have; the others are leaf1 port 0, leaf2 port 0, spine0 port 0, spine1 port 0",
		}},
		"a wrong host on each plane": {2, func(fab *sim.Fabric) {
			fab.Node("leaf1/U1").SetRoute(3, 2)
			fab.Node("leaf1/U2").SetRoute(3, 2)
		}, []string{"routing-dead-end: leaf1/U1 port 2, plane 1, peer host3 port 1: 2 ports are wrongly given LID 3; the others are leaf1/U2 port 2"}},
	} {
		fab, _ := sim.Open(t, sim.FatTree{Leaves: 3, Spines: 2, HostsPerLeaf: 2, Planes: test.planes})
		test.damage(fab)
		r := judgeTables(fab)
		if diff := cmp.Diff(test.want, routeFindings(r)); diff != "" || r.Err() != nil {
			t.Errorf("%s: error %v\n%s", name, r.Err(), diff)
		}
	}
}

// judgeTables judges the simulator's fabric and tables as if they had been saved.
func judgeTables(fab *sim.Fabric) *health.Report {
	f := fab.Topology()
	return (&health.Evidence{Fabric: f, Tables: tablesOf(fab, f)}).Judge(nil)
}

// checkRoutes scans a fabric, and gathers and judges the evidence on its routes.
func checkRoutes(t *testing.T, pp *mad.PortPair) *health.Report {
	t.Helper()
	opts := &health.CheckOptions{SkipCounters: true, SkipPhysical: true}
	return health.Gather(t.Context(), smp.New(pp), scan(t, pp), opts).Judge(opts)
}

// onRoutes returns a report's findings on routes, with any that it has folded into others.
func onRoutes(r *health.Report) (found []health.Finding) {
	for _, f := range r.Findings {
		found = append(append(found, f), f.Also...)
	}
	return slices.DeleteFunc(found, func(f health.Finding) bool { return f.Kind.Topic() != health.TopicRoutes })
}

func routeFindings(r *health.Report) []string { return describe(onRoutes(r)) }

func routeCoverage(r *health.Report) health.Coverage {
	return r.Outcomes[slices.IndexFunc(r.Outcomes, func(o health.Outcome) bool { return o.Topic == health.TopicRoutes })].Coverage
}

// BenchmarkJudgeRoutes gives the time for each entry of the tables, which must not grow.
func BenchmarkJudgeRoutes(b *testing.B) {
	for _, test := range []struct {
		name string
		tree sim.FatTree
	}{
		{"4000hosts", bigTree(4000)},
		{"40000hosts", bigTree(40000)},
		{"4000XDRhosts", sim.FatTree{Leaves: 56, Spines: 72, HostsPerLeaf: 72, Planes: 4, Ring: true}},
	} {
		for _, faulty := range []bool{false, true} {
			b.Run(fmt.Sprintf("%s/faulty=%v", test.name, faulty), func(b *testing.B) {
				fab, _ := sim.Open(b, test.tree)
				if faulty {
					makeCreditLoop(fab, "")
					for leaf := 3; leaf < 10; leaf++ {
						favorFirstUplink(fab.Node(fmt.Sprint("leaf", leaf)), umad.LID(max(1, test.tree.Pods)*test.tree.Leaves*test.tree.HostsPerLeaf))
					}
				}
				f := fab.Topology()
				e := &health.Evidence{Fabric: f, Tables: tablesOf(fab, f)}
				b.ReportAllocs()
				for b.Loop() {
					r := e.Judge(nil)
					if open := routeCoverage(r); (len(onRoutes(r)) == 1 && len(open.Holes)+len(open.Unchecked) == 1) != faulty {
						b.Fatal(routeFindings(r), open)
					}
				}
				lids := len(e.Tables[fab.Node("leaf0").GUID()].Ports)
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(e.Tables)*lids), "ns/entry")
			})
		}
	}
}

func BenchmarkInspectRoutes(b *testing.B) {
	for _, hosts := range []int{4000, 40000} {
		b.Run(fmt.Sprint(hosts, "hosts"), func(b *testing.B) {
			fab, _ := sim.Open(b, bigTree(hosts))
			f := fab.Topology()
			tables := tablesOf(fab, f)
			b.ReportAllocs()
			for b.Loop() {
				if found := health.InspectRoutes(f, tables); len(found) != 0 {
					b.Fatal(found[0])
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(tables)*f.Len()), "ns/entry")
		})
	}
}
