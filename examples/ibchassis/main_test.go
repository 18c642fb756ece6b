package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/examples/internal/cli/clitest"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/mad/mlx/reg"
)

func TestHelp(t *testing.T) { clitest.TryHelp(t, run, "ibchassis") }

func TestWorstComesFirst(t *testing.T) {
	fab, _ := sim.Open(t, sim.NDR())
	sim.EditRegister(fab.Node("spine1"), func(r *reg.MFSM) {
		if r.Fan == 3 {
			r.RPM = 0
		}
	})
	sim.EditRegister(fab.Node("host2"), func(r *reg.MTMP) { r.Temperature = 100 * 8 })
	sim.EditRegister(fab.Node("host3"), func(r *reg.MGIR) { r.Version[1] = 7 })
	got := clitest.On(t, fab.Host(), run, "ibchassis -n 3")
	clitest.Expect(t, got, 1, "1.7.0     1      host3", "nodes: 8, with faults: 1; the worst 3")
	lines := strings.Split(got.Stdout, "\n")
	if !strings.HasPrefix(lines[1], "spine1") || lines[2] != "  ! fan 3 is too low: 0 rpm, with a limit of 4000" || !strings.HasPrefix(lines[3], "host2") {
		t.Errorf("got:\n%s", got.Stdout)
	}
	clitest.Expect(t, clitest.On(t, fab.Host(), run, "ibchassis host2"), 0, "100.0 °C", "SIM-ADAPTER")
	clitest.Expect(t, clitest.On(t, fab.Host(), run, "ibchassis --all host2"), 2)
}

func TestWithoutASubnetManager(t *testing.T) {
	fab, _ := sim.Open(t, sim.NDR())
	fab.StopSM()
	fab.Node("leaf0").Port(0).SetLID(0)
	fab.Node("host1").Hang() // a neighbor, which is not asked about
	got := clitest.On(t, fab.Host(), run, "ibchassis -t 50 -D 0,1")
	clitest.Expect(t, got, 0, "1.0.0", "28.0 °C", "not checked: serial and part numbers of leaf0 (0x0002c90300800000): it was read by direct route")
	clitest.Expect(t, clitest.On(t, fab.Host(), run, "ibchassis -t 50"), 3, "nodes: 7, with faults: 0 (incomplete)")
}

func TestJSON(t *testing.T) {
	var r struct{ Nodes []mlx.Node }
	got := clitest.Run(t, run, "ibchassis --sim xdr --json")
	if err := json.Unmarshal([]byte(got.Stdout), &r); err != nil || len(r.Nodes) != 20 || r.Nodes[0].PSID.String() != "SIM_0000000001" {
		t.Errorf("%v in %+v", err, got)
	}
}
