package ib_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/cc"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/mad/trap"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

func succeeds(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantSymbolErrors(t *testing.T, pp *mad.PortPair, to mad.Addr, want uint64) {
	t.Helper()
	counters, err := perf.New(pp).Counters(t.Context(), to, 1)
	if got := counters.Get(perf.SymbolErrors).Count; got != want || err != nil {
		t.Errorf("%v has %d symbol errors, %v; want %d", to, got, err, want)
	}
}

// countPathQueries counts the PathRecords that the SA is asked for.
func countPathQueries(fab *sim.Fabric) *int {
	n := new(int)
	fab.Inject(sim.Rule{Class: mad.ClassSA, Attr: new(sa.PathRecord).Spec().ID, Match: func(mad.Message) bool {
		*n++
		return false
	}})
	return n
}

func TestVirtualFunction(t *testing.T) {
	for name, test := range map[string]func(*testing.T, *sim.Fabric, *mad.PortPair, *sim.Port){
		"counters by LID": func(t *testing.T, _ *sim.Fabric, pp *mad.PortPair, far *sim.Port) {
			wantSymbolErrors(t, pp, mad.ToLID(far.LID()), 7)
		},
		"counters by GUID": func(t *testing.T, _ *sim.Fabric, pp *mad.PortPair, far *sim.Port) {
			wantSymbolErrors(t, pp, mad.ToGUID(far.GUID()), 7)
		},
		"its own counters": func(t *testing.T, _ *sim.Fabric, pp *mad.PortPair, _ *sim.Port) {
			wantSymbolErrors(t, pp, mad.ToLID(pp.Local().LID), 0)
		},
		"a LID that has changed hands": func(t *testing.T, fab *sim.Fabric, pp *mad.PortPair, far *sim.Port) {
			other, lid := fab.Node("host2").Port(1), far.LID()
			wantSymbolErrors(t, pp, mad.ToLID(lid), 7)
			far.SetLID(other.LID())
			other.SetLID(lid)
			fab.Reroute()
			if _, err := perf.New(pp).Counters(t.Context(), mad.ToLID(lid), 1); !errors.Is(err, mad.ErrTimeout) {
				t.Errorf("with the old GUID: %v", err)
			}
			wantSymbolErrors(t, pp, mad.ToLID(lid), 0)
		},
		"a sweep that resets": func(t *testing.T, _ *sim.Fabric, pp *mad.PortPair, far *sim.Port) {
			f, err := discover.FromSA(t.Context(), sa.New(pp, nil))
			succeeds(t, err)
			result, err := health.NewSweeper(pp).Sweep(t.Context(), f, &health.SweepOptions{Reset: perf.AllCounters})
			if len(result.Nodes) != f.Len() || err != nil {
				t.Errorf("%d of %d nodes: %v", len(result.Nodes), f.Len(), err)
			}
			wantSymbolErrors(t, pp, mad.ToLID(far.LID()), 0)
		},
		"a write is sent once": func(t *testing.T, fab *sim.Fabric, pp *mad.PortPair, far *sim.Port) {
			fab.ResetCounts()
			succeeds(t, cc.New(pp, 0).Set(t.Context(), mad.ToLID(far.LID()), &cc.CACongestionSetting{PortControl: 1}, 0))
			if n := fab.Counts().Sets; n != 1 {
				t.Errorf("%d Sets", n)
			}
		},
		"a subscription, through a failover": func(t *testing.T, fab *sim.Fabric, pp *mad.PortPair, far *sim.Port) {
			s, err := sa.New(pp, nil).Subscribe(t.Context(), trap.NumPortDown)
			succeeds(t, err)
			fab.MoveSM(fab.Node("host2"))
			if _, err := s.Next(t.Context()); !errors.Is(err, sa.ErrEventsMissed) {
				t.Errorf("after the failover: %v", err)
			}
			far.Node().Kill()
			e, err := s.Next(t.Context())
			if down, ok := e.Trap.(*trap.PortDown); !ok || down.GID.GUID() != far.GUID() {
				t.Errorf("got %v, %v", e, err)
			}
			succeeds(t, s.Close())
			if n := fab.UnacknowledgedReports(); n != 0 {
				t.Errorf("%d reports were not acknowledged", n)
			}
		},
		"a crashed SM": func(t *testing.T, fab *sim.Fabric, pp *mad.PortPair, far *sim.Port) {
			fab.StopSM()
			wantSymbolErrors(t, pp, mad.ToGUID(far.GUID()).WithLID(far.LID()), 7)
			if _, err := perf.New(pp).Counters(t.Context(), mad.ToLID(far.LID()), 1); !errors.Is(err, mad.ErrNoSM) {
				t.Errorf("a bare LID: %v", err)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, sim.XDR(), func(t *testing.T, fab *sim.Fabric, _ *mad.PortPair) {
				host, far := fab.Node("host1"), fab.Node("host3").Port(1)
				host.RemoveSMI()
				host.RequireGRH()
				far.SetCounter(perf.SymbolErrors, 7)
				test(t, fab, host.Open(t, nil), far)
			})
		})
	}
}

