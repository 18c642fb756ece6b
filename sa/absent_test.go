package sa_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/sa"
)

func errOf[T any](_ T, err error) error { return err }

// calls holds every kind of call that needs the SA. other is another host.
var calls = map[string]func(ctx context.Context, c *sa.Client, other mad.Addr) error{
	"Get": func(ctx context.Context, c *sa.Client, _ mad.Addr) error {
		return errOf(sa.Get(ctx, c, func(r *sa.NodeRecord) { r.LID = 1 }))
	},
	"Table": func(ctx context.Context, c *sa.Client, _ mad.Addr) error {
		return errOf(sa.Table[sa.NodeRecord](ctx, c))
	},
	"ClassPortInfo": func(ctx context.Context, c *sa.Client, _ mad.Addr) error { return errOf(c.ClassPortInfo(ctx)) },
	"Join": func(ctx context.Context, c *sa.Client, _ mad.Addr) error {
		return errOf(c.Join(ctx, testGroup, creating))
	},
	"Join of a new group": func(ctx context.Context, c *sa.Client, _ mad.Addr) error {
		return errOf(c.Join(ctx, [16]byte{}, creating))
	},
	"Rejoin": func(ctx context.Context, c *sa.Client, _ mad.Addr) error {
		return errOf(c.Rejoin(ctx, testGroup, creating))
	},
	"Leave": func(ctx context.Context, c *sa.Client, _ mad.Addr) error {
		if err := c.Leave(ctx, testGroup); !errors.Is(err, sa.StatusInvalidRequest) {
			return err
		}
		return nil
	},
	"Subscribe": func(ctx context.Context, c *sa.Client, _ mad.Addr) error {
		s, err := c.Subscribe(ctx)
		if err != nil {
			return err
		}
		return s.Close()
	},
	"Resolve": func(ctx context.Context, c *sa.Client, other mad.Addr) error {
		return errOf(c.PortPair().Resolve(ctx, other))
	},
	"FromSA": func(ctx context.Context, c *sa.Client, _ mad.Addr) error { return errOf(discover.FromSA(ctx, c)) },
	"ServiceLevels": func(ctx context.Context, c *sa.Client, _ mad.Addr) error {
		return errOf(health.ServiceLevels(ctx, c.PortPair()))
	},
}

// inRealTime runs a test on host1 of a fabric in which timeouts take their time.
func inRealTime(t *testing.T, opts sim.Options, test func(*testing.T, *sim.Fabric, *mad.PortPair)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		opts.RealTime = true
		fab, err := sim.New(sim.NDR(), &opts)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(fab.Close)
		test(t, fab, fab.Node("host1").Open(t, nil))
	})
}

func TestEveryCallFindsOutSoonThatNoSMRuns(t *testing.T) {
	for how, crash := range map[string]func(*sim.Fabric){
		"on a silent host": func(f *sim.Fabric) { f.SM().Hang() },
		"on a live host":   (*sim.Fabric).StopSM,
		"never":            func(*sim.Fabric) {},
	} {
		inRealTime(t, sim.Options{Unconfigured: how == "never"}, func(t *testing.T, fab *sim.Fabric, pp *mad.PortPair) {
			crash(fab)
			for name, call := range calls {
				for _, key := range []mad.Key{0, sim.DefaultSAKey} {
					start := time.Now()
					err := call(t.Context(), sa.New(pp, &sa.Options{SMKey: key}), mad.ToGUID(fab.Node("host3").Port(1).GUID()))
					if took := time.Since(start); !errors.Is(err, mad.ErrNoSM) || took > 12*time.Second || strings.Contains(err.Error(), "SM_Key") {
						t.Errorf("%s, %s: after %v: %v", how, name, took, err)
					}
				}
			}
		})
	}
}

func TestSMThatCrashesBetweenTheTablesOfAFabric(t *testing.T) {
	inRealTime(t, sim.Options{}, func(t *testing.T, fab *sim.Fabric, pp *mad.PortPair) {
		fab.Inject(sim.Rule{Class: mad.ClassSA, Drop: true, Skip: 1})
		start := time.Now()
		_, err := discover.FromSA(t.Context(), sa.New(pp, nil))
		if took := time.Since(start); !errors.Is(err, mad.ErrNoSM) || !errors.Is(err, mad.ErrPartial) || took > 12*time.Second {
			t.Errorf("after %v: %v", took, err)
		}
	})
}

func TestEveryCallWaitsForASlowSA(t *testing.T) {
	inRealTime(t, sim.Options{}, func(t *testing.T, fab *sim.Fabric, pp *mad.PortPair) {
		fab.Inject(sim.Rule{Class: mad.ClassSA, Delay: 3990 * time.Millisecond})
		for name, call := range calls {
			for _, key := range []mad.Key{0, sim.DefaultSAKey} {
				if err := call(t.Context(), sa.New(pp, &sa.Options{SMKey: key}), mad.ToGUID(fab.Node("host3").Port(1).GUID())); err != nil {
					t.Errorf("%s: %v", name, err)
				}
			}
		}
	})
}

func TestSAThatRunsIsNotCalledAbsent(t *testing.T) {
	inRealTime(t, sim.Options{}, func(t *testing.T, fab *sim.Fabric, pp *mad.PortPair) {
		check := func(name string, key mad.Key, want error, text string) {
			t.Helper()
			err := calls[name](t.Context(), sa.New(pp, &sa.Options{SMKey: key}), mad.Addr{})
			if !errors.Is(err, want) || errors.Is(err, mad.ErrNoSM) || !strings.Contains(err.Error(), text) {
				t.Errorf("%s: got %v, want %v and %q", name, err, want, text)
			}
		}
		for _, name := range []string{"Get", "Table", "ClassPortInfo", "Join", "Leave", "Subscribe", "FromSA"} {
			start := time.Now()
			check(name, 0xbad, mad.ErrTimeout, "wrong SM_Key")
			if took := time.Since(start); took > 12*time.Second {
				t.Errorf("%s with a wrong key took %v", name, took)
			}
		}
		undo := fab.Inject(sim.Rule{Class: mad.ClassSA, Attr: new(sa.NodeRecord).Spec().ID, Status: mad.StatusUnsupportedAttribute})
		check("Get", 0, mad.StatusUnsupportedAttribute, "NodeRecord")
		check("Table", 0, mad.StatusUnsupportedAttribute, "NodeRecord")
		undo()
		dropUntrustedTables(fab)
		check("Table", 0, mad.ErrTimeout, "only to those who have its SM_Key")
	})
}

func TestOpenSMThatIgnoresAKeyOrHasStopped(t *testing.T) {
	fabric, c := openSM(t, &sa.Options{SMKey: 0xbad})
	if _, err := c.ClassPortInfo(t.Context()); !errors.Is(err, mad.ErrTimeout) || errors.Is(err, mad.ErrNoSM) {
		t.Errorf("with a wrong key: %v", err)
	}
	fabric.StopSM()
	if _, err := sa.Table[sa.NodeRecord](t.Context(), c); !errors.Is(err, mad.ErrNoSM) {
		t.Errorf("once it has stopped: %v", err)
	}
}
