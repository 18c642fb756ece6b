package discover_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/umad"
)

// describedAdapters returns a fabric with an adapter for each description.
func describedAdapters(t *testing.T, descriptions ...string) *discover.Fabric {
	t.Helper()
	var b discover.Builder
	for i, description := range descriptions {
		n, err := b.AddNode(mad.NodeInfo{NodeGUID: umad.GUID(i + 1), NodeType: umad.NodeCA, NumPorts: 1})
		if err != nil {
			t.Fatal(err)
		}
		n.SetDescription(description)
		p, _ := b.AddPort(n, 1)
		p.Known, p.Info.PortState = discover.KnownState, umad.StateActive
	}
	return b.Fabric(nil)
}

func TestPortNamed(t *testing.T) {
	f := describedAdapters(t, "abc_11 mlx5_0", "gpu1 HCA-1", "gpu1 HCA-2", "db.example.org mlx5_0", "gpu2", "gpu2 HCA-2",
		"MF0;leaf0:Q3400_RA/U1", "MF0;leaf0:Q3400_RA/U3", "MF0;leaf01:MQM9700/U1", "")
	for name, want := range map[string]string{
		"abc_11": "abc_11 mlx5_0", "gpu1 HCA-2": "gpu1 HCA-2", "gpu2": "gpu2",
		"db": "db.example.org mlx5_0", "db.example.org": "db.example.org mlx5_0",
		"leaf0": "MF0;leaf0:Q3400_RA/U1", "leaf0/U3": "MF0;leaf0:Q3400_RA/U3",
	} {
		if p, err := f.PortNamed(name); err != nil || p.Node.Description != want {
			t.Errorf("PortNamed(%q) = %v, %v; want %q", name, p, err, want)
		}
	}
	for _, tt := range []struct {
		name  string
		want  error
		lists string
	}{
		{"abc_1", discover.ErrNotFound, "abc_11 mlx5_0"},
		{"DB", discover.ErrNotFound, "db.example.org"},
		{"leaf0/U2", discover.ErrNotFound, ""},
		{"", discover.ErrNotFound, ""},
		{"gpu1", discover.ErrAmbiguous, "gpu1 HCA-2"},
	} {
		if p, err := f.PortNamed(tt.name); p != nil || !errors.Is(err, tt.want) || !strings.Contains(err.Error(), tt.lists) {
			t.Errorf("PortNamed(%q) = %v, %v; want %v, listing %q", tt.name, p, err, tt.want, tt.lists)
		}
	}
}

func TestFindNamedBesideHoles(t *testing.T) {
	fab, c := openClient(t, smallTree())
	fab.Node("host4").Hang()
	to, err := discover.FindNamed(t.Context(), c, "host3")
	if !errors.Is(err, mad.ErrPartial) {
		t.Errorf("a name that the silent node may share: %v, want a partial result", err)
	}
	checkReaches(t, c, to, fab.Node("host3"))
	to, err = discover.FindNamed(t.Context(), c, "host4")
	if to.IsValid() || errors.Is(err, mad.ErrPartial) || !strings.Contains(err.Error(), "behind a hole") {
		t.Errorf("the silent node: %v, %v", to, err)
	}
}

func TestAddrServesEveryClass(t *testing.T) {
	for _, tree := range []sim.FatTree{smallTree(), planarTree(true)} {
		_, c := openClient(t, tree)
		for p := range scanWhole(t, c, nil).Ports() {
			if !p.IsEndPort() {
				continue
			}
			info, err := c.NodeInfo(t.Context(), p.Addr())
			if err != nil || info.NodeGUID != p.Node.GUID || !p.Node.IsSwitch() && info.LocalPortNum != p.Number {
				t.Errorf("%v: %v reaches port %d of %v, %v", p, p.Addr(), info.LocalPortNum, info.NodeGUID, err)
			}
			if _, err := perf.New(c.PortPair()).Agent(t.Context(), p.Addr()); err != nil || p.Addr().GUID() != p.GUID {
				t.Errorf("%v: the counters at %v: %v", p, p.Addr(), err)
			}
		}
	}
}
