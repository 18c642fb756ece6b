package main

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/examples/internal/cli/clitest"
	"github.com/go-infiniband/ib/internal/testenv"
)

func TestSameAsC(t *testing.T) {
	tree := testenv.FatTree{Leaves: 2, Spines: 2, HostsPerLeaf: 2}.String()
	fabric := testenv.StartSubnet(t, tree)
	leaf := fmt.Sprintf("-G %#x ", testenv.LeafGUID(1))
	// ibsim has no combined routes, so C reaches a peer only from a direct route.
	for _, args := range []string{"-D 0 1", "-K 1 1 query", "-D 0,1 3", leaf + "0", "-D 0,1 2", leaf + "5", leaf + "1 on"} {
		for _, routing := range []string{"lid", "direct"} {
			clitest.SameAsC(t, fabric, run, "ibportstate "+args, nil, "--routing", routing)
		}
	}
}

// Each tool changes a fabric of its own, so that both start from the same state.
func TestChangesAsC(t *testing.T) {
	tree := testenv.FatTree{Leaves: 2, Spines: 2, HostsPerLeaf: 2}.String()
	theirs, ours := testenv.StartSubnet(t, tree), testenv.StartSubnet(t, tree)
	theirs.StopSM()
	ours.StopSM()
	// C writes 4660 over a LID of zero, which a switch's external port has.
	invented := regexp.MustCompile(`(?m)(Lid:\.+)4660$`)
	for _, args := range []string{
		"-D 0,1 3 width 1", "-D 0,1 3 width 255 speed 3 espeed 3", "-D 0,1 3 espeed 30 fdr10 0", "-D 0,1 3 vls 2 mtu 3",
		"-D 0,1 4 disable", "-D 0,1 4 on", "-D 0,1 4 off", "-D 0,1 4 enable", "-D 0,1 2 down", "-D 0,1 2 arm", "-D 0,1 2 reset",
		"-D 0,1,3 0 lid 0x40 smlid 9", "-D 0,1,3,2,1 1 lid 0x80 lmc 2 mkeylease 60 mkeyprot 1",
	} {
		want := theirs.C(t, "ibportstate "+args)
		got := clitest.Run(t, run, "ibportstate --sim ibsim:"+ours.Name+" "+args)
		want.Stdout = invented.ReplaceAllString(want.Stdout, "${1}0")
		if got.Stdout != want.Stdout || got.Status != want.Status {
			t.Errorf("%s: got %d, want %d\n%s%s%s", args, got.Status, want.Status, cmp.Diff(want.Stdout, got.Stdout), got.Stderr, want.Stderr)
		}
	}
}
