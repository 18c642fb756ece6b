package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/examples/internal/cli/clitest"
	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/go-infiniband/ib/mad"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestPlanarized(t *testing.T) {
	fab, _ := sim.Open(t, sim.XDR())
	fab.Node("spine0").SetRoute(64, 144)
	got := clitest.On(t, fab.Host(), run, "ibroute 13 3 4")
	want := testenv.Result{Stdout: `Unicast lids [0x3-0x4] of switch Lid 13 guid 0x0002c90300800020 (MF0;spine0:Q3400_RA/U1):
  Lid  Out   Destination
       Port     Info 
0x0003 144 : (Channel Adapter portguid 0x0002c90300100004: 'host2 mlx5_0')
0x0004 144 : (Channel Adapter portguid 0x0002c90300100006: 'host3 mlx5_0')
2 valid lids dumped 
`}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if got := clitest.On(t, fab.Host(), run, "ibroute 13"); !strings.Contains(got.Stdout, "\n0x0040 144 : (unknown node and type)\n") {
		t.Errorf("the top LID is missing from %+v", got)
	}
	if n := fab.Counts().LIDRoutedSMPs; n > 0 {
		t.Errorf("%d LID-routed SMPs", n)
	}

	var table struct{ LFT struct{ Ports []int } }
	got = clitest.On(t, fab.Host(), run, "ibroute --json 13")
	if err := json.Unmarshal([]byte(got.Stdout), &table); err != nil || len(table.LFT.Ports) != 65 || table.LFT.Ports[3] != 144 {
		t.Errorf("JSON %+v, %v", got, err)
	}
}

func TestHoleIsNamedAndNotPrinted(t *testing.T) {
	fab, _ := sim.Open(t, sim.XDR())
	fab.Node("leaf0").SetRoute(65, 1)
	fab.Inject(sim.Rule{Attr: 0x19, Drop: true, Match: func(m mad.Message) bool { return m.Header().Modifier == 1 }})
	got := clitest.On(t, fab.Host(), run, "ibroute -n -a -D 0,1")
	if got.Status != 3 || !strings.HasSuffix(got.Stdout, "0x003f 255 \n64 lids dumped \n") || !strings.Contains(got.Stderr, "LIDs 0x40-0x41") {
		t.Errorf("got %+v", got)
	}
}

func TestBadArguments(t *testing.T) {
	for line, want := range map[string]int{"2": 255, "13 9 3": 2, "-M 13 5": 2, "13 x": 2, "-v 13": 2, "--json -n 13": 2} {
		if got := clitest.Run(t, run, "ibroute --sim xdr "+line); got.Status != want || got.Stdout != "" || got.Stderr == "" {
			t.Errorf("%s: %+v", line, got)
		}
	}
}

func TestSameAsC(t *testing.T) {
	subnet := testenv.StartSubnet(t, testenv.FatTree{Leaves: 2, Spines: 2, HostsPerLeaf: 15}.String(), "-l", "1")
	pp := clitest.Open(t, subnet)
	for position, mask := range []uint16{0x8003, 0x0005} {
		block := &mad.MulticastForwardingTable{PortMasks: [32]uint16{mask}}
		if err := pp.Set(t.Context(), mad.ToPath(mad.NewPath(1)), block, uint32(position)<<28); err != nil {
			t.Fatal(err)
		}
	}

	leaf := fmt.Sprintf("-G %#x", testenv.LeafGUID(1))
	for _, args := range []string{
		leaf, "-a " + leaf, "-n -D 0,1", "-D 0,1 3 9", "-M -a -D 0,1 0xc000 0xc021", "-M -n -a -D 0,1", "-M -D 0,1",
	} {
		clitest.SameAsC(t, subnet, run, "ibroute "+args, nil)
	}
}

func TestHelp(t *testing.T) { clitest.TryHelp(t, run, "ibroute") }
