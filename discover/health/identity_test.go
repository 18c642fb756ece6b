package health_test

import (
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/smp"
)

func swapLIDs(fab *sim.Fabric, a, b *sim.Node) {
	lidA, lidB := a.LID(), b.LID()
	a.Port(1).SetLID(lidB)
	b.Port(1).SetLID(lidA)
	fab.Reroute()
}

func total(totals *health.Totals, n *sim.Node, c perf.Counter) uint64 {
	counters, _ := totals.Get(health.PortID{Node: n.GUID(), Number: 1})
	return counters.Get(c).Count
}

func TestSwappedLIDsDoNotSpoilTotals(t *testing.T) {
	for name, topology := range map[string]sim.FatTree{"ndr": sim.NDR(), "xdr": sim.XDR()} {
		for _, sweepsBefore := range []int{0, 1} {
			synctest.Test(t, func(t *testing.T) {
				fab, pp := sim.Open(t, topology)
				idle, busy := fab.Node("host2"), fab.Node("host3")
				busy.Port(1).SetCounter(perf.RcvBytes, 4000)
				f, s := scan(t, pp), health.NewSweeper(pp)
				var totals health.Totals
				for range sweepsBefore {
					totals.Add(mustSweep(t, s, f, nil))
				}
				time.Sleep(time.Second) // long enough for the idle host to have received as much
				swapLIDs(fab, idle, busy)
				for range 2 {
					r, err := s.Sweep(t.Context(), f, nil)
					totals.Add(r)
					if diff := cmp.Diff([]string{"host2:1", "host3:1"}, holes(t, err)); diff != "" || !errors.Is(err, mad.ErrWrongPort) {
						t.Errorf("%s after %d sweeps: %v", name, sweepsBefore, err)
					}
				}
				totals.Add(mustSweep(t, s, scan(t, pp), nil))
				if a, b := total(&totals, idle, perf.RcvBytes), total(&totals, busy, perf.RcvBytes); a != 0 || b != 4000 {
					t.Errorf("%s after %d sweeps: totals of %d and %d bytes", name, sweepsBefore, a, b)
				}
			})
		}
	}
}

func TestTakenOverLIDIsNoticedByTheSilenceOfTheOld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fab, pp := sim.Open(t, sim.NDR())
		victim, thief := fab.Node("host2"), fab.Node("host3")
		thief.Port(1).SetCounter(perf.RcvBytes, 4000)
		f, s := scan(t, pp), health.NewSweeper(pp)
		mustSweep(t, s, f, nil)
		time.Sleep(time.Second)
		thief.Port(1).SetLID(victim.LID())
		victim.Port(1).SetLID(900)
		fab.Reroute()
		_, err := s.Sweep(t.Context(), f, nil)
		if diff := cmp.Diff([]string{"host2:1", "host3:1"}, holes(t, err)); diff != "" {
			t.Errorf("%v\n%s", err, diff)
		}
	})
}

func TestSwapWithoutASignIsFoundWithinMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fab, pp := sim.Open(t, sim.NDR())
		f, s := scan(t, pp), health.NewSweeper(pp)
		mustSweep(t, s, f, nil)
		swapLIDs(fab, fab.Node("host2"), fab.Node("host3"))
		var err error
		for minute := 0; minute < 6 && err == nil; minute++ {
			time.Sleep(time.Minute)
			_, err = s.Sweep(t.Context(), f, nil)
		}
		if !errors.Is(err, mad.ErrWrongPort) {
			t.Errorf("got %v", err)
		}
	})
}

func TestOnlyAFreshScanVouchesForCleanPorts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fab, pp := sim.Open(t, sim.NDR())
		scanned, saved := scan(t, pp), fab.Topology()
		swapLIDs(fab, fab.Node("host2"), fab.Node("host3"))
		time.Sleep(time.Hour)
		for name, f := range map[string]*discover.Fabric{"an old scan": scanned, "another source": saved} {
			if _, err := health.NewSweeper(pp).Sweep(t.Context(), f, nil); len(holes(t, err)) != 2 {
				t.Errorf("%s gave %v", name, err)
			}
		}
	})
}

func TestOrdinaryTrafficNeedsNoConfirmation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fab, pp := sim.Open(t, sim.XDR())
		f, s, port := scan(t, pp), health.NewSweeper(pp), fab.Node("host2").Port(1)
		mustSweep(t, s, f, nil)
		for bytes, confirmed := range map[uint64]bool{90e9: false, 110e9: true} { // 800 Gb/s carry 100 GB a second
			time.Sleep(time.Second)
			port.AddCounter(perf.RcvBytes, bytes)
			fab.ResetCounts()
			mustSweep(t, s, f, nil)
			if smps := fab.Counts().DirectSMPs; (smps > 0) != confirmed {
				t.Errorf("%d SMPs after %d bytes", smps, bytes)
			}
		}
	})
}

func TestTotalsCountAcrossOwnResets(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	f, s, host := scan(t, pp), health.NewSweeper(pp), fab.Node("host2")
	for name, round := range map[string]func() *health.Result{
		"the option": func() *health.Result { return mustSweep(t, s, f, &health.SweepOptions{Reset: perf.ErrorCounters}) },
		"the method": func() *health.Result {
			r := mustSweep(t, s, f, nil)
			if err := s.Reset(t.Context(), r, func(*health.NodeReadings, *health.Reading) perf.Set { return perf.ErrorCounters }); err != nil {
				t.Fatal(err)
			}
			return r
		},
	} {
		var totals health.Totals
		for range 5 {
			host.Port(1).AddCounter(perf.SymbolErrors, 100)
			totals.Add(round())
		}
		if got := total(&totals, host, perf.SymbolErrors); got != 500 {
			t.Errorf("with %s, the total is %d", name, got)
		}
	}
}

