package sim_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/dr"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

// hopsFrom returns the number of links from a switch to each node, by a plain search.
func hopsFrom(start *discover.Node) map[*discover.Node]int {
	hops := map[*discover.Node]int{start: 0}
	for queue := []*discover.Node{start}; len(queue) > 0; queue = queue[1:] {
		for p := range queue[0].Ports() {
			if p.Peer == nil {
				continue
			}
			if _, seen := hops[p.Peer.Node]; !seen {
				if hops[p.Peer.Node] = hops[queue[0]] + 1; p.Peer.Node.IsSwitch() {
					queue = append(queue, p.Peer.Node)
				}
			}
		}
	}
	return hops
}

func TestTablesAreShortestPaths(t *testing.T) {
	for seed := range uint64(6) {
		rng := rand.New(rand.NewPCG(seed, 0))
		// More than 64 switches, so that destinations fall in several groups.
		tree := sim.FatTree{Pods: 4, Leaves: 3, Spines: 2, Cores: 2, HostsPerLeaf: 1, Planes: 4, Ring: seed%2 == 0, LMC: 1}
		fab := startFabric(t, tree, nil)
		nodes := slices.Collect(fab.Nodes())
		byGUID := map[umad.GUID]*sim.Node{}
		for _, n := range nodes {
			byGUID[n.GUID()] = n
		}
		for range 10 * seed {
			n := nodes[rng.IntN(len(nodes))]
			n.Port(uint8(1 + rng.IntN(int(n.Info().NumPorts)))).Cut()
		}
		fab.Reroute()
		truth := fab.Topology()
		for from := range truth.Switches() {
			hops := hopsFrom(from)
			for to := range truth.Nodes() {
				lid := byGUID[to.GUID].LID()
				if !to.IsSwitch() {
					lid++
				}
				want, reachable := hops[to]
				if !reachable {
					wantEqual(t, "entry of an unreachable LID", byGUID[from.GUID].Route(lid), 255)
					continue
				}
				at := byGUID[from.GUID]
				for range want {
					at = at.Port(at.Route(lid)).Peer().Node()
				}
				if at != byGUID[to.GUID] {
					t.Fatalf("seed %d: %d hops from %v towards %v end at %v", seed, want, from, to, at)
				}
			}
		}
	}
}

func TestTablesUseEveryCore(t *testing.T) {
	fab := startFabric(t, sim.FatTree{Pods: 2, Leaves: 4, Spines: 4, Cores: 16, HostsPerLeaf: 8}, nil)
	cores := map[*sim.Node]bool{}
	for lid := umad.LID(33); lid <= 64; lid++ {
		at := fab.Node("leaf0")
		for range 2 {
			at = at.Port(at.Route(lid)).Peer().Node()
		}
		cores[at] = true
	}
	wantEqual(t, "cores in use", len(cores), 16)
}

func TestTablesAreStaleUntilReroute(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	leaf, far := fab.Node("leaf0"), fab.Node("host3").LID()
	was := leaf.Route(far)
	leaf.Port(was).Cut()
	wantEqual(t, "entry after the cut", leaf.Route(far), was)
	wantEqual(t, "reaches over a cut link", gmpReaches(t, pp, mad.ToLID(far)), false)
	fab.Reroute()
	wantEqual(t, "reaches after Reroute", gmpReaches(t, pp, mad.ToLID(far)), true)
}

func TestChangedLIDs(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	fab.Node("host2").Port(1).SetLID(200)
	fab.Node("host3").Port(1).SetLID(0)
	reaches := func() []bool { return []bool{gmpReaches(t, pp, mad.ToLID(3)), gmpReaches(t, pp, mad.ToLID(200))} }
	wantEqual(t, "reaches the old LID and the new", reaches(), []bool{false, false})
	fab.Reroute()
	wantEqual(t, "after Reroute", reaches(), []bool{false, true})
	fab.Node("leaf1").EditSwitchInfo(func(i *mad.SwitchInfo) { i.LinearFDBTop = 199 })
	wantEqual(t, "above a top", reaches(), []bool{false, false})

	fab.Node("host3").Port(1).Restore()
	wantEqual(t, "the LID for a port that comes up without", fab.Node("host3").LID(), 3)
}

func TestBadEntriesLoseMADs(t *testing.T) {
	for name, port := range map[string]uint8{"none": 255, "itself": 0, "down": 2, "absent": 77, "loop": 1} {
		t.Run(name, func(t *testing.T) {
			fab, pp := sim.Open(t, sim.NDR())
			far := fab.Node("host3").LID()
			fab.Node("spine0").SetRoute(far, port)
			fab.Node("spine1").SetRoute(far, port)
			wantEqual(t, "reaches", gmpReaches(t, pp, mad.ToLID(far)), false)
			wantEqual(t, "reaches its neighbor", gmpReaches(t, pp, mad.ToLID(far-1)), true)
		})
	}
}

