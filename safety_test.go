package ib_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/cc"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A write changes the port at an address with one Set.
type write func(*testing.T, *mad.PortPair, mad.Addr) error

var writes = []write{
	func(t *testing.T, pp *mad.PortPair, to mad.Addr) error {
		_, err := smp.New(pp).UpdatePort(t.Context(), to, 0, func(p *smp.Port) error {
			p.Info.MKeyLeasePeriod++
			return nil
		})
		return err
	},
	func(t *testing.T, pp *mad.PortPair, to mad.Addr) error {
		return smp.New(pp).Set(t.Context(), to, &mad.PKeyTable{PKeys: [32]umad.PKey{umad.DefaultPKey}}, 0)
	},
	func(t *testing.T, pp *mad.PortPair, to mad.Addr) error {
		return perf.New(pp).ResetAttribute(t.Context(), to, 1, new(perf.PortCounters), 1)
	},
	func(t *testing.T, pp *mad.PortPair, to mad.Addr) error {
		return cc.New(pp, 0).Set(t.Context(), to, new(cc.CACongestionSetting), 0)
	},
	func(t *testing.T, pp *mad.PortPair, to mad.Addr) error {
		groups := mlx.ConfigCounterGroup{Group0: mlx.XmitDataSL0To7, Group1: mlx.RcvDataSL0To7}
		_, err := mlx.New(pp).SetCounterGroups(t.Context(), to, 1, groups)
		return err
	},
}

// disturb gives a host another's LID, swaps two LIDs or two cables, or has the
// subnet manager route what it finds.
func disturb(rng *rand.Rand, fab *sim.Fabric, hosts []*sim.Node, planes int) {
	a, b := hosts[rng.IntN(len(hosts))], hosts[rng.IntN(len(hosts))]
	lidA, lidB := a.LID(), b.LID()
	switch rng.IntN(5) {
	case 0:
		a.Port(1).SetLID(lidB)
	case 1:
		a.Port(1).SetLID(lidB)
		b.Port(1).SetLID(lidA)
	case 2:
		plane := uint8(1 + rng.IntN(planes))
		p, q := a.Port(plane), b.Port(plane)
		peerP, peerQ := p.Peer(), q.Peer()
		p.Connect(peerQ)
		q.Connect(peerP)
	default:
		fab.Reroute()
	}
}

// Whatever has happened to LIDs and cables, and whatever is lost, a write by GUID
// reaches no other node, and reaches its own at most once.
func TestWritesReachOnlyTheNamedNodeAndOnlyOnce(t *testing.T) {
	var done, refused, unknown int
	for seed := range uint64(60) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 0))
			tree := []sim.FatTree{sim.NDR(), sim.XDR()}[seed%2]
			fab, pp := sim.Open(t, tree)
			hosts := []*sim.Node{fab.Node("host1"), fab.Node("host2"), fab.Node("host3")}
			stored := map[*sim.Node][]mad.Addr{}
			for _, host := range hosts {
				byGUID := mad.ToGUID(host.Port(1).GUID())
				routed, err := smp.New(pp).Route(t.Context(), byGUID)
				if err != nil {
					t.Fatal(err)
				}
				stored[host] = []mad.Addr{byGUID, byGUID.WithLID(host.LID()), routed}
			}
			fab.Inject(sim.Rule{DropReply: true, Rate: 0.1, Seed: seed})
			fab.Inject(sim.Rule{Method: mad.MethodSet, DropReply: true, Rate: 0.3, Seed: seed})
			for step := range 30 {
				if step%3 == 1 {
					disturb(rng, fab, hosts, max(tree.Planes, 1))
				}
				named := hosts[rng.IntN(len(hosts))]
				to := stored[named][rng.IntN(3)]
				if rng.IntN(4) == 0 {
					to, _ = discover.Resolve(t.Context(), smp.New(pp), to) // after an error it is the same address
				}
				fab.ResetCounts()
				err := writes[rng.IntN(len(writes))](t, pp, to)
				for node := range fab.Nodes() {
					if sets := node.Counts().Sets; sets > 1 || sets > 0 && node != named {
						t.Fatalf("step %d: a write to %v at %v gave %v %d Sets (%v)", step, named, to, node, sets, err)
					}
				}
				switch arrived := named.Counts().Sets == 1; {
				case errors.Is(err, mad.ErrOutcomeUnknown):
					unknown++
				case err == nil && fab.Counts().Sets == 1:
					done++
				case err != nil && !arrived:
					refused++
				default:
					t.Fatalf("step %d: the Set arrived: %v, yet the error is %v", step, arrived, err)
				}
			}
		})
	}
	if slices.Min([]int{done, refused, unknown}) < 20 {
		t.Errorf("%d done, %d refused and %d unknown: too few of one to show anything", done, refused, unknown)
	}
}

