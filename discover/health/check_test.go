package health_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

func ringless() sim.FatTree {
	tree := sim.XDR()
	tree.Ring = false
	return tree
}

func TestHealthyFabricsHaveNoFinding(t *testing.T) {
	for name, tree := range map[string]sim.FatTree{
		"XDR": sim.XDR(), "no ring": ringless(), "NDR": sim.NDR(),
		"one switch":   {Leaves: 1, HostsPerLeaf: 3},
		"LMC":          {Leaves: 2, Spines: 1, HostsPerLeaf: 2, LMC: 3},
		"FDR10":        {Leaves: 2, Spines: 1, HostsPerLeaf: 1, Rate: speed.Rate{Speed: speed.FDR10}},
		"three levels": {Pods: 2, Leaves: 2, Spines: 2, Cores: 4, HostsPerLeaf: 1, Planes: 2, Ring: true},
	} {
		fab, pp := sim.Open(t, tree)
		fab.AddSM(fab.Node("host1"), mad.SMStandby, 0)
		found, err := check(t.Context(), smp.New(pp), scan(t, pp), nil)
		if counts := fab.Counts(); len(found) != 0 || err != nil || counts.Sets != 0 || counts.LIDRoutedSMPs != 0 {
			t.Errorf("%s: %q, %+v, error %v", name, describe(found), counts, err)
		}
	}
}

func swap(a, b *sim.Port) {
	toA, toB := a.Peer(), b.Peer()
	a.Connect(toB)
	b.Connect(toA)
}

type faultTest struct {
	tree   sim.FatTree
	inject func(f *sim.Fabric)
	want   []string
}

