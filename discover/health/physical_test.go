package health_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/internal/regmad"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/mad/mlx/reg"
	"github.com/go-infiniband/ib/smp"
)

func places(holes []discover.Hole) (lines []string) {
	for _, h := range holes {
		lines = append(lines, short(h.Node)+": "+h.What)
	}
	return lines
}

func serials(r *health.LinkResult) map[string]string {
	found := map[string]string{}
	for _, reading := range r.Readings {
		found[fmt.Sprintf("%s:%d", short(reading.Node), reading.Link.Number)] = reading.Link.Serial()
	}
	return found
}

// inRealTime opens a fabric in which timeouts take their time, on a fake clock.
func inRealTime(t *testing.T, tree sim.FatTree, test func(*testing.T, *sim.Fabric, *mad.PortPair)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		fab, err := sim.New(tree, &sim.Options{RealTime: true})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(fab.Close)
		test(t, fab, fab.Origin().Open(t, nil))
	})
}

// The counts include the queries of capabilities and the confirmations.
func TestLinksCostFewMADsAndFillTheWindow(t *testing.T) {
	const roundTrip = time.Millisecond
	for _, tree := range []sim.FatTree{{Leaves: 32, Spines: 16, HostsPerLeaf: 16}, {Leaves: 12, Spines: 6, HostsPerLeaf: 16, Planes: 4}} {
		inRealTime(t, tree, func(t *testing.T, fab *sim.Fabric, pp *mad.PortPair) {
			seen := 0
			remove := fab.Inject(sim.Rule{Match: func(m mad.Message) bool {
				if id := m.Header().AttrID; id == regmad.AttrBlock || id == regmad.AttrTLV {
					seen++
				}
				return false
			}})
			f, s := scan(t, pp), health.NewSweeper(pp)
			remove()
			if seen > 0 {
				t.Errorf("a scan read %d registers", seen)
			}
			fab.Inject(sim.Rule{Delay: roundTrip})
			for _, limit := range []float64{12, 8} {
				fab.ResetCounts()
				start := time.Now()
				r, err := s.Links(t.Context(), f, nil)
				counts := fab.Counts()
				each := float64(counts.MADs) / float64(len(r.Readings))
				fill := float64(time.Since(start)/roundTrip) / (float64(counts.GMPs) / mad.DefaultGMPWindow)
				t.Logf("%d planes: %.2f MADs a port, %.3f of a full window's round trips, %+v", tree.Planes, each, fill, counts)
				if err != nil || len(r.Unchecked) > 0 || each > limit || counts.Sets+counts.LIDRoutedSMPs > 0 || fill > 1.1 {
					t.Errorf("%v, %v", err, r.Unchecked)
				}
			}
		})
	}
}

func TestChangedCableDoesNotKeepItsSerial(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	f, s := scan(t, pp), health.NewSweeper(pp)
	first, _ := s.Links(t.Context(), f, nil)
	want := serials(first)
	sim.EditRegister(fab.Node("leaf1").Port(5), func(r *reg.PDDRModule) { r.Serial = [16]byte{'N', 'E', 'W'} })
	want["leaf1:5"] = "NEW"
	for range 2 {
		r, err := s.Links(t.Context(), f, nil)
		if diff := cmp.Diff(want, serials(r)); diff != "" || err != nil {
			t.Errorf("%v (-want +got):\n%s", err, diff)
		}
	}
}

