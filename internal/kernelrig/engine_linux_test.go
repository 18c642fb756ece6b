package kernelrig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

// patience is a timeout that is not meant to expire, even under emulation.
const patience = time.Minute

func patient() *mad.Config { return &mad.Config{Timeout: patience} }

// checkLeaks fails the test if, once its later cleanups have run, it has left a
// goroutine or a descriptor behind.
func checkLeaks(t *testing.T) {
	t.Helper()
	descriptors := func() int {
		entries, err := os.ReadDir("/proc/self/fd")
		if err != nil {
			t.Fatal(err)
		}
		return len(entries)
	}
	before, goroutines := descriptors(), goleak.IgnoreCurrent()
	t.Cleanup(func() {
		goleak.VerifyNone(t, goroutines)
		if after := descriptors(); after != before {
			t.Errorf("%d descriptors are open, and %d were before", after, before)
		}
	})
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

var (
	hangHost3  = newChange(func(f *sim.Fabric) { f.Node("host3").Hang() })
	loseOneTen = newChange(func(f *sim.Fabric) { f.Inject(sim.Rule{Rate: 0.1, Seed: 1, DropReply: true}) })
)

func TestTimeout(t *testing.T) {
	f := startFabric(t, Setup{Tree: sim.NDR()}, near)
	checkLeaks(t)
	f.apply(hangHost3)
	c := smp.New(openPair(t, &mad.Config{Timeout: 100 * time.Millisecond, Attempts: 3}))

	_, err := c.NodeInfo(t.Context(), mad.ToLID(f.node("host3").LID))
	if !errors.Is(err, mad.ErrTimeout) {
		t.Errorf("a silent node: got %v", err)
	}
	eventually(t, "three attempts", func() bool { return f.counts().LIDRoutedSMPs == 3 })

	// Nobody handles this, and the kernel reports no timeout either.
	if _, err := c.SMInfo(t.Context(), mad.ToPath(mad.Path{})); !errors.Is(err, mad.ErrTimeout) {
		t.Errorf("SMInfo of a local port without a manager: got %v", err)
	}
}

// stall has many callers wait for the silent host3, and returns their errors
// once it has called interrupt.
func stall(ctx context.Context, t *testing.T, f *fabric, pp *mad.PortPair, interrupt func()) []error {
	t.Helper()
	to, err := smp.New(pp).Resolve(ctx, mad.ToLID(f.node("host3").LID))
	if err != nil {
		t.Fatal(err)
	}
	f.apply(hangHost3)
	before := f.counts()
	errs := make([]error, 100)
	var wg sync.WaitGroup
	for i := range errs {
		wg.Go(func() {
			if i%2 == 0 {
				errs[i] = pp.Get(ctx, to, new(mad.NodeInfo), 0)
			} else {
				_, errs[i] = pp.Do(ctx, mad.Request{To: to, Class: mad.ClassPerf, Attr: new(mad.ClassPortInfo)})
			}
		})
	}
	eventually(t, "requests in flight on both devices", func() bool {
		now := f.counts()
		return now.DirectSMPs > before.DirectSMPs && now.GMPs > before.GMPs
	})
	interrupt()
	wg.Wait()
	return errs
}

func TestInterruptions(t *testing.T) {
	for name, want := range map[string]error{"cancel": context.Canceled, "close": os.ErrClosed, "removal": umad.ErrDeviceGone} {
		t.Run(name, func(t *testing.T) {
			f := startFabric(t, Setup{Tree: planarized()}, near)
			checkLeaks(t)
			pp := openPair(t, patient())
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			for _, err := range stall(ctx, t, f, pp, map[string]func(){
				"cancel":  cancel,
				"close":   func() { _ = pp.Close() },
				"removal": func() { f.unplug(near.Device) },
			}[name]) {
				if !errors.Is(err, want) {
					t.Fatalf("got %v, want %v", err, want)
				}
			}

			leaf := mad.ToLID(f.node("leaf0").LID)
			if name != "cancel" {
				if _, err := smp.New(pp).NodeInfo(t.Context(), leaf); !errors.Is(err, want) {
					t.Errorf("a later request: got %v, want %v", err, want)
				}
				if name == "removal" {
					f.plug(near)
				}
				pp = openPair(t, patient())
			}
			if _, err := smp.New(pp).NodeInfo(t.Context(), leaf); err != nil {
				t.Errorf("afterwards: %v", err)
			}
		})
	}
}

func TestTenThousandCallers(t *testing.T) {
	f := startFabric(t, Setup{Tree: planarized()}, near)
	checkLeaks(t)
	pp := openPair(t, patient())
	fabric, err := discover.Scan(t.Context(), smp.New(pp), nil)
	if err != nil {
		t.Fatal(err)
	}
	var targets []Node
	var routes []mad.Addr
	for n := range fabric.Nodes() {
		target := f.node(n.GUID.String())
		route, err := smp.New(pp).Resolve(t.Context(), mad.ToLID(target.LID))
		if err != nil {
			t.Fatal(err)
		}
		targets, routes = append(targets, target), append(routes, route)
	}

	ask := func(i int) error {
		want := targets[i%len(targets)]
		if i%7 == 0 {
			to, err := pp.Resolve(t.Context(), mad.ToGUID(want.PortGUID))
			if err == nil && to.LID() != want.LID {
				err = fmt.Errorf("%v has LID %v, want %v", want.PortGUID, to.LID(), want.LID)
			}
			return err
		}
		var info mad.NodeInfo
		err := pp.Get(t.Context(), routes[i%len(routes)], &info, 0)
		if err == nil && info.NodeGUID != want.GUID {
			err = fmt.Errorf("asked %v, and %v answered", want.GUID, info.NodeGUID)
		}
		return err
	}
	errs := make([]error, 10_000)
	start := make(chan struct{})
	var wg sync.WaitGroup
	for i := range errs {
		wg.Go(func() {
			<-start
			errs[i] = ask(i)
		})
	}
	close(start)
	wg.Wait()
	for i, err := range errs {
		if err != nil {
			t.Fatalf("caller %d: %v", i, err)
		}
	}
}

func TestScanUnderLoss(t *testing.T) {
	f := startFabric(t, Setup{Tree: sim.NDR()}, near)
	checkLeaks(t)
	want, err := discover.Scan(t.Context(), smp.New(openPair(t, patient())), nil)
	if err != nil {
		t.Fatal(err)
	}
	f.apply(loseOneTen)
	got, err := discover.Scan(t.Context(), smp.New(openPair(t, &mad.Config{Timeout: 200 * time.Millisecond, Attempts: 20})), nil)
	if err != nil {
		t.Fatal(err)
	}
	if changes := discover.Diff(want, got); len(changes) > 0 {
		t.Errorf("the scan differs from the one without loss: %v", changes)
	}
}

func TestLargeTable(t *testing.T) {
	const leaves, hostsPerLeaf, spines = 150, 200, 2
	f := startFabric(t, Setup{Tree: sim.FatTree{Leaves: leaves, Spines: spines, HostsPerLeaf: hostsPerLeaf}}, near)
	checkLeaks(t)
	// At 112 bytes a record, that is 3.4 MB in 17,000 segments.
	records, err := sa.Table[sa.NodeRecord](t.Context(), sa.New(openPair(t, patient()), nil))
	if want := leaves*hostsPerLeaf + leaves + spines; len(records) != want || err != nil {
		t.Fatalf("got %d records, %v; want %d", len(records), err, want)
	}
	byLID := map[umad.LID]umad.GUID{}
	for _, r := range records {
		byLID[r.LID] = r.NodeInfo.NodeGUID
	}
	if len(byLID) != len(records) {
		t.Errorf("%d records have only %d LIDs", len(records), len(byLID))
	}
	for _, name := range []string{"host0", "host17321", "host29999", "spine1"} {
		if want := f.node(name); byLID[want.LID] != want.GUID {
			t.Errorf("%s: LID %v has node %v, want %v", name, want.LID, byLID[want.LID], want.GUID)
		}
	}
}
