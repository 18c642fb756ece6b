package main

import (
	"fmt"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/cli/clitest"
	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/cc"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// configure gives host1 and leaf0 a different value in every field.
func configure(t *testing.T, tree sim.FatTree) (fabric *sim.Fabric, host, leaf mad.Addr) {
	t.Helper()
	fabric, pp := sim.Open(t, tree)
	host, leaf = mad.ToLID(fabric.Node("host1").LID()), mad.ToLID(fabric.Node("leaf0").LID())
	ctx, client := t.Context(), cc.New(pp, 0)
	table := make([]cc.Delay, 70)
	for i := range table {
		table[i] = cc.Delay{Shift: uint8(i % 4), Multiplier: uint16(200 * i)}
	}
	_, portErr := client.SetPortSetting(ctx, leaf, 2, cc.PortSetting{Valid: true, Threshold: 9, PacketSize: 17, MarkingRate: 515})
	for _, err := range []error{
		portErr,
		client.SetTable(ctx, host, table),
		client.Set(ctx, host, &cc.CACongestionSetting{PortControl: 1, ControlMap: 0x8004, Entries: [16]cc.CAEntry{
			2: {CCTITimer: 300, CCTIIncrease: 2, TriggerThreshold: 3, CCTIMin: 4}, 15: {CCTITimer: 5},
		}}, 0),
		client.Set(ctx, leaf, &cc.SwitchCongestionSetting{
			ControlMap: cc.ControlAll, VictimMask: cc.PortMask{}.With(1, 146), CreditMask: cc.PortMask{}.With(9),
			Threshold: 15, PacketSize: 8, CSThreshold: 3, CSReturnDelay: 0x4102, MarkingRate: 700,
		}, 0),
		client.Set(ctx, leaf, &cc.CongestionKeyInfo{CCKey: 0xfeedface, CCKeyLeasePeriod: 60}, 0),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	fabric.Node("leaf0").Port(2).LogCongestion(3, 258, 5)
	fabric.Node("host1").Port(1).LogCongestion(2, 260, 6)
	return fabric, host, leaf
}

func TestPlanarized(t *testing.T) {
	fabric, host, leaf := configure(t, sim.XDR())
	query := func(op string, to mad.Addr, more string) testenv.Result {
		return clitest.On(t, fabric.Host(), run, fmt.Sprintln("ibccquery", op, to.LID(), more))
	}
	clitest.Expect(t, query("cp", host, ""), 0, "# ClassPortInfo: Lid 2\n", "ClassVersion:....................2\n")
	clitest.Expect(t, query("congestioninfo", host, ""), 0, "ControlTableCap:.................2\n")
	clitest.Expect(t, query("CL", leaf, ""), 0, "LogEventsCounter:................1\n", "DLID:............................258\n")
	clitest.Expect(t, query("CL", host, "--json"), 0, `"RemoteLID": 260`)
	clitest.Expect(t, query("SS", leaf, ""), 0, "CS_ReturnDelay:..................0x4102\n")
	clitest.Expect(t, query("SP", leaf, "2"), 0, "Cong_Parm_Marking_Rate:..........515\n")
	clitest.Expect(t, query("SP", mad.ToLID(fabric.Node("spine0").LID()), ""), 0, "Port:............................146\n")
	clitest.Expect(t, query("CS", host, ""), 0, "SL:..............................2\nCCTI_Timer:......................300\n")
	clitest.Expect(t, query("CT", host, ""), 0, "CCTI_Limit:......................69\n", "CCT_Multiplier:..................13800\n")
	clitest.Expect(t, query("TI", leaf, ""), 0, "Timestamp:.......................1\n")
	if counts := fabric.Counts(); counts.LIDRoutedSMPs != 0 {
		t.Errorf("%+v", counts)
	}

	for _, flags := range []string{"", "--json"} {
		if got := query("CK", leaf, flags); got.Status != 0 || strings.Contains(got.Stdout, "feedface") {
			t.Errorf("the key shows without -K: %+v", got)
		}
		clitest.Expect(t, query("CK", leaf, flags+" -K"), 0, "0x00000000feedface")
	}

	clitest.Expect(t, query("SP", host, ""), cli.ExitFailed, "not a switch")
	clitest.Expect(t, query("SP", leaf, "200"), cli.ExitFailed, "port 200")
	clitest.Expect(t, query("SS", host, ""), cli.ExitFailed, "unsupported attribute")
	clitest.Expect(t, query("CS", host, "1"), cli.ExitUsage, "takes no port")
	clitest.Expect(t, query("XX", host, ""), cli.ExitUsage, "CongestionLog")
}

func TestLostBlockIsAHole(t *testing.T) {
	fabric, _ := sim.Open(t, sim.XDR())
	fabric.Inject(sim.Rule{Class: mad.ClassCC, Skip: 1, Drop: true})
	got := clitest.On(t, fabric.Host(), run, fmt.Sprint("ibccquery SP ", fabric.Node("spine0").LID()))
	clitest.Expect(t, got, cli.ExitPartial, "SwitchPortCongestionSetting, 0x1")
	if n := strings.Count(got.Stdout, "Port:"); n != cc.PortsPerBlock {
		t.Errorf("%d ports printed", n)
	}
}

func TestPartOfATableOrALog(t *testing.T) {
	fabric, host, leaf := configure(t, sim.XDR())
	remove := fabric.Inject(sim.Rule{Class: mad.ClassCC, Skip: 1, Drop: true})
	got := clitest.On(t, fabric.Host(), run, fmt.Sprint("ibccquery CT ", host.LID()))
	clitest.Expect(t, got, cli.ExitPartial, "entries 64 to 69")
	if strings.Count(got.Stdout, "Entry:") != cc.EntriesPerBlock || strings.Contains(got.Stdout, "CCTI_Limit") {
		t.Errorf("printed %s", got.Stdout)
	}
	clitest.Expect(t, clitest.On(t, fabric.Host(), run, fmt.Sprint("ibccquery CT ", host.LID())), cli.ExitFailed, "no reply")
	remove()

	fabric.Inject(sim.Rule{Class: mad.ClassCC, DropReply: true, Limit: 1})
	got = clitest.On(t, fabric.Host(), run, fmt.Sprint("ibccquery CL ", leaf.LID()))
	clitest.Expect(t, got, cli.ExitPartial, "DLID:............................258\n", "earlier count")
}

func TestSameAsC(t *testing.T) {
	fabric, host, leaf := configure(t, sim.NDR())
	socket := clitest.Serve(t, fabric)
	for to, ops := range map[mad.Addr][]string{host: {"CP", "CI", "CK", "CS", "CT", "TI"}, leaf: {"CI", "CK", "SS", "SP"}} {
		for _, op := range ops {
			clitest.SameAsCOn(t, socket, run, fmt.Sprint("ibccquery ", op, " ", to.LID()), nil, "-K")
		}
		// The first reading resets the counters. C sees garbage in the last events.
		line := fmt.Sprint("ibccquery CL ", to.LID())
		clitest.On(t, fabric.Host(), run, line)
		clitest.SameAsCOn(t, socket, run, line, func(text string) string {
			return strings.Join(strings.SplitAfter(text, "\n\n")[:2], "")
		})
	}
	clitest.SameAsCOn(t, socket, run, fmt.Sprint("ibccquery SP ", leaf.LID(), " 2"), nil)
}

func TestHelp(t *testing.T) { clitest.TryHelp(t, run, "ibccquery") }

func TestDoubtfulName(t *testing.T) {
	clitest.TryDoubtfulName(t, run, "ibccquery CI host0", "ibccquery CL host0")
}

func TestKeyFolder(t *testing.T) {
	fabric, folder := clitest.WithKeys(t)
	const line = "ibccquery SP 5 1 --m_key_dir "
	clitest.Expect(t, clitest.On(t, fabric.Host(), run, line+folder+" --cckey 1"), cli.ExitFailed, "no reply")
	clitest.Expect(t, clitest.On(t, fabric.Host(), run, line+folder), 0)
}