func TestPhysicalSweepsConfirmWhoAnswers(t *testing.T) {
	for _, c := range []struct{ warm, splitCable bool }{{false, false}, {true, false}, {true, true}} {
		fab, pp := sim.Open(t, sim.NDR())
		a, b := fab.Node("host2"), fab.Node("host3")
		for _, n := range []*sim.Node{a, b} {
			if c.splitCable {
				sim.EditRegister(n, func(r *reg.PDDRModule) { r.Serial = [16]byte{'Y'} })
				sim.EditRegister(n, func(r *reg.PPCNTPhysical) { r.CorrectedBlocks = 0 })
			}
		}
		f, s := scan(t, pp), health.NewSweeper(pp)
		if c.warm {
			_, _ = s.Links(t.Context(), f, nil)
		}
		lidA, lidB := a.LID(), b.LID()
		a.Port(1).SetLID(lidB)
		b.Port(1).SetLID(lidA)
		fab.Reroute()

		links, err := s.Links(t.Context(), f, nil)
		_, kept := serials(links)["host2:1"]
		if diff := cmp.Diff([]string{"host2: physical layer", "host3: physical layer"}, places(links.Holes)); diff != "" || kept || !errors.Is(err, mad.ErrWrongPort) {
			t.Errorf("%+v: %v\n%s", c, err, diff)
		}
		chassis, err := s.Chassis(t.Context(), f, nil)
		if diff := cmp.Diff([]string{"host2: chassis", "host3: chassis"}, places(chassis.Holes)); diff != "" || len(chassis.Readings) != 6 || !errors.Is(err, mad.ErrWrongPort) {
			t.Errorf("%+v: %v\n%s", c, err, diff)
		}
	}
}