// partitioned makes host1 a limited member that shares partition 3 with host3,
// and none with host2.
func partitioned(t *testing.T, test func(*testing.T, *sim.Fabric, *mad.PortPair)) {
	onFakeClock(t, sim.NDR(), func(t *testing.T, fab *sim.Fabric, _ *mad.PortPair) {
		fab.Node("host1").Port(1).SetPKeys(0x8002, umad.DefaultPKeyLimited, 0x0003)
		fab.Node("host2").Port(1).SetPKeys(umad.DefaultPKeyLimited, 0x0003)
		fab.Node("host3").Port(1).SetPKeys(umad.DefaultPKeyLimited, 0x8003)
		fab.Node("host3").Port(1).SetCounter(perf.SymbolErrors, 7)
		test(t, fab, fab.Node("host1").Open(t, nil))
	})
}

func TestLimitedMembersInSingleRequests(t *testing.T) {
	partitioned(t, func(t *testing.T, fab *sim.Fabric, pp *mad.PortPair) {
		far, stranger := fab.Node("host3").Port(1), fab.Node("host2").Port(1)
		queries, b := countPathQueries(fab), pp.Batch(t.Context())
		for range 10 {
			b.Go(mad.Request{To: mad.ToLID(far.LID()), Class: mad.ClassPerf, Attr: new(mad.ClassPortInfo)}, func(err error) { succeeds(t, err) })
		}
		b.Wait()
		wantSymbolErrors(t, pp, mad.ToLID(far.LID()), 7)
		if *queries != 1 {
			t.Errorf("%d PathRecords for one LID", *queries)
		}
		wantSymbolErrors(t, pp, mad.ToGUID(far.GUID()), 7)

		for _, to := range []mad.Addr{mad.ToLID(stranger.LID()), mad.ToGUID(stranger.GUID())} {
			start := time.Now()
			_, err := perf.New(pp).Counters(t.Context(), to, 1)
			if !errors.Is(err, mad.ErrNoPath) || !strings.Contains(err.Error(), "partition") || time.Since(start) > 0 {
				t.Errorf("%v, after %v: %v", to, time.Since(start), err)
			}
		}
	})
}

func TestLimitedMembersInSweeps(t *testing.T) {
	partitioned(t, func(t *testing.T, fab *sim.Fabric, pp *mad.PortPair) {
		f, err := discover.Scan(t.Context(), smp.New(pp), nil)
		succeeds(t, err)
		queries, sweeper := countPathQueries(fab), health.NewSweeper(pp)
		// Only the port without a path is asked for again, in case it has gained one.
		for _, want := range []int{f.Len() - 1, 1} {
			*queries = 0
			result, err := sweeper.Sweep(t.Context(), f, nil)
			if len(result.Nodes) != f.Len()-1 || len(result.Holes) != 1 || !errors.Is(err, mad.ErrNoPath) || *queries != want {
				t.Errorf("%d nodes with %d PathRecords, want %d: %v", len(result.Nodes), *queries, want, err)
			}
		}
		fab.Node("host2").Port(1).SetPKeys(umad.DefaultPKeyLimited, 0x0002)
		_, err = sweeper.Sweep(t.Context(), f, nil)
		succeeds(t, err)
	})
}

func TestWrongMKeyAtTheLocalAdapter(t *testing.T) {
	for _, tree := range []sim.FatTree{sim.NDR(), sim.XDR()} {
		onFakeClock(t, tree, func(t *testing.T, fab *sim.Fabric, _ *mad.PortPair) {
			fab.SetMKeys(2)
			start, pp := time.Now(), fab.Origin().Open(t, &mad.Config{MKeys: mad.Key(0xbad)})
			_, err := discover.Scan(t.Context(), smp.New(pp), nil)
			if !errors.Is(err, mad.ErrLocalRefusal) || !errors.Is(err, syscall.EINVAL) || !strings.Contains(err.Error(), "M_Key is wrong") {
				t.Errorf("got %v", err)
			}
			wantSymbolErrors(t, pp, mad.ToGUID(fab.Node("host3").Port(1).GUID()), 0)
			if took := time.Since(start); took > 0 {
				t.Errorf("took %v", took)
			}
		})
	}
}

