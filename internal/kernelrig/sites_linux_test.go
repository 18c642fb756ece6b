package kernelrig

import (
	"context"
	"errors"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/mad/trap"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/umad"
)

var (
	slowReplies = newChange(func(f *sim.Fabric) { f.Inject(sim.Rule{Delay: 2300 * time.Millisecond}) })
	countErrors = newChange(func(f *sim.Fabric) { f.Node("host3").Port(1).SetCounter(perf.SymbolErrors, 7) })
	// Only the subnet manager stays a full member of the default partition.
	partition = newChange(func(f *sim.Fabric) {
		f.Node("host1").Port(1).SetPKeys(umad.DefaultPKeyLimited, 0x8002, 0x8003)
		f.Node("host2").Port(1).SetPKeys(umad.DefaultPKeyLimited)
		f.Node("host3").Port(1).SetPKeys(umad.DefaultPKeyLimited, 0x8003)
	})
)

func (l *Lab) UnacknowledgedReports(_ Done, n *int) error {
	*n = l.fabric.UnacknowledgedReports()
	return nil
}

// The kernel drops a reply unless a request with its transaction id is waiting.
func TestLateReply(t *testing.T) {
	f := startFabric(t, Setup{Tree: sim.NDR()}, near)
	checkLeaks(t)
	ctx, pp, host3 := t.Context(), openPair(t, nil), mad.ToLID(f.node("host3").LID)
	var keys mad.PKeyTable
	if err := pp.Get(ctx, host3, &keys, 0); err != nil {
		t.Fatal(err)
	}
	f.apply(slowReplies)
	for _, tc := range []struct {
		name    string
		request mad.Request
		once    bool
	}{
		{"an SMP", mad.Request{To: host3, Attr: new(mad.NodeInfo)}, false},
		{"a GMP", mad.Request{To: host3, Class: mad.ClassPerf, Attr: new(mad.ClassPortInfo)}, false},
		{"an SA query", mad.Request{To: mad.ToSM(), Class: mad.ClassSA, Attr: new(mad.ClassPortInfo)}, false},
		{"a Set", mad.Request{To: host3, Method: mad.MethodSet, Attr: &keys}, true},
		{"a Set that may be repeated", mad.Request{To: host3, Method: mad.MethodSet, Attr: &keys, Attempts: 4}, false},
	} {
		f.sent()
		if _, err := pp.Do(ctx, tc.request); err != nil {
			t.Errorf("%s: %v", tc.name, err)
		}
		var tids []uint64
		for _, s := range f.sent() {
			tids = append(tids, s.MAD.Header().TID)
		}
		if (len(tids) == 1) != tc.once || len(slices.Compact(slices.Clone(tids))) != 1 {
			t.Errorf("%s went out with the transaction ids %#x", tc.name, tids)
		}
	}
	if nodes, err := sa.Table[sa.NodeRecord](ctx, sa.New(pp, nil)); len(nodes) == 0 || err != nil {
		t.Errorf("a table: got %d records, %v", len(nodes), err)
	}
}

func checkCounters(t *testing.T, pp *mad.PortPair, to mad.Addr) {
	t.Helper()
	counters, err := perf.New(pp).Counters(t.Context(), to, 1)
	if got := counters.Get(perf.SymbolErrors).Count; got != 7 || err != nil {
		t.Errorf("counters of %v: got %d symbol errors, %v; want 7", to, got, err)
	}
}

