package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/examples/internal/cli/clitest"
	"github.com/go-infiniband/ib/examples/internal/ctext"
	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig is a fabric, and the switch port of a far host.
type rig struct {
	*testing.T
	fab  *sim.Fabric
	port *sim.Port
}

func newRig(t *testing.T, tree sim.FatTree) rig {
	tree.Leaves, tree.Spines, tree.HostsPerLeaf = 2, 2, 2
	fab, _ := sim.Open(t, tree)
	return rig{t, fab, fab.Node("leaf1").Port(2)}
}

func planarized(t *testing.T) rig { return newRig(t, sim.FatTree{Planes: 4}) }

// expect runs operations on a port, and looks for text in either output.
func (r rig) expect(p *sim.Port, operations string, status int, text string) testenv.Result {
	r.Helper()
	got := clitest.On(r, r.fab.Host(), run, fmt.Sprintf("ibportstate %v %d %s", p.LID(), p.Number(), operations))
	if got.Status != status || !strings.Contains(got.Stdout+got.Stderr, text) {
		r.Errorf("%s: got %+v, want %d and %q", operations, got, status, text)
	}
	return got
}

func TestQuery(t *testing.T) {
	r := planarized(t)
	got := r.expect(r.port, "", 0, "Peer PortInfo:\n")
	if strings.Count(got.Stdout, "LinkSpeedExtActive2:.............212.5 Gbps\n") != 2 || got.Stderr != "" {
		t.Errorf("got %+v", got)
	}
	if n := r.fab.Counts(); n.LIDRoutedSMPs != 0 || n.Sets != 0 {
		t.Errorf("sent %+v", n)
	}

	rate := func() *speed.Rate {
		var report ctext.PortReport
		if err := json.Unmarshal([]byte(r.expect(r.port, "--json", 0, "").Stdout), &report); err != nil {
			t.Fatal(err)
		}
		return report.Port.Rate
	}
	if got := fmt.Sprint(rate()); got != "1xXDR" {
		t.Errorf("the rate is %s", got)
	}
	r.port.Cut()
	if got := rate(); got != nil {
		t.Errorf("a down port's rate is %v", got)
	}
}

func TestXDRLinkAtNDRIsReported(t *testing.T) {
	r := planarized(t)
	r.port.Degrade(speed.Rate{Speed: speed.NDR})
	r.expect(r.port, "query", 1, "runs at 1xNDR, although both ends have 1xXDR enabled")
}

func TestXDRCanBeEnabled(t *testing.T) {
	for _, operation := range []string{"espeed 32", "espeed 63", "speed NDR,XDR"} {
		r := planarized(t)
		r.port.Edit(func(p *mad.PortInfo) { p.LinkSpeedExtEnabled2 = 0 })
		r.port.Restore()
		r.expect(r.port, "", 0, "runs at 1xNDR: both ends support XDR")
		r.expect(r.port, operation+" reset", 0, "After PortInfo set:")
		if got := r.port.Rate().Speed; got != speed.XDR {
			t.Errorf("%s: the link runs at %v", operation, got)
		}
		r.expect(r.port, "espeed 8", 255, "cannot disable XDR")
	}
}

func TestStates(t *testing.T) {
	r := planarized(t)
	r.fab.StopSM()
	for _, step := range []struct {
		operation, text string
		state           umad.PortState
		phys            umad.PhysState
	}{
		{"on", "Port is already in enable state\n", umad.StateActive, umad.PhysLinkUp},
		{"disable", "Disable may be irreversible\n", umad.StateDown, umad.PhysDisabled},
		{"on", "Initial Switch PortInfo:\n", umad.StateInit, umad.PhysLinkUp},
		{"arm", "Armed", umad.StateArmed, umad.PhysLinkUp},
		{"active", "Active", umad.StateActive, umad.PhysLinkUp},
		{"down", "", umad.StateInit, umad.PhysLinkUp},
		{"off", "Disabled", umad.StateDown, umad.PhysDisabled},
		{"enable", "", umad.StateInit, umad.PhysLinkUp},
	} {
		if step.operation == "active" {
			r.port.Peer().SetState(umad.StateArmed)
		}
		r.expect(r.port, step.operation, 0, step.text)
		if got := r.port.Info(); got.PortState != step.state || got.PortPhysicalState != step.phys {
			t.Errorf("after %s the port is %v, %v", step.operation, got.PortState, got.PortPhysicalState)
		}
	}
}