func TestEachFaultIsFound(t *testing.T) {
	xdr, ndr := sim.XDR(), sim.NDR()
	for name, test := range map[string]faultTest{
		"narrow link": {ndr, func(f *sim.Fabric) { f.Node("leaf1").Port(2).Degrade(speed.Rate{Width: speed.X1}) }, []string{
			"link-degraded: host3 port 1, peer leaf1 port 2: runs at 1xNDR, and both ends support 4xNDR",
		}},
		"slow link": {ndr, func(f *sim.Fabric) { f.Node("spine0").Port(1).Degrade(speed.Rate{Speed: speed.EDR}) }, []string{
			"link-degraded: leaf0 port 5, peer spine0 port 1: runs at 4xEDR, and both ends support 4xNDR",
		}},
		"slow plane": {xdr, func(f *sim.Fabric) { f.Node("host2").Port(3).Degrade(speed.Rate{Speed: speed.NDR}) }, []string{
			"plane-slow: host2 port 3, plane 3, peer leaf1/U3 port 1: runs at 1xNDR, and a sibling at 1xXDR [with 1 link-degraded]",
		}},
		"slow plane between switches": {xdr, func(f *sim.Fabric) { f.Node("spine1/U2").Port(144).Degrade(speed.Rate{Speed: speed.HDR}) }, []string{
			"plane-slow: leaf1/U2 port 6, plane 2, peer spine1/U2 port 144: runs at 1xHDR, and a sibling at 1xXDR [with 1 link-degraded]",
		}},
		"plane down": {xdr, func(f *sim.Fabric) { f.Node("host2").Port(1).Cut(); f.Reroute() }, []string{
			"plane-down: host2, plane 1, peer leaf1/U1 port 1: the link is down",
		}},
		"three planes down": {ringless(), func(f *sim.Fabric) {
			for plane := range uint8(3) {
				f.Node("host3").Port(1 + plane).Cut()
			}
		}, []string{
			"plane-down: host3, plane 1, peer leaf1/U1 port 2: the link is down [with plane 2, plane 3]",
		}},
		"local plane down": {xdr, func(f *sim.Fabric) { f.Node("host0").Port(2).Cut(); f.Reroute() }, []string{
			"plane-down: host0 port 2, plane 2, peer leaf0/U2 port 1: the link is down",
		}},
		"local plane down, with no way round": {ringless(), func(f *sim.Fabric) { f.Node("host0").Port(2).Cut() }, []string{
			"plane-down: host0 port 2, plane 2: the link is down",
		}},
		"plane down between switches": {xdr, func(f *sim.Fabric) { f.Node("leaf0/U4").Port(5).Cut(); f.Reroute() }, []string{
			"plane-down: leaf0/U4 port 5, plane 4, peer spine0/U4 port 1: the link is down",
		}},
		"one plane of a switch off": {ringless(), func(f *sim.Fabric) { f.Node("leaf1/U2").Kill(); f.Reroute() }, []string{
			"plane-down: leaf1/U1, plane 2: this plane of the switch is down, or cut off [with 2 more, 2 plane-unreachable]",
		}},
		"plane on another port": {xdr, func(f *sim.Fabric) { f.Node("host1").Port(2).Connect(f.Node("leaf0/U2").Port(3)); f.Reroute() }, []string{
			"plane-miscabled: host1 port 2, plane 2, peer leaf0/U2 port 3: its siblings lead to leaf0/U1 port 2, leaf0/U3 port 2, leaf0/U4 port 2",
		}},
		"planes on other switches": {xdr, func(f *sim.Fabric) { swap(f.Node("host1").Port(4), f.Node("host3").Port(4)); f.Reroute() }, []string{
			"plane-miscabled: host1 port 4, plane 4, peer leaf1/U4 port 2: its siblings lead to leaf0/U1 port 2, leaf0/U2 port 2, leaf0/U3 port 2",
			"plane-miscabled: host3 port 4, plane 4, peer leaf0/U4 port 2: its siblings lead to leaf1/U1 port 2, leaf1/U2 port 2, leaf1/U3 port 2",
		}},
		"planes crossed": {sim.FatTree{Leaves: 1, HostsPerLeaf: 3, Planes: 4}, func(f *sim.Fabric) {
			swap(f.Node("host2").Port(1), f.Node("host2").Port(2))
			f.Reroute()
		}, []string{
			"plane-miscabled: host2 port 2, plane 2, peer leaf0/U1 port 3: leads into plane 1",
			"plane-miscabled: host2 port 1, plane 1, peer leaf0/U2 port 3: leads into plane 2",
		}},
		"Init": {ndr, func(f *sim.Fabric) {
			f.Node("host3").Port(1).SetState(umad.StateInit)
			f.Node("leaf1").Port(2).SetState(umad.StateInit)
		}, []string{"port-not-active: host3 port 1, peer leaf1 port 2: is in state Init"}},
		"Armed at one end": {xdr, func(f *sim.Fabric) { f.Node("leaf1/U2").Port(2).SetState(umad.StateArmed) }, []string{
			"port-not-active: leaf1/U2 port 2, plane 2, peer host3 port 2: is in state Armed",
		}},
		"duplicate LID": {ndr, func(f *sim.Fabric) { f.Node("host3").Port(1).SetLID(2) }, []string{
			"duplicate-lid: host1 port 1, peer leaf0 port 2: shares LID 2 with host3 port 1",
		}},
		"LID within another's range": {sim.FatTree{Leaves: 1, HostsPerLeaf: 2, LMC: 2}, func(f *sim.Fabric) { f.Node("leaf0").Port(0).SetLID(10) }, []string{
			"duplicate-lid: leaf0 port 0: shares LID 10 with host1 port 1",
		}},
		"duplicate node GUID": {ndr, func(f *sim.Fabric) { f.Node("host3").SetGUID(f.Node("host1").GUID()) }, []string{
			"duplicate-guid: host1, peer leaf1 port 2: a second node with GUID 0x0002c90300100002 is cabled to that peer",
		}},
		"duplicate port GUID": {ndr, func(f *sim.Fabric) { f.Node("spine1").SetGUID(f.Node("host1").Port(1).GUID()) }, []string{
			"duplicate-guid: spine1 port 0: shares port GUID 0x0002c90300100003 with host1 port 1",
		}},
		"no SM": {xdr, (*sim.Fabric).StopSM, []string{"no-master-sm: no subnet manager answers"}},
		"a standby alone": {ndr, func(f *sim.Fabric) { f.StopSM(); f.AddSM(f.Node("spine0"), mad.SMStandby, 1) }, []string{
			"no-master-sm: no subnet manager is master; found spine0 port 0",
		}},
		"two masters": {xdr, func(f *sim.Fabric) { f.AddSM(f.Node("host3"), mad.SMMaster, 1) }, []string{
			"several-master-sms: host0 port 1, plane 1, peer leaf0/U1 port 1: is a master subnet manager, and so is host3 port 1",
		}},
		"counters": {xdr, func(f *sim.Fabric) {
			f.Node("leaf1/U3").SetPerfCapabilities(0)
			f.Node("leaf1/U3").Port(1).SetCounter(perf.RcvErrors, 1<<20)
			f.Node("host1").Port(2).SetCounter(perf.SymbolErrors, 11)
			f.Node("host2").Port(2).SetCounter(perf.SymbolErrors, 10)
		}, []string{
			"counter-over-threshold: leaf1/U3 port 1, plane 3, peer host2 port 3: PortRcvErrors is saturated at 65535",
			"counter-over-threshold: host1: SymbolErrorCounter is 11, above 10",
		}},
		"loop": {xdr, func(f *sim.Fabric) {
			for _, lid := range []umad.LID{3, 4} {
				f.Node("leaf0/U2").SetRoute(lid, 5)
				f.Node("spine0/U2").SetRoute(lid, 1)
			}
		}, []string{"routing-loop: leaf0/U2 port 5, plane 2, peer spine0/U2 port 1: packets for LIDs 3, 4 come back through spine0/U2 port 1"}},
		"dead ends": {ndr, func(f *sim.Fabric) {
			f.Node("leaf1").SetRoute(2, 3)
			f.Node("leaf1").SetRoute(3, 2)
			f.Node("leaf1").SetRoute(4, 0)
			f.Node("spine1").SetRoute(2, 200)
		}, []string{
			"routing-dead-end: leaf1 port 3: sends LID 2 to a link that is down",
			"routing-dead-end: leaf1 port 2, peer host3 port 1: delivers LID 3 to the wrong port",
			"routing-dead-end: leaf1 port 0: delivers LID 4 to the wrong port",
			"routing-dead-end: spine1: sends LID 2 to a port that it does not have",
		}},
		"no entry": {xdr, func(f *sim.Fabric) { f.Node("spine1/U4").SetRoute(4, smp.NoPort) }, []string{
			"unreachable-lid: spine1/U4, plane 4: has no route to LID 4",
		}},
		"above the top": {ndr, func(f *sim.Fabric) { f.Node("leaf1").EditSwitchInfo(func(i *mad.SwitchInfo) { i.LinearFDBTop = 6 }) }, []string{
			"unreachable-lid: leaf1: has no route to LIDs 7, 8",
		}},
		"spines need no route to each other": {ndr, func(f *sim.Fabric) { f.Node("spine0").SetRoute(f.Node("spine1").LID(), smp.NoPort) }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			fab, pp := sim.Open(t, test.tree)
			test.inject(fab)
			found, _ := check(t.Context(), smp.New(pp), scan(t, pp), &health.CheckOptions{SkipPhysical: true, Thresholds: health.Thresholds{
				Limits: map[perf.Counter]uint64{perf.SymbolErrors: 10, perf.RcvErrors: 1 << 30},
			}})
			if diff := cmp.Diff(test.want, describe(found)); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
		})
	}
}

