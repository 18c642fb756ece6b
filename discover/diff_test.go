package discover_test

import (
	"bytes"
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

func changeLines(before, after *discover.Fabric) (lines []string) {
	node := regexp.MustCompile(`"(?:MF0;)?(\w+)[^"]*" \(0x\w+\)`)
	for _, c := range discover.Diff(before, after) {
		lines = append(lines, node.ReplaceAllString(c.String(), "$1"))
	}
	return lines
}

func TestDiff(t *testing.T) {
	for name, tt := range map[string]struct {
		change func(*sim.Fabric)
		want   []string
	}{
		"nothing": {func(*sim.Fabric) {}, nil},
		"a host dies": {func(fab *sim.Fabric) { fab.Node("host3").Kill() }, []string{
			"leaf1 port 2: link was to host3 port 1, is none",
			"leaf1 port 2: state was Active, is Down",
			"host3: removed",
			"host3 port 1: link was to leaf1 port 2, is none",
		}},
		"a link slows": {func(fab *sim.Fabric) { fab.Node("host3").Port(1).Degrade(speed.Rate{Width: speed.X1}) }, []string{
			"leaf1 port 2: rate was 4xNDR, is 1xNDR",
			"host3 port 1: rate was 4xNDR, is 1xNDR",
		}},
		"cables swap on one switch": {func(fab *sim.Fabric) {
			fab.Node("host2").Port(1).Connect(fab.Node("leaf1").Port(2))
			fab.Node("host3").Port(1).Connect(fab.Node("leaf1").Port(1))
		}, []string{
			"leaf1 port 1: link was to host2 port 1, is to host3 port 1",
			"leaf1 port 2: link was to host3 port 1, is to host2 port 1",
			"host2 port 1: link was to leaf1 port 1, is to leaf1 port 2",
			"host3 port 1: link was to leaf1 port 2, is to leaf1 port 1",
		}},
		"names and LIDs": {func(fab *sim.Fabric) {
			fab.Node("spine0").Port(0).SetLID(100)
			fab.Node("host1").SetDescription("renamed")
		}, []string{
			"spine0 port 0: lid was 13, is 100",
			`renamed: description was "host1 mlx5_0", is "renamed"`,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			fab, c := openClient(t, smallTree())
			before := scanWhole(t, c, nil)
			tt.change(fab)
			after := scanWhole(t, c, nil)
			if diff := cmp.Diff(tt.want, changeLines(before, after)); diff != "" {
				t.Error(diff)
			}
			if back := discover.Diff(after, before); len(back) != len(tt.want) {
				t.Errorf("the other way round: %v", back)
			}
		})
	}
}

func TestDiffOfNodesThatChangeShape(t *testing.T) {
	one := func(kind umad.NodeType, ports uint8, portGUID umad.GUID) *discover.Fabric {
		s := sketch{t: t}
		n := s.node(kind, ports, "n")
		n.Known |= discover.KnownIDs
		s.port(n, 1).GUID = portGUID
		return s.fabric()
	}
	want := []string{"n: ports was 1, is 2", "n port 1: guid was 0x0000000000000001, is 0x0000000000000002"}
	if diff := cmp.Diff(want, changeLines(one(umad.NodeCA, 1, 1), one(umad.NodeCA, 2, 2))); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]string{"n: removed", "n: added"}, changeLines(one(umad.NodeCA, 1, 1), one(umad.NodeSwitch, 1, 1))); diff != "" {
		t.Error(diff)
	}
}

func TestDiffIgnoresWhatAFileLacks(t *testing.T) {
	_, c := openClient(t, sim.XDR())
	scanned := scanWhole(t, c, nil)
	var text bytes.Buffer
	if err := topofile.WriteText(&text, scanned, nil); err != nil {
		t.Fatal(err)
	}
	saved, err := topofile.Read(&text)
	if err != nil {
		t.Fatal(err)
	}
	if changes := discover.Diff(saved, scanned); len(changes) > 0 {
		t.Errorf("a scan differs from its own text: %v", changes)
	}
}
