package capture_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/capture"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/mad/trap"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

var seeds = flag.Uint64("seeds", 2, "how many recordings TestReplayWithJitter makes of each kind")

func TestReplayWithJitter(t *testing.T) {
	trees := map[string]sim.FatTree{
		"classic": {Leaves: 6, Spines: 4, HostsPerLeaf: 6, Pods: 2, Cores: 8},
		"xdr":     {Leaves: 5, Spines: 3, HostsPerLeaf: 4, Planes: 4, Ring: true},
	}
	faults := map[string]func(*sim.Fabric, uint64){
		"sound":      func(*sim.Fabric, uint64) {},
		"loss":       func(fab *sim.Fabric, seed uint64) { fab.Inject(sim.Rule{Rate: 0.05, Seed: seed, Drop: true}) },
		"heavy loss": func(fab *sim.Fabric, seed uint64) { fab.Inject(sim.Rule{Rate: 0.2, Seed: seed, Drop: true}) },
		"hung": func(fab *sim.Fabric, seed uint64) {
			fab.Node("leaf3").Hang()
			fab.Node("host5").Hang()
			fab.Inject(sim.Rule{Node: fab.Node("spine1"), Skip: 4 + int(seed%8), Drop: true})
		},
	}
	for kind, tree := range trees {
		for fault, inject := range faults {
			for seed := range *seeds {
				t.Run(fmt.Sprint(kind, "/", fault, "/", seed), func(t *testing.T) {
					var want string
					var file []byte
					// The recording has the timeouts of hardware, and sets requests aside.
					synctest.Test(t, func(t *testing.T) {
						fab := newFabric(t, tree, &sim.Options{RealTime: true})
						for i, delay := range []time.Duration{7, 50, 130, 900, 4000} {
							fab.Inject(sim.Rule{Rate: 0.4, Seed: 100*(seed+1) + uint64(i), Delay: delay * time.Microsecond})
						}
						inject(fab, seed)
						host := fab.Host()
						host.NoFirmware = seed%2 == 0
						want, file = record(t, mad.Config{Host: host}, survey)
					})
					if !strings.Contains(want, "host7") {
						t.Fatalf("the scan gave %s", want)
					}
					check := func(t *testing.T) {
						if diff := cmp.Diff(want, replay(t, file, survey)); diff != "" {
							t.Fatal(diff)
						}
					}
					synctest.Test(t, check)
					if fault != "heavy loss" { // which waits for the engine to set requests aside
						check(t)
					}
				})
			}
		}
	}
}

func describe(to ...mad.Addr) program {
	return func(ctx context.Context, pp *mad.PortPair) string {
		var lines []string
		b := pp.Batch(ctx)
		for _, to := range to {
			var d mad.NodeDescription
			b.Go(mad.Request{To: to, Attr: &d}, func(err error) { lines = append(lines, fmt.Sprint(d.Text(), " ", err)) })
		}
		b.Wait()
		return strings.Join(lines, "\n")
	}
}

func TestRepliesKeepTheirOrderAndLoseTheirDelays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fab := newFabric(t, sim.NDR(), &sim.Options{RealTime: true})
		var to []mad.Addr
		for i, delay := range []time.Duration{900, 5000, 100, 500} {
			n := fab.Node(fmt.Sprint("host", i))
			fab.Inject(sim.Rule{Node: n, Delay: delay * time.Millisecond})
			to = append(to, mad.ToLID(n.LID()))
		}
		p := describe(to[1:]...)
		want, file := record(t, mad.Config{Host: fab.Host()}, p)
		began := time.Now()
		if got := replay(t, file, p); got != want || !strings.HasPrefix(got, "host2") || !strings.HasSuffix(got, "no reply (4 attempts)") {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
		if took := time.Since(began); took > 0 {
			t.Errorf("the replay waited for %v of simulated time", took)
		}
	})
}

func path(hops ...uint8) mad.Addr {
	var p mad.Path
	for _, hop := range hops {
		p = p.Append(hop)
	}
	return mad.ToPath(p)
}

