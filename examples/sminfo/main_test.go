package main

import (
	"fmt"
	"regexp"
	"testing"

	"go.uber.org/goleak"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/examples/internal/cli/clitest"
	"github.com/go-infiniband/ib/mad"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestSminfo(t *testing.T) {
	fab, _ := sim.Open(t, sim.FatTree{Leaves: 2, Spines: 2, HostsPerLeaf: 2, Planes: 4})
	fab.MoveSM(fab.Node("host2"))
	fab.AddSM(fab.Node("host3"), mad.SMStandby, 5)
	master := fmt.Sprintf(`^sminfo: sm lid 3 sm guid %#x, activity count \d+ priority \d+ state 3 SMINFO_MASTER\n$`,
		uint64(fab.Node("host2").Port(1).GUID()))
	for _, step := range []struct {
		args   string
		status int
		output string
	}{
		{"", 0, master},
		{"--json", 0, `(?s)"LID": 3,.*"SMKey": "hidden",.*"SMState": "Master"`},
		{"4", 0, `sm lid 4 .* priority 5 state 2 SMINFO_STANDBY`},
		{"2", 255, `SMInfo`},
		{"-p 3 4", 2, `need a target and a modifier`},
		{"-p 16 4 3", 2, `Priority is 16, and at most 15`},
		{"-s 4 4 3", 2, `invalid state`},
		{"4 6", 2, `invalid modifier`},
		{"-D", 2, `need a target`},
		{"-s 3 4 3", 0, `SMINFO_NOTACT\n.*sent disable to .* lid 4, whose state is now NotActive`},
		{"4", 0, `SMINFO_NOTACT`},
	} {
		got := clitest.On(t, fab.Host(), run, "sminfo "+step.args)
		if got.Status != step.status || !regexp.MustCompile(step.output).MatchString(got.Stdout+got.Stderr) {
			t.Errorf("%s: got %+v, want %d and %s", step.args, got, step.status, step.output)
		}
	}
	if n := fab.Counts(); n.LIDRoutedSMPs != 0 || n.Sets != 1 {
		t.Errorf("sent %+v", n)
	}
}

func TestCommandIsSentOnce(t *testing.T) {
	for _, tt := range []struct {
		rule    sim.Rule
		command string
		status  int
		output  string
	}{
		{sim.Rule{DropReply: true}, "3", 0, "SMINFO_NOTACT"},
		{sim.Rule{Drop: true}, "3", 255, "may or may not have been made; the manager's state is Standby"},
		{sim.Rule{DropReply: true}, "1", 255, "may or may not have been made; the manager's state is Master"},
	} {
		fab, _ := sim.Open(t, sim.XDR())
		fab.AddSM(fab.Node("host3"), mad.SMStandby, 5)
		tt.rule.Method = mad.MethodSet
		fab.Inject(tt.rule)
		clitest.Expect(t, clitest.On(t, fab.Host(), run, "sminfo 4 "+tt.command), tt.status, tt.output)
		if n := fab.Counts().Sets; n != 1 {
			t.Errorf("command %s: %d Sets", tt.command, n)
		}
	}
}

func TestHelp(t *testing.T) { clitest.TryHelp(t, run, "sminfo") }

func TestDoubtfulName(t *testing.T) {
	clitest.TryDoubtfulName(t, run, "sminfo host0", "sminfo host0 4")
}
