package health_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

// tally gives each finding as its kind, and the number that are folded into it.
func tally(found []health.Finding) string {
	var parts []string
	for _, f := range found {
		parts = append(parts, fmt.Sprint(f.Kind, "+", len(f.Also)))
	}
	return strings.Join(parts, " ")
}

func kill(names ...string) func(*sim.Fabric) {
	return func(f *sim.Fabric) {
		for _, name := range names {
			if n, err := f.Lookup(name); err == nil {
				n.Kill()
				continue
			}
			for _, n := range f.Adapters(name) {
				n.Kill()
			}
		}
	}
}

func cutPlane(plane uint8, hosts ...int) func(*sim.Fabric) {
	return func(f *sim.Fabric) {
		for _, host := range hosts {
			f.Node(fmt.Sprint("host", host)).Port(plane).Cut()
		}
	}
}

func TestEachCauseIsOneFindingAndNoMore(t *testing.T) {
	flat := sim.FatTree{Leaves: 4, Spines: 4, HostsPerLeaf: 4}
	rails := sim.FatTree{Leaves: 8, Rails: 4, Spines: 2, HostsPerLeaf: 4}
	pods := sim.FatTree{Pods: 3, Leaves: 4, Spines: 3, Cores: 3, HostsPerLeaf: 1}
	two := sim.FatTree{Leaves: 3, Spines: 2, HostsPerLeaf: 2, Planes: 2}
	four := sim.FatTree{Leaves: 3, Spines: 2, HostsPerLeaf: 1, Planes: 4, Ring: true, SpinePorts: 4}
	prisms := sim.FatTree{Leaves: 3, Spines: 2, HostsPerLeaf: 2, Planes: 2, PrismLeaves: 3, PrismSpines: 2}
	// This gives each leaf of flat two cables to spine0, and two to spine2.
	double := func(f *sim.Fabric) {
		for leaf := range uint8(4) {
			f.Node(fmt.Sprint("leaf", leaf)).Port(6).Connect(f.Node("spine0").Port(3 + leaf))
			f.Node(fmt.Sprint("leaf", leaf)).Port(8).Connect(f.Node("spine2").Port(3 + leaf))
		}
	}
	roomy := flat
	roomy.SpinePorts = 8
	for name, test := range map[string]struct {
		tree   sim.FatTree
		inject func(*sim.Fabric)
		plan   bool
		want   string
	}{
		"two spines":                    {flat, kill("spine1", "spine2"), false, "link-down+3 link-down+3"},
		"a spine with two cables":       {roomy, func(f *sim.Fabric) { double(f); kill("spine2")(f) }, false, "link-down+7"},
		"like hosts of most leaves":     {flat, kill("host1", "host5", "host9"), false, "link-down+0 link-down+0 link-down+0"},
		"last hosts of half the leaves": {flat, kill("host3", "host7"), false, "link-down+0 link-down+0"},
		"last hosts of two leaves":      {sim.NDR(), kill("host1", "host3"), false, "link-down+0 link-down+0"},
		"a host with rails":             {rails, kill("host2"), false, "link-down+3"},
		"two hosts with rails":          {rails, kill("host1", "host2"), false, "link-down+3 link-down+3"},
		"a leaf of a pod":               {pods, kill("leaf5"), false, "link-down+2"},
		"other uplinks of most leaves": {pods, func(f *sim.Fabric) {
			for i := range uint8(3) {
				f.Node(fmt.Sprint("leaf", 4+i)).Port(2 + i).Cut()
			}
		}, false, "uplinks-missing+2 uplinks-missing+2 uplinks-missing+2"},
		"other adapters of most hosts": {rails, kill("host4 mlx5_1", "host5 mlx5_2", "host6 mlx5_3"), false,
			"adapters-missing+1 adapters-missing+1 adapters-missing+1"},
		"one adapter of half the hosts": {rails, kill("host4 mlx5_1", "host5 mlx5_1"), false, "adapters-missing+1 adapters-missing+1"},
		"one of two adapters, twice": {sim.FatTree{Leaves: 2, Rails: 2, Spines: 1, HostsPerLeaf: 11}, kill("host3 mlx5_1", "host7 mlx5_0"), false,
			"adapters-missing+1 adapters-missing+1"},
		"a rail beside a plan":          {rails, kill("leaf5"), true, "node-missing+10"},
		"a host of prisms":              {prisms, kill("host3"), false, "link-down+1"},
		"a spine of prisms with a plan": {prisms, kill("spine1"), true, "node-missing+6"},
		"one of a leaf's two planes":    {two, kill("leaf1/U2"), false, "plane-down+8"},
		"one of two planes":             {two, func(f *sim.Fabric) { f.KillPlane(2) }, false, "plane-down+7"},
		"a plane of a leaf's hosts":     {two, cutPlane(2, 2, 3), false, "plane-down+2 plane-down+2"},
		"the first spine":               {flat, kill("spine0"), false, "link-down+3"},
		"last hosts of a few leaves": {sim.FatTree{Leaves: 6, Spines: 2, HostsPerLeaf: 2}, kill("host1", "host3", "host5"), false,
			"link-down+0 link-down+0 link-down+0"},
		"a spine of a pod, from below and above": {sim.FatTree{Pods: 3, Leaves: 3, Spines: 2, Cores: 6, HostsPerLeaf: 1}, kill("spine3"), false,
			"link-down+2 link-down+2"},
		"a plane that only the local host and another lack": {two, cutPlane(2, 0, 3), false, "plane-down+1 link-down+0"},
		"a plane of most hosts":                             {two, cutPlane(2, 1, 2, 4, 5), false, "plane-down+2 plane-down+2 plane-down+2 plane-down+2"},
		"an uplink of a leaf with a plane that has no hosts": {four, func(f *sim.Fabric) {
			cutPlane(4, 1)(f)
			onPlanes(f, "leaf1", 2, (*sim.Port).Cut)
		}, false, "plane-down+2 uplinks-missing+8"},
		"ports in Init beside a manager": {flat, func(f *sim.Fabric) {
			for _, host := range []string{"host1", "host2"} {
				f.Node(host).Port(1).Edit(func(i *mad.PortInfo) { i.NeighborMTU = mad.MTU256 })
				f.Node(host).Port(1).SetState(umad.StateInit)
			}
		}, false, "port-not-active+0 port-not-active+0"},
		"one GUID twice": {flat, func(f *sim.Fabric) { f.Node("spine1").SetGUID(f.Node("spine2").GUID()) }, false, "duplicate-guid+3"},
	} {
		t.Run(name, func(t *testing.T) {
			fab, pp := sim.Open(t, test.tree)
			opts := health.CheckOptions{SkipCounters: true, SkipRoutes: true}
			if test.plan {
				opts.Expect = &health.Plan{Fabric: fab.Topology()}
			}
			test.inject(fab)
			if !strings.Contains(test.want, "port-not-active") { // a sweep would make them active
				fab.Reroute()
			}
			if found := judge(t, pp, opts).Findings; tally(found) != test.want {
				t.Errorf("%s, want %s:\n%s", tally(found), test.want, strings.Join(describe(found), "\n"))
			}
		})
	}
}

