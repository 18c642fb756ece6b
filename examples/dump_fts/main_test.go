package main

import (
	"regexp"
	"slices"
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
	got := clitest.On(t, fab.Host(), run, "dump_fts 2 2")
	first, _, _ := strings.Cut(got.Stdout, "dumped \n")
	const want = `Unicast lids [0x2-0x2] of switch DR path slid 0; dlid 0; 0,1 guid 0x0002c90300800000 (MF0;leaf0:Q3400_RA/U1):
  Lid  Out   Destination
       Port     Info 
0x0002 002 : (Channel Adapter portguid 0x0002c90300100002: 'host1 mlx5_0')
1 valid lids `
	if diff := cmp.Diff(want, first); diff != "" || got.Status != 0 || strings.Count(got.Stdout, "\n0x0002 ") != 16 {
		t.Errorf("%+v: %s", got, diff)
	}
	if got := clitest.On(t, fab.Host(), run, "dump_fts -M -n"); strings.Count(got.Stdout, "\n0xc000      0026\n") != 8 {
		t.Errorf("multicast: %+v", got)
	}
	if n := fab.Counts().LIDRoutedSMPs; n > 0 {
		t.Errorf("%d LID-routed SMPs", n)
	}
}

func TestUnreadableTableInventsNothing(t *testing.T) {
	fab, _ := sim.Open(t, sim.XDR())
	leaf := fab.Node("leaf1/U2")
	fab.Inject(sim.Rule{Node: leaf, Attr: new(mad.LinearForwardingTable).Spec().ID, Drop: true})
	got := clitest.On(t, fab.Host(), run, "dump_fts -n")
	if got.Status != 3 || strings.Count(got.Stdout, "\n0x0002 ") != 15 || !strings.Contains(got.Stderr, leaf.GUID().String()) {
		t.Errorf("got %+v", got)
	}
}

func TestSameAsC(t *testing.T) {
	subnet := testenv.StartSubnet(t, testenv.FatTree{Leaves: 3, Spines: 1, HostsPerLeaf: 2}.String(), "-l", "2")
	tables := func(text string) string {
		return strings.Join(slices.Sorted(slices.Values(regexp.MustCompile(`(?s).*?dumped \n`).FindAllString(text, -1))), "")
	}
	for _, args := range []string{"", "-n", "-a", "5 14", "-M", "-M -n -a 0xc000 0xc003"} {
		clitest.SameAsC(t, subnet, run, "dump_fts "+args, tables)
	}
}

func TestUsage(t *testing.T) {
	for _, flags := range []string{"-v", "--json -n", "--json -M -v", "9 3", "-M 5"} {
		clitest.Expect(t, clitest.Run(t, run, "dump_fts --sim ndr "+flags), 2, "--help")
	}
}

func TestHelp(t *testing.T) { clitest.TryHelp(t, run, "dump_fts") }
