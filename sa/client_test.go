package sa_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// open returns the planarized fabric, and a client on another host than the SM's.
func open(t *testing.T, opts *sa.Options) (*sim.Fabric, *sa.Client) {
	fab, _ := sim.Open(t, sim.XDR())
	return fab, sa.New(fab.Node("host1").Open(t, nil), opts)
}

func table[R sa.Record](t *testing.T, c *sa.Client, where ...func(*R)) []R {
	t.Helper()
	records, err := sa.Table(t.Context(), c, where...)
	if err != nil {
		t.Fatal(err)
	}
	return records
}

func gidOf(n *sim.Node) umad.GID { return umad.NewGID(umad.DefaultSubnetPrefix, n.Port(1).GUID()) }

func TestGet(t *testing.T) {
	fab, c := open(t, nil)
	host := fab.Node("host2")
	got, err := sa.Get(t.Context(), c, func(r *sa.NodeRecord) { r.NodeInfo.NodeGUID = host.GUID() })
	want := sa.NodeRecord{LID: host.LID(), NodeInfo: host.Info(), NodeDescription: host.Description()}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}

	absent := func(r *sa.NodeRecord) { r.LID = 999 }
	_, err = sa.Get(t.Context(), c, absent)
	if !errors.Is(err, sa.StatusNoRecords) || !strings.Contains(err.Error(), "NodeRecord") || !strings.Contains(err.Error(), "no records") {
		t.Errorf("Get of nothing: %v", err)
	}
	if _, err := sa.Get[sa.NodeRecord](t.Context(), c); !errors.Is(err, sa.StatusTooManyRecords) {
		t.Errorf("Get of all: %v", err)
	}
	if got := table(t, c, absent); got == nil || len(got) != 0 {
		t.Errorf("an empty table is %#v", got)
	}
	fab.Inject(sim.Rule{Class: mad.ClassSA, Status: sa.StatusNoRecords})
	if got := table[sa.NodeRecord](t, c); len(got) != 0 {
		t.Errorf("a table answered with NoRecords is %v", got)
	}
}

func TestComponentsThatOpenSMMishandles(t *testing.T) {
	onBoth(t, nil, func(t *testing.T, c *sa.Client) {
		leaf := table(t, c, func(r *sa.LinkRecord) { r.FromLID, r.FromPort = c.PortPair().Local().LID, 1 })[0].ToLID
		for port, want := range map[uint8]int{1: 1, 128: 0} {
			got, err := sa.Table(t.Context(), c, func(r *sa.SLToVLRecord) { r.LID, r.InputPort, r.OutputPort = leaf, port, 2 })
			if len(got) != want || err != nil && !errors.Is(err, sa.ErrTruncated) {
				t.Errorf("from port %d: %v, %v", port, got, err)
			}
		}

		subscribe(t, c, 64, 65)
		for number, want := range map[uint16]error{65: nil, 66: sa.StatusNoRecords} {
			got, err := sa.Get(t.Context(), c, func(r *sa.InformInfoRecord) { r.InformInfo.TrapNumber = number })
			if !errors.Is(err, want) || err == nil && got.InformInfo.TrapNumber != number {
				t.Errorf("trap %d: %+v, %v", number, got, err)
			}
		}
		if _, err := sa.Get(t.Context(), c, func(r *sa.InformInfoRecord) { r.InformInfo.IsGeneric = true }); !errors.Is(err, sa.StatusTooManyRecords) {
			t.Errorf("generic traps: %v", err)
		}
		if got := table(t, c, func(r *sa.SMInfoRecord) { r.SMInfo.ActCount = 1 << 31 }); len(got) != 0 {
			t.Errorf("by ActCount: %+v", got)
		}
	})
}

