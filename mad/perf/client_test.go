package perf_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/perf"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig is a leaf of the planarized fabric, whose port 1 has counted 4 of everything.
type rig struct {
	*perf.Client
	fab   *sim.Fabric
	leaf  *sim.Node
	agent perf.Agent
}

func newRig(t *testing.T, caps perf.Capabilities) rig {
	t.Helper()
	fab, pp := sim.Open(t, sim.XDR())
	r := rig{Client: perf.New(pp), fab: fab, leaf: fab.Node("leaf1/U2")}
	r.leaf.SetPerfCapabilities(caps)
	r.fill()
	var err error
	if r.agent, err = r.Agent(t.Context(), mad.ToLID(r.leaf.LID())); err != nil || r.agent.Capabilities != caps {
		t.Fatalf("agent %+v: %v", r.agent, err)
	}
	r.agent.Switch = true
	fab.ResetCounts()
	return r
}

func (r rig) fill() {
	for c := range perf.AllCounters.All() {
		r.leaf.Port(1).SetCounter(c, 4)
	}
}

func TestReadCostsTheFewestMADsAndResetsNothing(t *testing.T) {
	for _, test := range []struct {
		caps perf.Capabilities
		want perf.Set
		mads int
	}{
		{modern, perf.AllCounters, 1},
		{0, perf.AllCounters, 1},
		{perf.CapExtendedWidth, perf.AllCounters, 2},
		{perf.CapExtendedWidth, perf.ErrorCounters, 1},
		{perf.CapExtendedWidthNoIETF, perf.TrafficCounters, 1},
		{0, perf.SetOf(perf.XmitWait), 0},
	} {
		r := newRig(t, test.caps)
		got, err := r.Read(t.Context(), r.agent, 1, test.want)
		if counts := r.fab.Counts(); err != nil || counts != (sim.Counts{MADs: test.mads, GMPs: test.mads}) || got.Time.IsZero() {
			t.Errorf("%#x: %+v, time %v, error %v; want %d Gets", test.caps, counts, got.Time, err, test.mads)
		}
		for c := range perf.AllCounters.All() {
			var want perf.Value
			if (test.want & test.caps.Counters()).Has(c) {
				want = count(4)
			}
			if got.Get(c) != want {
				t.Errorf("%#x: %v is %v, want %v", test.caps, c, got.Get(c), want)
			}
		}
	}
}

func TestCountersAreTheWidestThatTheNodeHas(t *testing.T) {
	for caps, want := range map[perf.Capabilities][2]perf.Value{
		modern:                {count(70000), count(1 << 40)},
		perf.CapExtendedWidth: {stuckAt(65535), count(1 << 40)},
		0:                     {stuckAt(65535), stuckAt(4 * (1<<32 - 1))},
	} {
		r := newRig(t, caps)
		r.leaf.Port(1).SetCounter(perf.SymbolErrors, 70000)
		r.leaf.Port(1).SetCounter(perf.RcvBytes, 1<<40)
		got, err := r.Counters(t.Context(), r.agent.Addr, 1)
		if values := [2]perf.Value{got.Get(perf.SymbolErrors), got.Get(perf.RcvBytes)}; err != nil || values != want {
			t.Errorf("%#x: %v, want %v (error %v)", caps, values, want, err)
		}
	}
}

func TestResetClearsOnlyWhatItIsGiven(t *testing.T) {
	r := newRig(t, modern)
	for target := range perf.AllCounters.All() {
		r.fill()
		var narrow perf.PortCounters
		var extended perf.PortCountersExtended
		err := errors.Join(r.Reset(t.Context(), r.agent, 1, perf.SetOf(target)),
			r.Get(t.Context(), r.agent.Addr, 1, &narrow), r.Get(t.Context(), r.agent.Addr, 1, &extended))
		if err != nil {
			t.Fatal(err)
		}
		for _, form := range []perf.Counters{perf.NewCounters(modern, &narrow, nil), perf.NewCounters(modern, nil, &extended)} {
			for c, v := range form.All() {
				if (v.Count == 0) != (c == target) {
					t.Errorf("after a reset of %v, %v is %v", target, c, v)
				}
			}
		}
	}
}

