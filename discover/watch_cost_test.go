package discover_test

import (
	"fmt"
	"iter"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad/trap"
	"github.com/go-infiniband/ib/smp"
)

// The goals, in MADs. A check also asks each local plane for its state, which
// sends nothing to the fabric.
const pullGoal, checkGoal = 100, 3

// A meter counts the MADs of a watch's updates, one update at a time.
type meter struct {
	testing.TB
	fab    *sim.Fabric
	next   func() (discover.Update, error, bool)
	first  *discover.Fabric
	victim *sim.Node // the last host
}

func newMeter(tb testing.TB, tree sim.FatTree, interval time.Duration) *meter {
	m := &meter{TB: tb, fab: newSim(tb, tree)}
	opts := &discover.WatchOptions{Interval: interval, ScanInterval: never}
	opts.SA.RenewInterval = never
	var stop func()
	m.next, stop = iter.Pull2(discover.Watch(tb.Context(), hostOf(m.fab), opts))
	tb.Cleanup(stop)
	u, _ := m.update(func() {})
	m.first = u.Fabric
	hosts := slices.Collect(u.Fabric.Hosts())
	m.victim = m.fab.Node(hosts[len(hosts)-1].GUID.String())
	return m
}

func (m *meter) update(event func()) (u discover.Update, mads int) {
	m.fab.ResetCounts()
	event()
	u, err, _ := m.next()
	if err != nil || u.Err != nil || u.TrapErr != nil || u.Fabric.Err() != nil {
		m.Fatalf("%v, and %+v", err, u)
	}
	return u, m.fab.Counts().MADs
}

func (m *meter) pull() int {
	u, mads := m.update(func() { eachPort(m.victim, (*sim.Port).Cut) })
	if u.Fabric.Len() != m.first.Len()-1 || mads > pullGoal {
		m.Errorf("%d MADs for a pulled cable, with the changes %v", mads, u.Changes)
	}
	return mads
}

func (m *meter) plug() int {
	u, mads := m.update(func() { eachPort(m.victim, (*sim.Port).Restore) })
	if u.Fabric.Len() != m.first.Len() || mads > pullGoal {
		m.Errorf("%d MADs for a plugged cable, with the changes %v", mads, u.Changes)
	}
	return mads
}

func (m *meter) check() (perSwitch float64) {
	u, mads := m.update(func() {})
	perSwitch = float64(mads-len(u.Pair.Planes())) / float64(len(slices.Collect(m.first.Switches())))
	if u.Fabric != m.first || perSwitch > checkGoal {
		m.Errorf("%d MADs for a quiet check, with the changes %v", mads, u.Changes)
	}
	return perSwitch
}

func TestWatchMeetsItsGoals(t *testing.T) {
	for _, tree := range []sim.FatTree{
		{Leaves: 4, Spines: 2, HostsPerLeaf: 32, Pods: 2, Cores: 2, LeafPorts: 64, SpinePorts: 64},
		{Leaves: 2, Spines: 2, HostsPerLeaf: 130, Planes: 4, Ring: true, LeafPorts: 144, SpinePorts: 144},
	} {
		synctest.Test(t, func(t *testing.T) {
			m := newMeter(t, tree, time.Minute)
			t.Log(m.check(), m.pull(), m.plug())
			m.pull()
			// A trap that comes late is about the cable, and no reason to doubt the others.
			leaf := m.victim.Port(1).Peer().Node()
			u, mads := m.update(func() {
				if err := smp.New(m.fab.Origin().Open(t, nil)).SendTrap(t.Context(), &trap.LinkStateChange{LID: leaf.LID()}); err != nil {
					t.Fatal(err)
				}
			})
			if u.Periodic || mads > pullGoal {
				t.Errorf("%d MADs for a late trap, with %+v", mads, u)
			}
		})
	}
}

func BenchmarkWatch(b *testing.B) {
	for _, tree := range []sim.FatTree{
		{Leaves: 64, Spines: 32, HostsPerLeaf: 32},
		{Leaves: 32, Spines: 64, HostsPerLeaf: 64, Planes: 4, Ring: true, LeafPorts: 144, SpinePorts: 144},
		{Pods: 40, Leaves: 25, Spines: 20, Cores: 60, HostsPerLeaf: 40},
		{Pods: 40, Leaves: 25, Spines: 20, Cores: 60, HostsPerLeaf: 40, Planes: 4, Ring: true},
	} {
		name := fmt.Sprintf("hosts=%d/planes=%d", max(tree.Pods, 1)*tree.Leaves*tree.HostsPerLeaf, max(tree.Planes, 1))
		b.Run(name+"/check", func(b *testing.B) {
			m := newMeter(b, tree, time.Nanosecond)
			for b.Loop() {
				b.ReportMetric(m.check(), "MADs/switch")
			}
		})
		// Its time includes the 100 ms in which traps are gathered.
		b.Run(name+"/pull", func(b *testing.B) {
			m := newMeter(b, tree, never)
			for b.Loop() {
				b.ReportMetric(float64(m.pull()), "MADs/op")
				b.StopTimer()
				m.plug()
				time.Sleep(time.Second) // the watch rests
				b.StartTimer()
			}
		})
	}
}
