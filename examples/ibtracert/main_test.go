package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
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

const toLeaf1 = `From ca {0x0002c90300100002} portnum 1 lid 2-2 "host1 mlx5_0"
[1] -> switch port {0x0002c90300800000}[2] lid 5-5 "MF0;leaf0:Q3400_RA/U1"
[5] -> switch port {0x0002c90300800020}[1] lid 13-13 "MF0;spine0:Q3400_RA/U1"
[144] -> switch port {0x0002c90300800010}[5] lid 9-9 "MF0;leaf1:Q3400_RA/U1"
`

func TestPlanarized(t *testing.T) {
	fab, _ := sim.Open(t, sim.XDR())
	want := testenv.Result{Stdout: toLeaf1 + `[2] -> ca port {0x0002c90300100006}[1] lid 4-4 "host3 mlx5_0"
To ca {0x0002c90300100006} portnum 1 lid 4-4 "host3 mlx5_0"
`}
	for _, args := range []string{"2 4", "-G 0x2c90300100002 0x2c90300100006", "-f 2 4"} {
		if diff := cmp.Diff(want, clitest.On(t, fab.Host(), run, "ibtracert "+args)); diff != "" {
			t.Errorf("%s: %s", args, diff)
		}
	}

	fab.Node("host3").Port(1).Cut()
	got := clitest.On(t, fab.Host(), run, "ibtracert 2 4")
	if got.Status != 255 || got.Stdout != toLeaf1 || !strings.Contains(got.Stderr, "port 2: the link is down") {
		t.Errorf("over a cut link: %+v", got)
	}
	if n := fab.Counts().LIDRoutedSMPs; n > 0 {
		t.Errorf("%d LID-routed SMPs", n)
	}
}

func portsFile(t *testing.T, text string) string {
	name := filepath.Join(t.TempDir(), "ports")
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestPortsFile(t *testing.T) {
	for text, want := range map[string]struct {
		status, traces int
		stderr         string
	}{
		"\ufeff# pairs\r\n2 4\r\n\r\n3,0x1 # back\r\n": {0, 2, ""},
		"2 4\n2 999\n":   {3, 1, "from 2 to 999"},
		"2 4\n2\n":       {255, 0, "line 2"},
		"2 4\n1st 2nd\n": {2, 0, "line 2"},
	} {
		got := clitest.Run(t, run, "ibtracert --sim xdr --ports-file "+portsFile(t, text))
		if got.Status != want.status || strings.Count(got.Stdout, "\nTo ") != want.traces || !strings.Contains(got.Stderr, want.stderr) {
			t.Errorf("%q: %+v", text, got)
		}
	}
}

func TestSameAsC(t *testing.T) {
	subnet := testenv.StartSubnet(t, testenv.FatTree{Leaves: 2, Spines: 2, HostsPerLeaf: 2}.String(), "-l", "1")
	host := func(i int) uint64 { return testenv.HostGUID(i) + 1 }
	for _, ends := range [][2]uint64{
		{host(0), host(3)}, {host(3), host(0)}, {host(2), host(3)}, {host(2), host(2)},
		{host(3), testenv.LeafGUID(0)}, {testenv.SpineGUID(1), host(2)},
	} {
		for _, flags := range []string{"", "-n"} {
			clitest.SameAsC(t, subnet, run, fmt.Sprintf("ibtracert %s -G %#x %#x", flags, ends[0], ends[1]), nil)
		}
	}
	clitest.SameAsC(t, subnet, run, "ibtracert -G --ports-file "+portsFile(t, fmt.Sprintf("%#x %#x\n", host(1), host(2))), nil)
}

// OpenSM routes no group on ibsim, so here the C tool reads our simulator. It
// frees each switch before it searches it, and crashes unless free does nothing.
func TestMulticastSameAsC(t *testing.T) {
	nofree := testenv.CompileC(t, "testdata/nofree.c", "-shared", "-fPIC")
	fab, _ := sim.Open(t, sim.NDR())
	name := clitest.Serve(t, fab)
	for _, args := range []string{"1 4", "-n 1 4", "1 2"} {
		line := "ibtracert -m 0xc000 " + args
		c := testenv.CommandC(t.Context(), t, name, "", line)
		for i, setting := range c.Env {
			c.Env[i] = strings.Replace(setting, "LD_PRELOAD=", "LD_PRELOAD="+nofree+":", 1)
		}
		want, err := c.Output()
		if diff := cmp.Diff(testenv.Result{Stdout: string(want)}, clitest.On(t, fab.Host(), run, line)); diff != "" || err != nil {
			t.Errorf("%s: %v (-C +Go): %s", line, err, diff)
		}
	}
}

func TestInterruptEndsThePortsFile(t *testing.T) {
	fab, _ := sim.Open(t, sim.XDR())
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	fab.Inject(sim.Rule{Node: fab.Node("host3"), Match: func(mad.Message) bool { cancel(); return false }})
	got := clitest.RunArgs(ctx, fab.Host(), run, "ibtracert", "--ports-file", portsFile(t, "1 2\n"+strings.Repeat("1 4\n", 100)))
	clitest.Expect(t, got, 3, "\nTo ", "2 lid/guid pairs processed", "stopped before the last 99 of 101 pairs")
}

func TestHelp(t *testing.T) { clitest.TryHelp(t, run, "ibtracert") }

func TestABadTargetRepeatsNoKey(t *testing.T) {
	for _, word := range []string{"0x5ec2e7ba5eba11", "x0x5ec2e7ba5eba11"} {
		got := clitest.Run(t, run, "ibtracert --sim ndr --json host1 "+word)
		if got.Status == 0 || strings.Contains(got.Stdout+got.Stderr, "e7ba5e") {
			t.Errorf("%s: %+v", word, got)
		}
	}
}
