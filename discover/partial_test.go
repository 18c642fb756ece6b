package discover_test

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

func TestLocalLinkDownIsAHole(t *testing.T) {
	s := sketch{t: t}
	dual, sw := s.node(umad.NodeCA, 2, "host0"), s.node(umad.NodeSwitch, 2, "switch")
	s.cable(dual, 1, sw, 1)
	s.cable(dual, 2, sw, 2)
	twoPorts, _ := openClient(t, s.fabric())
	open := func(tree sim.FatTree) *sim.Fabric {
		fab, _ := openClient(t, tree)
		return fab
	}
	for name, tt := range map[string]struct {
		local  *sim.Node
		config mad.Config
		cut    []uint8
	}{
		"classic":    {open(smallTree()).Origin(), mad.Config{}, []uint8{1}},
		"all planes": {open(sim.XDR()).Origin(), mad.Config{}, []uint8{1, 2, 3, 4}},
		"one plane":  {open(sim.XDR()).Origin(), mad.Config{Plane: 3}, []uint8{3}},
		"two ports":  {twoPorts.Origin(), mad.Config{Port: 2}, []uint8{2}},
		"a switch":   {open(smallTree()).Node("spine1"), mad.Config{}, []uint8{1, 2, 3, 4}},
	} {
		t.Run(name, func(t *testing.T) {
			c := smp.New(tt.local.Open(t, &tt.config))
			for _, number := range tt.cut {
				tt.local.Port(number).Cut()
			}
			for _, opts := range []*discover.Options{nil, {Hops: 1}, {From: mad.ToPath(mad.Path{})}} {
				f, partial := scanPartial(t, c, opts)
				if f.Len() != 1 || len(f.Holes) != 1 || f.Holes[0].Port != f.Origin || !errors.Is(partial, discover.ErrLocalLinkDown) {
					t.Errorf("%+v: %d nodes, with %v", opts, f.Len(), partial)
				}
			}
			if tt.local.Info().NodeType == umad.NodeSwitch {
				return
			}
			f, err := discover.Scan(t.Context(), c, &discover.Options{From: mad.ToPath(mad.NewPath(tt.cut[0]))})
			if f != nil || !errors.Is(err, discover.ErrLocalLinkDown) || errors.Is(err, mad.ErrPartial) {
				t.Errorf("from a remote start: %v", err)
			}
		})
	}
}

func TestLocalPlaneDownIsAHoleWithAHopLimit(t *testing.T) {
	fab, c := openClient(t, planarTree(false))
	fab.Origin().Port(2).Cut()
	if _, partial := scanPartial(t, c, &discover.Options{Hops: 4}); !errors.Is(partial, discover.ErrPlaneDown) {
		t.Error(partial)
	}
}

func TestFromSAWithTheLocalLinkDown(t *testing.T) {
	for _, local := range []string{"host0", "host1"} { // the subnet manager runs on the first
		fab, _ := sim.Open(t, sim.NDR())
		c := sa.New(fab.Node(local).Open(t, nil), nil)
		fab.Node(local).Port(1).Cut()
		f, err := discover.FromSA(t.Context(), c)
		if !errors.Is(err, discover.ErrLocalLinkDown) || !errors.Is(err, mad.ErrPartial) || f.Len() != 0 || f.Time.IsZero() {
			t.Errorf("from %s: %v", local, err)
		}
	}
}

// A switch that hangs during a scan also silences the probes through it.
func TestOnlyAHungNodeIsCalledSilent(t *testing.T) {
	for _, name := range []string{"leaf2", "spine1"} {
		for skip := range 30 {
			fab, c := openClient(t, smallTree())
			hung := fab.Node(name)
			fab.Inject(sim.Rule{Node: hung, Skip: skip, Drop: true, Transit: true})
			f, _ := discover.Scan(t.Context(), c, nil)
			silent := slices.DeleteFunc(slices.Clone(f.Holes), func(h discover.Hole) bool { return !errors.Is(h, discover.ErrPeerSilent) })
			for _, h := range silent {
				if behind := fab.Node(h.Node.GUID.String()).Port(h.Port.Number).Peer().Node(); behind != hung {
					t.Errorf("%s hung after %d MADs: %v", name, skip, h)
				}
			}
			if skip == 0 && len(silent) == 0 {
				t.Errorf("%s is not called silent: %v", name, f.Err())
			}
		}
	}
}

func TestJSONGoesBothWaysOrIsRefused(t *testing.T) {
	fab, c := openClient(t, smallTree())
	fab.Node("host3").Hang()
	f, _ := scanPartial(t, c, nil)
	if _, err := json.Marshal(f); !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "topofile.WriteSnapshot") {
		t.Errorf("marshalling a fabric: %v", err)
	}
	for _, into := range []any{
		new(discover.Fabric), new(discover.Node), new(discover.Port), new(discover.Hole), new(discover.Duplicate), new(discover.AggregatePort),
	} {
		if err := json.Unmarshal([]byte(`{"Node":{},"Behind":{}}`), into); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("unmarshalling a %T: %v", into, err)
		}
	}

	var got struct {
		Port      struct{ Number uint8 }
		What, Err string
	}
	hole := f.Holes[0]
	data, err := json.Marshal(hole)
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(data, &got); err != nil || got.Port.Number != 2 || got.What != "far end" || got.Err != hole.Err.Error() {
		t.Errorf("a hole is %s, %v", data, err)
	}
}