// It is only assumed that the planes of a switch share a system image GUID.
func TestPlanesWithoutSharedSystemGUIDs(t *testing.T) {
	fab, pp := sim.Open(t, sim.FatTree{Leaves: 2, Spines: 1, HostsPerLeaf: 3, Planes: 4})
	fab.Inject(sim.Rule{Class: mad.ClassSubn, Attr: 0x11, Edit: func(m mad.Message) { copy(m.Data()[4:12], m.Data()[12:20]) }})
	if found := health.Inspect(scan(t, pp)); len(found) != 0 {
		t.Errorf("healthy: %q", describe(found))
	}
	swap(fab.Node("host1").Port(3), fab.Node("host4").Port(3))
	var got []string
	for _, f := range health.Inspect(scan(t, pp)) {
		got = append(got, f.Kind.String()+" "+short(f.Node)+" "+short(f.Peer.Node))
	}
	if diff := cmp.Diff([]string{"plane-miscabled host1 leaf1/U3", "plane-miscabled host4 leaf0/U3"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestOnePlaneIsNoFaultOfTheOthers(t *testing.T) {
	for _, tree := range []sim.FatTree{sim.XDR(), ringless()} {
		fab, _ := sim.Open(t, tree)
		pp := fab.Origin().Open(t, &mad.Config{Plane: 3})
		if found, err := check(t.Context(), smp.New(pp), scan(t, pp), nil); len(found) != 0 || err != nil {
			t.Errorf("ring %v: %q, error %v", tree.Ring, describe(found), err)
		}
	}
}

func TestWhatCannotBeReadIsAHoleAndNoFinding(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	fab.Inject(sim.Rule{Node: fab.Node("spine0"), Class: mad.ClassSubn, Attr: 0x19, Drop: true})
	fab.Inject(sim.Rule{Node: fab.Node("host1"), Class: mad.ClassPerf, Drop: true})
	fab.Node("host3").Hang()
	c, f := smp.New(pp), scan(t, pp)
	found, err := check(t.Context(), c, f, nil)
	if diff := cmp.Diff([]string{"leaf1:2", "host1:1", "spine0:0"}, holes(t, err)); diff != "" || len(found) != 1 || found[0].Kind != health.PeerSilent {
		t.Errorf("%q\n%s", describe(found), diff)
	}
	_, err = check(t.Context(), c, f, &health.CheckOptions{SkipCounters: true, SkipRoutes: true})
	if diff := cmp.Diff([]string{"leaf1:2"}, holes(t, err)); diff != "" {
		t.Errorf("with those checks skipped:\n%s", diff)
	}

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if found, err := check(ctx, c, f, nil); len(found) != 1 || !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %q, error %v", describe(found), err)
	}
}

func TestAnInterruptedScanGivesNoFalseFinding(t *testing.T) {
	for _, tree := range []sim.FatTree{sim.XDR(), ringless()} {
		tree.SpinePorts = 4
		fab, _ := sim.Open(t, tree)
		tables := tablesOf(fab, fab.Topology())
		for skip := 8; skip < 300; skip += 13 {
			ctx, cancel := context.WithCancel(t.Context())
			remove := fab.Inject(sim.Rule{Skip: skip, Drop: true})
			f, _ := discover.Scan(ctx, smp.New(fab.Origin().Open(t, nil)), &discover.Options{Progress: func(p discover.Progress) {
				if p.Requests > skip && skip%2 == 0 {
					cancel()
				}
			}})
			remove()
			cancel()
			// The local node still answers, so its neighbors have indeed fallen silent.
			found := slices.DeleteFunc(health.Inspect(f), func(x health.Finding) bool { return x.Kind == health.PeerSilent && x.Node == f.Origin.Node })
			found = append(found, health.InspectRoutes(f, tables)...)
			if len(found) != 0 {
				t.Errorf("ring %v, stopped after %d MADs: %q", tree.Ring, skip, describe(found))
			}
		}
	}
}

func TestAScanOfAFewHopsGivesNoFalseFinding(t *testing.T) {
	fab, pp := sim.Open(t, sim.FatTree{Leaves: 2, Spines: 1, HostsPerLeaf: 2, Planes: 4, Ring: true})
	for _, from := range []string{"host0", "host3", "leaf1/U2", "spine0/U3"} {
		for hops := 1; hops <= 5; hops++ {
			f, err := discover.Scan(t.Context(), smp.New(pp), &discover.Options{From: mad.ToLID(fab.Node(from).LID()), Hops: hops})
			if err != nil {
				t.Fatal(err)
			}
			if found := health.Inspect(f); len(found) != 0 {
				t.Errorf("%d hops from %s: %q", hops, from, describe(found))
			}
		}
	}
}

func TestAManagerThatCannotBeAskedIsNotMissing(t *testing.T) {
	_, pp := sim.Open(t, sim.XDR())
	f, err := discover.FromSA(t.Context(), sa.New(pp, nil))
	if err != nil {
		t.Fatal(err)
	}
	found, err := check(t.Context(), smp.New(pp), f, &health.CheckOptions{SkipRoutes: true})
	if diff := cmp.Diff([]string{"host0:1", "master subnet manager"}, holes(t, err)); diff != "" || len(found) != 0 {
		t.Errorf("%q\n%s", describe(found), diff)
	}
}

func TestASilentMasterIsMissing(t *testing.T) {
	fab, pp := sim.Open(t, sim.XDR())
	fab.MoveSM(fab.Node("host2"))
	fab.Inject(sim.Rule{Node: fab.Node("host2"), Class: mad.ClassSubn, Attr: 0x20, Drop: true})
	found, err := check(t.Context(), smp.New(pp), scan(t, pp), nil)
	if len(found) != 1 || found[0].Kind != health.NoMasterSM || !errors.Is(err, mad.ErrTimeout) {
		t.Errorf("%q, error %v", describe(found), err)
	}
}

func TestMasterOutsideAPartialScan(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	fab.MoveSM(fab.Node("host3"))
	c := smp.New(pp)
	f, err := discover.Scan(t.Context(), c, &discover.Options{Hops: 2})
	if err != nil {
		t.Fatal(err)
	}
	if found, err := check(t.Context(), c, f, &health.CheckOptions{SkipRoutes: true}); len(found) != 0 || err != nil {
		t.Errorf("%q, error %v", describe(found), err)
	}
}

func TestFindingAsTextAndJSON(t *testing.T) {
	fab, pp := sim.Open(t, sim.XDR())
	host := fab.Node("host1")
	host.Port(2).Degrade(speed.Rate{Speed: speed.NDR})
	host.SetDescription("evil\x1b[2J\n\"")
	f := health.Inspect(scan(t, pp))[0]
	if text := f.String(); strings.ContainsAny(text, "\x1b\n") || !strings.Contains(text, host.GUID().String()) {
		t.Errorf("text %q", text)
	}
	type place struct{ Number uint8 }
	type summary struct {
		Kind       health.Kind
		Node       struct{ GUID umad.GUID }
		Port, Peer place
		Plane      uint8
		Rate, Best speed.Rate
		Message    string
	}
	var got summary
	data, err := json.Marshal(f)
	if err := errors.Join(err, json.Unmarshal(data, &got)); err != nil {
		t.Fatal(err)
	}
	want := summary{health.PlaneSlow, struct{ GUID umad.GUID }{host.GUID()}, place{2}, place{2}, 2,
		speed.Rate{Width: speed.X1, Speed: speed.NDR}, speed.Rate{Width: speed.X1, Speed: speed.XDR}, f.String()}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	for kind := range health.CounterOverThreshold + 2 {
		if text := (health.Finding{Kind: kind}).String(); !strings.HasPrefix(text, kind.String()+": ") {
			t.Errorf("a bare finding reads %q", text)
		}
	}
}

func TestWaitingToSendIsAFaultOnlyAboveALimit(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	fab.Node("leaf1").Port(1).SetCounter(perf.XmitWait, 5000)
	c, f := smp.New(pp), scan(t, pp)
	if found, err := check(t.Context(), c, f, nil); len(found) != 0 || err != nil {
		t.Errorf("by default: %q, error %v", describe(found), err)
	}
	found, err := check(t.Context(), c, f, &health.CheckOptions{Thresholds: health.Thresholds{
		Limits: map[perf.Counter]uint64{perf.XmitWait: 1000},
	}})
	want := []string{"counter-over-threshold: leaf1 port 1, peer host2 port 1: PortXmitWait is 5000, above 1000"}
	if diff := cmp.Diff(want, describe(found)); diff != "" || err != nil {
		t.Errorf("with a limit: error %v\n%s", err, diff)
	}
}

func TestServiceLevelsWithoutAManager(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	fab.StopSM()
	if levels, err := health.ServiceLevels(t.Context(), pp); levels == nil || !errors.Is(err, mad.ErrPartial) {
		t.Errorf("got %v, %v", levels, err)
	}
}

// The faults of a fabric are the same when it is saved and replayed.
func TestFindingsSurviveEveryFormat(t *testing.T) {
	formats := map[string]func(io.Writer, *discover.Fabric) error{
		"snapshot": topofile.WriteSnapshot, "cache": topofile.WriteCache,
		"text":  func(w io.Writer, f *discover.Fabric) error { return topofile.WriteText(w, f, nil) },
		"ports": func(w io.Writer, f *discover.Fabric) error { return topofile.WritePorts(w, f, nil) },
	}
	unnamed := sim.XDR()
	unnamed.LeafPorts = 144
	for i, tree := range []sim.FatTree{sim.XDR(), ringless(), unnamed} {
		for _, cut := range []uint8{0, 2, 4} {
			fab, pp := sim.Open(t, tree)
			for n := range fab.Nodes() {
				if tree == unnamed && !n.Planarized() {
					n.SetDescription("Quantum-3 Mellanox Technologies")
				}
			}
			if cut != 0 {
				fab.Node("host2").Port(cut).Cut()
			}
			f := scan(t, pp)
			want := describe(health.Inspect(f))
			if (len(want) == 1) != (cut != 0) {
				t.Fatalf("tree %d, plane %d cut: %q", i, cut, want)
			}
			for name, write := range formats {
				var file bytes.Buffer
				if err := write(&file, f); err != nil {
					t.Fatal(err)
				}
				saved, err := topofile.Read(&file)
				if err != nil {
					t.Fatal(err)
				}
				replay, pp := sim.Open(t, saved)
				found, err := check(t.Context(), smp.New(pp), scan(t, pp), &health.CheckOptions{SkipPhysical: true})
				got := [][]string{describe(health.Inspect(saved)), describe(found)}
				if diff := cmp.Diff([][]string{want, want}, got); diff != "" || err != nil || len(replay.Plane(1)) != 4 {
					t.Errorf("tree %d, plane %d cut, %s: %d switches in plane 1, error %v\n%s", i, cut, name, len(replay.Plane(1)), err, diff)
				}
			}
		}
	}
}
