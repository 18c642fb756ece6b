package main

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/cli/clitest"
	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/go-infiniband/ib/mad/ping"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestPlanarized(t *testing.T) {
	fabric, _ := sim.Open(t, sim.XDR())
	cpus := strings.Repeat("a line for one processor\n", 100)
	fabric.Node("host2").Handle(ping.SysstatClass(0), ping.System{Host: "far\x1b[2J", CPUs: cpus})
	for line, want := range map[string]string{
		"2": "sysstat ping succeeded\n", "2 host": "host1\n", "3 host": "far\\x1b[2J\n", "3 cpu": cpus + "\n",
		"3 host --json": "{\n  \"Operation\": \"host\",\n  \"Text\": \"far\\\\x1b[2J\"\n}\n",
	} {
		if diff := cmp.Diff(testenv.Result{Stdout: want}, clitest.On(t, fabric.Host(), run, "ibsysstat "+line)); diff != "" {
			t.Errorf("%s:\n%s", line, diff)
		}
	}
	clitest.Expect(t, clitest.On(t, fabric.Host(), run, "ibsysstat 2 cpu"), 0, "cpu 7: model")
	clitest.Expect(t, clitest.On(t, fabric.Host(), run, "ibsysstat 5"), cli.ExitFailed, "lid 5") // a switch
	for _, line := range []string{"", "2 disk", "-S 2", "-S --json"} {
		clitest.Expect(t, clitest.On(t, fabric.Host(), run, "ibsysstat "+line), cli.ExitUsage)
	}
}

func TestServer(t *testing.T) {
	fabric, _ := sim.Open(t, sim.XDR())
	system, err := ping.LocalSystem()
	if err != nil {
		t.Fatal(err)
	}
	far := fabric.Node("host3")
	stop := clitest.Start(t, fabric.Host(far), run, "ibsysstat -S")
	clitest.Expect(t, clitest.On(t, fabric.Host(), run, "ibsysstat 4 host"), 0, system.Host)
	clitest.Expect(t, clitest.On(t, fabric.Host(far), run, "ibsysstat -S"), cli.ExitFailed, "another listener")
	clitest.Expect(t, stop(), 0, "LID 4")
	clitest.Expect(t, clitest.On(t, fabric.Host(), run, "ibsysstat 4 host"), 0, "host3") // the simulator's own again
}

func TestSameAsC(t *testing.T) {
	fabric, _ := sim.Open(t, sim.XDR())
	// The C tool cannot receive more than one MAD from the preload.
	fabric.Node("host1").Handle(ping.SysstatClass(0), ping.System{Host: "far.example", CPUs: "cpu 0: model  M MHZ  1\n"})
	socket := clitest.Serve(t, fabric)
	for _, op := range []string{"", "ping", "host", "cpu"} {
		clitest.SameAsCOn(t, socket, run, "ibsysstat 2 "+op, nil)
	}
}

func TestHelp(t *testing.T) { clitest.TryHelp(t, run, "ibsysstat") }
