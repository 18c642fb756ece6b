package health_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/umad"
)

func readings(r *health.Result) int { return len(slices.Collect(r.Readings())) }

func nodeNamed(t *testing.T, r *health.Result, name string) health.NodeReadings {
	t.Helper()
	for _, n := range r.Nodes {
		if short(n.Node) == name {
			return n
		}
	}
	t.Fatalf("%s was not read", name)
	return health.NodeReadings{}
}

func mustSweep(t *testing.T, s *health.Sweeper, f *discover.Fabric, opts *health.SweepOptions) *health.Result {
	t.Helper()
	r, err := s.Sweep(t.Context(), f, opts)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestSweepOfChosenSwitchPorts(t *testing.T) {
	fab, pp := sim.Open(t, sim.FatTree{Leaves: 2, Spines: 1, HostsPerLeaf: 1, SpinePorts: 36})
	spine := fab.Node("spine0")
	spine.Port(5).SetCounter(perf.SymbolErrors, 7)
	r := mustSweep(t, health.NewSweeper(pp), scan(t, pp), &health.SweepOptions{
		SwitchPorts: func(p *discover.Port) bool { return p.IsUp() && short(p.Node) != "leaf1" },
		Screen:      &health.Thresholds{Ignore: perf.SetOf(perf.SymbolErrors)},
		Reset:       perf.AllCounters,
	})
	got := nodeNamed(t, r, "spine0")
	if linked := 2 + 1; len(got.Ports) != linked || got.Total != nil || spine.Port(5).Counter(perf.SymbolErrors) != 7 {
		t.Errorf("read %d ports and the total %v, or reset a port that was left out", len(got.Ports), got.Total)
	}
	if nodeNamed(t, r, "leaf0").Screened == 0 || len(nodeNamed(t, r, "host1").Ports) != 1 || fab.Node("leaf1").Counts().GMPs > 0 {
		t.Error("want leaf0 screened, host1 read and leaf1 left alone")
	}
}

func TestRoutineSweepCostsOneMADAPortAndNeedsNoSM(t *testing.T) {
	fab, pp := sim.Open(t, sim.XDR())
	fab.Node("host3").Port(2).SetCounter(perf.RcvBytes, 800)
	fab.Node("spine1/U4").Port(143).SetCounter(perf.SymbolErrors, 7)
	fab.StopSM()
	s := health.NewSweeper(pp)
	const nodes, ports = 4 + 16, 4 + 8*(1+8) + 8*(1+146)
	for i, want := range []int{nodes + ports + 4, ports + 4} { // an adapter is asked for both forms
		f := scan(t, pp)  // a rescan does not make it ask again
		fab.ResetCounts() // the first sweep also confirms the two nodes that have counts
		var progress [][2]int
		r := mustSweep(t, s, f, &health.SweepOptions{Progress: func(done, total int) { progress = append(progress, [2]int{done, total}) }})
		if got := fab.Counts(); got.GMPs != want || got.MADs > want+30*(1-i) || readings(r) != ports {
			t.Errorf("sweep %d: %+v for %d ports; want %d Gets for %d", i, got, readings(r), want, ports)
		}
		if last := progress[len(progress)-1]; last != [2]int{ports, ports} || !slices.IsSortedFunc(progress, func(a, b [2]int) int { return a[0] - b[0] }) {
			t.Errorf("progress %v", progress)
		}
		host, spine := nodeNamed(t, r, "host3"), nodeNamed(t, r, "spine1/U4")
		if len(host.Ports) != 1 || host.Total != nil || host.Ports[0].Counters.Get(perf.RcvBytes).Count != 800 {
			t.Errorf("host3: %+v", host)
		}
		if spine.Ports[143].Counters.Get(perf.SymbolErrors).Count != 7 || spine.Total.Counters.Get(perf.SymbolErrors).Count != 7 {
			t.Errorf("spine1: port %v, total %v", spine.Ports[143].Counters, spine.Total.Counters)
		}
	}
}

func TestScreenReadsOnlySwitchesInDoubt(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	f := scan(t, pp)
	fab.Node("leaf0").Port(2).SetCounter(perf.SymbolErrors, 10)
	fab.Node("leaf1").Port(2).SetCounter(perf.SymbolErrors, 11)
	fab.Node("spine0").SetPerfCapabilities(0)
	fab.Node("spine0").Port(1).SetCounter(perf.SymbolErrors, 3)
	fab.Node("spine0").Port(4).SetCounter(perf.SymbolErrors, 4)
	fab.Inject(sim.Rule{Node: fab.Node("spine1"), Status: mad.StatusInvalidValue, Match: func(m mad.Message) bool { return m.Data()[1] == perf.AllPorts }})
	limits := health.Thresholds{Limits: map[perf.Counter]uint64{perf.SymbolErrors: 10}}
	r := mustSweep(t, health.NewSweeper(pp), f, &health.SweepOptions{Screen: &limits, Counters: perf.TrafficCounters})
	for name, want := range map[string][3]int{"leaf0": {0, 7, 10}, "leaf1": {7, 0, 11}, "spine0": {5, 0, 7}, "spine1": {5, 0, 0}} {
		n := nodeNamed(t, r, name)
		if got := [3]int{len(n.Ports), n.Screened, int(n.Total.Counters.Get(perf.SymbolErrors).Count)}; got != want {
			t.Errorf("%s: read, screened and total are %v, want %v", name, got, want)
		}
	}
}

func TestUnansweredPortsAreHoles(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	f := scan(t, pp)
	fab.Inject(sim.Rule{Node: fab.Node("host2"), Class: mad.ClassPerf, Attr: 0x1d, Drop: true})
	fab.Inject(sim.Rule{Node: fab.Node("leaf1"), Attr: 0x1d, Drop: true, Match: func(m mad.Message) bool { return m.Data()[1] == 2 }})
	r, err := health.NewSweeper(pp).Sweep(t.Context(), f, nil)
	if diff := cmp.Diff([]string{"leaf1:2", "host2:1"}, holes(t, err)); diff != "" || !errors.Is(err, mad.ErrTimeout) {
		t.Errorf("%v\n%s", err, diff)
	}
	if leaf := nodeNamed(t, r, "leaf1"); len(leaf.Ports) != 6 || leaf.Total != nil || readings(r) != 4+14+10-2 {
		t.Errorf("%d readings; leaf1 has %d and the total %v", readings(r), len(leaf.Ports), leaf.Total)
	}
}

func TestPortsWithoutAnAddressOfTheirOwnAreNotAsked(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	fab.Node("host1").Port(1).SetLID(0)
	fab.Node("host2").Port(1).SetLID(fab.Node("host3").LID())
	f := scan(t, pp)
	fab.ResetCounts()
	_, err := health.NewSweeper(pp).Sweep(t.Context(), f, &health.SweepOptions{Reset: perf.AllCounters})
	if diff := cmp.Diff([]string{"host1:1", "host2:1", "host3:1"}, holes(t, err)); diff != "" ||
		!errors.Is(err, health.ErrNoLID) || !errors.Is(err, health.ErrDuplicateLID) || fab.Node("host3").Counts().MADs != 0 {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestSilentSwitchesCostOneTimeoutTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fab, err := sim.New(sim.XDR(), &sim.Options{RealTime: true})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(fab.Close)
		pp := fab.Origin().Open(t, nil)
		f, s := scan(t, pp), health.NewSweeper(pp)
		mustSweep(t, s, f, nil)
		silent := []*sim.Node{fab.Node("spine0/U1"), fab.Node("spine1/U2"), fab.Node("spine1/U3")}
		for _, n := range silent {
			fab.Inject(sim.Rule{Node: n, Class: mad.ClassPerf, Drop: true})
		}
		// The first sweep takes them for alive; the next asks one question.
		for _, requests := range []int{4, 1} {
			fab.ResetCounts()
			start := time.Now()
			_, err := s.Sweep(t.Context(), f, nil)
			if took := time.Since(start); len(holes(t, err)) != 3*147 || took >= 2*mad.DefaultAttempts*mad.DefaultTimeout {
				t.Errorf("%d holes after %v", len(holes(t, err)), took)
			}
			if got := silent[0].Counts().GMPs; got != requests*mad.DefaultAttempts {
				t.Errorf("%d MADs to a silent switch, want %d requests", got, requests)
			}
			if lines := strings.Count(err.Error(), "\n"); lines > 6 || !strings.Contains(err.Error(), "spine1:Q3400_RA/U3") {
				t.Errorf("the error should name each switch briefly: %v", err)
			}
		}
	})
}