func TestCutTableIsPartialAndAGetFromItFails(t *testing.T) {
	fab, c := open(t, nil)
	fab.Inject(sim.Rule{Class: mad.ClassSA, Edit: func(m mad.Message) { m[45]++ }}) // longer records, so the last is cut
	nodes, err := sa.Table[sa.NodeRecord](t.Context(), c)
	partial, ok := errors.AsType[*umad.PartialError](err)
	if !ok || len(nodes) == 0 || len(partial.Holes) != 1 || !errors.Is(partial.Holes[0], sa.ErrTruncated) {
		t.Errorf("the table gave %d records, %v", len(nodes), err)
	}
	_, err = sa.Get(t.Context(), c, func(r *sa.SMInfoRecord) { r.SMInfo.ActCount = 1 })
	if !errors.Is(err, mad.ErrBadReply) || errors.Is(err, mad.ErrPartial) {
		t.Errorf("one record of it gave %v", err)
	}
}

func TestLargeTable(t *testing.T) {
	_, pp := sim.Open(t, sim.FatTree{Leaves: 64, Spines: 32, HostsPerLeaf: 32, Planes: 4})
	ports := table[sa.PortInfoRecord](t, sa.New(pp, nil))
	if want := 64*32 + 4*96*65; len(ports) != want {
		t.Errorf("%d records, want %d", len(ports), want)
	}
}

func TestTableWaitsForALongTransfer(t *testing.T) {
	for _, tt := range []struct {
		name   string
		rule   sim.Rule
		err    error
		within time.Duration
	}{
		{"a transfer of 30 s", sim.Rule{Method: mad.MethodGetTable, Delay: 30 * time.Second}, nil, 45 * time.Second},
		{"a lost request", sim.Rule{Method: mad.MethodGetTable, Drop: true, Limit: 1}, nil, 3 * time.Second},
		{"a dead SA", sim.Rule{Class: mad.ClassSA, Drop: true}, mad.ErrTimeout, 12 * time.Second},
		{"a transfer without end", sim.Rule{Method: mad.MethodGetTable, Delay: time.Hour}, mad.ErrTimeout, time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			fab, err := sim.New(sim.NDR(), &sim.Options{RealTime: true})
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(fab.Close)
			c, start := sa.New(fab.Node("host1").Open(t, nil), nil), time.Now()
			fab.Inject(tt.rule)
			nodes, err := sa.Table[sa.NodeRecord](t.Context(), c)
			if took := time.Since(start); !errors.Is(err, tt.err) || err == nil && len(nodes) != 8 || took > tt.within {
				t.Errorf("%s: %d nodes after %v, %v", tt.name, len(nodes), took, err)
			}
		})
	}
}

