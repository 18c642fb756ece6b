package discover_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

const (
	attrStateTable mad.AttrID = 0x34

	never = 1000 * time.Hour
	// aCheck is long enough for one check at the default interval, with its timeouts.
	aCheck = discover.DefaultWatchInterval + 25*time.Second
)

// A watch runs discover.Watch beside a test, under synctest.
type watch struct {
	t    *testing.T
	stop func()

	mu      sync.Mutex
	last    discover.Update
	updates []discover.Update // not yet taken
}

func startWatch(t *testing.T, cfg *mad.Config, opts *discover.WatchOptions) *watch {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	w := &watch{t: t, stop: func() { cancel(); running.Wait() }}
	running.Go(func() {
		var before *discover.Fabric
		var held []portFacts
		for u, err := range discover.Watch(ctx, cfg, opts) {
			if err != nil || (u.Err == nil) == (u.Fabric == nil) {
				t.Errorf("an update has the errors %v and %v, and the fabric %v", err, u.Err, u.Fabric)
			}
			if u.Fabric != nil && u.Fabric != before {
				checkSound(t, u.Fabric)
				if before != nil && !slices.Equal(held, factsOf(before)) {
					t.Error("a fabric changed after it was yielded")
				}
				if before != nil && !slices.Equal(u.Changes, discover.Diff(before, u.Fabric)) {
					t.Errorf("%v are not the changes since the last fabric", u.Changes)
				}
				before, held = u.Fabric, factsOf(u.Fabric)
			}
			w.mu.Lock()
			w.last, w.updates = u, append(w.updates, u)
			w.mu.Unlock()
		}
	})
	t.Cleanup(w.stop)
	w.after(5 * time.Second)
	return w
}

// after lets time pass, and returns the updates since the last call.
func (w *watch) after(d time.Duration) []discover.Update {
	time.Sleep(d)
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	updates := w.updates
	w.updates = nil
	return updates
}

// at lets time pass, and returns the last update.
func (w *watch) at(d time.Duration) discover.Update {
	w.after(d)
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.last
}

// checkCurrent lets time pass, and compares the watched fabric with a fresh scan.
func (w *watch) checkCurrent(d time.Duration) discover.Update {
	w.t.Helper()
	u := w.at(d)
	if u.Err != nil {
		w.t.Fatal(u.Err)
	}
	fresh, err := discover.Scan(w.t.Context(), smp.New(u.Pair), nil)
	if fresh == nil {
		w.t.Fatal(err)
	}
	if want, got := factsOf(fresh), factsOf(u.Fabric); !slices.Equal(want, got) {
		w.t.Errorf("the fabric differs (-scanned +watched):\n%s", cmp.Diff(want, got))
	}
	if diff := cmp.Diff(holePlaces(fresh), holePlaces(u.Fabric)); diff != "" {
		w.t.Errorf("the holes differ (-scanned +watched):\n%s", diff)
	}
	return u
}

// portFacts is all that a fabric says of a port and its node, but for what depends
// on the route, and for PortStateChange, which a subnet manager sets back at will.
type portFacts struct {
	Description string
	Node        mad.NodeInfo
	Switch      mad.SwitchInfo
	ID, Peer    discover.PortID
	GUID        umad.GUID
	Plane       uint8
	Info        mad.PortInfo
}

func factsOf(f *discover.Fabric) (all []portFacts) {
	for p := range f.Ports() {
		x := portFacts{Description: p.Node.Description, Node: p.Node.Info, ID: p.ID(), GUID: p.GUID, Plane: p.Plane(), Info: p.Info}
		if p.Peer != nil {
			x.Peer = p.Peer.ID()
		}
		if p.Number == 0 {
			x.Switch = *p.Node.SwitchInfo
		}
		x.Node.LocalPortNum, x.Node.PortGUID, x.Info.LocalPortNum, x.Switch.PortStateChange = 0, 0, 0, false
		all = append(all, x)
	}
	return all
}