func TestWhatIsPassedOverIsNoHole(t *testing.T) {
	fab, pp := sim.Open(t, sim.FatTree{Leaves: 1, HostsPerLeaf: 7})
	fab.Node("host1").SetFirmware(sim.Firmware{NoBlocks: true})
	fab.Node("host2").SetFirmware(sim.Firmware{Lacks: []reg.ID{new(reg.PPHCR).Spec().ID}})
	fab.Inject(sim.Rule{Node: fab.Node("host3"), Class: mlx.Class, Drop: true})
	sharp := fab.Node("host6")
	sharp.SetDescription("Aggregation Node")
	f := scan(t, pp)
	f.Node(fab.Node("host4").GUID()).Info.VendorID = 0x1175
	fab.Node("host5").Hang()
	fab.ResetCounts()

	r, err := health.NewSweeper(pp).Links(t.Context(), f, nil)
	want := []string{"host4: physical layer", "Aggregation Node: physical layer", "host1: physical layer", "host2: FEC histogram", "host3: physical layer"}
	if diff := cmp.Diff(want, places(r.Unchecked)); diff != "" || !errors.Is(r.Unchecked[4], mlx.ErrUnanswered) {
		t.Errorf("%v (-want +got):\n%s", r.Unchecked, diff)
	}
	if diff := cmp.Diff([]string{"host5: physical layer"}, places(r.Holes)); diff != "" || !errors.Is(err, mad.ErrPartial) || !errors.Is(err, mad.ErrTimeout) {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
	if n := fab.Node("host4").Counts().MADs + sharp.Counts().MADs; n > 0 || len(r.Readings) != 6+2 {
		t.Errorf("%d readings, and %d MADs to nodes that are passed over", len(r.Readings), n)
	}
}

func TestSilentNodesAreWaitedForSideBySide(t *testing.T) {
	inRealTime(t, sim.FatTree{Leaves: 16, Spines: 8, HostsPerLeaf: 32}, func(t *testing.T, fab *sim.Fabric, pp *mad.PortPair) {
		f, start := scan(t, pp), time.Now()
		fab.Inject(sim.Rule{Class: mlx.Class, Drop: true})
		r, err := health.NewSweeper(pp).Links(t.Context(), f, nil)
		t.Logf("%d nodes in %v", f.Len(), time.Since(start))
		if took := time.Since(start); err != nil || len(r.Unchecked) < f.Len()-1 || took > 10*time.Second {
			t.Errorf("%d of %d nodes in %v: %v", len(r.Unchecked), f.Len(), took, err)
		}
	})
}

func TestCancelledSweepOfLinksKeepsNothingUnconfirmed(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	f := scan(t, pp)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	fab.Inject(sim.Rule{Attr: regmad.AttrBlock, Match: func(mad.Message) bool {
		cancel()
		return false
	}})
	r, err := health.NewSweeper(pp).Links(ctx, f, nil)
	if !errors.Is(err, context.Canceled) || len(r.Readings) > 0 || len(r.Unchecked) > 0 {
		t.Errorf("%d readings, %v, %v", len(r.Readings), r.Unchecked, err)
	}
}

func TestEndsPairADownPlane(t *testing.T) {
	fab, pp := sim.Open(t, sim.XDR())
	fab.Node("host3").Port(2).Cut()
	fab.Reroute()
	r, err := health.NewSweeper(pp).Links(t.Context(), scan(t, pp), nil)
	var down []string
	up := 0
	for a, b := range r.Ends() {
		if b != nil && a.Link.IsUp() {
			up++
		} else if b != nil {
			down = append(down, fmt.Sprintf("%s:%d %s:%d", short(a.Node), a.Link.Number, short(b.Node), b.Link.Number))
		}
	}
	if diff := cmp.Diff([]string{"leaf1/U2:2 host3:2"}, down); diff != "" || err != nil || up != 47 {
		t.Errorf("%d up, %v:\n%s", up, err, diff)
	}
}

func TestChassisWithoutLIDs(t *testing.T) {
	fab, pp := sim.Open(t, sim.XDR())
	fab.StopSM()
	for n := range fab.Nodes() {
		if n.Planarized() {
			n.Port(1).SetLID(0)
		} else {
			n.Port(0).SetLID(0)
		}
	}
	r, err := health.NewSweeper(pp).Chassis(t.Context(), scan(t, pp), nil)
	if err != nil || len(r.Readings) != 20 || len(r.Unchecked) != 20 || fab.Counts().GMPs > 0 {
		t.Fatalf("%d readings, %v, %+v: %v", len(r.Readings), r.Unchecked, fab.Counts(), err)
	}
	for _, reading := range r.Readings {
		if c := reading.Chassis; c.Firmware.Major != 1 || len(c.Sensors) == 0 {
			t.Errorf("%v: %+v", reading.Node, c)
		}
	}
}

func TestCheckSaysWhereTablesShowOnePathOfSeveral(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	fab.Node("leaf1").SetFirmware(sim.Firmware{AdaptiveRouting: true})
	fab.Inject(sim.Rule{Node: fab.Node("spine0"), Attr: new(mlx.SMPCapabilities).Spec().ID, Drop: true})
	e := health.Gather(t.Context(), smp.New(pp), scan(t, pp), &health.CheckOptions{SkipCounters: true})
	report := e.Judge(nil)
	found, notes, err := report.Findings, e.Coverage[health.TopicRoutes].Unchecked, report.Err()
	if len(found) > 0 || err != nil || len(notes) != 2 || !errors.Is(notes[0], health.ErrMultipath) || !errors.Is(notes[1], mlx.ErrUnanswered) {
		t.Errorf("%v, %v, %v", found, err, notes)
	}
}

func BenchmarkLinks(b *testing.B) {
	for _, tree := range []sim.FatTree{
		{Pods: 4, Leaves: 32, Spines: 32, Cores: 128, HostsPerLeaf: 32},
		{Pods: 40, Leaves: 32, Spines: 32, Cores: 1024, HostsPerLeaf: 32},
	} {
		b.Run(fmt.Sprint(tree.Pods*tree.Leaves*tree.HostsPerLeaf, "hosts"), func(b *testing.B) {
			fab, pp := sim.Open(b, tree)
			f := scan(b, pp)
			fab.ResetCounts()
			var r *health.LinkResult
			before := heapInUse()
			for b.Loop() {
				var err error
				r, err = health.NewSweeper(pp).Links(b.Context(), f, nil)
				if err != nil {
					b.Fatal(err)
				}
			}
			held, ports := heapInUse()-before, float64(len(r.Readings))
			runtime.KeepAlive(r)
			runtime.KeepAlive(f)
			b.ReportMetric(ports, "ports")
			b.ReportMetric(float64(fab.Counts().MADs)/float64(b.N)/ports, "MADs/port")
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N)/ports, "µs/port")
			b.ReportMetric(held/ports, "heldB/port")
		})
	}
}

func heapInUse() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
