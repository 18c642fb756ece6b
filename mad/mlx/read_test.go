package mlx_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/internal/regmad"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/mad/mlx/reg"
	"github.com/go-infiniband/ib/umad"
)

func agentOf(t *testing.T, c *mlx.Client, to mad.Addr) mlx.Agent {
	t.Helper()
	a, err := c.Agent(t.Context(), to)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

// watchCarriers lists the requests for registers that arrive.
func watchCarriers(fab *sim.Fabric) *[]string {
	seen := new([]string)
	fab.Inject(sim.Rule{Match: func(m mad.Message) bool {
		if h := m.Header(); h.AttrID == regmad.AttrBlock || h.AttrID == regmad.AttrTLV {
			*seen = append(*seen, fmt.Sprintf("%#x %v", m.Class().ID(), h.Method))
		}
		return false
	}})
	return seen
}

func TestCarrierGoesBySizeAndCapability(t *testing.T) {
	const get, set, smp = "0xa Get", "0xa Set", "0x1 Set"
	for _, c := range []struct {
		firmware sim.Firmware
		byRoute  bool
		// The requests for registers of 32, 128 and 256 bytes, and how many were read.
		want []string
		read int
	}{
		{sim.Firmware{}, false, []string{get, get, get}, 3},
		{sim.Firmware{NoBlocks: true}, false, []string{set, set}, 2},
		{sim.Firmware{NoBlocks: true, NoTLV: true}, false, []string{set, smp, set}, 1},
		{sim.Firmware{NoBlocks: true, NoTLV: true, NoSMP: true}, false, []string{set, set}, 0},
		{sim.Firmware{}, true, []string{smp}, 1},
		{sim.Firmware{NoSMP: true}, true, nil, 0},
	} {
		fab, pp := sim.Open(t, sim.XDR())
		leaf, client := fab.Node("leaf0"), mlx.New(pp)
		leaf.SetFirmware(c.firmware)
		to := mad.ToLID(leaf.LID())
		if c.byRoute {
			to = mad.ToPath(mad.NewPath(1))
		}
		seen, a := watchCarriers(fab), agentOf(t, client, to)
		sensor := &reg.MTMP{Sensor: 1}
		for i, r := range []reg.Register{sensor, new(reg.MSGI), &reg.PDDROperation{PDDR: reg.PDDR{Port: 2}}} {
			if err := client.Read(t.Context(), a, r); i < c.read && err != nil || i >= c.read && !errors.Is(err, errors.ErrUnsupported) {
				t.Errorf("%+v: %s: %v", c, r.Spec().Name, err)
			}
		}
		if diff := cmp.Diff(c.want, *seen); diff != "" || (sensor.Temperature == 28*8) != (c.read > 0) {
			t.Errorf("%+v: %+v (-want +got):\n%s", c, sensor, diff)
		}
	}
}

func TestRefusalsAreToldApart(t *testing.T) {
	for _, firmware := range []sim.Firmware{{}, {NoBlocks: true}} {
		fab, pp := sim.Open(t, sim.NDR())
		fab.Node("host1").SetFirmware(firmware)
		c := mlx.New(pp)
		a := agentOf(t, c, mad.ToLID(fab.Node("host1").LID()))
		fab.ResetCounts()
		if err := c.Read(t.Context(), mlx.Agent{Addr: a.Addr}, new(reg.MTMP)); !errors.Is(err, mad.ErrBadRequest) {
			t.Errorf("without a query of capabilities: %v", err)
		}
		if err := c.Read(t.Context(), a, &reg.MTMP{Sensor: 1 << 12}); !errors.Is(err, mad.ErrBadRequest) || fab.Counts().MADs != 0 {
			t.Errorf("an index that does not fit: %v, after %+v", err, fab.Counts())
		}
		if err := c.Read(t.Context(), a, new(reg.MFCR)); !errors.Is(err, errors.ErrUnsupported) || err.Error() != "lid 2: register MFCR: the device lacks the register" {
			t.Errorf("the fans of an adapter: %v", err)
		}
		if err := c.Read(t.Context(), a, &reg.MTMP{Sensor: 9}); !errors.Is(err, mad.StatusInvalidValue) || errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("no such sensor: %v", err)
		}
	}
}

// A long is a user's register of three blocks.
type long struct{ data [500]byte }

func (*long) Spec() reg.Spec      { return reg.Spec{ID: 0x9999, Name: "long", Size: 700, Used: 500} }
func (l *long) Encode(b []byte)   { copy(b, l.data[:]) }
func (l *long) Decode(b []byte)   { l.data = [500]byte(b) }
func (*long) Layout() []mad.Field { return nil }

func TestRegisterOfSeveralBlocks(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	want := [500]byte(bytes.Repeat([]byte("seven b"), 72))
	sim.EditRegister(fab.Node("leaf0"), func(l *long) { l.data = want })
	c, got := mlx.New(pp), new(long)
	seen, a := watchCarriers(fab), agentOf(t, c, mad.ToLID(fab.Node("leaf0").LID()))
	if err := c.Read(t.Context(), a, got); err != nil || got.data != want || len(*seen) != 3 {
		t.Errorf("got %q and %v, in %v", got.data, err, *seen)
	}
}