func TestSettingsChangeNothingElse(t *testing.T) {
	r := newRig(t, sim.FatTree{})
	host := r.port.Peer()
	for _, step := range []struct {
		operations string
		edit       func(p *mad.PortInfo)
	}{
		{"width 1x,2x", func(p *mad.PortInfo) { p.LinkWidthEnabled = 0x11 }},
		{"speed 3 espeed 30", func(p *mad.PortInfo) { p.LinkSpeedEnabled, p.LinkSpeedExtEnabled = 3, 30 }},
		{"on vls 1 mtu 3", func(p *mad.PortInfo) { p.OperationalVLs, p.NeighborMTU = mad.VLs1, mad.MTU1024 }},
		{"mkey 0xfeedbeef mkeylease 60 mkeyprot 1", func(p *mad.PortInfo) { p.MKey, p.MKeyLeasePeriod, p.MKeyProtectBits = 0xfeedbeef, 60, 1 }},
		{"-y 0xfeedbeef lid 0x100 lmc 2 smlid 7", func(p *mad.PortInfo) { p.LID, p.LMC, p.MasterSMLID = 0x100, 2, 7 }},
	} {
		want := host.Info()
		step.edit(&want)
		if got := r.expect(host, step.operations, 0, "After PortInfo set:"); strings.Contains(got.Stdout+got.Stderr, "feedbeef") {
			t.Errorf("%s shows the key", step.operations)
		}
		if diff := cmp.Diff(want, host.Info()); diff != "" {
			t.Errorf("%s: %s", step.operations, diff)
		}
	}
}

func TestFDR10(t *testing.T) {
	r := newRig(t, sim.FatTree{Rate: speed.Rate{Width: speed.X4, Speed: speed.FDR10}})
	for _, step := range [][2]string{{"fdr10 0", "4xQDR"}, {"speed QDR,FDR10", "4xFDR10"}} {
		r.expect(r.port, step[0]+" reset", 0, "After MLNXExtendedPortInfo set:")
		if got := r.port.Rate().String(); got != step[1] {
			t.Errorf("%s: the link runs at %s", step[0], got)
		}
	}
}

func TestBadValuesWriteNothing(t *testing.T) {
	r := planarized(t)
	for operations, message := range map[string]string{
		"enable disable": "cannot be combined", "explode": "unknown operation", "width": "needs a value", "mtu 1 mtu 2": "twice",
		"speed 16": "want 0 to 15", "espeed 64": "want 0 to 63", "speed GDR": "invalid speed", "lid 0xc000": "invalid lid",
		"vls x": "vls", "speed none": "needs a speed", "speed XDR espeed 1": "one or the other",
		"query mtu 3": "query changes nothing", "lid 9 query": "query changes nothing", "--force": "no effect",
	} {
		r.expect(r.port, operations, 2, message)
	}
	for operations, message := range map[string]string{
		"disable width 8": "cannot enable width 12X", "speed 8": "cannot enable", "espeed 48": "cannot enable",
		"espeed 30": "cannot disable XDR", "--force espeed 8": "cannot disable XDR", "--force width 8": "cannot enable",
		"speed NDR": "cannot disable XDR", "fdr10 1": "FDR10", "mkey 1": "port 0", "lid 9": "port 0",
	} {
		r.expect(r.port, operations, 255, message)
	}
	r.expect(r.port.Peer(), "lid 6 lmc 2", 255, "multiple of 4")
	if got := clitest.On(t, r.fab.Host(), run, "ibportstate 4 9 disable"); !strings.Contains(got.Stderr, "no port 9") {
		t.Errorf("got %+v", got)
	}
	if n := r.fab.Counts().Sets; n != 0 {
		t.Errorf("%d Sets were sent", n)
	}

	ndr := newRig(t, sim.FatTree{})
	ndr.expect(ndr.port, "espeed 32", 255, "cannot enable")
}

func TestFaults(t *testing.T) {
	r := planarized(t)
	r.port.Peer().Node().Hang()
	if got := r.expect(r.port, "", 3, "the peer is unread"); !strings.HasPrefix(got.Stdout, "Switch PortInfo:") {
		t.Errorf("got %+v", got)
	}
	r.fab.Inject(sim.Rule{Method: mad.MethodSet, DropReply: true})
	if got := r.expect(r.port, "reset", 255, mad.ErrOutcomeUnknown.Error()); strings.Contains(got.Stdout, "After") {
		t.Errorf("got %+v", got)
	}
}