func holePlaces(f *discover.Fabric) (places []string) {
	for _, h := range f.Holes {
		places = append(places, fmt.Sprint(h.Node, h.Port, h.What, strings.Count(h.Err.Error(), discover.ErrPeerSilent.Error())))
	}
	return places
}

func changesOf(updates []discover.Update) (kinds discover.ChangeKind) {
	for _, u := range updates {
		for _, c := range u.Changes {
			kinds |= c.Kind
		}
	}
	return kinds
}

func newSim[T sim.Topology](t testing.TB, topology T) *sim.Fabric {
	t.Helper()
	fab, err := sim.New(topology, &sim.Options{RealTime: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(fab.Close)
	return fab
}

// watchTest runs a test on a classic and on a planarized fabric.
func watchTest(t *testing.T, test func(*testing.T, *sim.Fabric)) {
	planar := smallTree()
	planar.Planes, planar.Ring = 4, true
	for name, tree := range map[string]sim.FatTree{"classic": smallTree(), "planarized": planar} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, newSim(t, tree)) })
		})
	}
}

// hostOf hides the table of P_Keys, since reading it for each renewal of a
// subscription would take most of these tests' time.
func hostOf(fab *sim.Fabric) *mad.Config {
	host := fab.Host()
	sysfs := host.Sysfs
	host.Sysfs = openFunc(func(name string) (fs.File, error) {
		if strings.Contains(name, "/pkeys") {
			return nil, fs.ErrNotExist
		}
		return sysfs.Open(name)
	})
	return &mad.Config{Host: host}
}

// eachPort calls do with each external port of n, such as all the planes of a host.
func eachPort(n *sim.Node, do func(*sim.Port)) {
	for number := range n.Info().NumPorts {
		do(n.Port(number + 1))
	}
}

func loseTraps(fab *sim.Fabric, rate float64, seed uint64) (undo func()) {
	return fab.Inject(sim.Rule{Class: mad.ClassSA, Method: mad.MethodReport, Drop: true, Rate: rate, Seed: seed})
}

func TestWatchFollowsTraps(t *testing.T) {
	watchTest(t, func(t *testing.T, fab *sim.Fabric) {
		w := startWatch(t, hostOf(fab), &discover.WatchOptions{Interval: never})
		first := w.at(0)
		if !first.Periodic || first.TrapErr != nil || first.Changes != nil {
			t.Errorf("the first update is %+v", first)
		}
		host, other, spine := fab.Node("host5"), fab.Node("host2"), fab.Node("spine0")
		for _, step := range []struct {
			name string
			do   func()
			want discover.ChangeKind
		}{
			{"pull", func() { eachPort(host, (*sim.Port).Cut) }, discover.NodeRemoved | discover.LinkChanged | discover.StateChanged},
			{"plug", func() { eachPort(host, (*sim.Port).Restore) }, discover.NodeAdded | discover.LinkChanged | discover.StateChanged},
			{"rename", func() { host.SetDescription("renamed") }, discover.DescriptionChanged},
			{"rename a switch", func() { fab.Node("leaf1").SetDescription("renamed too") }, discover.DescriptionChanged},
			{"degrade", func() { spine.Port(1).Degrade(speed.Rate{Speed: speed.HDR}) }, discover.RateChanged},
			{"swap", func() {
				a, b := host.Port(1).Peer(), other.Port(1).Peer()
				host.Port(1).Connect(b)
				other.Port(1).Connect(a)
			}, discover.LinkChanged},
			{"kill the spine on every route", spine.Kill, discover.NodeRemoved | discover.LinkChanged | discover.StateChanged},
		} {
			fab.ResetCounts()
			step.do()
			if got := changesOf(w.after(time.Second / 5)); got != step.want {
				t.Errorf("%s: the changes are %v, want %v", step.name, got, step.want)
			}
			if counts := fab.Counts(); counts.Timeouts > 0 || counts.Sets > 0 {
				t.Errorf("%s: %+v", step.name, counts)
			}
			if u := w.checkCurrent(5 * time.Second); u.Periodic || !u.Fabric.Time.Equal(first.Fabric.Time) || !u.Fabric.Scanned() {
				t.Errorf("%s: a periodic update is %v, and the fabric is of %v", step.name, u.Periodic, u.Fabric.Time)
			}
		}
	})
}