func TestLossLeavesNoSilentHole(t *testing.T) {
	fab, pp := sim.Open(t, sim.XDR())
	f := scan(t, pp)
	whole := readings(mustSweep(t, health.NewSweeper(pp), f, nil))
	for seed, rate := range []float64{0.05, 0.5, 0.8} {
		remove := fab.Inject(sim.Rule{Drop: true, Rate: rate, Seed: uint64(seed)})
		r, err := health.NewSweeper(pp).Sweep(t.Context(), f, nil)
		if missing := len(holes(t, err)); readings(r)+missing != whole || rate < 0.1 && missing > 1 {
			t.Errorf("loss %v: %d read and %d named of %d", rate, readings(r), missing, whole)
		}
		remove()
	}
}

func TestCancellingStopsTheSends(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fab, pp := sim.Open(t, sim.XDR())
		f := scan(t, pp)
		whole := readings(mustSweep(t, health.NewSweeper(pp), f, nil))
		fab.Inject(sim.Rule{Delay: 10 * time.Millisecond})
		ctx, cancel := context.WithTimeout(t.Context(), 45*time.Millisecond)
		defer cancel()
		r, err := health.NewSweeper(pp).Sweep(ctx, f, nil)
		sent := fab.Counts().MADs
		time.Sleep(time.Minute)
		if !errors.Is(err, context.DeadlineExceeded) || readings(r) == 0 || readings(r)+len(holes(t, err)) != whole {
			t.Errorf("%d of %d read: %v", readings(r), whole, err)
		}
		if more := fab.Counts().MADs - sent; more != 0 {
			t.Errorf("%d MADs were sent after the sweep returned", more)
		}
	})
}