func TestAFabricThatNoManagerHasSetUp(t *testing.T) {
	fab, err := sim.New(sim.NDR(), &sim.Options{Unconfigured: true})
	if err != nil {
		t.Fatal(err)
	}
	defer fab.Close()
	report := judge(t, fab.Origin().Open(t, nil), health.CheckOptions{SkipPhysical: true, SkipCounters: true})
	want := map[health.Status]string{
		health.Found: "links managers", health.Passed: "cabling addresses",
		health.NotChecked: "planes plan settings firmware counters physical sensors routes",
	}
	if diff := cmp.Diff(want, statuses(report)); diff != "" || tally(report.Findings) != "no-master-sm+12" {
		t.Errorf("%s\n%s", tally(report.Findings), diff)
	}
}

func TestASilencedKindDoesNotComeBackAsACause(t *testing.T) {
	fab, pp := sim.Open(t, sim.XDR())
	fab.Node("leaf1/U3").Kill()
	fab.Reroute()
	found := judge(t, pp, health.CheckOptions{SkipCounters: true, Silence: []health.Kind{health.PlaneDown}}).Findings
	if kinds := countKinds(found); kinds[health.PlaneDown] > 0 || kinds[health.PlaneUnreachable] == 0 {
		t.Errorf("%q", describe(found))
	}
}

