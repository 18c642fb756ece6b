package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/cli/clitest"
	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/cc"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A change is a command, and the state that it must leave.
type change struct {
	node, op, values string
	report           string
	got, want        mad.Attribute
	block            uint32
}

func changes() []change {
	return []change{{
		node: "spine0", op: "SS", values: "0x1f 0x1fe 2 0xf 8 3 1:20 700", report: "VictimMask from 0x00 to 0x01fe",
		got: new(cc.SwitchCongestionSetting), want: &cc.SwitchCongestionSetting{
			ControlMap: cc.ControlAll, VictimMask: cc.PortMask{30: 1, 31: 0xfe}, CreditMask: cc.PortMask{31: 2},
			Threshold: 15, PacketSize: 8, CSThreshold: 3, CSReturnDelay: 0x4014, MarkingRate: 700,
		},
	}, {
		node: "spine0", op: "SP", values: "2 1 1 9 17 515", report: "of port 2 at lid",
		got: new(cc.SwitchPortCongestionSetting), want: &cc.SwitchPortCongestionSetting{Ports: [cc.PortsPerBlock]cc.PortSetting{
			2: {Valid: true, ControlType: true, Threshold: 9, PacketSize: 17, MarkingRate: 515},
		}},
	}, {
		node: "host1", op: "CACongestionSetting", values: "1 0x8002 300 2 3 4", report: "Entries[15].CCTITimer from 0 to 300",
		got: new(cc.CACongestionSetting), want: &cc.CACongestionSetting{PortControl: 1, ControlMap: 0x8002, Entries: [16]cc.CAEntry{
			1:  {CCTITimer: 300, CCTIIncrease: 2, TriggerThreshold: 3, CCTIMin: 4},
			15: {CCTITimer: 300, CCTIIncrease: 2, TriggerThreshold: 3, CCTIMin: 4},
		}},
	}, {
		node: "host1", op: "ct", values: "65 1 0:64 3:16383", report: "CCTILimit from 0 to 65", block: 1,
		got: new(cc.CongestionControlTable), want: &cc.CongestionControlTable{
			CCTILimit: 65, Entries: [64]cc.Delay{{Multiplier: 64}, {Shift: 3, Multiplier: 16383}},
		},
	}, {
		node: "host2", op: "CK", values: "0xfeedface 1 60 0", report: "changed CCKey, CCKeyProtectBit from 0 to 1",
		got: new(cc.CongestionKeyInfo), want: &cc.CongestionKeyInfo{CCKey: 0xfeedface, CCKeyProtectBit: true, CCKeyLeasePeriod: 60},
	}}
}

func (c change) line(fabric *sim.Fabric) string {
	return fmt.Sprintln("ibccconfig", c.op, fabric.Node(c.node).LID(), c.values)
}

func (c change) check(t *testing.T, fabric *sim.Fabric, pp *mad.PortPair) {
	t.Helper()
	if err := cc.New(pp, 0xfeedface).Get(t.Context(), mad.ToLID(fabric.Node(c.node).LID()), c.got, c.block); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(c.want, c.got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", c.op, diff)
	}
}

func TestChanges(t *testing.T) {
	fabric, pp := sim.Open(t, sim.XDR())
	for _, c := range changes() {
		got := clitest.On(t, fabric.Host(), run, c.line(fabric))
		clitest.Expect(t, got, 0, c.report)
		if got.Stdout != "" || strings.Contains(got.Stderr, "feedface") || strings.Contains(got.Stderr, fmt.Sprint(0xfeedface)) {
			t.Errorf("%s: %+v", c.op, got)
		}
		c.check(t, fabric, pp)
	}
	clitest.Expect(t, clitest.On(t, fabric.Host(), run, changes()[0].line(fabric)+"--json"), 0, "changed nothing", `"MarkingRate": 700`)

	// host2 now has a key.
	line := fmt.Sprint("ibccconfig CS ", fabric.Node("host2").LID(), " 0 1 7 0 0 0")
	clitest.Expect(t, clitest.On(t, fabric.Host(), run, line), cli.ExitFailed, "no reply")
	clitest.Expect(t, clitest.On(t, fabric.Host(), run, line+" -c 0xfeedface"), 0, "CCTITimer from 0 to 7")
}

