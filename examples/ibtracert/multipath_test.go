package main

import (
	"testing"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/examples/internal/cli/clitest"
	"github.com/go-infiniband/ib/mad/mlx"
)

func TestOtherPathsAreNotedBesideTheText(t *testing.T) {
	fab, _ := sim.Open(t, sim.NDR())
	want := clitest.On(t, fab.Host(), run, "ibtracert 1 4")
	check := func(note string) {
		t.Helper()
		want.Stderr = note
		if got := clitest.On(t, fab.Host(), run, "ibtracert 1 4"); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	check("")
	fab.Node("leaf0").SetFirmware(sim.Firmware{AdaptiveRouting: true})
	check("ibtracert: this is one path of several: a switch on it uses adaptive routing\n")
	clitest.Expect(t, clitest.On(t, fab.Host(), run, "ibtracert --json 1 4"), 0, `"Notes"`)
	fab.Inject(sim.Rule{Attr: new(mlx.SMPCapabilities).Spec().ID, Drop: true})
	check("ibtracert: not checked whether there are other paths: a switch does not say if it routes adaptively\n")
}
