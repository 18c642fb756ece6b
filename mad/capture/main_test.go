package capture_test

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/capture"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A program returns what it would print.
type program func(context.Context, *mad.PortPair) string

func newFabric(t testing.TB, tree sim.FatTree, opts *sim.Options) *sim.Fabric {
	t.Helper()
	fab, err := sim.New(tree, opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(fab.Close)
	return fab
}

func run(t testing.TB, cfg mad.Config, p program) string {
	t.Helper()
	pp, err := mad.Open(&cfg)
	if err != nil {
		return err.Error()
	}
	defer pp.Close()
	return p(t.Context(), pp)
}

// record runs a program on cfg.Host, and returns its output and its capture.
func record(t testing.TB, cfg mad.Config, p program, own ...capture.Attribute) (string, []byte) {
	t.Helper()
	var file bytes.Buffer
	rec := capture.Record(&file, cfg.Host, own...)
	cfg.Host = rec.Host()
	out := run(t, cfg, p)
	if err := rec.Close(); err != nil {
		t.Fatal(err)
	}
	return out, file.Bytes()
}

func replayHost(t testing.TB, file []byte) *umad.Host {
	t.Helper()
	replay, err := capture.Read(bytes.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	return replay.Host()
}

func replay(t testing.TB, file []byte, p program) string {
	t.Helper()
	return run(t, mad.Config{Host: replayHost(t, file)}, p)
}

// survey scans and sweeps. It prints the routes and the holes, which are what
// depends on the order of replies.
func survey(ctx context.Context, pp *mad.PortPair) string {
	var b strings.Builder
	f, err := discover.Scan(ctx, smp.New(pp), nil)
	if f == nil {
		return err.Error()
	}
	for n := range f.Nodes() {
		fmt.Fprintln(&b, n.GUID, n.Description, n.Path)
		for p := range n.Ports() {
			if p.Peer != nil {
				fmt.Fprintln(&b, " ", p, p.Peer, p.Info.LID, p.Info.LocalPortNum, p.Rate())
			}
		}
	}
	for _, h := range f.Holes {
		fmt.Fprintln(&b, h)
	}
	_, err = health.NewSweeper(pp).Sweep(ctx, f, nil)
	fmt.Fprintln(&b, err)
	return b.String()
}

// hook is a connection that lets a test refuse, hold or swallow each packet.
type hook struct {
	umad.Conn
	before func(*umad.Packet) (pass bool, err error)
}

func (h hook) Send(packets []umad.Packet) (int, error) {
	for i := range packets {
		pass, err := h.before(&packets[i])
		if pass {
			_, err = h.Conn.Send(packets[i : i+1])
		}
		if err != nil {
			return i, err
		}
	}
	return len(packets), nil
}

func hooked(host *umad.Host, before func(*umad.Packet) (bool, error)) *umad.Host {
	return &umad.Host{Sysfs: host.Sysfs, Open: func(name string) (umad.Conn, error) {
		c, err := host.Open(name)
		return hook{c, before}, err
	}}
}