func TestCancelledTable(t *testing.T) {
	fab, c := open(t, nil)
	ctx, cancel := context.WithCancel(t.Context())
	fab.Inject(sim.Rule{Class: mad.ClassSA, Delay: time.Hour, Match: func(mad.Message) bool { cancel(); return true }})
	if _, err := sa.Table[sa.NodeRecord](ctx, c); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestFollowsTheSM(t *testing.T) {
	for _, oldHostDies := range []bool{false, true} {
		fab, c := open(t, nil)
		for _, name := range []string{"host2", "host3"} {
			old, next := fab.SM(), fab.Node(name)
			fab.MoveSM(next)
			if oldHostDies {
				old.Kill()
			}
			got := table[sa.SMInfoRecord](t, c)
			if len(got) != 1 || got[0].LID != next.LID() || got[0].SMInfo.SMState != mad.SMMaster {
				t.Errorf("after the move to %s: %+v", name, got)
			}
		}
	}
}

func TestSMKey(t *testing.T) {
	const key, mkey = 0x5ec2e7, 0x77
	fab, stranger := open(t, nil)
	fab.SetSAKey(key)
	fab.Node("host2").Port(1).SetMKey(mkey, 2)
	port := func(r *sa.PortInfoRecord) { r.EndPortLID, r.PortNum = 3, 1 }
	trusted := sa.New(stranger.PortPair(), &sa.Options{SMKey: key})
	if a, b := table(t, stranger, port), table(t, trusted, port); a[0].PortInfo.MKey != 0 || b[0].PortInfo.MKey != mkey {
		t.Error("the M_Key should show to the trusted client alone")
	}
	if _, err := sa.Table[sa.PKeyRecord](t.Context(), stranger); !errors.Is(err, sa.StatusInvalidRequest) {
		t.Errorf("P_Keys without the key: %v", err)
	}
	_, err := sa.Get(t.Context(), sa.New(stranger.PortPair(), &sa.Options{SMKey: key + 1}), port)
	if !errors.Is(err, mad.ErrTimeout) || !strings.Contains(err.Error(), "SM_Key") {
		t.Errorf("a wrong key: %v", err)
	}
	if dump := fmt.Sprintf("%v %+v %#v", err, trusted, trusted); strings.Contains(dump, "5ec2e") || strings.Contains(dump, fmt.Sprint(key)) {
		t.Errorf("the key shows in %s", dump)
	}
}

func TestPathRates(t *testing.T) {
	fab, c := open(t, nil)
	check := func(what string, want sa.Rate, where ...func(*sa.PathRecord)) {
		t.Helper()
		var got sa.Rate
		for _, p := range table(t, c, append(where, func(r *sa.PathRecord) { r.SLID, r.DGID = 2, gidOf(fab.Node("host3")) })...) {
			got = p.Rate
		}
		if got != want {
			t.Errorf("%s: %v, want %v", what, got, want)
		}
	}
	check("four planes", sa.Rate800)
	check("exactly 100", sa.Rate100, func(r *sa.PathRecord) { r.Rate = sa.Rate100 })
	check("above 800", 0, func(r *sa.PathRecord) { r.RateSelector, r.Rate = sa.GreaterThan, sa.Rate800 })
	check("below 56", sa.Rate50, func(r *sa.PathRecord) { r.RateSelector, r.Rate = sa.LessThan, sa.Rate56 })
	check("another partition", 0, func(r *sa.PathRecord) { r.PKey = 0x8001 })
	fab.Node("host3").Port(2).Cut()
	check("three planes", sa.Rate600)
	fab.Node("host1").Port(3).Degrade(speed.Rate{Speed: speed.NDR})
	check("and one slow", sa.Rate400)
}

func TestPathsOfAnLMCRange(t *testing.T) {
	_, pp := sim.Open(t, sim.FatTree{Leaves: 1, HostsPerLeaf: 2, LMC: 2})
	c := sa.New(pp, nil)
	node, err := sa.Get(t.Context(), c, func(r *sa.NodeRecord) { r.LID = 10 })
	if err != nil || node.LID != 8 {
		t.Fatalf("LID 10 belongs to %v, %v", node.LID, err)
	}
	ends := func(r *sa.PathRecord) {
		r.SGID, r.DGID = pp.Local().GID, umad.NewGID(umad.DefaultSubnetPrefix, node.NodeInfo.PortGUID)
	}
	all, few := table(t, c, ends), table(t, c, ends, func(r *sa.PathRecord) { r.NumbPath = 3 })
	one := table(t, c, func(r *sa.PathRecord) { r.SLID, r.DLID = 5, 10 })
	if len(all) != 16 || len(few) != 3 || len(one) != 1 || one[0].SLID != 5 || one[0].DLID != 10 {
		t.Errorf("%d and %d paths, and %+v", len(all), len(few), one)
	}
}

func TestServices(t *testing.T) {
	fab, c := open(t, nil)
	service := sa.ServiceRecord{ServiceID: 7, ServiceGID: gidOf(fab.Node("host1")), ServiceKey: [2]mad.Key{1, 2}}
	for i, method := range []mad.Method{mad.MethodSet, mad.MethodDelete} {
		if _, err := c.PortPair().Do(t.Context(), mad.Request{To: mad.ToSM(), Method: method, Attr: &service, ComponentMask: 0b111}); err != nil {
			t.Fatal(err)
		}
		want := []sa.ServiceRecord{{ServiceID: 7, ServiceGID: service.ServiceGID}}[i:]
		if diff := cmp.Diff(want, table(t, c, func(r *sa.ServiceRecord) { r.ServiceID = 7 })); diff != "" {
			t.Errorf("after %v: %s", method, diff)
		}
	}
}

func BenchmarkNodeTable(b *testing.B) {
	_, pp := sim.Open(b, sim.FatTree{Leaves: 64, Spines: 32, HostsPerLeaf: 64})
	c := sa.New(pp, nil)
	for b.Loop() {
		if _, err := sa.Table[sa.NodeRecord](b.Context(), c); err != nil {
			b.Fatal(err)
		}
	}
}
