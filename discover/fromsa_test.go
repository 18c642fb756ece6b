package discover_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/discover/sim/ibsim"
	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/smp"
)

// saFacts lists what a scan and the SA must agree on.
func saFacts(f *discover.Fabric) (facts []string) {
	for p := range f.Ports() {
		facts = append(facts, fmt.Sprintln(p, p.GUID, p.LID(), p.Info.PortState, p.Rate(), p.Plane(), p.Peer))
	}
	return append(facts, fmt.Sprint("from ", f.Origin.GUID))
}

func TestFromSAEqualsAScan(t *testing.T) {
	for _, tree := range []sim.FatTree{sim.XDR(), {Leaves: 3, Spines: 2, HostsPerLeaf: 3, LMC: 2}} {
		fab, _ := sim.Open(t, tree)
		fab.Node("leaf1").Port(1).Cut()
		host := fab.Node("host1")
		want, err := discover.Scan(t.Context(), smp.New(host.Open(t, nil)), nil)
		if err != nil {
			t.Fatal(err)
		}
		if host.Planarized() {
			host.RemoveSMI()
		}
		fab.Node("host3").Port(1).SetMKey(7, 2)
		c := sa.New(host.Open(t, nil), &sa.Options{SMKey: sim.DefaultSAKey})
		before := fab.Counts()
		got, err := discover.FromSA(t.Context(), c)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(saFacts(want), saFacts(got)); diff != "" {
			t.Errorf("(-scan +SA):\n%s", diff)
		}
		if got.Time.Before(want.Time) || want.Time.IsZero() {
			t.Errorf("scanned at %v, and read from the SA at %v", want.Time, got.Time)
		}
		if after := fab.Counts(); after.MADs != before.MADs+4 || after.GMPs != before.GMPs+4 {
			t.Errorf("from %+v to %+v", before, after)
		}
		for p := range got.Ports() {
			if p.Info.MKey != 0 {
				t.Errorf("%v keeps its M_Key", p)
			}
		}
	}
}

func TestFromSANamesItsHoles(t *testing.T) {
	denied := func(attr mad.Attribute) sim.Rule {
		return sim.Rule{Class: mad.ClassSA, Attr: attr.Spec().ID, Status: sa.StatusDenied}
	}
	for _, tt := range []struct {
		name  string
		spoil func(*sim.Fabric)
		cause error
		holes int
		text  string
	}{
		{"no links", func(f *sim.Fabric) { f.Inject(denied(new(sa.LinkRecord))) }, sa.StatusDenied, 16, "far end"},
		{"no ports", func(f *sim.Fabric) { f.Inject(denied(new(sa.PortInfoRecord))) }, sa.StatusDenied, 28, "PortInfo"},
		{"no switches", func(f *sim.Fabric) { f.Inject(denied(new(sa.SwitchInfoRecord))) }, sa.StatusDenied, 4, "SwitchInfo"},
		{"a host without a LID", func(f *sim.Fabric) { f.Node("host3").Port(1).SetLID(0) }, discover.ErrNoRecord, 1, "port 2: far end"},
		{"two hosts with one LID", func(f *sim.Fabric) { f.Node("host3").Port(1).SetLID(3) }, discover.ErrNoRecord, 5, "LID 3 too"},
	} {
		fab, pp := sim.Open(t, sim.NDR())
		tt.spoil(fab)
		f, err := discover.FromSA(t.Context(), sa.New(pp, nil))
		partial, ok := errors.AsType[*discover.PartialError](err)
		if !ok || f.Len() < 7 || !errors.Is(err, tt.cause) || len(partial.Holes) != tt.holes ||
			!strings.Contains(fmt.Sprint(partial.Holes), tt.text) {
			t.Errorf("%s: %v\n%v", tt.name, err, partial)
		}
	}
}

func TestFromSASurvivesCorruptTables(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	fab.Inject(sim.Rule{Class: mad.ClassSA, Corrupt: true, Rate: 0.5, Seed: 1})
	for range 300 {
		f, err := discover.FromSA(t.Context(), sa.New(pp, nil))
		if f == nil {
			if err == nil {
				t.Fatal("neither a fabric nor an error")
			}
			continue
		}
		for a, b := range f.Links() {
			if b.Peer != a {
				t.Fatalf("%v leads to %v, and that to %v", a, b, b.Peer)
			}
		}
	}
}

// stitch answers each table from OpenSM's answers to narrow queries, which fit
// in the one MAD that ibsim carries.
func stitch[R sa.Record](ctx context.Context, c *sa.Client, scan *discover.Fabric, where func(*R, *discover.Port)) (mad.Attribute, error) {
	var all []R
	for p := range scan.Ports() {
		records, err := sa.Table(ctx, c, func(r *R) { where(r, p) })
		if err != nil {
			return nil, err
		}
		all = append(all, records...)
	}
	table := new(mad.Raw)
	for _, r := range slices.Compact(all) {
		attr := any(&r).(mad.Attribute)
		table.RecordSize = (attr.Spec().Size + 7) &^ 7
		b := make([]byte, table.RecordSize)
		attr.Encode(b)
		table.Data = append(table.Data, b...)
	}
	return table, nil
}

func TestFromSAOnOpenSM(t *testing.T) {
	fabric := testenv.StartSubnet(t, testenv.FatTree{Leaves: 2, Spines: 2, HostsPerLeaf: 2}.String())
	client, err := ibsim.Dial(fabric.Name, "")
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	pp, err := mad.Open(&mad.Config{Host: client.Host()})
	if err != nil {
		t.Fatal(err)
	}
	defer pp.Close()
	openSM := sa.New(pp, nil)
	if f, err := discover.FromSA(t.Context(), openSM); f.Len() != 1 || !errors.Is(err, sa.ErrTruncated) {
		t.Errorf("from cut tables: %v", err)
	}

	scan, err := discover.Scan(t.Context(), smp.New(pp), nil)
	if err != nil {
		t.Fatal(err)
	}
	fab, relayed := sim.Open(t, scan)
	fab.SM().Handle(mad.ClassSA, mad.HandlerFunc(func(ctx context.Context, q *mad.Query) (mad.Attribute, error) {
		switch q.AttrID {
		case new(sa.NodeRecord).Spec().ID:
			return stitch(ctx, openSM, scan, func(r *sa.NodeRecord, p *discover.Port) { r.LID = p.LID() })
		case new(sa.PortInfoRecord).Spec().ID:
			return stitch(ctx, openSM, scan, func(r *sa.PortInfoRecord, p *discover.Port) {
				r.EndPortLID, r.PortNum, r.Options = p.LID(), p.Number, sa.KnowsExtendedSpeeds
			})
		case new(sa.LinkRecord).Spec().ID:
			return stitch(ctx, openSM, scan, func(r *sa.LinkRecord, p *discover.Port) { r.FromLID = p.LID() })
		}
		return stitch(ctx, openSM, scan, func(r *sa.SwitchInfoRecord, p *discover.Port) { r.LID = p.LID() })
	}))
	got, err := discover.FromSA(t.Context(), sa.New(relayed, nil))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(saFacts(scan), saFacts(got)); diff != "" {
		t.Errorf("(-scan +SA):\n%s", diff)
	}
}

func BenchmarkFromSA(b *testing.B) {
	_, pp := sim.Open(b, sim.FatTree{Leaves: 64, Spines: 32, HostsPerLeaf: 64})
	c := sa.New(pp, nil)
	for b.Loop() {
		if _, err := discover.FromSA(b.Context(), c); err != nil {
			b.Fatal(err)
		}
	}
}
