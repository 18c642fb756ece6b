package kernelrig

import (
	"bufio"
	"context"
	"errors"
	"iter"
	"os"
	"os/exec"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

var (
	cutUplink     = newChange(func(f *sim.Fabric) { f.Node("spine1").Port(1).Cut() })
	restoreUplink = newChange(func(f *sim.Fabric) { f.Node("spine1").Port(1).Restore() })
)

func TestWatchUnderOpenSM(t *testing.T) {
	f := startFabric(t, Setup{Tree: sim.NDR(), Unconfigured: true}, near, far)
	startOpenSM(t, f, far)

	ctx, cancel := context.WithTimeout(t.Context(), 6*patience)
	defer cancel()
	// No check comes in that time, so each change must be told by a trap.
	opts := &discover.WatchOptions{Interval: time.Hour, SA: sa.Options{RenewInterval: 2 * time.Second}}
	next, stop := iter.Pull2(discover.Watch(ctx, &mad.Config{Device: near.Device, Timeout: patience / 4}, opts))
	defer stop()
	await := func(what string, holds func(discover.Update) bool) discover.Update {
		t.Helper()
		for {
			u, err, ok := next()
			if err != nil || !ok {
				t.Fatalf("waiting for %s: %v", what, errors.Join(err, ctx.Err()))
			}
			t.Logf("waiting for %s: %d changes, %v", what, len(u.Changes), errors.Join(u.Err, u.TrapErr))
			if holds(u) {
				return u
			}
		}
	}
	// awaitLinks waits until the fabric has so many links, all active, and compares it with a scan.
	awaitLinks := func(what string, want int) discover.Update {
		t.Helper()
		u := await(what, func(u discover.Update) bool { return u.Err == nil && activeLinks(u.Fabric) == want })
		fresh, err := discover.Scan(ctx, smp.New(u.Pair), nil)
		if err := errors.Join(err, u.Fabric.Err()); err != nil {
			t.Fatalf("after %s: %v", what, err)
		}
		if changes := discover.Diff(u.Fabric, fresh); len(changes) > 0 {
			t.Errorf("after %s, a scan differs: %v", what, changes)
		}
		return u
	}

	const links = 8
	first := awaitLinks("the first scan", links)
	if first.TrapErr != nil {
		t.Fatal(first.TrapErr)
	}
	// This one leaves the port's one subscription alone, and must do with checks.
	printed := startIbwatch(ctx, t)
	printed("watching from mlx5_0")
	f.apply(cutHost3)
	awaitLinks("a pulled cable", links-1)
	printed(`"host3 mlx5_0" (` + f.node("host3").GUID.String() + "): removed")
	f.apply(restoreHost3)
	awaitLinks("a plugged cable", links)
	f.apply(cutUplink)
	awaitLinks("a cut between switches", links-1)
	f.apply(restoreUplink)
	if u := awaitLinks("its repair", links); !u.Fabric.Time.Equal(first.Fabric.Time) {
		t.Error("the watch has scanned the whole fabric again")
	}

	f.unplug(near.Device)
	await("the loss of the device", func(u discover.Update) bool { return errors.Is(u.Err, umad.ErrDeviceGone) })
	printed("out of sight")
	f.plug(Plug{near.Node, "mlx5_7", near.SMI})
	if u := awaitLinks("its return", links); u.Pair.Pair().GSI.Device != "mlx5_7" || u.TrapErr != nil {
		t.Errorf("the watch is on %v, with %v", u.Pair.Pair().GSI, u.TrapErr)
	}
	f.apply(cutHost3)
	awaitLinks("a pulled cable after the reset", links-1)
	printed("watching from mlx5_7")
}

// startIbwatch runs ibwatch until the test ends, and returns a function that waits
// for its next line with a text.
func startIbwatch(ctx context.Context, t *testing.T) (printed func(text string)) {
	t.Helper()
	cmd := exec.Command(path.Join(ours, "ibwatch"), "--no-traps", "--interval", "2s", "-t", "15000", "-C", near.Device)
	cmd.Stderr = os.Stderr
	out, err := cmd.StdoutPipe()
	if err := errors.Join(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	interrupt := func() { _ = cmd.Process.Signal(os.Interrupt) } // Wait tells if it has died
	context.AfterFunc(ctx, interrupt)
	t.Cleanup(func() {
		if err := cmd.Wait(); err != nil {
			t.Errorf("ibwatch: %v", err)
		}
	})
	lines := bufio.NewScanner(out)
	return func(text string) {
		t.Helper()
		for lines.Scan() {
			t.Log(lines.Text())
			if strings.Contains(lines.Text(), text) {
				return
			}
		}
		t.Fatalf("ibwatch did not print %q", text)
	}
}

func activeLinks(f *discover.Fabric) (count int) {
	for a, b := range f.Links() {
		if a.Info.PortState == umad.StateActive && b.Info.PortState == umad.StateActive {
			count++
		}
	}
	return count
}