func TestDuplicateLIDNeverMisleadsARequestByGUID(t *testing.T) {
	for name, open := range map[string]func() (*sim.Fabric, *mad.PortPair){
		"ndr": func() (*sim.Fabric, *mad.PortPair) { return sim.Open(t, sim.NDR()) },
		"xdr": func() (*sim.Fabric, *mad.PortPair) { return sim.Open(t, sim.XDR()) },
		"by LID routing": func() (*sim.Fabric, *mad.PortPair) {
			fab, _ := sim.Open(t, sim.NDR())
			return fab, fab.Origin().Open(t, &mad.Config{Routing: mad.RoutingLID})
		},
		"without the SMI device": func() (*sim.Fabric, *mad.PortPair) {
			fab, _ := sim.Open(t, sim.XDR())
			fab.Node("host1").RemoveSMI()
			return fab, fab.Node("host1").Open(t, nil)
		},
		"without the M_Key": func() (*sim.Fabric, *mad.PortPair) {
			fab, pp := sim.Open(t, sim.NDR())
			fab.SetMKeys(2)
			return fab, pp
		},
	} {
		fab, pp := open()
		host := fab.Node("host3")
		to := mad.ToGUID(host.Port(1).GUID())
		reset := func() error { return perf.New(pp).ResetAttribute(t.Context(), to, 1, new(perf.PortCounters), 1) }
		if err := reset(); err != nil || host.Counts().Sets != 1 || host.Port(1).Info().MKeyViolations != 0 {
			t.Errorf("%s, healthy: %v", name, err)
		}
		host.Port(1).SetLID(fab.Node("host2").LID())
		fab.ResetCounts()
		_, readErr := perf.New(pp).Counters(t.Context(), to, 1)
		if err := reset(); !errors.Is(err, mad.ErrWrongPort) || !errors.Is(readErr, mad.ErrWrongPort) || fab.Counts().Sets != 0 {
			t.Errorf("%s: %d Sets; the reset gave %v, and the read %v", name, fab.Counts().Sets, err, readErr)
		}
	}
}

// The adapter chooses the plane of a write, so one plane that leads astray is enough.
func TestWriteChecksEveryPlane(t *testing.T) {
	fab, pp := sim.Open(t, sim.XDR())
	named, other := fab.Node("host2"), fab.Node("host3")
	to := mad.ToGUID(named.Port(1).GUID()).WithLID(named.LID())
	reset := func() error { return perf.New(pp).ResetAttribute(t.Context(), to, 1, new(perf.PortCounters), 1) }
	named.Port(2).Cut()
	if err := reset(); err != nil || fab.Counts().Timeouts != 0 {
		t.Errorf("with a plane down: %d timeouts, %v", fab.Counts().Timeouts, err)
	}
	revive := fab.Inject(sim.Rule{Node: fab.Node("leaf1/U3"), Class: mad.ClassSubn, Drop: true})
	if err := reset(); !errors.Is(err, mad.ErrTimeout) || errors.Is(err, mad.ErrOutcomeUnknown) {
		t.Errorf("with a plane that cannot be followed: %v", err)
	}
	revive()
	other.Port(1).SetLID(named.LID())
	fab.Node("leaf1/U4").SetRoute(named.LID(), other.Port(4).Peer().Number())
	if err := reset(); !errors.Is(err, mad.ErrWrongPort) {
		t.Errorf("with a plane that leads to another host: %v", err)
	}
}

func TestWritesOfABatchKeepTheirOrder(t *testing.T) {
	for name, rule := range map[string]sim.Rule{"busy": {Status: mad.StatusBusy}, "lost": {Drop: true}, "unanswered": {DropReply: true}} {
		fab, pp := sim.Open(t, sim.NDR())
		rule.Method, rule.Limit = mad.MethodSet, 1
		fab.Inject(rule)
		leaf := fab.Node("leaf1")
		b := pp.Batch(t.Context())
		for _, state := range []umad.PhysState{umad.PhysDisabled, umad.PhysPolling} {
			info := leaf.Port(2).Info()
			info.ClearCommands()
			info.PortPhysicalState = state
			b.Go(mad.Request{To: mad.ToLID(leaf.LID()), Method: mad.MethodSet, Attr: &info, Modifier: 2}, func(error) {})
		}
		b.Wait()
		if state := leaf.Port(2).Info().PortPhysicalState; state != umad.PhysLinkUp {
			t.Errorf("%s: disable, then enable, left the port %v", name, state)
		}
	}
}