func TestDetailsHaveTheirOwnNames(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	f, port := scan(t, pp), fab.Node("host1").Port(1)
	port.SetCounter(perf.RcvErrors, 3)
	port.SetCounter(perf.XmitDiscards, 5)
	port.SetPerfAttribute(&perf.PortRcvErrorDetails{PortMalformedPacketErrors: 3})
	port.SetPerfAttribute(&perf.PortXmitDiscardDetails{PortNeighborMTUDiscards: 5})
	fab.Node("host2").Port(1).SetCounter(perf.RcvErrors, 1)
	fab.Inject(sim.Rule{Node: fab.Node("host2"), Class: mad.ClassPerf, Attr: 0x15, Status: mad.StatusUnsupportedAttribute})
	s := health.NewSweeper(pp)
	r, err := s.Sweep(t.Context(), f, &health.SweepOptions{Details: true, Reset: perf.ErrorCounters})
	if diff := cmp.Diff([]string{"host2:1"}, holes(t, err)); diff != "" || !errors.Is(err, mad.StatusUnsupportedAttribute) {
		t.Errorf("a refused query for details gave %v", err)
	}
	got := nodeNamed(t, r, "host1").Ports[0]
	if got.RcvErrorDetails.PortMalformedPacketErrors != 3 || got.XmitDiscardDetails.PortNeighborMTUDiscards != 5 {
		t.Errorf("%+v, %+v", got.RcvErrorDetails, got.XmitDiscardDetails)
	}
	if other := nodeNamed(t, r, "host2").Ports[0]; other.RcvErrorDetails != nil || other.XmitDiscardDetails != nil {
		t.Errorf("host2 has details: %+v", other)
	}
	port.SetCounter(perf.RcvErrors, 1)
	got = nodeNamed(t, mustSweep(t, s, f, &health.SweepOptions{Details: true}), "host1").Ports[0]
	if got.RcvErrorDetails.PortMalformedPacketErrors != 0 {
		t.Errorf("after the reset: %+v", got.RcvErrorDetails)
	}
}