func TestSetThatReadsIsRepeated(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	c := mlx.New(pp)
	a := agentOf(t, c, mad.ToPath(mad.NewPath(1)))
	fab.Inject(sim.Rule{Attr: regmad.AttrTLV, DropReply: true, Limit: 2})
	fab.Inject(sim.Rule{Attr: regmad.AttrTLV, Limit: 2, Edit: func(m mad.Message) { m.Data()[2] = byte(regmad.StatusBusy) }})
	sensor := new(reg.MTMP)
	if err := c.Read(t.Context(), a, sensor); err != nil || sensor.Temperature == 0 || fab.Counts().Sets != 5 {
		t.Errorf("lost twice and busy twice: %+v, %v, after %+v", sensor, err, fab.Counts())
	}
	fab.Inject(sim.Rule{Attr: regmad.AttrTLV, DropReply: true})
	if err := c.Read(t.Context(), a, sensor); !errors.Is(err, mad.ErrTimeout) || errors.Is(err, mad.ErrOutcomeUnknown) {
		t.Errorf("always lost: %v", err)
	}

	// Unlike writes, they do not wait for each other.
	synctest.Test(t, func(t *testing.T) {
		fab, pp := sim.Open(t, sim.NDR())
		a := agentOf(t, mlx.New(pp), mad.ToPath(mad.NewPath(1)))
		fab.Inject(sim.Rule{Delay: time.Millisecond})
		b, start := mlx.Batch{Batch: pp.Batch(t.Context())}, time.Now()
		for range mad.DefaultNodeWindow {
			b.Read(a, new(reg.MTMP), func(error) {})
		}
		b.Wait()
		if took := time.Since(start); took != time.Millisecond {
			t.Errorf("took %v", took)
		}
	})
}

func TestSilenceIsToldFromDeathAndSlowness(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fab, err := sim.New(sim.NDR(), &sim.Options{RealTime: true})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(fab.Close)
		c, seen := mlx.New(fab.Origin().Open(t, nil)), watchCarriers(fab)
		ask := func(name string) (time.Duration, error) {
			start := time.Now()
			_, err := c.Agent(t.Context(), mad.ToLID(fab.Node(name).LID()))
			return time.Since(start), err
		}
		fab.Inject(sim.Rule{Node: fab.Node("host1"), Class: mlx.Class, Drop: true})
		fab.Inject(sim.Rule{Node: fab.Node("host1"), Attr: new(mlx.SMPCapabilities).Spec().ID, Drop: true})
		if took, err := ask("host1"); !errors.Is(err, mlx.ErrUnanswered) || !errors.Is(err, errors.ErrUnsupported) || errors.Is(err, mad.ErrTimeout) || took > 9*time.Second {
			t.Errorf("silent: %v after %v", err, took)
		}
		fab.Node("host2").Hang()
		if _, err := ask("host2"); !errors.Is(err, mad.ErrTimeout) || errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("dead: %v", err)
		}
		fab.Inject(sim.Rule{Node: fab.Node("host3"), Delay: 2100 * time.Millisecond})
		fab.Inject(sim.Rule{Node: fab.Node("leaf1"), Class: mlx.Class, Drop: true, Limit: 3})
		fab.Inject(sim.Rule{Node: fab.Node("spine0"), Class: mlx.Class, Delay: 2100 * time.Millisecond})
		for _, name := range []string{"host3", "leaf1", "spine0"} {
			if a, err := c.Agent(t.Context(), mad.ToLID(fab.Node(name).LID())); err != nil || a.CheckLinks() != nil {
				t.Errorf("%s, slow or lossy: %+v, %v", name, a, err)
			}
		}
		if len(*seen) > 0 {
			t.Errorf("registers were read: %v", *seen)
		}
	})
}

func TestVendorKey(t *testing.T) {
	const key = 0x1234
	fab, pp := sim.Open(t, sim.NDR())
	host := fab.Node("host1")
	fab.Inject(sim.Rule{Class: mlx.Class, Drop: true, Match: func(m mad.Message) bool { return binary.BigEndian.Uint64(m[24:]) != key }})
	c := mlx.New(pp)
	if _, err := c.Link(t.Context(), agentOf(t, c, mad.ToLID(host.LID())), 1); !errors.Is(err, mlx.ErrUnanswered) {
		t.Errorf("without the key: %v", err)
	}
	keys := mad.KeyTable{Ports: map[umad.GUID]mad.Key{host.Port(1).GUID(): key}}
	c = mlx.New(fab.Origin().Open(t, &mad.Config{ClassKeys: map[mad.Class]mad.KeyTable{mlx.Class: keys}}))
	if link, err := c.Link(t.Context(), agentOf(t, c, mad.ToLID(host.LID())), 1); err != nil || !link.IsUp() {
		t.Errorf("with the key: %+v, %v", link, err)
	}
}

func TestAgentConfirmsItsGUID(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	to := mad.ToGUID(fab.Node("host1").Port(1).GUID()).WithLID(fab.Node("host2").LID())
	if _, err := mlx.New(pp).Agent(t.Context(), to); !errors.Is(err, mad.ErrWrongPort) {
		t.Errorf("got %v", err)
	}
}