func TestWriteAfterAFailedOneIsConfirmedAgain(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	named, other := fab.Node("host2"), fab.Node("host3")
	fab.Inject(sim.Rule{Method: mad.MethodSet, Drop: true, Limit: 1})
	to := mad.ToGUID(named.Port(1).GUID()).WithLID(named.LID())
	b := pp.Batch(t.Context())
	var second error
	b.Go(mad.Request{To: to, Method: mad.MethodSet, Attr: new(perf.PortCounters)}, func(error) {
		other.Port(1).SetLID(named.LID())
		named.Port(1).SetLID(900)
		fab.Reroute()
	})
	b.Go(mad.Request{To: to, Method: mad.MethodSet, Attr: new(perf.PortCounters)}, func(err error) { second = err })
	b.Wait()
	if !errors.Is(second, mad.ErrWrongPort) || other.Counts().Sets != 0 {
		t.Errorf("%d Sets to the other host: %v", other.Counts().Sets, second)
	}
}

func TestWhatCannotTravelIsRefusedUnsent(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	to := mad.ToGUID(fab.Node("host3").Port(1).GUID())
	for name, req := range map[string]mad.Request{
		"service level 16": {To: to.WithSL(16), Attr: new(perf.PortCounters)},
		"a large value":    {To: to, Method: mad.MethodSet, Attr: &mad.PortInfo{HOQLife: 32}},
		"GUID 0":           {To: mad.ToGUID(0).WithLID(4), Method: mad.MethodSet, Attr: new(perf.PortCounters)},
		"a key":            {To: to, Key: 1, Class: mad.VendorClass(0x33, 1, 1), Attr: &mad.Raw{}},
		"a component mask": {To: to, ComponentMask: 1, Attr: new(perf.PortCounters)},
	} {
		if _, err := pp.Do(t.Context(), req); !errors.Is(err, mad.ErrBadRequest) || fab.Counts().MADs != 0 {
			t.Errorf("%s: %d MADs, %v", name, fab.Counts().MADs, err)
		}
	}
}

func TestSMPGetCarriesItsPayload(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	var got byte
	fab.Inject(sim.Rule{Status: mad.StatusInvalidValue, Match: func(m mad.Message) bool {
		got = m.Data()[0]
		return true
	}})
	query := &mad.Raw{Attr: mad.Spec{Class: mad.ClassSubn, ID: 0xff52}, Data: []byte{7}}
	if err := pp.Get(t.Context(), mad.ToLID(4), query, 0); !errors.Is(err, mad.StatusInvalidValue) || got != 7 {
		t.Errorf("the payload starts with %d: %v", got, err)
	}
}

// An adapter keeps what is sent to a LID of its own, whatever the switches say.
func TestLocalPortThatTakesALIDGetsNothingMeantForItsOwner(t *testing.T) {
	for name, tree := range map[string]sim.FatTree{"ndr": sim.NDR(), "xdr": sim.XDR()} {
		fab, pp := sim.Open(t, tree)
		named := fab.Node("host3")
		to := mad.ToGUID(named.Port(1).GUID()).WithLID(named.LID())
		fab.Origin().Port(1).SetLID(named.LID())
		_, confirmErr := pp.Confirm(t.Context(), mad.ClassPerf, to)
		err := perf.New(pp).ResetAttribute(t.Context(), to, 1, new(perf.PortCounters), 1)
		if sets := fab.Origin().Counts().Sets; sets != 0 || !errors.Is(err, mad.ErrWrongPort) || !errors.Is(confirmErr, mad.ErrWrongPort) {
			t.Errorf("%s: %d Sets to the local port; the reset gave %v, and Confirm %v", name, sets, err, confirmErr)
		}
	}
}

// The subnet administrator's word is the weaker check, and no answer to slowness.
func TestSlowLocalFirmwareStillConfirmsByTheTables(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fab, err := sim.New(sim.NDR(), &sim.Options{RealTime: true})
		succeeds(t, err)
		t.Cleanup(fab.Close)
		pp, named := fab.Origin().Open(t, nil), fab.Node("host3")
		fab.Inject(sim.Rule{Node: fab.Origin(), Class: mad.ClassSubn, Delay: 2 * time.Second, Limit: 1})
		_, err = pp.Confirm(t.Context(), mad.ClassPerf, mad.ToGUID(named.Port(1).GUID()).WithLID(named.LID()))
		if err != nil || named.Counts().MADs == 0 {
			t.Errorf("the port got %d MADs: %v", named.Counts().MADs, err)
		}
	})
}