func TestAnotherRouteIsAnsweredForItsNode(t *testing.T) {
	fab := newFabric(t, sim.NDR(), nil)
	_, file := record(t, mad.Config{Host: fab.Host()}, survey)
	p := func(ctx context.Context, pp *mad.PortPair) string {
		var b strings.Builder
		for _, to := range []mad.Addr{path(1, 5, 4), path(1, 6, 4), path(1, 5, 4, 6), path(1, 6, 4, 5, 1, 2)} {
			var node mad.NodeInfo
			var port mad.PortInfo
			err := errors.Join(pp.Get(ctx, to, &node, 0), pp.Get(ctx, to, &port, 1))
			fmt.Fprintln(&b, node, port, err)
		}
		return b.String()
	}
	want := run(t, mad.Config{Host: fab.Host()}, p)
	if diff := cmp.Diff(want, replay(t, file, p)); diff != "" || strings.Count(want, "<nil>") != 4 {
		t.Errorf("%s\n%s", diff, want)
	}
}

func TestNoRouteIsGuessedToADuplicateGUID(t *testing.T) {
	fab := newFabric(t, sim.NDR(), nil)
	fab.Node("spine1").SetGUID(fab.Node("spine0").GUID())
	_, file := record(t, mad.Config{Host: fab.Host()}, survey)
	if got := replay(t, file, describe(path(1, 5, 1, 6))); !strings.Contains(got, "not in the capture") {
		t.Error(got)
	}
}

func TestWhatIsLackingIsAnError(t *testing.T) {
	fab := newFabric(t, sim.NDR(), nil)
	counters := func(ctx context.Context, pp *mad.PortPair) error {
		return pp.Get(ctx, mad.ToLID(2), &perf.PortCounters{PortSelect: 1}, 0)
	}
	_, file := record(t, mad.Config{Host: fab.Host()}, func(ctx context.Context, pp *mad.PortPair) string {
		return fmt.Sprint(counters(ctx, pp))
	})
	host := replayHost(t, file)
	run(t, mad.Config{Host: host}, func(ctx context.Context, pp *mad.PortPair) string {
		if err := counters(ctx, pp); err != nil {
			t.Fatal(err)
		}
		_, sysfsErr := fs.ReadFile(host.Sysfs, "class/infiniband/mlx5_0/ports/1/counters/symbol_error")
		_, openErr := host.Open("umad9")
		for what, err := range map[string]error{
			"counters again": counters(ctx, pp), "sysfs": sysfsErr, "device": openErr,
			"a route": pp.Get(ctx, path(1), new(mad.NodeInfo), 0), "a write": pp.Set(ctx, path(), new(mad.PortInfo), 1),
		} {
			if !errors.Is(err, capture.ErrNotRecorded) || errors.Is(err, mad.ErrTimeout) || errors.Is(err, fs.ErrNotExist) {
				t.Errorf("%s: %v", what, err)
			}
		}
		return ""
	})
}

func TestFileThatIsCutShortGivesWhatItHas(t *testing.T) {
	_, file := record(t, mad.Config{Host: newFabric(t, sim.NDR(), nil).Host()}, survey)
	var counts []int
	for size := len(file) - 1; size > 200; size -= 997 {
		r, err := capture.Read(bytes.NewReader(file[:size]))
		if !errors.Is(err, mad.ErrPartial) || !errors.Is(err, capture.ErrCutShort) {
			t.Fatalf("%d bytes: %v", size, err)
		}
		run(t, mad.Config{Host: r.Host()}, func(ctx context.Context, pp *mad.PortPair) string {
			f, err := discover.Scan(ctx, smp.New(pp), nil)
			if err != nil && !errors.Is(err, capture.ErrNotRecorded) || errors.Is(err, mad.ErrTimeout) {
				t.Errorf("%d bytes: %v", size, err)
			}
			if f != nil {
				counts = append(counts, len(slices.Collect(f.Nodes())))
			}
			return ""
		})
	}
	if counts[0] != 8 || counts[len(counts)-1] > 2 {
		t.Errorf("nodes found: %v", counts)
	}
}