func TestWatchNeedsNoTraps(t *testing.T) {
	for name, deafen := range map[string]func(*sim.Fabric, *discover.WatchOptions) error{
		"lost":   func(fab *sim.Fabric, _ *discover.WatchOptions) error { loseTraps(fab, 0, 0); return nil },
		"no SM":  func(fab *sim.Fabric, _ *discover.WatchOptions) error { fab.StopSM(); return mad.ErrNoSM },
		"option": func(_ *sim.Fabric, o *discover.WatchOptions) error { o.NoTraps = true; return nil },
		"no table": func(fab *sim.Fabric, o *discover.WatchOptions) error {
			o.NoTraps = true
			fab.Inject(sim.Rule{Attr: attrStateTable, Status: mad.StatusUnsupportedAttribute})
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			watchTest(t, func(t *testing.T, fab *sim.Fabric) {
				var opts discover.WatchOptions
				want := deafen(fab, &opts)
				w := startWatch(t, hostOf(fab), &opts)
				first := w.at(0)
				fab.Node("host5").Kill()
				if early := w.after(10 * time.Second); early != nil {
					t.Errorf("a trap has arrived: %v", early)
				}
				u := w.checkCurrent(discover.DefaultWatchInterval)
				if !errors.Is(u.TrapErr, want) || !u.Periodic || !u.Fabric.Time.Equal(first.Fabric.Time) {
					t.Errorf("got %+v, want a check and %v", u, want)
				}
				if quiet := w.at(discover.DefaultWatchInterval); quiet.Fabric != u.Fabric || quiet.Changes != nil || !quiet.Time.After(u.Time) {
					t.Errorf("a quiet check gives %+v", quiet)
				}
			})
		})
	}
}

func TestCheckOfAWatchConfirmsWhoAnswers(t *testing.T) {
	watchTest(t, func(t *testing.T, fab *sim.Fabric) {
		w := startWatch(t, hostOf(fab), &discover.WatchOptions{NoTraps: true})
		a, b := fab.Node("spine0").Port(1), fab.Node("spine1").Port(1)
		x, y := a.Peer(), b.Peer()
		a.Connect(y)
		b.Connect(x)
		w.checkCurrent(aCheck)
	})
}

// One trap that does not fit what is known makes up for others that were lost.
func TestWatchChecksAllSwitchesAfterAnOddTrap(t *testing.T) {
	for name, c := range map[string]struct{ unheard, heard func(*sim.Fabric) }{
		"behind a broken route": {
			func(fab *sim.Fabric) { fab.Node("spine0").Port(1).Cut() },
			func(fab *sim.Fabric) { fab.Node("host5").Kill() },
		},
		"next to a dead switch": {
			func(fab *sim.Fabric) { fab.Node("spine2").Kill() },
			func(fab *sim.Fabric) { fab.Node("host1").Kill() },
		},
		"from an unknown host": {
			func(fab *sim.Fabric) { fab.Node("host7").Revive(); fab.Reroute() },
			func(fab *sim.Fabric) { fab.Node("host7").SetDescription("new") },
		},
	} {
		t.Run(name, func(t *testing.T) {
			watchTest(t, func(t *testing.T, fab *sim.Fabric) {
				fab.Node("host7").Kill()
				w := startWatch(t, hostOf(fab), &discover.WatchOptions{Interval: never})
				hear := loseTraps(fab, 0, 0)
				c.unheard(fab)
				hear()
				c.heard(fab)
				w.checkCurrent(time.Minute)
			})
		})
	}
}