// The select bits are those that ibqueryerrors -k and -K send.
func TestResetOnTheWire(t *testing.T) {
	type selects struct{ First, Second uint32 }
	for which, want := range map[perf.Set][]selects{
		perf.ErrorCounters &^ perf.SetOf(perf.QP1Dropped): {{0x0fff, 0x01}, {0x00, 0x1fff}},
		perf.TrafficCounters:                              {{0xf000, 0x00}, {0xff, 0x0000}},
		perf.SetOf(perf.QP1Dropped):                       {{0x0000, 0x02}, {0x00, 0x2000}},
		perf.SetOf(perf.MulticastRcvPackets):              {{0x80, 0x0000}},
		0:                                                 nil,
	} {
		r := newRig(t, modern)
		var got []selects
		r.fab.Inject(sim.Rule{Method: mad.MethodSet, Match: func(m mad.Message) bool {
			d := m.Data()
			s := selects{uint32(d[2])<<8 | uint32(d[3]), uint32(d[18])}
			if m.Header().AttrID == 0x1d {
				s.Second = uint32(d[6])<<8 | uint32(d[7])
			}
			got = append(got, s)
			return false
		}})
		if err := r.Reset(t.Context(), r.agent, 1, which); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%v: sent %x, want %x (error %v)", which, got, want, err)
		}
	}
}

func TestResetAttribute(t *testing.T) {
	r := newRig(t, modern)
	r.leaf.Port(1).SetPerfAttribute(&perf.PortVLXmitFlowCtlUpdateErrors{PortVLXmitFlowCtlUpdateErrors: [16]uint8{1, 2, 3}})
	var lanes perf.PortVLXmitFlowCtlUpdateErrors
	if err := r.ResetAttribute(t.Context(), r.agent.Addr, 1, &lanes, 0b010); err != nil || lanes.PortVLXmitFlowCtlUpdateErrors != [16]uint8{1, 0, 3} {
		t.Errorf("%+v, error %v", lanes, err)
	}
	// A value that was read before does not leak into the request.
	if err := r.Get(t.Context(), r.agent.Addr, 2, &lanes); err != nil || lanes != (perf.PortVLXmitFlowCtlUpdateErrors{PortSelect: 2}) {
		t.Errorf("port 2: %+v, error %v", lanes, err)
	}

	r.leaf.Port(1).SetPerfAttribute(&perf.PortExtendedSpeedsCountersRSFEC{UnknownBlockCounter: 1, PortFECCorrectedSymbolCounter: 2})
	var fec perf.PortExtendedSpeedsCountersRSFEC
	err := r.ResetAttribute(t.Context(), r.agent.Addr, 1, &fec, 1<<40)
	if want := (perf.PortExtendedSpeedsCountersRSFEC{PortSelect: 1, CounterSelect: 1 << 40, UnknownBlockCounter: 1}); err != nil || fec != want {
		t.Errorf("%+v, error %v", fec, err)
	}
}

func TestBadRequestsSendNothing(t *testing.T) {
	r := newRig(t, modern)
	ctx, to := t.Context(), r.agent.Addr
	_, readErr := r.Read(ctx, r.agent, perf.AllPorts, perf.AllCounters)
	for want, err := range map[string]error{
		"selects no counter":   r.ResetAttribute(ctx, to, 1, new(perf.PortCounters), 0),
		"24 select bits":       r.ResetAttribute(ctx, to, 1, new(perf.PortCounters), 1<<24),
		"16 select bits":       r.ResetAttribute(ctx, to, 1, new(perf.PortRcvDataSL), 1<<16),
		"PortSamplesControl h": r.ResetAttribute(ctx, to, 1, new(perf.PortSamplesControl), 1),
		"PortInfo has no":      r.ResetAttribute(ctx, to, 1, new(mad.PortInfo), 1),
		"not an attribute of":  r.Get(ctx, to, 1, new(mad.PortInfo)),
		"AllPortSelect":        r.Reset(ctx, r.agent, perf.AllPorts, perf.AllCounters),
		"support AllPort":      readErr,
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if sent := r.fab.Counts().MADs; sent != 0 {
		t.Errorf("sent %d MADs", sent)
	}
}

func TestAFailedReadHasNoCounters(t *testing.T) {
	r := newRig(t, perf.CapExtendedWidth)
	remove := r.fab.Inject(sim.Rule{Attr: 0x1d, Drop: true})
	if got, err := r.Read(t.Context(), r.agent, 1, perf.AllCounters); !errors.Is(err, mad.ErrTimeout) || got.String() != "" {
		t.Errorf("second MAD lost: %q, error %v", got, err)
	}
	remove()
	if _, err := r.Counters(t.Context(), r.agent.Addr, 99); !errors.Is(err, mad.StatusInvalidValue) {
		t.Errorf("no such port: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := r.Counters(ctx, r.agent.Addr, 1); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
}

func TestRSFECActive(t *testing.T) {
	for mode, want := range map[mad.FECMode]bool{mad.FECNone: false, mad.FECFireCode: false, mad.FECReedSolomon: true, mad.FECReedSolomon544: true} {
		info := mad.PortInfoExtended{CapabilityMask: 1, FECModeActive: mode}
		if perf.CapRSFECCounters.RSFECActive(&info) != want || modern.RSFECActive(&info) {
			t.Errorf("wrong for %v", mode)
		}
	}
}