func TestHungFirmware(t *testing.T) {
	onFakeClock(t, sim.XDR(), func(t *testing.T, fab *sim.Fabric, pp *mad.PortPair) {
		fab.Origin().HangFirmware(time.Minute)
		start, self := time.Now(), mad.ToPath(mad.Path{})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := pp.Get(ctx, self, new(mad.NodeInfo), 0); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the local SMP: %v", err)
		}
		succeeds(t, pp.Get(t.Context(), mad.ToPath(mad.NewPath(1)), new(mad.NodeInfo), 0))
		wantSymbolErrors(t, pp, mad.ToLID(fab.Node("host3").LID()), 0)
		if took := time.Since(start); took != time.Second {
			t.Errorf("a deadline of a second and two other requests took %v", took)
		}

		_, err := discover.Scan(t.Context(), smp.New(pp), nil)
		if took := time.Since(start); !errors.Is(err, mad.ErrTimeout) || !strings.Contains(err.Error(), "firmware") || took > 15*time.Second {
			t.Errorf("a scan, after %v: %v", took, err)
		}
		time.Sleep(time.Minute)
		succeeds(t, pp.Get(t.Context(), self, new(mad.NodeInfo), 0))

		fab.Origin().HangFirmware(time.Minute)
		if err := pp.Get(t.Context(), self, new(mad.NodeInfo), 0); !errors.Is(err, mad.ErrTimeout) {
			t.Errorf("hung again: %v", err)
		}
		start = time.Now()
		succeeds(t, pp.Close())
		if took := time.Since(start); took > time.Second {
			t.Errorf("Close took %v", took)
		}
	})
}

func TestKeysForEachPortInOtherClasses(t *testing.T) {
	onFakeClock(t, sim.XDR(), func(t *testing.T, fab *sim.Fabric, keyless *mad.PortPair) {
		fab.SetClassKeys()
		keys, err := smp.ReadClassKeys(fab.KeyFiles())
		succeeds(t, err)
		var log strings.Builder
		pp := fab.Origin().Open(t, &mad.Config{ClassKeys: keys, Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))})
		ask := func(pp *mad.PortPair, to mad.Addr) [2]error {
			_, err := mlx.New(pp).GeneralInfo(t.Context(), to)
			return [...]error{err, cc.New(pp, 0).Get(t.Context(), to, new(cc.CongestionInfo), 0)}
		}
		for n := range fab.Nodes() {
			for _, to := range []mad.Addr{mad.ToLID(n.LID()), mad.ToGUID(n.Info().PortGUID)} {
				if errs := ask(pp, to); errs != [2]error{} {
					t.Errorf("%v: %v", n, errs)
				}
			}
		}
		far := mad.ToLID(fab.Node("host3").LID())
		for _, err := range ask(keyless, far) {
			if !errors.Is(err, mad.ErrTimeout) {
				t.Errorf("without the key: %v", err)
			}
		}

		fab.Node("host3").Hang()
		errs := ask(pp, far)
		succeeds(t, pp.Close())
		shown := fmt.Sprintf("%v %+v %#v %s", errs, keys, keys, &log)
		for _, table := range keys {
			for _, key := range table.Ports {
				if strings.Contains(shown, fmt.Sprintf("%x", uint64(key))) || strings.Contains(shown, fmt.Sprint(uint64(key))) {
					t.Fatal("a key shows in an error or the log")
				}
			}
		}
	})
}

func TestErrorNamesOnlyARouteThatWasTaken(t *testing.T) {
	fab, pp := sim.Open(t, sim.XDR())
	fab.Node("host1").Hang()
	to := mad.ToLID(2).Via(mad.NewPath(1, 2)).OnPlane(1)
	for class, want := range map[mad.Class]string{mad.ClassPerf: " to lid 2: ", mad.ClassSubn: " to lid 2 path 0,1,2 plane 1: "} {
		_, err := pp.Do(t.Context(), mad.Request{To: to, Class: class, Attr: new(mad.ClassPortInfo)})
		if op, ok := errors.AsType[*mad.OpError](err); !ok || op.To != to || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