func TestWatchFindsASilentSwapByItsFullScan(t *testing.T) {
	watchTest(t, func(t *testing.T, fab *sim.Fabric) {
		w := startWatch(t, hostOf(fab), &discover.WatchOptions{NoTraps: true})
		a, b := fab.Node("host2").Port(1), fab.Node("host5").Port(1)
		x, y := a.Peer(), b.Peer()
		a.Connect(y)
		b.Connect(x)
		if got := changesOf(w.after(discover.DefaultScanInterval - aCheck)); got != 0 {
			t.Errorf("a check has seen %v", got)
		}
		if u := w.checkCurrent(2 * aCheck); time.Since(u.Fabric.Time) > 2*aCheck {
			t.Errorf("the fabric is of %v", u.Fabric.Time)
		}
	})
}

// No trap tells that the subnet manager has made a link between switches active.
func TestWatchSeesALinkBecomeActive(t *testing.T) {
	watchTest(t, func(t *testing.T, fab *sim.Fabric) {
		p := fab.Node("spine1").Port(2)
		p.Cut()
		w := startWatch(t, hostOf(fab), &discover.WatchOptions{Interval: never})
		p.Restore()
		p.SetState(umad.StateInit)
		w.checkCurrent(5 * time.Second)
		p.SetState(umad.StateActive)
		if got := changesOf(w.after(10 * time.Second)); got != discover.StateChanged {
			t.Errorf("the changes are %v", got)
		}
		fab.ResetCounts()
		if w.after(5 * time.Minute); fab.Counts().DirectSMPs > 0 {
			t.Errorf("the settled link still costs %+v", fab.Counts())
		}
	})
}

func TestWatchSeesForwardingTablesGrow(t *testing.T) {
	watchTest(t, func(t *testing.T, fab *sim.Fabric) {
		host := fab.Node("host7")
		host.Kill()
		w := startWatch(t, hostOf(fab), nil)
		host.Port(1).SetLID(0x200)
		host.Revive()
		fab.Reroute()
		if top := named(t, w.checkCurrent(aCheck).Fabric, fab, "spine1").SwitchInfo.LinearFDBTop; top != 0x200 {
			t.Errorf("the top is %v", top)
		}
	})
}

func TestWatchKeepsItsHoles(t *testing.T) {
	watchTest(t, func(t *testing.T, fab *sim.Fabric) {
		hung := fab.Node("host7")
		hung.Hang()
		w := startWatch(t, hostOf(fab), &discover.WatchOptions{Interval: time.Minute})
		w.after(20 * time.Second)
		fab.Node("host2").Kill()
		updates := w.after(time.Second / 5) // too short for a timeout
		if len(updates) != 1 || !errors.Is(updates[0].Fabric.Err(), discover.ErrPeerSilent) {
			t.Fatalf("the updates are %+v", updates)
		}
		w.checkCurrent(2 * time.Minute)
		hung.Revive()
		if u := w.checkCurrent(2 * time.Minute); u.Fabric.Err() != nil || time.Since(u.Fabric.Time) < 4*time.Minute {
			t.Errorf("the fabric is of %v, with %v", u.Fabric.Time, u.Fabric.Err())
		}
	})
}

func TestWatchTellsATwinFromANodeThatHasChanged(t *testing.T) {
	watchTest(t, func(t *testing.T, fab *sim.Fabric) {
		twin := fab.Node("host7")
		twin.Kill()
		w := startWatch(t, hostOf(fab), nil)
		twin.SetGUID(fab.Node("host2").GUID())
		twin.Revive()
		if u := w.at(aCheck); len(u.Fabric.Duplicates) == 0 {
			t.Errorf("no duplicate, and %v", u.Fabric.Err())
		}
		fab.Node("host2").Kill()
		w.checkCurrent(aCheck)

		// No check shows that host3 has given its GUID up, to an adapter of another model.
		loseTraps(fab, 0, 0)
		heir, guid := fab.Node("host2"), fab.Node("host3").GUID()
		fab.Node("host3").SetGUID(0x7000)
		heir.SetGUID(guid)
		fab.Inject(sim.Rule{Node: heir, Attr: attrNodeInfo, Edit: func(m mad.Message) {
			var info mad.NodeInfo
			info.Decode(m.Data())
			info.DeviceID++
			info.Encode(m.Data())
		}})
		heir.Revive()
		w.checkCurrent(aCheck)
	})
}

