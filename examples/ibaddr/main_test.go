package main

import (
	"fmt"
	"testing"

	"go.uber.org/goleak"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/examples/internal/cli/clitest"
	"github.com/go-infiniband/ib/umad"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestIbaddr(t *testing.T) {
	fab, _ := sim.Open(t, sim.FatTree{Leaves: 2, Spines: 2, HostsPerLeaf: 2, Planes: 4, LMC: 2})
	expect := func(args, want string) {
		t.Helper()
		if got := clitest.On(t, fab.Host(), run, "ibaddr "+args); got.Status != 0 || got.Stdout != want {
			t.Errorf("%s: got %+v, want %q", args, got, want)
		}
	}
	gid := func(name string) umad.GID { return umad.NewGID(0xfe80<<48, fab.Node(name).Port(1).GUID()) }
	far := fmt.Sprintf("GID %v LID start 0x10 end 0x13\n", gid("host3"))
	expect("18", far)
	expect(fmt.Sprint("-G ", gid("host3").GUID()), far)
	expect("-l 16", "LID start 0x10 end 0x13\n")
	expect("-L 16", "LID start 16 end 19\n")
	expect("-g -D 0,1", fmt.Sprintf("GID %v \n", gid("leaf0")))
	expect("-l --json 16", "{\n  \"LIDs\": {\n    \"First\": 16,\n    \"Last\": 19\n  }\n}\n")
	if n := fab.Counts().LIDRoutedSMPs; n != 0 {
		t.Errorf("%d LID-routed SMPs were sent", n)
	}

	fab.Origin().RemoveSMI()
	expect("", fmt.Sprintf("GID %v LID start 0x4 end 0x7\n", gid("host0")))
}

func TestHelp(t *testing.T) { clitest.TryHelp(t, run, "ibaddr") }
