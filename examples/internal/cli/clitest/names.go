package clitest

import (
	"testing"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/examples/internal/cli"
)

// TryDoubtfulName runs command lines that name host0 or leaf0, on a fabric where a
// hung node could have the same name. The one that reads, if given, must be
// partial, and those that write must be refused.
func TryDoubtfulName(t *testing.T, command cli.Command, read string, writes ...string) {
	t.Helper()
	fab, _ := sim.Open(t, sim.NDR())
	fab.Node("host3").Hang()
	if read != "" {
		Expect(t, On(t, fab.Host(), command, read+" -t 50"), cli.ExitPartial, "may not be unique")
	}
	for _, line := range writes {
		Expect(t, On(t, fab.Host(), command, line+" -t 50"), cli.ExitFailed, "nothing was changed", "give -G")
	}
}