func TestWatchSurvivesItsSubnetManager(t *testing.T) {
	watchTest(t, func(t *testing.T, fab *sim.Fabric) {
		fab.MoveSM(fab.Node("host1"))
		w := startWatch(t, hostOf(fab), nil)
		fab.StopSM()
		if u := w.at(aCheck); !errors.Is(u.TrapErr, mad.ErrNoSM) {
			t.Errorf("without a subnet manager, TrapErr is %v", u.TrapErr)
		}
		for _, change := range []func(){
			func() { fab.Node("host6").Port(1).SetLID(0x77); fab.MoveSM(fab.Node("host3")) },
			func() { fab.Origin().Port(1).SetLID(0x99); fab.Reroute() },
		} {
			change()
			if u := w.checkCurrent(aCheck); u.TrapErr != nil {
				t.Error(u.TrapErr)
			}
			fab.Node("host5").SetDescription("host5 " + time.Now().String()) // which only a trap tells
			w.checkCurrent(3 * time.Second)
		}
	})
}

func TestWatchSeesItsSubnetManagerStopAndStart(t *testing.T) {
	for _, noTraps := range []bool{false, true} {
		watchTest(t, func(t *testing.T, fab *sim.Fabric) {
			fab.MoveSM(fab.Node("host5"))
			w := startWatch(t, hostOf(fab), &discover.WatchOptions{NoTraps: noTraps})
			fab.StopSM()
			w.checkCurrent(2 * aCheck)
			fab.MoveSM(fab.Node("host5"))
			w.checkCurrent(2 * aCheck)
		})
	}
}

func TestWatchComesBackOnTheSamePort(t *testing.T) {
	watchTest(t, func(t *testing.T, fab *sim.Fabric) {
		mine, other := fab.Node("host2"), fab.Node("host4")
		// The two adapters trade names, as they can when a driver is loaded again.
		var traded atomic.Bool
		hosts := map[bool]*umad.Host{false: fab.Host(mine, other), true: fab.Host(other, mine)}
		w := startWatch(t, &mad.Config{Host: &umad.Host{
			Sysfs: openFunc(func(name string) (fs.File, error) { return hosts[traded.Load()].Sysfs.Open(name) }),
			Open:  func(name string) (umad.Conn, error) { return hosts[traded.Load()].Open(name) },
		}}, nil)
		old := w.at(0).Pair

		mine.RemoveDevice()
		traded.Store(true)
		if u := w.at(time.Second); !errors.Is(u.Err, umad.ErrDeviceGone) || u.Pair != nil {
			t.Errorf("without the device: %+v", u)
		}
		fab.Node("host7").Kill()
		away := w.after(10 * time.Minute)
		if len(away) > 30 || slices.ContainsFunc(away, func(u discover.Update) bool { return u.Err == nil }) {
			t.Errorf("without the device: %+v", away)
		}
		mine.RestoreDevice()
		if got := changesOf(w.after(aCheck)); got&discover.NodeRemoved == 0 {
			t.Errorf("the changes of the time away are %v", got)
		}
		u := w.checkCurrent(0)
		if u.Fabric.Origin.Node.GUID != mine.GUID() || u.Pair.Pair().GSI.Device != "mlx5_1" || u.TrapErr != nil {
			t.Errorf("back on %v, by %v, with %v", u.Fabric.Origin, u.Pair.Pair().GSI, u.TrapErr)
		}
		if _, err := smp.New(old).NodeInfo(t.Context(), mad.ToPath(mad.Path{})); err == nil {
			t.Error("the old pair is still open")
		}

		mine.RemoveDevice()
		mine.RestoreDevice()
		if updates := w.after(time.Second); len(updates) != 1 || updates[0].Err != nil || updates[0].Pair == u.Pair {
			t.Errorf("a quick reset gives %+v", updates)
		}
	})
}