func TestAScanThatEndsEarlyContradictsNoPlan(t *testing.T) {
	for _, tree := range []sim.FatTree{
		{Leaves: 2, Spines: 2, HostsPerLeaf: 2, Planes: 4, Ring: true, SpinePorts: 2},
		{Leaves: 3, Spines: 2, HostsPerLeaf: 2, Planes: 2, PrismLeaves: 3, PrismSpines: 1},
	} {
		fab, pp := sim.Open(t, tree)
		opts := &health.CheckOptions{Expect: &health.Plan{Fabric: fab.Topology()}}
		expect := func(when string, f *discover.Fabric) {
			report := (&health.Evidence{Fabric: f}).Judge(opts)
			if o := outcomeOf(report, health.TopicPlan); o.Status == health.Found || f.Err() != nil && !errors.Is(report.Err(), umad.ErrPartial) {
				t.Errorf("%d planes, %s: %q", tree.Planes, when, describe(report.Findings))
			}
		}
		for requests := 5; requests < 200; requests += 7 {
			ctx, cancel := context.WithCancel(t.Context())
			f, _ := discover.Scan(ctx, smp.New(pp), &discover.Options{Progress: func(p discover.Progress) {
				if p.Requests > requests {
					cancel()
				}
			}})
			cancel()
			expect(fmt.Sprint(requests, " requests"), f)
		}
		for hops := 1; hops < 6; hops++ {
			f, _ := discover.Scan(t.Context(), smp.New(fab.Origin().Open(t, nil)), &discover.Options{Hops: hops})
			expect(fmt.Sprint(hops, " hops"), f)
		}
	}
}

func TestARingIsNoUnexpectedCableWhereItsPlanesAreNotKnown(t *testing.T) {
	fab, pp := sim.Open(t, sim.FatTree{Pods: 2, Leaves: 2, Spines: 2, Cores: 2, HostsPerLeaf: 2, Planes: 4, Ring: true})
	opts := health.CheckOptions{SkipCounters: true, SkipRoutes: true, Expect: &health.Plan{Fabric: fab.Topology()}}
	for _, name := range []string{"spine2/U3", "spine0/U3", "leaf0/U3"} {
		fab.Node(name).Hang()
	}
	fab.Reroute()
	if kinds := countKinds(judge(t, pp, opts).Findings); len(kinds) != 1 || kinds[health.PeerSilent] == 0 {
		t.Errorf("%v", kinds)
	}
}

func TestALinkToASiblingThatGivesNoPortsIsNoUplink(t *testing.T) {
	tree := sim.XDR()
	tree.SpinePorts = 4
	fab, pp := sim.Open(t, tree)
	for _, link := range []*sim.Port{fab.Node("spine0/U1").Port(4), fab.Node("spine1/U1").Port(4)} {
		link.Cut()
	}
	fab.Inject(sim.Rule{Node: fab.Node("leaf1/U1"), Skip: 1, Drop: true})
	if found := health.Inspect(scan(t, pp)); countKinds(found)[health.UplinksMissing] > 0 {
		t.Errorf("%q", describe(found))
	}
}

func TestALostPlaneExplainsBothLinksOfEachRing(t *testing.T) {
	fab, pp := classicManager(t)
	fab.KillPlane(3)
	fab.Reroute()
	if found := judge(t, pp, health.CheckOptions{SkipCounters: true}).Findings; tally(found) != "plane-down+16" {
		t.Errorf("%s: %q", tally(found), describe(found))
	}
}
