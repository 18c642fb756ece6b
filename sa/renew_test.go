package sa_test

import (
	"context"
	"errors"
	"io/fs"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/trap"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/umad"
)

// dropUntrustedTables makes the SA ignore table queries without the SM_Key.
func dropUntrustedTables(fab *sim.Fabric) {
	untrusted := func(m mad.Message) bool { return m.Key() == 0 }
	fab.Inject(sim.Rule{Class: mad.ClassSA, Method: mad.MethodGetTable, Match: untrusted, Drop: true})
}

// wantHears checks that s gets each of two events once, and no gap.
func wantHears(t *testing.T, fab *sim.Fabric, s *sa.Subscription) {
	t.Helper()
	host := fab.Node("host3")
	host.Kill()
	host.Revive()
	expect(t, s, &trap.PortDown{GID: gidOf(host)}, &trap.PortUp{GID: gidOf(host)})
}

func TestSubscriptionDoesNotGoDeaf(t *testing.T) {
	for name, disturb := range map[string]func(*sim.Fabric){
		"a new local LID": func(f *sim.Fabric) {
			f.Node("host1").Port(1).SetLID(77)
			f.Reroute()
		},
		"a failover":                func(f *sim.Fabric) { f.MoveSM(f.Node("host2")) },
		"a restart on the same LID": func(f *sim.Fabric) { f.MoveSM(f.SM()) },
		"a flap of the local link": func(f *sim.Fabric) {
			f.Node("host1").Port(1).Cut()
			f.Node("host1").Port(1).Restore()
		},
		"a restart that moves the P_Key": func(f *sim.Fabric) {
			f.Node("host1").Port(1).SetPKeys(0x8003, umad.DefaultPKeyLimited)
			f.MoveSM(f.SM())
		},
	} {
		for tables, hardened := range map[string]bool{"with tables": false, "without": true} {
			t.Run(name+" "+tables, func(t *testing.T) {
				inRealTime(t, sim.Options{}, func(t *testing.T, fab *sim.Fabric, pp *mad.PortPair) {
					s := subscribe(t, sa.New(pp, nil))
					if hardened {
						dropUntrustedTables(fab)
						expect(t, s, nil) // it cannot know that the SA is the same
					}
					wantHears(t, fab, s)
					disturb(fab)
					expect(t, s, nil)
					wantHears(t, fab, s)
				})
			})
		}
	}
}

func TestFailoverToAnSAThatDropsTableQueries(t *testing.T) {
	inRealTime(t, sim.Options{}, func(t *testing.T, fab *sim.Fabric, pp *mad.PortPair) {
		s := subscribe(t, sa.New(pp, nil))
		fab.MoveSM(fab.Node("host2"))
		dropUntrustedTables(fab)
		expect(t, s, nil)
		wantHears(t, fab, s)
		err := s.Close()
		if left := table[sa.InformInfoRecord](t, sa.New(pp, &sa.Options{SMKey: sim.DefaultSAKey})); err != nil || len(left) != 0 {
			t.Errorf("Close left %+v, %v", left, err)
		}
	})
}

func TestSubscriptionAndItsPartition(t *testing.T) {
	inRealTime(t, sim.Options{}, func(t *testing.T, fab *sim.Fabric, pp *mad.PortPair) {
		s, port := subscribe(t, sa.New(pp, nil)), fab.Node("host1").Port(1)
		port.SetPKeys(0x8003, umad.DefaultPKeyLimited)
		expect(t, s)
		wantHears(t, fab, s)

		port.SetPKeys(0x8003)
		if _, err := s.Next(t.Context()); !errors.Is(err, sa.ErrEventsMissed) {
			t.Errorf("outside the partition: %v", err)
		}
		port.SetPKeys(umad.DefaultPKey)
		expect(t, s, nil)
		wantHears(t, fab, s)
	})
}

func TestEachRefusedRenewalIsReported(t *testing.T) {
	inRealTime(t, sim.Options{}, func(t *testing.T, fab *sim.Fabric, pp *mad.PortPair) {
		s := subscribe(t, sa.New(pp, nil))
		fab.MoveSM(fab.SM())
		undo := fab.Inject(sim.Rule{Class: mad.ClassSA, Method: mad.MethodSet, Status: sa.StatusDenied})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		for range 3 {
			if _, err := s.Next(ctx); !errors.Is(err, sa.ErrEventsMissed) || !errors.Is(err, sa.StatusDenied) {
				t.Errorf("got %v", err)
			}
		}
		undo()
		expect(t, s, nil)
		wantHears(t, fab, s)
	})
}

func TestSubscriptionEndsWithItsPair(t *testing.T) {
	inRealTime(t, sim.Options{}, func(t *testing.T, _ *sim.Fabric, pp *mad.PortPair) {
		s := subscribe(t, sa.New(pp, nil))
		if err := pp.Close(); err != nil {
			t.Fatal(err)
		}
		if _, err := s.Next(t.Context()); !errors.Is(err, fs.ErrClosed) || errors.Is(err, sa.ErrEventsMissed) {
			t.Errorf("got %v", err)
		}
	})
}

func TestReportOfANewSAIsNoRepetition(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fab, c := open(t, nil)
		s, fromSM, down := subscribe(t, c), reporter(t, fab, "host0"), &trap.PortDown{GID: gidOf(fab.Node("host3"))}
		fromSM(1, down)
		fab.MoveSM(fab.SM())
		expect(t, s, down, nil)
		fromSM(1, down)
		expect(t, s, down)
	})
}

// With one trap the port's records fit a MAD. With four ibsim cuts them short,
// so the marker is used.
func TestSubscriptionOutlivesOpenSM(t *testing.T) {
	for _, numbers := range [][]trap.Number{{trap.NumGroupCreated}, {trap.NumPortUp, trap.NumPortDown, trap.NumGroupCreated, trap.NumGroupDeleted}} {
		fabric, c := openSM(t, &sa.Options{RenewInterval: 20 * time.Millisecond})
		s := subscribe(t, c, numbers...)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		awaitRenewal := func() {
			for {
				_, err := s.Next(ctx)
				if err != nil && !errors.Is(err, sa.ErrEventsMissed) {
					t.Fatal(err)
				}
				if err != nil && !errors.As(err, new(*mad.OpError)) {
					return
				}
			}
		}
		if len(numbers) > 1 {
			awaitRenewal()
		}
		quiet, stop := context.WithTimeout(ctx, 200*time.Millisecond)
		defer stop()
		if _, err := s.Next(quiet); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%v: with nothing amiss: %v", numbers, err)
		}

		fabric.StopSM()
		fabric.StartSM(t, "-d0") // under ibsim a listener looks like another manager, which this ignores
		awaitRenewal()
		if _, err := c.Join(ctx, testGroup, creating); err != nil {
			t.Fatal(err)
		}
		for created := false; !created; {
			e, _ := s.Next(ctx)
			group, ok := e.Trap.(*trap.GroupCreated)
			created = ok && group.MGID == testGroup
			if ctx.Err() != nil {
				t.Fatalf("%v: no event after the restart", numbers)
			}
		}
		err := s.Close()
		if left := table[sa.InformInfoRecord](t, c); err != nil || len(left) != 0 {
			t.Errorf("%v: Close left %+v, %v", numbers, left, err)
		}
	}
}
