package cli_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/cli/clitest"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
)

func TestNamesAsTargets(t *testing.T) {
	for _, tree := range []sim.FatTree{sim.XDR(), sim.NDR()} {
		fab, _ := sim.Open(t, tree)
		guid := func(name string) any { return fab.Node(name).GUID() }
		names := write(t, t.TempDir(), "names", fmt.Sprintf("%v \"gpu\"\n%v \"twice\"\n%v \"twice\"\n0x99 \"gone\"\n0x98 \"host0 mlx5_0\"\n",
			guid("host3"), guid("host1"), guid("host2")))
		expect := func(status int, text string, args ...string) {
			t.Helper()
			clitest.Expect(t, clitest.RunArgs(t.Context(), fab.Host(), describe, append([]string{"tool"}, args...)...), status, text)
		}
		expect(0, "lid 4: host3", "host3")
		expect(0, "lid 4: host3", "host3 mlx5_0")
		expect(0, "4: host3", "--ping", "host3")
		expect(0, " then 0,2: host3", "--routing", "direct", "-c", "leaf1", "0,2")
		expect(cli.ExitFailed, `"host": no port`, "host")
		expect(0, "lid 4: host3", "--node-name-map", names, "gpu")
		expect(0, "lid 4: host3", "--node-name-map", names, "host3")
		expect(cli.ExitFailed, "several ports", "--node-name-map", names, "twice")
		expect(cli.ExitFailed, "several ports", "--node-name-map", names, "host0 mlx5_0")
		expect(cli.ExitFailed, "was not seen", "--node-name-map", names, "gone")

		fab.Node("host1").SetDescription("4")
		expect(0, "lid 4: host3", "4")
		fab.Node("host2").SetDescription("host3 mlx5_1")
		expect(cli.ExitFailed, "several ports", "host3")
		fab.StopSM()
		expect(0, "lid 4: host3", "host3 mlx5_0")
	}
}

func TestAnUnknownNameRepeatsNoKey(t *testing.T) {
	for _, word := range []string{"x0x5ec2e7ba5eba11", "y26672998877665544", "mkey:0x5ec2e7ba5eba11", "mkey=0x5ec2e7ba5eba11"} {
		got := clitest.Run(t, describe, "tool --sim ndr "+word)
		if got.Status == 0 || strings.Contains(got.Stderr, "e7ba5e") || strings.Contains(got.Stderr, "729988") {
			t.Errorf("%s: %+v", word, got)
		}
	}
}

func TestANameKeepsToItsGUID(t *testing.T) {
	fab, pp := sim.Open(t, sim.XDR())
	command := func(ctx context.Context, app *cli.App) error {
		target, err := app.Target(ctx, smp.New(pp), "host3")
		if err != nil {
			return err
		}
		byLID, err := app.LIDTarget(ctx, pp, "host3")
		for _, to := range []mad.Addr{target.Addr, byLID} {
			if to.GUID() != fab.Node("host3").Port(1).GUID() {
				t.Errorf("%v lacks the GUID that confirms a write", to)
			}
		}
		return err
	}
	clitest.Expect(t, clitest.Run(t, command, "tool"), 0)
}
