package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/examples/internal/cli/clitest"
	"github.com/go-infiniband/ib/mad"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func planarized(t *testing.T) *sim.Fabric {
	fab, _ := sim.Open(t, sim.FatTree{Leaves: 2, Spines: 2, HostsPerLeaf: 2, Planes: 4})
	return fab
}

func TestOperations(t *testing.T) {
	fab := planarized(t)
	host, leaf := fab.Node("host3"), fab.Node("leaf1")
	host.Port(1).SetPKeys(0xffff, 0x8012)
	for _, tc := range [][2]string{
		{"NodeInfo 4", fmt.Sprintf("\nGuid:............................%v\n", host.GUID())},
		{fmt.Sprint("-G ni ", host.Port(1).GUID()), "# Node info: Lid 4\n"},
		{"--plane 3 ni 4", "LocalPort:.......................3\n"},
		{"nd 4", "." + host.Description().Text() + "\n"},
		{fmt.Sprintf("-c nd %v 0,2", leaf.LID()), "." + host.Description().Text() + "\n"},
		{"-x PI 4 2", "LinkSpeedExtActive2:.............212.5 Gbps\n"},
		{"pie 4 1", "# Port info Extended: Lid 4 port 1\nCapMask:"},
		{"mepi 4 1", "LinkSpeedActive:.................0x00\n"},
		{"-D si 0,1", "# Switch info: DR path slid 65535; dlid 65535; 0,1\nLinearFdbCap:"},
		{"pkeys 4", "   0: 0xffff 0x8012 0x0000"},
		{"gi 4", fmt.Sprintf("   0: %v 0x0000000000000000\n", host.Port(1).GUID())},
		{"-D sl2vl 0,1 2", "\nports: in  4, out  2: |"},
		{"-D vlarb 0,1 2", "# High priority VL Arbitration Table:\nVL    : |"},
	} {
		if got := clitest.On(t, fab.Host(), run, "smpquery "+tc[0]); got.Status != 0 || !strings.Contains(got.Stdout, tc[1]) {
			t.Errorf("%s: got %+v, want %q", tc[0], got, tc[1])
		}
		if got := clitest.On(t, fab.Host(), run, "smpquery --json "+tc[0]); got.Status != 0 || !json.Valid([]byte(got.Stdout)) {
			t.Errorf("--json %s: got %+v", tc[0], got)
		}
	}
	if n := fab.Counts(); n.LIDRoutedSMPs != 0 || n.Sets != 0 {
		t.Errorf("sent %+v", n)
	}
}

func TestKeyOnlyOnRequest(t *testing.T) {
	fab := planarized(t)
	fab.Node("host3").Port(1).SetMKey(0xfeedbeef, 0)
	for flags, want := range map[string]bool{"": false, "--json": false, "-K": true, "-K --json": true} {
		got := clitest.On(t, fab.Host(), run, "smpquery pi 4 "+flags)
		if got.Status != 0 || strings.Contains(got.Stdout, "feedbeef") != want {
			t.Errorf("%q: got %+v", flags, got)
		}
	}
}

func TestDescriptionCannotDriveTheTerminal(t *testing.T) {
	fab := planarized(t)
	fab.Node("host3").SetDescription("a\x1b[2J\n" + strings.Repeat("z", 64))
	want := "Node Description:.a [2J " + strings.Repeat("z", 58) + "\n"
	if got := clitest.On(t, fab.Host(), run, "smpquery nd 4"); got.Stdout != want {
		t.Errorf("got %+v, want %q", got, want)
	}
}

func TestBrokenRoutingFallsBackToDiscovery(t *testing.T) {
	fab := planarized(t)
	host := fab.Node("host3")
	for node := range fab.Nodes() {
		if node.Info().NodeType != host.Info().NodeType {
			node.SetRoute(host.LID(), 255)
		}
	}
	fab.StopSM()
	for _, target := range []string{"4", fmt.Sprint("-G ", host.Port(1).GUID())} {
		got := clitest.On(t, fab.Host(), run, "smpquery ni "+target)
		if got.Status != 0 || !strings.HasPrefix(got.Stdout, "# Node info: Lid 4\n") || !strings.Contains(got.Stdout, host.GUID().String()) {
			t.Errorf("%s: got %+v", target, got)
		}
	}
}

func TestErrors(t *testing.T) {
	fab := planarized(t)
	fab.Node("host2").Port(1).Edit(func(p *mad.PortInfo) { p.CapabilityMask2 &^= mad.Cap2PortInfoExtended })
	for _, tc := range []struct {
		args    string
		status  int
		message string
	}{
		{"lft 4", 2, `unknown operation "lft"`},
		{"-x ni 4", 2, "-x applies to PortInfo"},
		{"pi 4 256", 2, "port"},
		{"pi 4 1 1", 2, "unexpected argument"},
		{"gi 4 2", 2, "GUIDInfo takes no port"},
		{"sl2vl 4 9", 255, "no port 9"},
		{"si 4", 255, "SwitchInfo"},
		{"pie 3", 255, "no PortInfoExtended"},
		{"ni 40000", 255, "40000"},
	} {
		got := clitest.On(t, fab.Host(), run, "smpquery "+tc.args)
		if got.Status != tc.status || got.Stdout != "" || !strings.Contains(got.Stderr, tc.message) {
			t.Errorf("%s: got %+v, want %d and %q", tc.args, got, tc.status, tc.message)
		}
	}
}

func TestDescriptionStaysText(t *testing.T) {
	fab, _ := sim.Open(t, sim.NDR())
	fab.Node("host3").SetDescription("Zürich \x1b[2J")
	clitest.Expect(t, clitest.On(t, fab.Host(), run, "smpquery nd 4"), 0, "Zürich  [2J")
}

func TestHelp(t *testing.T) { clitest.TryHelp(t, run, "smpquery") }
