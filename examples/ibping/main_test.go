package main

import (
	"context"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/cli/clitest"
	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/go-infiniband/ib/mad/ping"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestUntilInterrupted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fabric, _ := sim.Open(t, sim.XDR())
		fabric.Node("host1").SetDescription("far\x1b[2J")
		fabric.Inject(sim.Rule{Class: ping.Class(0), Delay: 1500 * time.Microsecond})
		ctx, cancel := context.WithTimeout(t.Context(), 1002*time.Millisecond) // during the second ping
		defer cancel()
		const want = `Pong from far\x1b[2J (Lid 2): time 1.500 ms

--- far\x1b[2J (Lid 2) ibping statistics ---
1 packets transmitted, 1 received, 0% packet loss, time 1002 ms
rtt min/avg/max = 1.500/1.500/1.500 ms
`
		if diff := cmp.Diff(testenv.Result{Stdout: want}, clitest.RunArgs(ctx, fabric.Host(), run, "ibping", "2")); diff != "" {
			t.Error(diff)
		}
	})
}

func TestLoss(t *testing.T) {
	fabric, _ := sim.Open(t, sim.XDR())
	fabric.Inject(sim.Rule{Class: ping.Class(0), Drop: true, Limit: 1})
	clitest.Expect(t, clitest.On(t, fabric.Host(), run, "ibping -f -c 4 3"), cli.ExitFindings, "4 packets transmitted, 3 received, 25% packet loss")
	clitest.Expect(t, clitest.On(t, fabric.Host(), run, "ibping -f -c 4 3 --json"), 0, `"Host": "host2"`, `"Received": 4`)
	fabric.Node("host2").Kill()
	clitest.Expect(t, clitest.On(t, fabric.Host(), run, "ibping -f -c 4 3"), cli.ExitFailed, "100% packet loss", "no reply")
}

func TestServer(t *testing.T) {
	fabric, _ := sim.Open(t, sim.XDR())
	system, err := ping.LocalSystem()
	if err != nil {
		t.Fatal(err)
	}
	const client = "ibping -o 0x123456 -c 1 4"
	stop := clitest.Start(t, fabric.Host(fabric.Node("host3")), run, "ibping -S -o 0x123456")
	clitest.Expect(t, clitest.On(t, fabric.Host(), run, client), 0, "Pong from "+system.Host+" (Lid 4)")
	clitest.Expect(t, stop(), 0, "serving on mlx5_0 port 1, LID 4")
	clitest.Expect(t, clitest.On(t, fabric.Host(), run, client), cli.ExitFailed, "is ibping -S running")
}

func TestUsage(t *testing.T) {
	for _, line := range []string{"", "-S 2", "-S -f", "-c 0 2", "-o 0x1000000 2", "-D 0,1"} {
		clitest.Expect(t, clitest.Run(t, run, "ibping --sim xdr "+line), cli.ExitUsage)
	}
}

func TestSameAsC(t *testing.T) {
	fabric, _ := sim.Open(t, sim.XDR())
	socket, times := clitest.Serve(t, fabric), regexp.MustCompile(`\d+\.\d{3}|time \d+ `)
	untimed := func(text string) string { return times.ReplaceAllString(text, "T") }
	clitest.SameAsCOn(t, socket, run, "ibping -c 1 2", untimed)
	clitest.SameAsCOn(t, socket, run, "ibping -f -c 20 3", untimed)

	// Here the answer comes from our server, through a Listener.
	clitest.Start(t, fabric.Host(fabric.Node("host3")), run, "ibping -S -o 0x123456")
	if got := testenv.RunC(t, socket, "ibping -f -c 2 -o 0x123456 4"); !strings.Contains(got.Stdout, "2 received") {
		t.Errorf("%+v", got)
	}
}

func TestFloodStopsWhenNothingCanBeSent(t *testing.T) {
	fabric, _ := sim.Open(t, sim.NDR())
	fabric.Origin().Port(1).SetPKeys(0x8001)
	clitest.Expect(t, clitest.On(t, fabric.Host(), run, "ibping -f -c 1000 3"), cli.ExitFailed, "\n1 packets transmitted", "not a member")
}

func TestHelp(t *testing.T) { clitest.TryHelp(t, run, "ibping") }