type openFunc func(name string) (fs.File, error)

func (open openFunc) Open(name string) (fs.File, error) { return open(name) }

func TestWatchKeepsItsPlane(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fab := newSim(t, planarTree(false))
		w := startWatch(t, &mad.Config{Host: fab.Host(), Device: "smi0", Port: 3}, nil)
		fab.Origin().RemoveDevice()
		fab.Origin().RestoreDevice()
		w.after(time.Second)
		fab.Node("host3").Kill()
		if u := w.checkCurrent(aCheck); !slices.Equal(u.Pair.Planes(), []uint8{3}) {
			t.Errorf("the planes are %v", u.Pair.Planes())
		}
	})
}

func TestWatchUsesTheSAUntilThereIsAnSMIDevice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fab := newSim(t, planarTree(true))
		fab.Origin().RemoveSMI()
		w := startWatch(t, hostOf(fab), nil)
		fab.Node("host3").Kill()
		if got := changesOf(w.after(time.Second)); got&discover.NodeRemoved == 0 {
			t.Errorf("the changes are %v", got)
		}
		pair := w.at(0).Pair
		if u := w.at(aCheck); u.Fabric.Scanned() || u.Pair != pair {
			t.Errorf("without an SMI device: %+v", u)
		}
		fab.Origin().RestoreDevice()
		if u := w.checkCurrent(aCheck); !u.Fabric.Scanned() || u.TrapErr != nil {
			t.Errorf("with an SMI device: %+v", u)
		}
		fab.Origin().RemoveSMI()
		if u := w.at(aCheck); u.Err != nil || u.Fabric.Scanned() {
			t.Errorf("without it again: %+v", u)
		}
	})
}

func TestWatchWithoutSMIOrLinkMissesItsDevice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fab := newSim(t, planarTree(true))
		fab.Origin().RemoveSMI()
		eachPort(fab.Origin(), (*sim.Port).Cut)
		w := startWatch(t, hostOf(fab), &discover.WatchOptions{NoTraps: true})
		if u := w.at(aCheck); u.Err != nil || !errors.Is(u.Fabric.Err(), discover.ErrLocalLinkDown) {
			t.Fatalf("without a link: %+v", u)
		}
		fab.Origin().RemoveDevice()
		if u := w.at(aCheck); !errors.Is(u.Err, umad.ErrDeviceGone) {
			t.Errorf("without the device: %+v", u)
		}
	})
}

func TestWatchThatCannotBegin(t *testing.T) {
	fab := newSim(t, smallTree())
	for want, seq := range map[string]func(func(discover.Update, error) bool){
		"mlx5_9":   discover.Watch(t.Context(), &mad.Config{Host: fab.Host(), Device: "mlx5_9"}, nil),
		"negative": discover.Watch(t.Context(), hostOf(fab), &discover.WatchOptions{Interval: -1}),
	} {
		var errs []error
		for _, err := range seq {
			errs = append(errs, err)
		}
		if len(errs) != 1 || !strings.Contains(fmt.Sprint(errs[0]), want) {
			t.Errorf("got %v, want one error about %s", errs, want)
		}
	}
}

func TestLeavingAWatchReleasesThePort(t *testing.T) {
	fab, c := openClient(t, smallTree())
	var pp *mad.PortPair
	for u := range discover.Watch(t.Context(), hostOf(fab), nil) {
		pp = u.Pair
		break
	}
	if _, err := smp.New(pp).NodeInfo(t.Context(), mad.ToPath(mad.Path{})); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("the pair gives %v", err)
	}
	if left, err := sa.Table[sa.InformInfoRecord](t.Context(), sa.New(c.PortPair(), nil)); len(left) > 0 || err != nil {
		t.Errorf("%d subscriptions are left, with %v", len(left), err)
	}
}