func TestPortThatRequiresAGRH(t *testing.T) {
	f := startFabric(t, Setup{Tree: sim.NDR()})
	call[Done](f, "PlugVirtual", near)
	checkLeaks(t)
	f.apply(countErrors)
	sm, host3 := f.node("host0"), f.node("host3")
	gids := map[umad.LID]umad.GID{
		sm.LID:    umad.NewGID(umad.DefaultSubnetPrefix, 0x0200000000000002), // the SA's, wherever it runs
		host3.LID: umad.NewGID(umad.DefaultSubnetPrefix, host3.PortGUID),
	}

	// Each case has a new pair, which has yet to learn what the port requires.
	for name, run := range map[string]func(*testing.T, *mad.PortPair){
		"the kernel refuses a MAD without one": func(t *testing.T, pp *mad.PortPair) {
			conn, err := thisMachine.OpenPort(pp.Pair().GSI)
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
			agent, err := conn.Register(umad.Agent{QP: 1, Class: 9, ClassVersion: 1})
			if err != nil {
				t.Fatal(err)
			}
			data := append([]byte{1, 9, 1, byte(mad.MethodGet)}, make([]byte, 252)...)
			if _, err := conn.Send([]umad.Packet{{Agent: agent, Addr: umad.Address{LID: host3.LID, QP: 1}, Data: data}}); !errors.Is(err, syscall.EINVAL) {
				t.Errorf("got %v", err)
			}
		},
		"SA table": func(t *testing.T, pp *mad.PortPair) {
			if nodes, err := sa.Table[sa.NodeRecord](t.Context(), sa.New(pp, nil)); len(nodes) < 4 || err != nil {
				t.Errorf("got %d records, %v", len(nodes), err)
			}
		},
		"counters by LID":  func(t *testing.T, pp *mad.PortPair) { checkCounters(t, pp, mad.ToLID(host3.LID)) },
		"counters by GUID": func(t *testing.T, pp *mad.PortPair) { checkCounters(t, pp, mad.ToGUID(host3.PortGUID)) },
		"subscription": func(t *testing.T, pp *mad.PortPair) {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			sub, err := sa.New(pp, nil).Subscribe(ctx, trap.NumPortDown)
			if err != nil {
				t.Fatal(err)
			}
			f.apply(cutHost3)
			defer f.apply(restoreHost3)
			event, err := sub.Next(ctx)
			if down, ok := event.Trap.(*trap.PortDown); !ok || down.GID != gids[host3.LID] {
				t.Errorf("got %+v, %v", event, err)
			}
			eventually(t, "the Report's answer", func() bool { return call[int](f, "UnacknowledgedReports", Done(true)) == 0 })
			if err := sub.Close(); err != nil {
				t.Error(err)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			f.sent()
			run(t, openPair(t, patient()))
			// The simulator delivers by LID alone, where a real port looks at the GID.
			for _, s := range f.sent() {
				want := gids[s.To.LID]
				if s.MAD.Header().Method.IsResponse() {
					want = umad.NewGID(umad.DefaultSubnetPrefix, sm.PortGUID) // where the Report came from
				}
				if s.To.GRH.GID != want {
					t.Errorf("%v went to LID %v with GID %v, want %v", s.MAD, s.To.LID, s.To.GRH.GID, want)
				}
			}
		})
	}
}

func TestLimitedMembers(t *testing.T) {
	f := startFabric(t, Setup{Tree: sim.NDR()})
	f.apply(partition)
	f.apply(countErrors)
	f.plug(near)
	checkLeaks(t)
	host3 := f.node("host3")
	f.sent()
	checkCounters(t, openPair(t, patient()), mad.ToLID(host3.LID))
	checkCounters(t, openPair(t, patient()), mad.ToGUID(host3.PortGUID))
	for _, s := range f.sent() {
		if want := map[umad.LID]uint16{host3.LID: 2}[s.To.LID]; s.To.PKeyIndex != want {
			t.Errorf("%v went to LID %v with P_Key index %d, want %d", s.MAD, s.To.LID, s.To.PKeyIndex, want)
		}
	}

	_, err := perf.New(openPair(t, patient())).Counters(t.Context(), mad.ToLID(f.node("host2").LID), 1)
	if !errors.Is(err, mad.ErrNoPath) {
		t.Errorf("with no partition in common: got %v", err)
	}
	t.Log(err)
}