func TestResetAfterASwapReachesNoOne(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	a, b, s := fab.Node("host2"), fab.Node("host3"), health.NewSweeper(pp)
	b.Port(1).SetCounter(perf.SymbolErrors, 7)
	r := mustSweep(t, s, scan(t, pp), &health.SweepOptions{Nodes: func(n *discover.Node) bool { return n.GUID == a.GUID() }})
	swapLIDs(fab, a, b)
	err := s.Reset(t.Context(), r, func(*health.NodeReadings, *health.Reading) perf.Set { return perf.AllCounters })
	if !errors.Is(err, mad.ErrWrongPort) || fab.Counts().Sets != 0 {
		t.Errorf("%d Sets: %v", fab.Counts().Sets, err)
	}
}

func TestCounterBelowZeroIsAHole(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	fab.Node("host2").Port(1).SetCounter(perf.RcvErrors, math.MaxUint64-39)
	r, err := health.NewSweeper(pp).Sweep(t.Context(), scan(t, pp), nil)
	if found := r.Findings(health.Thresholds{}); !errors.Is(err, health.ErrInvalidCount) || len(r.Holes) != 1 || found != nil {
		t.Errorf("%v: %v", describe(found), err)
	}
}

func TestPlanarizedReadingHasTheWholeRate(t *testing.T) {
	fab, pp := sim.Open(t, sim.XDR())
	fab.Node("host2").Port(1).Cut()
	fab.Reroute()
	r := mustSweep(t, health.NewSweeper(pp), scan(t, pp), nil)
	for name, want := range map[string]float64{"host1": 800, "host2": 600} {
		reading := nodeNamed(t, r, name).Ports[0]
		text, err := json.Marshal(reading)
		if reading.DataGbps != want || err != nil || strings.Contains(string(text), "1xXDR") || !strings.Contains(string(text), name) {
			t.Errorf("%s: %v Gb/s, %s, %v", name, reading.DataGbps, text, err)
		}
	}
}

func TestCheckDoesNotTrustStoredRoutes(t *testing.T) {
	for name, stale := range map[string]func(*sim.Fabric) *mad.PortPair{
		"from another host": func(fab *sim.Fabric) *mad.PortPair { return fab.Node("host3").Open(t, nil) },
		"after a cable swap": func(fab *sim.Fabric) *mad.PortPair {
			leaf := fab.Node("leaf0")
			a, b := leaf.Port(3), leaf.Port(5)
			peerA, peerB := a.Peer(), b.Peer()
			a.Connect(peerB)
			b.Connect(peerA)
			fab.Reroute()
			return fab.Origin().Open(t, nil)
		},
	} {
		fab, pp := sim.Open(t, sim.NDR())
		f := scan(t, pp)
		c := smp.New(stale(fab))
		var switches []smp.Switch
		for n := range f.Switches() {
			sw, _ := n.Switch()
			switches = append(switches, sw)
		}
		tables, err := c.LFTs(t.Context(), switches, smp.LIDRange{})
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
		for i, table := range tables {
			node := fab.Node(switches[i].GUID.String())
			for lid := range table.Top() + 1 {
				if table.Ports[lid] != node.Route(lid) {
					t.Errorf("%s: %v sends LID %v to port %d, not %d", name, node, lid, node.Route(lid), table.Ports[lid])
				}
			}
		}
		found, err := check(t.Context(), c, f, &health.CheckOptions{SkipCounters: true, SkipPhysical: true})
		if len(found) > 0 || errors.Is(err, discover.ErrChanged) != (name == "after a cable swap") {
			t.Errorf("%s: %q, %v", name, describe(found), err)
		}
	}
}

func TestSwapWithANodeThatIsNotSweptIsNoticed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fab, pp := sim.Open(t, sim.NDR())
		idle, busy := fab.Node("host2"), fab.Node("host3")
		busy.Port(1).SetCounter(perf.RcvBytes, 4000)
		f, s := scan(t, pp), health.NewSweeper(pp)
		opts := &health.SweepOptions{Nodes: func(n *discover.Node) bool { return n.GUID == idle.GUID() }}
		mustSweep(t, s, f, opts)
		time.Sleep(time.Minute)
		swapLIDs(fab, idle, busy)
		if r, err := s.Sweep(t.Context(), f, opts); !errors.Is(err, mad.ErrWrongPort) || len(r.Nodes) != 0 {
			t.Errorf("%d nodes were read: %v", len(r.Nodes), err)
		}
	})
}

func TestTotalOfAnotherSwitchIsNotKept(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	named, other := fab.Node("leaf1"), fab.Node("spine0")
	other.Port(1).SetCounter(perf.SymbolErrors, 9)
	f, lid := scan(t, pp), named.LID()
	named.Port(0).SetLID(other.LID())
	other.Port(0).SetLID(lid)
	fab.Reroute()
	const portSelect = 1
	fab.Inject(sim.Rule{Node: other, Class: mad.ClassPerf, Drop: true, Match: func(m mad.Message) bool {
		return m.Header().AttrID != new(mad.ClassPortInfo).Spec().ID && m.Data()[portSelect] != perf.AllPorts
	}})
	thresholds := health.Thresholds{Limits: map[perf.Counter]uint64{perf.SymbolErrors: 0}}
	r, err := health.NewSweeper(pp).Sweep(t.Context(), f, &health.SweepOptions{
		Screen: &thresholds, Nodes: func(n *discover.Node) bool { return n.GUID == named.GUID() },
	})
	if !errors.Is(err, mad.ErrPartial) || len(r.Nodes) != 0 {
		t.Errorf("%d nodes were read: %v", len(r.Nodes), err)
	}
}