func TestStormOfTrapsCostsBoundedTraffic(t *testing.T) {
	watchTest(t, func(t *testing.T, fab *sim.Fabric) {
		w := startWatch(t, hostOf(fab), nil)
		fab.ResetCounts()
		const seconds, flaps = 20, 100
		for i := range seconds * flaps {
			fab.Node(fmt.Sprint("host", 1+i%7)).Port(1).Restore()
			time.Sleep(time.Second / flaps)
		}
		if updates, sent := len(w.after(0)), fab.Counts().DirectSMPs; updates > seconds || updates < seconds/2 || sent > 1000*seconds {
			t.Errorf("%d updates and %d SMPs in %d seconds", updates, sent, seconds)
		}
		w.checkCurrent(aCheck)
	})
}

func TestSlowConsumerGetsFewerUpdates(t *testing.T) {
	watchTest(t, func(t *testing.T, fab *sim.Fabric) {
		for u := range discover.Watch(t.Context(), hostOf(fab), nil) {
			if u.Changes != nil {
				checkEqual(t, fab.Topology(), u.Fabric)
				break
			}
			fab.ResetCounts()
			for i := range 500 {
				fab.Node("host1").SetDescription(fmt.Sprint("host1 ", i))
				time.Sleep(time.Second)
			}
			if sent := fab.Counts().DirectSMPs; sent > 0 {
				t.Errorf("%d SMPs while the consumer was busy", sent)
			}
		}
	})
}

// synctest fails the test if a goroutine is left at its end. Meanwhile, neither
// goroutines nor open files nor fabrics may pile up.
func TestDayOfWatchingLeaksNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fab := newSim(t, planarTree(true))
		host := hostOf(fab).Host
		var files, fabrics atomic.Int64
		open := host.Open
		host.Open = func(name string) (umad.Conn, error) {
			conn, err := open(name)
			if err != nil {
				return nil, err
			}
			files.Add(1)
			return countedConn{conn, sync.OnceFunc(func() { files.Add(-1) })}, nil
		}
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		var yielded atomic.Int64
		running.Go(func() {
			var last *discover.Fabric
			for u := range discover.Watch(ctx, &mad.Config{Host: host}, &discover.WatchOptions{SA: sa.Options{RenewInterval: time.Minute}}) {
				if u.Fabric != nil && u.Fabric != last {
					last = u.Fabric
					yielded.Add(1)
					fabrics.Add(1)
					onCollected(last.Origin, &fabrics)
				}
			}
		})
		type usage struct{ goroutines, files int64 }
		var first usage
		for hour := range 24 {
			for _, event := range []func(){
				fab.Node("host3").Kill, fab.Node("host3").Revive, fab.Node("spine0").Hang, fab.Node("spine0").Revive,
				fab.StopSM, func() { fab.MoveSM(fab.Node(fmt.Sprint("host", hour%3))) },
				fab.Origin().RemoveDevice, fab.Origin().RestoreDevice, fab.Origin().RemoveSMI, fab.Origin().RestoreDevice,
			} {
				event()
				time.Sleep(6 * time.Minute)
			}
			synctest.Wait()
			now := usage{int64(runtime.NumGoroutine()), files.Load()}
			if hour == 0 {
				first = now
			} else if now.files != first.files || now.goroutines > first.goroutines+2 {
				t.Fatalf("after %d hours %+v, and after one %+v", hour+1, now, first)
			}
		}
		for i := 0; i < 100 && fabrics.Load() > 2; i++ {
			runtime.GC()
		}
		if fabrics.Load() > 2 || yielded.Load() < 24*6 {
			t.Errorf("%d of %d fabrics are still in memory", fabrics.Load(), yielded.Load())
		}
		cancel()
		running.Wait()
		if synctest.Wait(); files.Load() != 0 {
			t.Errorf("%d files are still open", files.Load())
		}
	})
}

func onCollected(p *discover.Port, alive *atomic.Int64) {
	runtime.AddCleanup(p, func(alive *atomic.Int64) { alive.Add(-1) }, alive)
}

type countedConn struct {
	umad.Conn
	closed func()
}

func (c countedConn) Close() error {
	defer c.closed()
	return c.Conn.Close()
}
