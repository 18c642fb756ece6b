package health_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/smp"
)

func TestHolesThatAreFaults(t *testing.T) {
	const silent = ": the link is up, but the node behind it has hung or needs an M_Key"
	const blind = ": the local link is down, so nothing behind it was checked"
	for name, test := range map[string]faultTest{
		"local link": {sim.NDR(), func(f *sim.Fabric) { f.MoveSM(f.Node("host3")); f.Origin().Port(1).Cut() }, []string{
			"local-link-down: host0 port 1" + blind,
		}},
		"every local plane": {sim.XDR(), func(f *sim.Fabric) {
			for plane := range uint8(4) {
				f.Origin().Port(1 + plane).Cut()
			}
		}, []string{"local-link-down: host0 port 1" + blind}},
		"the master behind a hung switch": {sim.NDR(), func(f *sim.Fabric) { f.MoveSM(f.Node("host3")); f.Node("leaf1").Hang() }, []string{
			"peer-silent: spine0 port 4" + silent,
			"peer-silent: spine1 port 4" + silent,
		}},
		"hung host": {sim.XDR(), func(f *sim.Fabric) { f.Node("host2").Hang() }, []string{
			"peer-silent: leaf1/U1 port 1, plane 1" + silent + "; it is also behind leaf1/U2 port 1, leaf1/U3 port 1, leaf1/U4 port 1",
		}},
		"hung plane of a switch": {ringless(), func(f *sim.Fabric) { f.Node("leaf1/U2").Hang() }, []string{
			"peer-silent: spine0/U2 port 144, plane 2" + silent,
			"peer-silent: spine1/U2 port 144, plane 2" + silent,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			fab, pp := sim.Open(t, test.tree)
			test.inject(fab)
			f := scan(t, pp)
			found, err := check(t.Context(), smp.New(pp), f, nil)
			want := test.want[:1:1]
			if len(test.want) > 1 {
				want = []string{test.want[0] + " [with the same on 1 more switch]"}
			}
			if diff := cmp.Diff([][]string{want, test.want}, [][]string{describe(found), describe(health.Inspect(f))}); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
			if !errors.Is(err, mad.ErrPartial) || !errors.Is(err, f.Holes[0].Err) {
				t.Errorf("the error lacks the scan's holes: %v", err)
			}
			for format, write := range map[string]func(io.Writer, *discover.Fabric) error{
				"snapshot": topofile.WriteSnapshot, "cache": topofile.WriteCache,
				"text": func(w io.Writer, f *discover.Fabric) error { return topofile.WriteText(w, f, nil) },
			} {
				var file bytes.Buffer
				if err := write(&file, f); err != nil {
					t.Fatal(err)
				}
				saved, err := topofile.Read(&file)
				if saved == nil {
					t.Fatal(err)
				}
				if diff := cmp.Diff(test.want, describe(health.Inspect(saved))); diff != "" {
					t.Errorf("loaded from a %s:\n%s", format, diff)
				}
			}
		})
	}
}

func TestAMasterOutOfSightIsAHole(t *testing.T) {
	for name, test := range map[string]struct{ plane, hops uint8 }{"one plane": {plane: 2}, "two hops": {hops: 2}} {
		fab, _ := sim.Open(t, ringless())
		fab.MoveSM(fab.Node("host3"))
		fab.Node("host3").Port(2).Cut()
		if test.hops != 0 {
			fab.StopSM() // a master that runs would be found by its LID
		}
		c := smp.New(fab.Origin().Open(t, &mad.Config{Plane: test.plane}))
		f, err := discover.Scan(t.Context(), c, &discover.Options{Hops: int(test.hops)})
		if err != nil {
			t.Fatal(err)
		}
		found, err := check(t.Context(), c, f, &health.CheckOptions{SkipCounters: true, SkipRoutes: true})
		if slices.ContainsFunc(found, func(f health.Finding) bool { return f.Kind == health.NoMasterSM }) || !errors.Is(err, mad.ErrPartial) {
			t.Errorf("%s: %q, error %v", name, describe(found), err)
		}
	}
}

func TestTablesThatTheSAWithholdsGiveNoFinding(t *testing.T) {
	for _, attr := range []mad.Attribute{new(sa.LinkRecord), new(sa.PortInfoRecord), new(sa.SwitchInfoRecord)} {
		fab, pp := sim.Open(t, sim.XDR())
		fab.Inject(sim.Rule{Class: mad.ClassSA, Attr: attr.Spec().ID, Status: sa.StatusDenied})
		f, _ := discover.FromSA(t.Context(), sa.New(pp, nil))
		found, err := check(t.Context(), smp.New(pp), f, &health.CheckOptions{SkipCounters: true, SkipRoutes: true})
		if len(found) != 0 || !errors.Is(err, sa.StatusDenied) {
			t.Errorf("without %T: %q, error %v", attr, describe(found), err)
		}
	}
}

func TestAnUnreadDescriptionDoesNotMakeAHost(t *testing.T) {
	fab, pp := sim.Open(t, sim.FatTree{Leaves: 2, Spines: 2, HostsPerLeaf: 2, SpinePorts: 3})
	engine := fab.Node("host3")
	engine.SetDescription("Mellanox Technologies Aggregation Node")
	engine.Port(1).Connect(fab.Node("spine0").Port(3))
	fab.Reroute()
	fab.Node("spine0").SetRoute(fab.Node("spine1").LID(), smp.NoPort)
	fab.Inject(sim.Rule{Node: engine, Class: mad.ClassSubn, Attr: 0x10, Drop: true})
	f := scan(t, pp)
	if found := health.InspectRoutes(f, tablesOf(fab, f)); len(found) != 0 {
		t.Errorf("%q", describe(found))
	}
}

func TestKindsComeBackAndFindingsRefuse(t *testing.T) {
	for kind := health.NoMasterSM; kind <= health.PlaneUnreachable; kind++ {
		data, err := json.Marshal(health.Finding{Kind: kind})
		if err != nil {
			t.Fatal(err)
		}
		var got struct{ Kind health.Kind }
		if err := json.Unmarshal(data, &got); err != nil || got.Kind != kind {
			t.Errorf("%s came back as %v, %v", data, got.Kind, err)
		}
		if err := json.Unmarshal(data, new(health.Finding)); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("%s: %v, want a refusal", data, err)
		}
	}
}