func TestFaultsOfTheHostReplay(t *testing.T) {
	type test struct {
		before func(*sim.Fabric, *umad.Packet) (bool, error)
		want   string
	}
	isLocal := func(p *umad.Packet) bool { return p.Addr.QP == 0 && p.Data[7] == 0 }
	for name, test := range map[string]test{
		"local refusal": {func(*sim.Fabric, *umad.Packet) (bool, error) { return false, syscall.EINVAL }, "the local adapter refused"},
		"needs a GRH": {func(_ *sim.Fabric, p *umad.Packet) (bool, error) {
			if p.Addr.QP == 1 && p.Addr.GRH == (umad.GRH{}) {
				return false, syscall.EINVAL
			}
			return true, nil
		}, "\n<nil>"},
		"silent kernel": {func(_ *sim.Fabric, p *umad.Packet) (bool, error) { return p.Addr.LID != 3, nil }, "no reply"},
		"hung firmware": {func(_ *sim.Fabric, p *umad.Packet) (bool, error) {
			if isLocal(p) {
				time.Sleep(time.Minute)
			}
			return true, nil
		}, "no reply"},
		"removal": {func(fab *sim.Fabric, p *umad.Packet) (bool, error) {
			if p.Addr.QP == 1 {
				fab.Origin().RemoveDevice()
				synctest.Wait()
			}
			return true, nil
		}, "has been removed"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				fab := newFabric(t, sim.NDR(), nil)
				host := hooked(fab.Host(), func(p *umad.Packet) (bool, error) { return test.before(fab, p) })
				want, file := record(t, mad.Config{Host: host}, survey)
				got := replay(t, file, survey)
				// Which call first meets a removal is a race, and the error names that call.
				if got != want && name != "removal" || !strings.Contains(got, test.want) || strings.Count(got, "\n") != strings.Count(want, "\n") {
					t.Errorf("got\n%s\nwant\n%s", got, want)
				}
				time.Sleep(time.Minute)
			})
		})
	}
}

func TestDeviceThatCannotBeOpened(t *testing.T) {
	host := newFabric(t, sim.NDR(), nil).Host()
	host.Open = func(name string) (umad.Conn, error) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: syscall.EACCES}
	}
	want, file := record(t, mad.Config{Host: host}, survey)
	if got := replay(t, file, survey); got != want || !strings.Contains(got, "run as root") {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestSysfsChangesAsItDid(t *testing.T) {
	fab := newFabric(t, sim.XDR(), nil)
	p := func(idleReads int, move func()) program {
		return func(ctx context.Context, pp *mad.PortPair) string {
			for range idleReads {
				pp.Local()
			}
			before := pp.Pair().GSI.SMLID
			move()
			nodes, err := sa.Table[sa.NodeRecord](ctx, sa.New(pp, nil))
			return fmt.Sprint(before, pp.Local().SMLID, len(nodes), err, nodes)
		}
	}
	want, file := record(t, mad.Config{Host: fab.Host()}, p(3, func() { fab.MoveSM(fab.Node("host2")) }))
	if got := replay(t, file, p(0, func() {})); got != want || !strings.HasPrefix(got, "1 3 20 <nil>") {
		t.Errorf("got  %.100s\nwant %.100s", got, want)
	}
}

func TestReportsReplay(t *testing.T) {
	fab := newFabric(t, sim.NDR(), nil)
	p := func(cause func()) program {
		return func(ctx context.Context, pp *mad.PortPair) string {
			s, err := sa.New(pp, nil).Subscribe(ctx, trap.NumPortDown)
			if err != nil {
				return err.Error()
			}
			cause()
			event, err := s.Next(ctx)
			return fmt.Sprintf("%T %v %v %v", event.Trap, event.Trap, err, s.Close())
		}
	}
	want, file := record(t, mad.Config{Host: fab.Host(fab.Node("host1"))}, p(fab.Node("host3").Kill))
	if got := replay(t, file, p(func() {})); got != want || !strings.HasPrefix(got, "*trap.PortDown") {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
