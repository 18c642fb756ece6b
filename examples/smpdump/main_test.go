package main

import (
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/examples/internal/cli/clitest"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/trap"
	"github.com/go-infiniband/ib/umad"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestSmpdump(t *testing.T) {
	fab, _ := sim.Open(t, sim.FatTree{Leaves: 2, Spines: 2, HostsPerLeaf: 2, Planes: 4})
	host := fab.Node("host3")
	host.SetDescription("ab\x1bc")
	host.Port(1).SetMKey(0x7365637265742121, 0)
	const zeros = "0000 0000 0000 0000 0000 0000 0000 0000\n"
	for _, tc := range []struct {
		args   string
		status int
		start  string
	}{
		{"4 0x10", 0, "6162 1b63 0000 0000 0000 0000 0000 0000\n" + zeros + zeros + zeros},
		{"-s 4 16", 0, `ab\x1bc` + "\n"},
		{"-s --json 4 16", 0, "{\n  \"Text\": \"ab\\\\x1bc\",\n  \"Status\": 0\n}\n"},
		{"4 0x15 1", 0, "xxxx xxxx xxxx xxxx fe80 "},
		{"-s 4 0x15 1", 0, "xxxxxxxx"},
		{"--json 4 0x15 1", 0, "{\n  \"Data\": \"xxxxxxxxxxxxxxxxfe80"},
		{"-K 4 0x15 1", 0, "7365 6372 6574 2121 fe80 "},
		{"3 0x15 1", 0, "0000 0000 0000 0000 fe80 "},
		{"4 0x77", 255, "SMP status: 0xc\n"},
		{"-s -D 0,1 0x77", 255, "SMP status: 0x800c\n"},
		{"4 0x10000", 2, ""},
		{"40000 0x10", 255, ""},
	} {
		got := clitest.On(t, fab.Host(), run, "smpdump "+tc.args)
		if got.Status != tc.status || !strings.HasPrefix(got.Stdout, tc.start) || (got.Stdout == "") != (tc.start == "") {
			t.Errorf("%s: got %+v, want %d and %q", tc.args, got, tc.status, tc.start)
		}
	}
	if n := fab.Counts(); n.LIDRoutedSMPs != 0 || n.Sets != 0 {
		t.Errorf("sent %+v", n)
	}
}

func TestNoticeOfABadMKey(t *testing.T) {
	fab, _ := sim.Open(t, sim.XDR())
	notice := trap.Notice(&trap.BadMKey{MKey: 0x7365637265742121, Modifier: 0x12}, 4, umad.NodeCA)
	fab.Inject(sim.Rule{Attr: notice.Spec().ID, Edit: func(m mad.Message) {
		var data [80]byte
		notice.Encode(data[:])
		copy(m.Data(), data[:])
		m[5] = 0 // the status of a node that keeps notices
	}})
	clitest.Expect(t, clitest.On(t, fab.Host(), run, "smpdump 4 2"), 0, "0012 xxxx xxxx xxxx xxxx\n")
	clitest.Expect(t, clitest.On(t, fab.Host(), run, "smpdump -K 4 2"), 0, "0012 7365 6372 6574 2121\n")
}

func TestHelp(t *testing.T) { clitest.TryHelp(t, run, "smpdump") }