func TestGMPsOutliveAPlane(t *testing.T) {
	fab, pp := sim.Open(t, sim.FatTree{Leaves: 2, Spines: 1, HostsPerLeaf: 1, Planes: 4})
	far := mad.ToLID(fab.Node("host1").LID())
	for plane := uint8(1); plane <= 4; plane++ {
		wantEqual(t, "reaches", gmpReaches(t, pp, far), true)
		fab.KillPlane(plane)
	}
	wantEqual(t, "reaches with no plane", gmpReaches(t, pp, far), false)
}

func TestLIDRoutedSMPs(t *testing.T) {
	for name, want := range map[string]error{"classic": nil, "planarized": mad.ErrTimeout} {
		t.Run(name, func(t *testing.T) {
			tree := sim.FatTree{Leaves: 2, Spines: 1, HostsPerLeaf: 1}
			if want != nil {
				tree.Planes = 4
			}
			fab := startFabric(t, tree, nil)
			pp := fab.Origin().Open(t, &mad.Config{Routing: mad.RoutingLID, Attempts: 1})
			fab.ResetCounts()
			leaf := mad.ToLID(fab.Node("leaf1").LID())
			for to, node := range map[mad.Addr]string{leaf: "leaf1", leaf.Then(mad.NewPath(1)): "host1", mad.ToLID(1): "host0"} {
				var info mad.NodeInfo
				if wantErr(t, to.String(), pp.Get(t.Context(), to, &info, 0), want); want == nil {
					wantEqual(t, to.String(), info.NodeGUID, fab.Node(node).GUID())
				}
			}
			wantEqual(t, "count", fab.Counts().LIDRoutedSMPs, 3)
		})
	}
}

func TestAdaptersDoNotForward(t *testing.T) {
	_, pp := sim.Open(t, sim.XDR())
	var info mad.NodeInfo
	wantErr(t, "to host1", pp.Get(t.Context(), viaPorts(3, 2), &info, 0), nil)
	wantEqual(t, "its port", info.LocalPortNum, 3)
	wantErr(t, "through host1", pp.Get(t.Context(), viaPorts(3, 2, 1), &info, 0), mad.ErrTimeout)
}

func TestPKeys(t *testing.T) {
	fab := startFabric(t, sim.XDR(), nil)
	limited, other := fab.Node("host1"), fab.Node("host2")
	limited.Port(1).SetPKeys(0x8003, 0, umad.DefaultPKeyLimited)
	other.Port(4).SetPKeys(umad.DefaultPKeyLimited, 0x0003)
	wantEqual(t, "another plane's table", limited.Port(3).PKeys()[:4], []umad.PKey{0x8003, 0, 0x7fff, 0})
	pp := limited.Open(t, &mad.Config{PKey: umad.DefaultPKey, Attempts: 1})
	wantEqual(t, "limited reaches full", gmpReaches(t, pp, mad.ToLID(1)), true)
	wantEqual(t, "limited reaches limited", gmpReaches(t, pp, mad.ToLID(other.LID())), false)
	pp = limited.Open(t, &mad.Config{PKey: 0x8003, Attempts: 1})
	wantEqual(t, "reaches a member", gmpReaches(t, pp, mad.ToLID(other.LID())), true)
	wantEqual(t, "reaches a stranger", gmpReaches(t, pp, mad.ToLID(4)), false)
	wantEqual(t, "violations", fab.Node("host3").Port(2).Info().PKeyViolations, 1)
}

func TestMulticastTrees(t *testing.T) {
	fab, pp := sim.Open(t, sim.XDR())
	c := smp.New(pp)
	trace := func(to string, mlid umad.LID) error {
		_, err := dr.TraceMulticast(t.Context(), c, mad.ToLID(1), mad.ToLID(fab.Node(to).LID()), mlid)
		return err
	}
	wantErr(t, "broadcast", trace("host3", 0xc000), nil)

	fab.RouteMulticast(0xc021, fab.Node("host0").Port(1), fab.Node("host2").Port(1))
	wantErr(t, "a member", trace("host2", 0xc021), nil)
	wantErr(t, "another host", trace("host3", 0xc021), dr.ErrNotReached)
	table, err := c.MFT(t.Context(), viaPorts(3, 5))
	wantErr(t, "MFT", err, nil)
	wantEqual(t, "spine0 on plane 3", table.Groups, map[umad.LID][]uint8{0xc000: {1, 144}, 0xc021: {1, 144}})

	fab.Node("spine0").Kill()
	fab.Reroute()
	wantErr(t, "after Reroute", trace("host2", 0xc021), nil)
	fab.Node("spine1").SetMulticastRoute(0xc021, 1)
	wantErr(t, "after an edit", trace("host2", 0xc021), dr.ErrNotReached)
}