// The fields that C prints leave out the MTU and the virtual lanes.
func TestChangesAreNamed(t *testing.T) {
	r := planarized(t)
	r.expect(r.port, "mtu 3", 0, "changed NeighborMTU from 4096 to 1024\n")
	r.expect(r.port, "mtu 3", 0, "changed no field\n")
}

func TestTheLocalLinkNeedsForce(t *testing.T) {
	for _, r := range []rig{planarized(t), newRig(t, sim.FatTree{})} {
		host := r.fab.Node("host0")
		last := host.Port(host.Info().NumPorts)
		r.expect(last.Peer(), "disable", 255, "the local port is cabled to this one; --force")
		r.expect(last, "off", 255, "this is the local port")
		if n := r.fab.Counts().Sets; n != 0 {
			t.Errorf("%d Sets were sent", n)
		}
		r.expect(last.Peer(), "reset", 0, "")
		r.expect(last.Peer(), "--force disable", 0, "PortPhysicalState from LinkUp to Disabled")
	}
}

func TestALIDInUseNeedsForce(t *testing.T) {
	r := newRig(t, sim.FatTree{})
	host, other := r.port.Peer(), r.fab.Node("host2").Port(1)
	r.expect(host, fmt.Sprint("lid ", other.LID()), 255, "the LID is in use")
	r.expect(host, "lmc 1", 255, "the LID is in use")

	r.fab.StopSM() // so that the tables do not learn the next LID
	r.expect(other, "lid 0x101", 0, "")
	r.expect(host, "lid 0x100 lmc 1", 255, "has LID 257")
	if n := r.fab.Counts().Sets; n != 1 {
		t.Errorf("%d Sets were sent", n)
	}
	r.expect(host, "--force lid 0x101", 0, "LID from 4 to 257")
}

func TestMessagesNameTheNodeAndThePlane(t *testing.T) {
	r := planarized(t)
	host := r.port.Peer().Node()
	port := host.Port(3).Peer()
	got := r.expect(port, "disable", 0, fmt.Sprintf("planes 1, 2, 4 of host %v stay up", host.GUID()))
	for _, want := range []string{`"MF0;leaf1:Q3400_RA/U3"`, port.Node().GUID().String(), "plane 3", "PortState from Active to Down"} {
		if !strings.Contains(got.Stderr, want) {
			t.Errorf("no %q in %s", want, got.Stderr)
		}
	}
	r.expect(host.Port(2), "disable", 0, "planes 1, 4 of host")
	r.expect(host.Port(1), "disable", 0, "the request came in by this port")
}

func TestNoErrorRepeatsAKey(t *testing.T) {
	r := planarized(t)
	for _, args := range []string{
		"4 1 mkey=0xfeedbeef", "4 1 mkey0xfeedbeef", "4 1 mkey 1 0xfeedbeef", "4 1 mkey 0xfeedbeefg", "4 1 mkeyprot 0xfeedbeef",
		"4 1 speed mkey=0xfeedbeef", "4 mkey=0xfeedbeef", "mkey=0xfeedbeef 1", "4 1 --mkey=0xfeedbeef", "4 1 mkey mkey 0xfeedbeef",
	} {
		got := clitest.On(t, r.fab.Host(), run, "ibportstate "+args)
		if got.Status != 2 || strings.Contains(got.Stderr, "feedbeef") || strings.Contains(got.Stderr, fmt.Sprint(uint64(0xfeedbeef))) {
			t.Errorf("%s: got %+v", args, got)
		}
	}
}

func TestAResetWithALostReplyDropsTheLinkOnce(t *testing.T) {
	r := planarized(t)
	r.fab.Inject(sim.Rule{Method: mad.MethodSet, DropReply: true})
	r.expect(r.port, "reset", 255, mad.ErrOutcomeUnknown.Error())
	if n := r.port.Counter(perf.LinkDowned); n != 1 {
		t.Errorf("the link fell %d times", n)
	}
}

func TestHelp(t *testing.T) { clitest.TryHelp(t, run, "ibportstate") }

func TestDoubtfulName(t *testing.T) {
	clitest.TryDoubtfulName(t, run, "ibportstate leaf0 2", "ibportstate leaf0 2 disable", "ibportstate leaf0 2 width 1")
}