func TestResetSparesWhatWasNotRead(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	f, leaf := scan(t, pp), fab.Node("leaf0")
	for _, p := range []*sim.Port{leaf.Port(1), leaf.Port(2)} {
		p.SetCounter(perf.SymbolErrors, 9)
		p.SetCounter(perf.RcvPackets, 9)
	}
	fab.Inject(sim.Rule{Node: leaf, Method: mad.MethodGet, Drop: true, Attr: 0x1d, Match: func(m mad.Message) bool { return m.Data()[1] == 2 }})
	r, _ := health.NewSweeper(pp).Sweep(t.Context(), f, &health.SweepOptions{Screen: new(health.Thresholds), Reset: perf.ErrorCounters})
	n := nodeNamed(t, r, "leaf0")
	got := []uint64{n.Ports[1].Counters.Get(perf.SymbolErrors).Count, uint64(n.Reset), uint64(nodeNamed(t, r, "leaf1").Reset),
		leaf.Port(1).Counter(perf.SymbolErrors), leaf.Port(1).Counter(perf.RcvPackets), leaf.Port(2).Counter(perf.SymbolErrors)}
	if want := []uint64{9, 6, 7, 0, 9, 9}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTotalsNeverFall(t *testing.T) {
	fab, pp := sim.Open(t, sim.XDR())
	host, s := fab.Node("host2"), health.NewSweeper(pp)
	id := health.PortID{Node: host.GUID(), Number: 1}
	var totals health.Totals
	var want uint64
	for name, disturb := range map[string]func(){
		"nothing":       func() {},
		"a reset":       func() { host.Port(4).SetCounter(perf.RcvPackets, 0) },
		"a hole":        func() { fab.Inject(sim.Rule{Node: host, Class: mad.ClassPerf, Drop: true, Limit: mad.DefaultAttempts}) },
		"plane 1 down":  func() { host.Port(1).Cut(); fab.Reroute() },
		"a new LID":     func() { host.Port(4).SetLID(900); fab.Reroute() },
		"being powered": func() { host.Kill() },
	} {
		for _, step := range []func(){disturb, func() { host.Revive(); fab.Reroute(); host.Port(4).AddCounter(perf.RcvPackets, 10); want += 10 }} {
			step()
			r, _ := s.Sweep(t.Context(), scan(t, pp), nil)
			totals.Add(r)
			if got := maps.Collect(totals.All())[id]; got.Get(perf.RcvPackets).Count != want {
				t.Fatalf("after %s: %v, want %d", name, got.Get(perf.RcvPackets), want)
			}
		}
	}
	totals.Forget(time.Now().Add(-time.Hour))
	_, kept := totals.Get(id)
	totals.Forget(time.Now().Add(time.Hour))
	if _, ok := totals.Get(id); ok || !kept {
		t.Errorf("kept while recent: %v; kept when old: %v", kept, ok)
	}
}

func TestSweepWithoutAnSMIDevice(t *testing.T) {
	fab, _ := sim.Open(t, sim.XDR())
	fab.Node("host1").RemoveSMI()
	fab.Node("host3").Port(2).SetCounter(perf.SymbolErrors, 7)
	pp := fab.Node("host1").Open(t, nil)
	f, err := discover.FromSA(t.Context(), sa.New(pp, nil))
	if err != nil {
		t.Fatal(err)
	}
	found := append(health.Inspect(f), mustSweep(t, health.NewSweeper(pp), f, nil).Findings(health.Thresholds{})...)
	if diff := cmp.Diff([]string{"counter-over-threshold: host3: SymbolErrorCounter is 7, above 0"}, describe(found)); diff != "" {
		t.Error(diff)
	}
}

func TestSweepsShareASweeper(t *testing.T) {
	_, pp := sim.Open(t, sim.NDR())
	f, s := scan(t, pp), health.NewSweeper(pp)
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			opts, want := &health.SweepOptions{}, 28
			if i%2 == 0 {
				opts.Nodes, want = (*discover.Node).IsHost, 4
			}
			if r, err := s.Sweep(t.Context(), f, opts); err != nil || readings(r) != want {
				t.Errorf("%d readings, want %d: %v", readings(r), want, err)
			}
		})
	}
	wg.Wait()
}

func TestSweepUsesServiceLevels(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	f, host := scan(t, pp), fab.Node("host3")
	fab.Inject(sim.Rule{Class: mad.ClassSA, Edit: func(m mad.Message) {
		for record := range slices.Chunk(m.Data(), 64) {
			if len(record) == 64 && umad.LID(record[41]) == 4 {
				record[53] |= 5
			}
		}
	}})
	levels, err := health.ServiceLevels(t.Context(), pp)
	if diff := cmp.Diff(map[umad.LID]uint8{host.LID(): 5}, levels); err != nil || diff != "" {
		t.Errorf("error %v\n%s", err, diff)
	}
	used := make(chan uint8, 1)
	host.Handle(mad.ClassPerf, mad.HandlerFunc(func(_ context.Context, q *mad.Query) (mad.Attribute, error) {
		used <- q.From.SL
		return nil, mad.StatusUnsupportedAttribute
	}))
	_, err = health.NewSweeper(pp).Sweep(t.Context(), f, &health.SweepOptions{SLs: levels})
	if sl := <-used; sl != 5 || len(holes(t, err)) != 1 {
		t.Errorf("asked on level %d: %v", sl, err)
	}
}

// bigTree has 40 hosts a leaf and 400 a pod.
func bigTree(hosts int) sim.FatTree {
	return sim.FatTree{Pods: hosts / 400, Leaves: 10, Spines: 4, Cores: 16, HostsPerLeaf: 40}
}

func BenchmarkSweep(b *testing.B) {
	for _, hosts := range []int{4000, 40000} {
		b.Run(fmt.Sprint(hosts, "hosts"), func(b *testing.B) {
			fab, pp := sim.Open(b, bigTree(hosts))
			f, s, ports := fab.Topology(), health.NewSweeper(pp), 0
			sweep := func() {
				r, err := s.Sweep(b.Context(), f, nil)
				if err != nil {
					b.Fatal(err)
				}
				ports = readings(r)
			}
			sweep()
			fab.ResetCounts()
			b.ReportAllocs()
			for b.Loop() {
				sweep()
			}
			b.ReportMetric(float64(ports), "ports")
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*ports), "ns/port")
			b.ReportMetric(float64(fab.Counts().MADs)/float64(b.N*ports), "MADs/port")
		})
	}
}
