package ib_test

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/smp"
)

// onFakeClock runs a test on a fabric in which timeouts take their time.
func onFakeClock(t *testing.T, tree sim.FatTree, test func(*testing.T, *sim.Fabric, *mad.PortPair)) {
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

// The kernel drops a reply between one attempt's timeout and the next attempt. On the
// fake clock a delay of exactly the timeout would meet that instant every time.
func TestAnyReplyWithinFourSecondsIsTaken(t *testing.T) {
	for _, delay := range []time.Duration{600, 999, 1001, 2100, 3990} {
		delay *= time.Millisecond
		onFakeClock(t, sim.NDR(), func(t *testing.T, fab *sim.Fabric, pp *mad.PortPair) {
			fab.Inject(sim.Rule{Delay: delay})
			ctx, c, leaf := t.Context(), smp.New(pp), mad.ToLID(fab.Node("leaf1").LID())
			_, smpErr := c.NodeInfo(ctx, leaf)
			_, gmpErr := perf.New(pp).Counters(ctx, leaf, 1)
			_, getErr := sa.Get(ctx, sa.New(pp, nil), func(r *sa.NodeRecord) { r.LID = 2 })
			_, tableErr := sa.Table[sa.NodeRecord](ctx, sa.New(pp, nil))
			fab.ResetCounts()
			setErr := c.Set(ctx, leaf, new(mad.LinearForwardingTable), 9)
			if err := errors.Join(smpErr, gmpErr, getErr, tableErr, setErr); err != nil || fab.Counts().Sets != 1 {
				t.Errorf("after %v, with %d Sets: %v", delay, fab.Counts().Sets, err)
			}
		})
	}
}

func TestSlowSwitchIsScannedWhole(t *testing.T) {
	onFakeClock(t, sim.NDR(), func(t *testing.T, fab *sim.Fabric, pp *mad.PortPair) {
		fab.Inject(sim.Rule{Node: fab.Node("leaf1"), Delay: 2100 * time.Millisecond})
		if f, err := discover.Scan(t.Context(), smp.New(pp), nil); err != nil || f.Len() != 8 {
			t.Errorf("%d nodes: %v", f.Len(), err)
		}
	})
}

func TestHungLeavesTimeOutSideBySide(t *testing.T) {
	for hung, limit := range map[int]time.Duration{1: 10 * time.Second, 16: 15 * time.Second} {
		onFakeClock(t, sim.FatTree{Leaves: 64, Spines: 32, HostsPerLeaf: 32}, func(t *testing.T, fab *sim.Fabric, pp *mad.PortPair) {
			for i := range hung {
				fab.Node(fmt.Sprint("leaf", 1+4*i)).Hang()
			}
			fab.Inject(sim.Rule{Delay: 100 * time.Microsecond})
			start := time.Now()
			f, err := discover.Scan(t.Context(), smp.New(pp), nil)
			took := time.Since(start)
			t.Logf("%d hung leaves: %v", hung, took)
			if !errors.Is(err, discover.ErrPeerSilent) || f.Len() != 32+(64-hung)*33 || took > limit {
				t.Errorf("%d hung leaves: %d nodes in %v", hung, f.Len(), took)
			}
		})
	}
}

func TestBulkWorkKeepsTheWindowFull(t *testing.T) {
	const roundTrip = time.Millisecond
	for name, tree := range map[string]sim.FatTree{
		"classic":     {Leaves: 64, Spines: 32, HostsPerLeaf: 32},
		"four planes": {Leaves: 16, Spines: 8, HostsPerLeaf: 32, Planes: 4},
	} {
		onFakeClock(t, tree, func(t *testing.T, fab *sim.Fabric, pp *mad.PortPair) {
			fab.Inject(sim.Rule{Delay: roundTrip})
			measure := func(work string, window int, do func() error) {
				fab.ResetCounts()
				start := time.Now()
				if err := do(); err != nil {
					t.Fatal(err)
				}
				took, least := float64(time.Since(start)/roundTrip), float64(fab.Counts().MADs)/float64(window)
				t.Logf("%s, %s: %.0f round trips, %.3f of a full window's", name, work, took, took/least)
				if took > 1.1*least {
					t.Errorf("%s, %s: %.0f round trips, where a full window takes %.0f", name, work, took, least)
				}
			}
			c := smp.New(pp)
			var f *discover.Fabric
			measure("scan", mad.DefaultSMPWindow, func() (err error) {
				f, err = discover.Scan(t.Context(), c, nil)
				return err
			})
			measure("sweep", mad.DefaultGMPWindow, func() error {
				_, err := health.NewSweeper(pp).Sweep(t.Context(), f, nil)
				return err
			})
			var switches []smp.Switch
			for n := range f.Switches() {
				sw, _ := n.Switch()
				switches = append(switches, sw)
			}
			measure("tables", mad.DefaultSMPWindow, func() error {
				_, err := c.LFTs(t.Context(), switches, smp.LIDRange{})
				return err
			})
		})
	}
}

// A host's planes are four routes to one node.
func TestTwoSMPsToOneNodeByWhateverRoute(t *testing.T) {
	onFakeClock(t, sim.XDR(), func(t *testing.T, fab *sim.Fabric, pp *mad.PortPair) {
		const roundTrip = time.Millisecond
		arrivals := map[time.Time]int{}
		fab.Inject(sim.Rule{Delay: roundTrip})
		fab.Inject(sim.Rule{Node: fab.Node("host3"), Drop: true, Match: func(m mad.Message) bool {
			if m.Header().AttrID != new(mad.NodeInfo).Spec().ID { // a probe does not know whom it asks
				arrivals[time.Now()]++
			}
			return false
		}})
		if _, err := discover.Scan(t.Context(), smp.New(pp), nil); err != nil || len(arrivals) == 0 {
			t.Fatalf("%d arrivals: %v", len(arrivals), err)
		}
		for _, n := range arrivals {
			if n > mad.DefaultNodeWindow {
				t.Errorf("%d SMPs at once", n)
			}
		}
	})
}