// rdma-core 65 reads blocks of 32 ports and writes blocks of 48, so that it
// changes the wrong one from port 32 on.
func TestHighPort(t *testing.T) {
	fabric, pp := sim.Open(t, sim.XDR())
	spine := fabric.Node("spine0").LID()
	clitest.Expect(t, clitest.On(t, fabric.Host(), run, fmt.Sprint("ibccconfig SP ", spine, " 100 1 0 9 0 0")), 0)
	got, err := cc.New(pp, 0).PortSettings(t.Context(), mad.ToLID(spine), 146)
	want := make([]cc.PortSetting, 147)
	want[100] = cc.PortSetting{Valid: true, Threshold: 9}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(err, diff)
	}
}

func TestBadValuesChangeNothing(t *testing.T) {
	fabric, _ := sim.Open(t, sim.XDR())
	names := strings.NewReplacer("LEAF", fabric.Node("leaf0").LID().String(), "HOST", "2")
	for line, want := range map[string]string{
		"SS LEAF 0x1f 0 0 16 8 0 0:0 1":            "Threshold is 16",
		"SS LEAF 0x20 0 0 1 8 0 0:0 1":             "ControlMap",
		"SS LEAF 0x1f 0xg 0 1 8 0 0:0 1":           "port mask",
		"SS LEAF 0x1f 0 0 1 256 0 0:0 1":           "SIZE",
		"SS LEAF 0x1f 0 0 1 8 0 4:0 1":             "shift:multiplier",
		"SP LEAF 1 2 0 0 0 0":                      "VALID",
		"SP LEAF 1 1 0 16 0 0":                     "Threshold is 16",
		"CS HOST 0 1 150":                          "INCREASE is missing",
		"CS HOST 0 1 150 1 0 0 0":                  "too many",
		"CS HOST 2 1 150 1 0 0":                    "PortControl",
		"CT HOST 63 0 0:1":                         "LIMIT",
		"CT HOST 63 1":                             "LIMIT",
		"CT HOST 0 0 0:16384":                      "16383",
		"CT HOST 0 0" + strings.Repeat(" 0:1", 65): "too many",
		"CK HOST key 0 0 0":                        "invalid key",
	} {
		clitest.Expect(t, clitest.On(t, fabric.Host(), run, "ibccconfig "+names.Replace(line)), cli.ExitUsage, want)
	}
	clitest.Expect(t, clitest.On(t, fabric.Host(), run, names.Replace("ibccconfig SP LEAF 47 1 0 1 0 0")), cli.ExitFailed, "port 47")
	if counts := fabric.Counts(); counts.Sets != 0 {
		t.Errorf("%+v", counts)
	}
}

func TestCLeavesTheSameState(t *testing.T) {
	fabric, pp := sim.Open(t, sim.NDR())
	socket := clitest.Serve(t, fabric)
	for _, c := range changes() {
		clitest.Expect(t, testenv.RunC(t, socket, c.line(fabric)), 0)
		c.check(t, fabric, pp)
	}
}

func TestHelp(t *testing.T) { clitest.TryHelp(t, run, "ibccconfig") }

func TestDoubtfulName(t *testing.T) {
	clitest.TryDoubtfulName(t, run, "", "ibccconfig CS host0 0 0x3 150 1 0 0")
}

func TestKeyFolder(t *testing.T) {
	fabric, folder := clitest.WithKeys(t)
	const line = "ibccconfig CK 2 0 0 0 0 --m_key_dir "
	clitest.Expect(t, clitest.On(t, fabric.Host(), run, line+folder+" --cckey 1"), cli.ExitFailed, "no reply")
	clitest.Expect(t, clitest.On(t, fabric.Host(), run, line+folder), 0)
}
